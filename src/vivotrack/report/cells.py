"""The figures and the Methods sentences of the leukocyte assay."""

from collections.abc import Iterator

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.classes import SiteMeasures
from vivotrack.report import colours, marks
from vivotrack.report.cascade import cascade_plots, label_plot
from vivotrack.report.cell_methods import cell_methods
from vivotrack.report.cell_table import who_was_timed
from vivotrack.report.plotting import WIDE, Plot, drawing
from vivotrack.report.preview import KYMOGRAPH_FRAMES
from vivotrack.report.subject import Content, Subject

MOST_LINES, MOST_LINE_POINTS = 400, 100
MOST_POINTS = 12_000  # of the lines in one kind of plot, over all vessels
MARKED_POINTS = 12  # of a line, for the pointer to find it by
MOST_PLOTTED_SITES = 6
MOST_STEPS = 2000
FEWEST_THUMBNAILS = 10  # fewer do not show what is still tissue
STRIP_SHAPE = (24, 200)  # samples across and along the vessel
LANES = 0.42  # of the width, to either side: this takes in the cells but not the walls, which flicker with focus


def content(subject: Subject) -> Content:
    measures = subject.measures
    assert isinstance(measures, CellMeasures)
    plots = []
    busiest = sorted(enumerate(measures.sites, 1), key=lambda one: -len(one[1].table))[:MOST_PLOTTED_SITES]
    line_count = sum(min(len(site.table), MOST_LINES) for _, site in busiest)
    points = min(MOST_POINTS // max(line_count, 1), MOST_LINE_POINTS)
    for number, site in busiest:
        time_course = measures.time_course.query(f"vessel == {number}")
        for plot in (*_plots(subject, site, points), *cascade_plots(site, time_course)):
            if len(measures.sites) > 1:
                plot.name, plot.title = f"{plot.name}-vessel-{number}", f"{plot.title}, vessel {number}"
            plots.append(plot)
    if measures.labels is not None and len(measures.labels.intensities):
        plots.append(label_plot(measures.labels))
    heading = "Leukocyte rolling and adhesion" if measures.main.site.has_flow else "Cell motion"
    heading = "Leukocyte crawling and emigration" if "emigrated_count" in measures.headlines else heading
    return Content(heading, "Cells", plots, cell_methods(subject.tracks, measures))


def _plots(subject: Subject, measures: SiteMeasures, line_points: int) -> Iterator[Plot]:
    if len(measures.velocities) and measures.quantities[f"rolling_velocity_{measures.recording.velocity_unit}"].value:
        yield _cumulative_velocity(measures)
    if len(measures.table):
        yield _paths(subject.tracks, measures, line_points)
    if len(measures.table) and measures.site.has_flow and "crawling_count" not in measures.headlines:
        yield _kymograph(subject, measures, line_points)


def draw_cumulative(axes: Axes, velocities: Array, colour: str, label: str | None = None) -> None:
    """Draw the share of cells at or below each velocity."""
    ranks = np.unique(np.linspace(0, len(velocities) - 1, MOST_STEPS).round().astype(int))
    shares = 100 * (ranks + 1) / len(velocities)
    axes.step([0, *np.sort(velocities)[ranks]], [0, *shares], where="post", color=colour, linewidth=1.8, label=label)
    axes.set(ylim=(0, 102), yticks=[0, 25, 50, 75, 100], ylabel="Cells at or below (%)")
    axes.grid(True, axis="y")


def _cumulative_velocity(measures: SiteMeasures) -> Plot:
    velocities, symbol = measures.velocities, measures.recording.velocity_symbol
    key = f"rolling_velocity_{measures.recording.velocity_unit}"
    caption = f"Each step is a cell, and the dot marks the median, {measures.quantities[key]}. "
    caption += who_was_timed(measures.table, key)
    with drawing("cumulative-velocity", "Rolling velocity", caption) as (plot, axes):
        draw_cumulative(axes, velocities, colours.BLUE)
        axes.plot([np.median(velocities)], [50], "o", color=colours.BLUE, markeredgecolor="white", markersize=8)
        axes.set(xlim=(0, 1.05 * velocities[-1]), xlabel=f"Rolling velocity ({symbol})")
        ids = measures.table.dropna(subset=key).sort_values(key).track_id
        for rank in range(0, len(ids), 1 + len(ids) // MOST_STEPS):
            plot.mark(ids.iloc[rank], [(velocities[rank], 100 * step / len(ids)) for step in (rank, rank + 1)])
    return plot


def _sampled_rows(measures: SiteMeasures, most: int, last_frame: float = np.inf) -> tuple[list[Array], list[str]]:
    """Some rows of each of the longest-seen cells, up to a frame, and the cells' colours."""
    paths = measures.paths
    counts = paths.total((paths.frame <= last_frame).astype(int))
    chosen = [cell for cell in np.argsort(-counts, kind="stable")[:MOST_LINES] if counts[cell]]
    rows = [
        paths.first[cell] + np.linspace(0, counts[cell] - 1, min(counts[cell], most)).round().astype(int)
        for cell in chosen
    ]
    return rows, [marks.colour_of(name) for name in measures.table["class"].iloc[chosen]]


def _thin_if_many(lines: list[Array], tints: list[str]) -> LineCollection:
    return LineCollection(lines, colors=tints, linewidths=np.interp(len(lines), [40, 200], [1, 0.45]))


def _mark_cells(plot: Plot, measures: SiteMeasures, rows: list[Array], lines: list[Array]) -> None:
    for own, line in zip(rows, lines, strict=True):
        some = np.linspace(0, len(line) - 1, min(len(line), MARKED_POINTS)).round().astype(int)
        plot.mark(measures.paths.track_id[own[0]], line[some])


def _some_of(measures: SiteMeasures) -> str:
    return f" At most {MOST_LINES} cells are drawn." if len(measures.table) > MOST_LINES else ""


def _paths(tracks: Tracks, measures: SiteMeasures, line_points: int) -> Plot:
    rows, tints = _sampled_rows(measures, line_points)
    lines = [measures.paths.position[row].view(float).reshape(-1, 2) for row in rows]
    symbol, axis = measures.recording.length_symbol, measures.axis
    caption = f"Each cell's path over the tissue ends in a dot, coloured as in the player.{_some_of(measures)}"
    with drawing("paths", "Paths", caption) as (plot, axes):
        if not measures.site.no_vessel:
            along = np.linspace(0, axis.length, 50)
            band = axis.place(np.concatenate([along + 0.5j * axis.width, along[::-1] - 0.5j * axis.width]))
            axes.fill(band.real, band.imag, color="#f0f2f5")
        axes.add_collection(_thin_if_many(lines, tints))
        _mark_cells(plot, measures, rows, lines)
        x, y = np.transpose([line[-1] for line in lines])
        axes.scatter(x, y, s=16, c=tints, edgecolors=colours.INK, linewidths=0.4, zorder=3)
        axes.set(xlabel=f"x ({symbol})", ylabel=f"y ({symbol})", aspect="equal", adjustable="datalim")
        if tracks.field is not None:
            axes.update_datalim(np.outer([0, 1], measures.recording.pixel) * (tracks.field.width, tracks.field.height))
        axes.margins(0.02)
        axes.invert_yaxis()
    return plot


def _kymograph(subject: Subject, measures: SiteMeasures, line_points: int) -> Plot:
    recording, paths, axis = measures.recording, measures.paths, measures.axis
    first_frame = measures.frames[0] if measures.frames else paths.frame.min()
    rows, tints = _sampled_rows(measures, line_points, first_frame + KYMOGRAPH_FRAMES - 1)
    lines = [np.column_stack([paths.time[row], axis.coordinates(paths.position[row]).real]) for row in rows]
    thumbnails = subject.preview.thumbnails if subject.preview else {}
    if (field := measures.field) is not None and field.views:
        thumbnails = {at: one for at, one in thumbnails.items() if any(v.start <= at < v.stop for v in field.views)}
    has_streaks = len(thumbnails) >= FEWEST_THUMBNAILS
    caption = "A line's slope is the cell's velocity; a level line is a cell at rest."
    if has_streaks:
        caption += " The grey streaks beneath are the video's own moving contrast, with the still tissue taken out."
    if paths.frame.max() >= first_frame + KYMOGRAPH_FRAMES:
        caption += f" Shown for the first {KYMOGRAPH_FRAMES:,} frames."
    with drawing("kymograph", "Kymograph", caption + _some_of(measures), WIDE) as (plot, axes):
        axes.set_facecolor("#11161c")
        axes.add_collection(_thin_if_many(lines, tints))
        _mark_cells(plot, measures, rows, lines)
        axes.margins(x=0)
        if has_streaks:
            times, streaks = _streaks(subject.tracks, measures, thumbnails)
            extent = times[0], times[-1], 0, axis.length
            axes.imshow(
                streaks, "gray", aspect="auto", interpolation="none", origin="lower", extent=extent, vmin=0, vmax=255
            )
        if measures.quantities["rolling_flux_per_min"].value is not None:
            axes.axhline(measures.counting_line, color="white", linewidth=0.7, linestyle=(0, (5, 4)))
            plot.caption += " Flux is counted across the dashed line."
        axes.set(ylim=(0, axis.length), ylabel=f"Distance downstream ({recording.length_symbol})")
        axes.set_xlabel("Frame" if recording.no_rate else "Time (s)")
    return plot


def _streaks(tracks: Tracks, measures: SiteMeasures, thumbnails: dict[int, Array]) -> tuple[Array, Array]:
    """Even times, and for each place along the axis the greatest contrast across it that is not the tissue's own."""
    assert tracks.field is not None
    frames, axis, field = np.array(list(thumbnails)), measures.axis, tracks.field
    times = measures.recording.frame_times(field)[frames]
    across = np.linspace(-LANES, LANES, STRIP_SHAPE[0])[:, None] * axis.width
    along = np.linspace(0, axis.length, STRIP_SHAPE[1])
    grid = measures.recording.pixels(axis.place(along + 1j * across))
    scale = thumbnails[frames[0]].shape[1] / field.width
    strips = np.empty((len(frames), *STRIP_SHAPE), np.float32)
    for strip, (frame, thumbnail) in zip(strips, thumbnails.items(), strict=True):
        x, y = ((field.to_image(grid, frame) + 0.5) * scale - 0.5).astype(np.float32).transpose(2, 0, 1)
        strip[:] = cv2.remap(thumbnail, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    strips -= np.median(strips[:: 1 + len(strips) // 40], axis=0)
    strips -= strips.mean(axis=(1, 2), keepdims=True)  # the lamp's flicker
    contrast = np.array([abs(cv2.blur(strip, (3, 3))).max(axis=0) for strip in strips])
    low, high = np.percentile(contrast, [20, 98.5])
    even = np.searchsorted(times, np.linspace(times[0], times[-1], len(times)) - 1e-6)
    return times, (200 * ((contrast[even].T - low) / max(high - low, 1)).clip(0, 1)).astype(np.uint8)
