"""A result as Jupyter shows it."""

from groud.publication import Publication
from groud.report import prose
from groud.report.tables import frame_table
from groud.report.templating import environment

ROWS = 6


def result_html(publication: Publication) -> str:
    """Plain HTML with no script, which takes the notebook's own colours."""
    filled = publication.areas.dropna(axis="columns", how="all")
    return (
        environment()
        .get_template("notebook.html")
        .render(
            publication=publication,
            scope=prose.scope(publication),
            headline=prose.headline(publication),
            areas=frame_table("", filled, ROWS),
        )
    )
