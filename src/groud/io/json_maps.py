"""GeoJSON and TopoJSON. Either can name its coordinate system by URL, so both are read as JSON."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from groud.errors import InputError
from groud.io.map_layer import MapRequest, Shapes
from groud.io.text import read_text

JSON_SUFFIXES = (".geojson", ".topojson", ".json")
_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
# How deeply each kind of geometry nests its positions.
_DEPTHS = {
    "Point": 0,
    "MultiPoint": 1,
    "LineString": 1,
    "MultiLineString": 2,
    "Polygon": 2,
    "MultiPolygon": 3,
}


def read_json_map(path: Path, request: MapRequest) -> Shapes:
    import shapely

    origin, text = request.origin, read_text(path)
    try:
        document = json.loads(text)
        if document.get("type") == "Topology":
            features = _objects(document, request)
            geometry = _from_arcs(document, features, origin)
        else:
            features = [document] if document.get("type") == "Feature" else document["features"]
            if any("attributes" in it and "properties" not in it for it in features[:1]):
                raise InputError(f"{origin} is Esri JSON. Export the map as GeoJSON.")
            geometry = _from_coordinates(features, origin)
        attributes = _attributes(features)
        crs = ((document.get("crs") or {}).get("properties") or {}).get("name")
    except json.JSONDecodeError as error:
        raise InputError(
            f"{origin} is not valid JSON: line {error.lineno}, {error.msg}. Export the map again."
        ) from None
    except InputError:
        raise
    except _MALFORMED:
        raise InputError(
            f"{origin} is not a GeoJSON FeatureCollection or a whole TopoJSON Topology. Export the "
            "map again, with an id for each area."
        ) from None
    # GeoJSON is in degrees by its standard, but some programs write other units and do not say.
    in_degrees = not (abs(shapely.bounds(geometry)) > [360.001, 90.001] * 2).any()
    if not isinstance(crs, str) or crs.endswith(("CRS84", ":4326")):
        crs = "EPSG:4326" if in_degrees else None
    return Shapes(attributes, geometry, crs)


def _attributes(features: list[Any]) -> pd.DataFrame:
    """A feature's own id is often a serial number, so a property of that name comes first."""
    rows = [dict(feature.get("properties") or {}) for feature in features]
    table = pd.DataFrame(rows, index=range(len(rows)))
    named = [name for name in table if name.strip().casefold() == "id"]
    ids = [feature.get("id") for feature in features]
    if table[named].isna().all(axis=None) and any(id is not None for id in ids):
        table = table.drop(columns=named)
        table.insert(0, "id", ids)
    return table


@contextmanager
def _in_feature(place: int, origin: str) -> Iterator[None]:
    from shapely.errors import ShapelyError

    try:
        yield
    except (ShapelyError, *_MALFORMED):
        raise InputError(
            f"Feature {place + 1:,} of {origin} has a broken geometry. Mend or remove it."
        ) from None


def _parts(geometry: Any) -> Iterator[Any]:
    """The members of a collection, however deep. A null geometry has none."""
    if not geometry or geometry["type"] is None:
        return
    if geometry["type"] != "GeometryCollection":
        yield geometry
        return
    for member in geometry["geometries"]:
        yield from _parts(member)


def _whole(parts: list[Any]) -> Any:
    import shapely

    return shapely.GeometryCollection(parts) if len(parts) > 1 else next(iter(parts), None)


def _from_coordinates(features: list[Any], origin: str) -> Any:
    import shapely
    from shapely.geometry import shape

    kinds = {name.lower(): name for name in _DEPTHS}

    def on_plane(part: Any) -> Any:
        kind = kinds[part["type"].lower()]
        coordinates = _planar(part["coordinates"], _DEPTHS[kind])
        if kind == "Polygon" and coordinates:  # `shape` would convert each number in Python
            shell, *holes = map(shapely.linearrings, coordinates)
            return shapely.polygons(shell, holes or None)
        return shape({"type": kind, "coordinates": coordinates})

    geometry = np.full(len(features), None, dtype=object)
    for place, feature in enumerate(features):
        with _in_feature(place, origin):
            geometry[place] = _whole([on_plane(part) for part in _parts(feature.get("geometry"))])
    return geometry


def _planar(coordinates: Any, depth: int) -> Any:
    """Without empty members, and without the height or measure that any position may have."""
    if depth == 0 or not coordinates:
        return coordinates[:2] if coordinates else []
    if depth == 1:
        return [position[:2] for position in coordinates]
    return [kept for member in coordinates if (kept := _planar(member, depth - 1))]


def _objects(topology: Any, request: MapRequest) -> list[Any]:
    """Each collection is a layer. Where there is none, each object is an area."""
    objects = topology["objects"]
    if request.layer is None and not any("geometries" in it for it in objects.values()):
        return [{"id": name, **it} for name, it in objects.items()]
    name = request.choose_layer(list(objects))
    return list(objects[name].get("geometries", [{"id": name, **objects[name]}]))


def _from_arcs(topology: Any, features: list[Any], origin: str) -> Any:
    """GDAL joins the arcs. It is given nothing but numbers, and passes over what is broken."""
    import pyogrio
    import shapely

    arcs = [np.array(_planar(arc, 1), dtype=float).tolist() for arc in topology["arcs"]]
    parts: list[dict[str, Any]] = []
    for place, feature in enumerate(features):
        with _in_feature(place, origin):
            for part in _parts(feature):
                kind, depth = part["type"], _DEPTHS[part["type"]]
                if "Point" in kind:
                    key, numbers = "coordinates", np.array(part["coordinates"], float).tolist()
                else:
                    key, numbers = "arcs", _arc_numbers(part["arcs"], depth, len(arcs))
                if numbers:
                    parts.append({"type": kind, key: numbers, "properties": {"owner": place}})
    bare: dict[str, Any] = {"type": "Topology", "arcs": arcs}
    if transform := topology.get("transform"):
        bare["transform"] = {it: list(map(float, transform[it])) for it in ("scale", "translate")}
    bare["objects"] = {"map": {"type": "GeometryCollection", "geometries": parts}}
    owned: list[list[Any]] = [[] for _ in features]
    if parts:
        with warnings.catch_warnings(action="ignore"):
            about, _, outlines, columns = pyogrio.raw.read(json.dumps(bare).encode())
        owners = columns[list(about["fields"]).index("owner")]
        for owner, part in zip(owners, shapely.from_wkb(outlines, on_invalid="fix"), strict=True):
            owned[owner].append(part)
    return np.array([*map(_whole, owned)], dtype=object)


def _arc_numbers(listed: Any, depth: int, count: int) -> Any:
    if depth > 1:
        return [kept for member in listed if (kept := _arc_numbers(member, depth - 1, count))]
    if not all(type(number) is int and -count <= number < count for number in listed):
        raise IndexError("There is no such arc.")
    return list(listed)
