"""`groud fit`."""

from groud.cli.flags import Config, Data, FitFlags, Formula, Out, read_settings
from groud.cli.running import run_and_save
from groud.settings import Settings


def command(
    data: Data = None,
    formula: Formula = None,
    *,
    out: Out = None,
    config: Config = None,
    flags: FitFlags = None,
) -> int:
    r"""Correct the counts in a table, and write a report.

    For example:
      groud fit cases.csv "cases ~ poverty" --direction under --id fips \
          --map counties.zip --exposure population --rate 0.5:0.7 --out out

    Counts alone cannot reveal how much goes unreported. Give --rate or --anchors.
    """
    settings, about_config = read_settings(Settings, flags, config, data=data, formula=formula)

    return run_and_save(settings, about_config, out)
