"""`groud recapture`."""

from typing import TYPE_CHECKING, Annotated, Any

from groud.cli.flags import Config, Out, flags_of, read_settings, usual
from groud.cli.running import run_and_save
from groud.settings.lists import RecaptureSettings

if TYPE_CHECKING:
    Flags = Any
else:
    Flags = flags_of(RecaptureSettings, ["lists", "count", "id", "map", "graph"])

People = Annotated[
    str | None, usual("Table with one row per person or, with --count, per pattern.")
]


def command(
    data: People = None, *, out: Out = None, config: Config = None, flags: Flags = None
) -> int:
    """Estimate how many people overlapping lists all miss.

    For example:
      groud recapture people.csv --lists notified,lab,hospital --out lists
    """
    settings, about_config = read_settings(RecaptureSettings, flags, config, data=data)

    return run_and_save(settings, about_config, out)
