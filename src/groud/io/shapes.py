"""Read shapes with their attributes from a map file, zipped or not, or a GeoDataFrame."""

import codecs
import json
import os
import re
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from groud.errors import InputError, did_you_mean, name_some
from groud.io.limits import check_file
from groud.io.text import read_text

# --------------------------------------------------------------------------------------------------
# What is asked of a map file, and what comes of it, whatever its format.


@dataclass(frozen=True)
class Shapes:
    attributes: pd.DataFrame
    geometry: Any  # an array with one shapely geometry, or None, per row
    crs: str | None


@dataclass(frozen=True)
class MapRequest:
    origin: str  # how messages name the file
    layer: str | None
    encoding: str | None
    columns: Sequence[str]  # that the user has named

    def choose_layer(self, layers: list[str]) -> str:
        if self.layer is None:
            if len(layers) == 1:
                return layers[0]
            raise InputError(
                f"{self.origin} holds several layers: {name_some(layers, 12)}. Choose one with "
                "--map-layer."
            )
        if self.layer in layers:
            return self.layer
        alike = [name for name in layers if name.casefold() == self.layer.casefold()]
        if len(alike) != 1:
            hint = did_you_mean(self.layer, layers)
            raise InputError(f"{self.origin} has no layer {self.layer!r}.{hint}")
        return alike[0]


# --------------------------------------------------------------------------------------------------
# Shapefiles and GeoPackages, read by GDAL.
#
# GDAL follows URLs and VRT files wherever it meets them, whatever a file's suffix. So it sees only
# local files that begin as these formats do.

SIGNATURES = {".shp": b"\x00\x00\x27\x0a", ".gpkg": b"SQLite format 3\x00"}
SIDECARS = (".shx", ".dbf", ".prj", ".cpg")
_CODE_PAGE_AT = 29  # in a .dbf file
_NO_CODE_PAGE = (b"\x00", b"\x57")  # the second says only "that of the machine"


def shapefile_parts(path: Path) -> dict[str, Path]:
    """The file, and for a shapefile the others that belong to it, by suffix."""
    if path.suffix.lower() != ".shp":
        return {path.suffix.lower(): path}
    beside = sorted(other for other in path.parent.iterdir() if other.stem == path.stem)
    return {".shp": path} | {
        it.suffix.lower(): it for it in beside if it.suffix.lower() in SIDECARS
    }


def read_gdal_map(path: Path, request: MapRequest) -> Shapes:
    suffix, parts = path.suffix.lower(), shapefile_parts(path)
    with path.open("rb") as file:
        if not file.read(16).startswith(SIGNATURES[suffix]):
            raise InputError(
                f"{request.origin} is not really a {suffix} file. Export the map again."
            )
    if suffix == ".shp" and (lacking := [part for part in (".shx", ".dbf") if part not in parts]):
        raise InputError(
            f"{request.origin} lacks its {' and '.join(lacking)}. A shapefile is several files "
            "with one name: keep them together."
        )
    if not re.search(r"[!;]|^//|^/vsi", str(path.absolute())):
        return _read(path.absolute(), request)
    # pyogrio takes such a path for a URI, and would open whatever a part of it names.
    with tempfile.TemporaryDirectory() as folder:
        for ending, part in parts.items():
            shutil.copyfile(part, Path(folder, f"map{ending}"))
        return _read(Path(folder, f"map{suffix}"), request)


def _read(path: Path, request: MapRequest) -> Shapes:
    from pyogrio.errors import DataLayerError, DataSourceError

    read = _read_shapefile if path.suffix.lower() == ".shp" else _read_geopackage
    try:
        with warnings.catch_warnings(action="ignore"):  # of open rings, which are mended
            return read(path, request)
    except (DataLayerError, DataSourceError, UnicodeDecodeError) as error:
        raise InputError(
            f"{request.origin} cannot be read ({error}). Export the map again."
        ) from None


def _read_layer(path: Path, key: str | None = None, **options: Any) -> Shapes:
    """`key` names a column for the features' own numbers."""
    import pyogrio
    import shapely

    about, numbers, outlines, columns = pyogrio.raw.read(
        path, force_2d=True, datetime_as_string=True, return_fids=True, **options
    )
    if outlines is None:
        outlines = [None] * len(numbers)
    named = dict(zip(about["fields"], columns, strict=True))
    if key:
        named.setdefault(key, numbers)
    attributes = pd.DataFrame(named, index=range(len(numbers)))
    return Shapes(attributes, shapely.from_wkb(outlines, on_invalid="fix"), about["crs"])


def _read_geopackage(path: Path, request: MapRequest) -> Shapes:
    import pyogrio

    layers = [name for name, kind in pyogrio.list_layers(path) if kind]
    if not layers:
        raise InputError(f"{request.origin} holds tables but no shapes.")
    layer = request.choose_layer(layers)
    # The primary key is a column to the file's author, though not to GDAL. Under the name that
    # programs give it unasked, it mostly numbers the rows, and must not be taken for an id.
    key = pyogrio.read_info(path, layer=layer).get("fid_column")
    if key == "fid" and "fid" not in map(str.casefold, request.columns):
        key = None
    return _read_layer(path, key, layer=layer)


def _read_shapefile(path: Path, request: MapRequest) -> Shapes:
    """Many state no code page or a wrong one, but text that is valid UTF-8 is hardly ever other."""
    shapes = _read_layer(path, encoding="ISO-8859-1")  # which keeps every byte
    table = shapes.attributes
    texts = {*table.columns}
    for name in table.select_dtypes(exclude=["number", "bool"]):
        texts.update(cell for cell in table[name].unique() if isinstance(cell, str))
    raw = {text: text.encode("latin-1") for text in texts if not text.isascii()}
    if not raw:
        return shapes
    decode = _decoder("utf-8", raw.values())
    if decode is None and _states_code_page(path):
        with suppress(UnicodeDecodeError):
            return _read_layer(path)
    decode = decode or _decoder(request.encoding, raw.values())
    mended = {
        text: decode(data) if decode else data.decode("cp1252", "replace")
        for text, data in raw.items()
    }
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(lambda cell: mended.get(cell, cell))
    return Shapes(table.rename(columns=mended), shapes.geometry, shapes.crs)


