"""Options that would have no effect, which are more likely a mistake than harmless."""

from groud.io.shapes import is_shapes
from groud.io.statistical import R_FILES, STATISTICAL
from groud.io.tables import PARQUET, WORKBOOKS
from groud.prepare.log import Log
from groud.settings import Settings


def refuse_idle_options(settings: Settings, log: Log, *, dated: bool) -> None:
    """`dated` says whether the rows have periods."""
    data = getattr(settings, settings.table_option)
    name = data.lower() if isinstance(data, str) else ""
    has_sheets = name.endswith((*WORKBOOKS, *R_FILES, ".zip"))
    typed = not name or name.endswith((*PARQUET, *STATISTICAL)) or is_shapes(data)
    logged = settings.incidents is not None
    if settings.breaks is not None and not settings.time:
        log.fail("--breaks needs --time: a break is a step between the periods of a panel.")
    log.attempt(settings.check_draws)
    level = settings.proxy_ratio or settings.rate or settings.anchors is not None
    for options, applies, needs in [
        (["sheet"], has_sheets, "data in a workbook"),
        (["header_rows"], not typed, "data in a text file or a workbook"),
        (["period_format", "weeks", "first_period"], dated, "--time"),
        (["per", "standard"], settings.exposure, "--exposure, the population"),
        (["standard"], settings.strata, "--strata, such as age"),
        (["proxy_missed_ratio"], level, "--proxy-ratio, --rate or --anchors"),
        (["flags"], not logged, "counts, not --incidents"),
        (["incident_id", "incident_points"], logged, "--incidents"),
        (["incident_points"], not settings.incident_id, "no --incident-id"),
        (
            ["incident_time", "incident_period", "incident_range"],
            logged and settings.time,
            "--incidents and --time",
        ),
    ]:
        for option in options:
            value = getattr(settings, option)
            if (hasattr(value, "columns") or value) and not applies:
                log.fail(f"--{option.replace('_', '-')} would have no effect: it needs {needs}.")
