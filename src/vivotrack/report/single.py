"""The report of one video. `cells` and `tissue` supply what is particular to their job."""

from dataclasses import replace
from pathlib import Path

from vivotrack.measures.cells import CellMeasures
from vivotrack.report import marks
from vivotrack.report.cell_table import cell_table
from vivotrack.report.page import write_page
from vivotrack.report.player import player_data
from vivotrack.report.point_review import point_review
from vivotrack.report.provenance import described, facts, provenance
from vivotrack.report.stretches import stretches_of
from vivotrack.report.subject import Content, Subject

MOST_BYTES = 19_900_000
MOST_DOUBTS = 3000  # on the page; doubts.csv has them all


def write_report(content: Content, subject: Subject, path: Path) -> None:
    """Write report.html, and its figures beside it. If the page is too large to mail, the pictures give way."""
    _write(content, subject, path)
    if subject.preview is not None and (excess_bytes := path.stat().st_size - MOST_BYTES) > 0:
        _write(content, replace(subject, preview=subject.preview.smaller_by(excess_bytes)), path)


def _write(content: Content, subject: Subject, path: Path) -> None:
    tracks, measures, doubts = subject.tracks, subject.measures, subject.doubts
    if isinstance(measures, CellMeasures):
        sites, points, table, plots = measures.sites, None, cell_table(measures), content.plots
    else:
        points = point_review(tracks, measures)
        sites, table, plots = (), points.table, [*points.plots, *content.plots]
    groups = {"Tracker": subject.method, "Definitions": measures.definitions}
    write_page(
        "single.html",
        path,
        plots,
        title=subject.title,
        heading=content.heading,
        targets=content.targets,
        facts=facts(subject),
        subject=subject,
        measures=measures,
        sites=sites,
        points=points,
        stretches=stretches_of(subject),
        player=player_data(subject),
        legend=marks.legend(tracks, measures),
        table=table,
        table_data=table.data(doubts.track_id),
        plot_data=[plot.links() for plot in plots],
        doubts=doubts.head(MOST_DOUBTS).to_dict("records"),
        doubt_counts=doubts.kind.value_counts(sort=False).to_dict(),
        methods=" ".join([*provenance(content.targets, subject), *content.methods]),
        settings={name: described(group) for name, group in groups.items() if group is not None},
    )
