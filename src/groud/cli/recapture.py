"""`groud recapture`."""

from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from groud.cli.flags import Config, Out, flags_of, read_settings
from groud.cli.running import run_and_save
from groud.settings.lists import RecaptureSettings

if TYPE_CHECKING:
    Flags = Any
else:
    Flags = flags_of(RecaptureSettings)

People = Annotated[
    str | None, Parameter(help="Table with one row per person or, with --count, per pattern.")
]


def command(
    data: People = None, *, out: Out = None, config: Config = None, flags: Flags = None
) -> int:
    """Estimate how many people are on no list, from how two to ten lists overlap."""
    settings, about_config = read_settings(RecaptureSettings, flags, config, data=data)

    from groud.capture.api import recapture_settings

    return run_and_save(recapture_settings, settings, about_config, out)