def _decoder(encoding: str | None, texts: Collection[bytes]) -> Callable[[bytes], str] | None:
    """For an encoding that fits all the texts. A field of fixed width may end in half a letter."""

    def decode(data: bytes) -> str:
        return codecs.getincrementaldecoder(encoding or "")().decode(data)

    with suppress(LookupError, UnicodeError):
        # The option also describes the tables, which unlike a .dbf file may be in UTF-16.
        if decode(b"id") == "id" and not "".join(map(decode, texts)).isascii():
            return decode
    return None


def _states_code_page(path: Path) -> bool:
    parts = shapefile_parts(path)
    with parts[".dbf"].open("rb") as file:
        file.seek(_CODE_PAGE_AT)
        return ".cpg" in parts or file.read(1) not in _NO_CODE_PAGE


# --------------------------------------------------------------------------------------------------
# GeoJSON and TopoJSON. Either can name its coordinate system by URL, so both are read as JSON.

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


# --------------------------------------------------------------------------------------------------
# Read shapes with their attributes from a map file, zipped or not, or a GeoDataFrame.

_SUFFIXES = (*SIGNATURES, *JSON_SUFFIXES)


def is_shapes(source: Any) -> bool:
    """Whether `source` is a GeoDataFrame, a map file or a zip archive that holds one."""
    if not isinstance(source, str | os.PathLike):
        return _geometry_of(source) is not None
    path = Path(source).expanduser()
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return bool(_maps_in(archive))
    return path.suffix.lower() in _SUFFIXES


def shape_files(source: str | os.PathLike[str]) -> list[Path]:
    """The file, and for a shapefile the others that belong to it."""
    return list(shapefile_parts(Path(source).expanduser()).values())


def read_shapes(
    source: Any, layer: str | None = None, encoding: str | None = None, columns: Sequence[str] = ()
) -> Shapes:
    """`encoding` is for a shapefile that states none. `columns` are those that the user named."""
    if not isinstance(source, str | os.PathLike):
        return _from_frame(source)
    if "://" in os.fspath(source):
        raise InputError(f"{source} is not a local file. Download the map and give its path.")
    path = check_file(Path(source))
    read = _read_archive if path.suffix.lower() == ".zip" else _read_file
    return read(path, MapRequest(path.name, layer, encoding, columns))


def _geometry_of(frame: Any) -> Any:
    if not isinstance(frame, pd.DataFrame | pd.Series):
        return None
    geometry = getattr(frame, "geometry", None)
    return geometry if hasattr(geometry, "geom_type") else None


def _from_frame(frame: Any) -> Shapes:
    geometry = _geometry_of(frame)
    if geometry is None:
        raise InputError(
            f"A map is a GeoDataFrame or the path of a map file, not a {type(frame).__name__} "
            "without geometry."
        )
    if isinstance(frame, pd.Series):
        attributes = pd.DataFrame(index=frame.index)
    else:
        attributes = pd.DataFrame(frame.drop(columns=geometry.name))
    crs = None if geometry.crs is None else geometry.crs.to_string()
    return Shapes(attributes, np.array(geometry.array, dtype=object), crs)


def _maps_in(archive: zipfile.ZipFile) -> list[PurePosixPath]:
    members = [PurePosixPath(name) for name in archive.namelist()]
    maps = [
        member
        for member in members
        if member.suffix.lower() in _SUFFIXES and not member.name.startswith("._")  # from macOS
    ]
    # Beside another map, a .json file is metadata.
    return [member for member in maps if member.suffix.lower() != ".json"] or maps


def _read_archive(path: Path, request: MapRequest) -> Shapes:
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
            maps = _maps_in(archive)
            if not maps:
                raise InputError(
                    f"{path.name} holds no GeoPackage, GeoJSON, TopoJSON or shapefile."
                )
            chosen = maps[0]
            if len(maps) > 1:
                by_name = {member.stem: member for member in maps}
                if len(by_name) < len(maps):
                    by_name = {str(member): member for member in maps}
                chosen = by_name[request.choose_layer(list(by_name))]
                request = replace(request, layer=None)
            # Unpacked under a fixed name, so that no member can choose where it lands.
            unpacked = Path(folder, "map")
            for name in archive.namelist():
                suffix = PurePosixPath(name).suffix.lower()
                wanted = suffix in (chosen.suffix.lower(), *SIDECARS)
                if wanted and PurePosixPath(name).with_suffix("") == chosen.with_suffix(""):
                    with (
                        archive.open(name) as packed,
                        unpacked.with_suffix(suffix).open("wb") as to,
                    ):
                        shutil.copyfileobj(packed, to)
            unpacked = unpacked.with_suffix(chosen.suffix.lower())
            return _read_file(unpacked, replace(request, origin=f"{chosen.name} in {path.name}"))
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path.name} cannot be unpacked ({error}). Download it again, or unpack it yourself."
        ) from None


def _read_file(path: Path, request: MapRequest) -> Shapes:
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(
            f"{request.origin} is not a map file. Give a GeoPackage (.gpkg), GeoJSON (.geojson), "
            "TopoJSON (.topojson) or shapefile (.shp), zipped or not."
        )
    return (read_gdal_map if suffix in SIGNATURES else read_json_map)(path, request)
