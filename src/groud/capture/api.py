"""The public way to start a capture–recapture estimate."""

from collections.abc import Sequence
from typing import Any

from groud.capture.adapter import estimate
from groud.capture.reading import read_lists
from groud.capture.result import Recapture
from groud.errors import emit
from groud.progress import progress_bar
from groud.results.estimates import check_totals_by
from groud.settings.lists import RecaptureSettings


def recapture(
    data: Any,
    lists: Sequence[str] | str,
    count: str | None = None,
    id: str | None = None,
    graph: Any = None,
    confidence: float = 0.95,
    **options: Any,
) -> Recapture:
    """Estimate a population, with those on no list, from how linked lists of it overlap.

    Args:
        data: a DataFrame or a path, with one row per person or, with `count`, per pattern.
        lists: two to ten columns that say whether the row is on each list: 1 and 0, TRUE and
            FALSE, yes and no, or x and a blank.
        count: the column of how many people share a row.
        id: the column of areas. Without it there is one population.
        graph: which areas are neighbours, as in `fit`. Its areas without a row have nobody on any
            list. Without it or `map`, every area learns from all the others alike.
        options: any other flag of `groud recapture --help`, with `_` for `-`; among them `map`,
            `missed_factor`, `draws` and `seed`.

    No data can show whether people on no list are like the rest. `sensitivity` shows how far the
    answer moves if they are not. The intervals hold a prior on it, which `missed_factor`
    replaces; 1 makes two lists independent.
    """
    named = {"lists": lists, "count": count, "id": id, "graph": graph, "confidence": confidence}
    result = recapture_settings(RecaptureSettings.of({"data": data, **named, **options}))
    emit(result.notices)
    return result


def recapture_settings(settings: RecaptureSettings) -> Recapture:
    with progress_bar() as report:
        report("Reading", 0)
        lists = read_lists(settings)
        check_totals_by(lists.problem)
        return Recapture(lists, estimate(lists, settings, report))
