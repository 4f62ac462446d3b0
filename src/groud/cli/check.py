"""`groud check`."""

from dataclasses import replace
from typing import Annotated

from groud.cli.flags import Config, Data, FitFlags, Formula, settings_from, usual
from groud.cli.messages import say, show_notices


def command(
    data: Data = None,
    formula: Formula = None,
    *,
    out: Annotated[
        str | None, usual("Accepted so that a fit's line works; nothing is written.", "FOLDER")
    ] = None,
    config: Config = None,
    flags: FitFlags = None,
) -> int:
    r"""Show how a fit's input is read, and every problem with it.

    For example:
      groud check cases.csv "cases ~ poverty" --direction under --id fips \
          --map counties.zip --exposure population
    """
    settings = settings_from(data, formula, flags, config)

    from groud.prepare.inspection import inspect_inputs

    inspection = inspect_inputs(settings)
    if settings.suppress_below:
        from groud.results.declared import INSPECTED
        from groud.results.screening import without_counts

        lines = tuple(
            (heading, text if heading in INSPECTED else "withheld by --suppress-below")
            for heading, text in inspection.understood
        )
        said = map(without_counts, inspection.notices)
        inspection = replace(inspection, understood=lines, notices=tuple(filter(None, said)))
    if inspection.understood:
        print(inspection.summary(messages=False), flush=True)
    show_notices(inspection.notices)
    for error in inspection.errors:
        say(f"error: {error}")
    say(inspection.verdict)
    return 0 if inspection.ok else 2
