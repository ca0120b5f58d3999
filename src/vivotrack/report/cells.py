"""The figures and the Methods sentences of the leukocyte assay."""

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.report import colours, marks
from vivotrack.report.plotting import WIDE, Plot, drawing
from vivotrack.report.preview import KYMOGRAPH_FRAMES
from vivotrack.report.single import Content, Subject

MOST_LINES, MOST_LINE_POINTS = 400, 120
MOST_STEPS = 2000
STRIP_SHAPE = (32, 240)  # samples across and along the vessel


def content(subject: Subject) -> Content:
    measures = subject.measures
    assert isinstance(measures, CellMeasures)
    plots = []
    if len(measures.velocities):
        plots.append(_cumulative_velocity(measures))
    if len(measures.table):
        plots.append(_paths(measures))
    if len(measures.table) and measures.site.has_flow:
        plots.append(_kymograph(subject, measures))
    return Content("Leukocyte rolling and adhesion", "Cells", plots, _methods(subject.tracks, measures))


def draw_cumulative(axes: Axes, velocities: Array, colour: str, label: str | None = None) -> None:
    """Draw the share of cells at or below each velocity."""
    ranks = np.unique(np.linspace(0, len(velocities) - 1, MOST_STEPS).round().astype(int))
    shares = 100 * (ranks + 1) / len(velocities)
    axes.step([0, *np.sort(velocities)[ranks]], [0, *shares], where="post", color=colour, linewidth=1.8, label=label)
    axes.set(ylim=(0, 102), yticks=[0, 25, 50, 75, 100], ylabel="Cells at or below (%)")
    axes.grid(True, axis="y")


def _cumulative_velocity(measures: CellMeasures) -> Plot:
    velocities, symbol = measures.velocities, measures.recording.velocity_symbol
    median = measures.quantities[f"rolling_velocity_{measures.recording.velocity_unit}"]
    caption = f"Each rolling cell counts once (n = {len(velocities)}). The dot marks the median, {median}."
    with drawing("cumulative-velocity", "Rolling velocity", caption) as (plot, axes):
        draw_cumulative(axes, velocities, colours.BLUE)
        axes.plot([np.median(velocities)], [50], "o", color=colours.BLUE, markeredgecolor="white", markersize=8)
        axes.set(xlim=(0, 1.05 * velocities[-1]), xlabel=f"Rolling velocity ({symbol})")
    return plot


def _sampled_rows(measures: CellMeasures, last_frame: float = np.inf) -> tuple[list[Array], list[str]]:
    """Some rows of each of the longest-seen cells, up to a frame, and the cells' colours."""
    paths = measures.paths
    counts = paths.total((paths.frame <= last_frame).astype(int))
    chosen = [cell for cell in np.argsort(-counts, kind="stable")[:MOST_LINES] if counts[cell]]
    rows = [
        paths.first[cell] + np.linspace(0, counts[cell] - 1, min(counts[cell], MOST_LINE_POINTS)).round().astype(int)
        for cell in chosen
    ]
    return rows, [marks.colour_of(name) for name in measures.table["class"].iloc[chosen]]


def _some_of(measures: CellMeasures) -> str:
    return f" At most {MOST_LINES} cells are drawn." if len(measures.table) > MOST_LINES else ""


def _paths(measures: CellMeasures) -> Plot:
    rows, tints = _sampled_rows(measures)
    lines = [measures.paths.position[row].view(float).reshape(-1, 2) for row in rows]
    symbol, axis = measures.recording.length_symbol, measures.axis
    caption = f"Each cell's path over the tissue ends in a dot, coloured as in the player.{_some_of(measures)}"
    with drawing("paths", "Paths", caption) as (plot, axes):
        if not measures.site.no_vessel:
            along = np.linspace(0, axis.length, 50)
            band = axis.place(np.concatenate([along + 0.5j * axis.width, along[::-1] - 0.5j * axis.width]))
            axes.fill(band.real, band.imag, color="#f0f2f5")
        axes.add_collection(LineCollection(lines, colors=tints, linewidths=1))
        axes.scatter(
            *np.transpose([line[-1] for line in lines]), s=16, c=tints, edgecolors=colours.INK, linewidths=0.4, zorder=3
        )
        axes.set(xlabel=f"x ({symbol})", ylabel=f"y ({symbol})", aspect="equal", adjustable="datalim")
        axes.invert_yaxis()
    return plot


def _kymograph(subject: Subject, measures: CellMeasures) -> Plot:
    recording, paths, axis = measures.recording, measures.paths, measures.axis
    first_frame = paths.frame.min() if subject.tracks.field is None else 0
    rows, tints = _sampled_rows(measures, first_frame + KYMOGRAPH_FRAMES - 1)
    lines = [np.column_stack([paths.time[row], axis.coordinates(paths.position[row]).real]) for row in rows]
    thumbnails = subject.preview.thumbnails if subject.preview else {}
    caption = "A line's slope is the cell's velocity; a level line is a cell at rest."
    if thumbnails:
        caption += " The grey streaks beneath are the video's own moving contrast, with the still tissue taken out."
    if paths.frame.max() >= first_frame + KYMOGRAPH_FRAMES:
        caption += f" Shown for the first {KYMOGRAPH_FRAMES:,} frames."
    with drawing("kymograph", "Kymograph", caption + _some_of(measures), WIDE) as (plot, axes):
        axes.set_facecolor("#11161c")
        axes.add_collection(LineCollection(lines, colors=tints, linewidths=0.9))
        axes.margins(x=0)
        if len(thumbnails) > 1:
            times, streaks = _streaks(subject.tracks, measures, thumbnails)
            extent = times[0], times[-1], 0, axis.length
            axes.imshow(
                streaks, "gray", aspect="auto", interpolation="none", origin="lower", extent=extent, vmin=0, vmax=255
            )
        if measures.quantities["rolling_flux_per_min"].value is not None:
            axes.axhline(axis.length / 2, color="white", linewidth=0.7, linestyle=(0, (5, 4)))
            plot.caption += " Flux is counted across the dashed line."
        axes.set(ylim=(0, axis.length), ylabel=f"Distance downstream ({recording.length_symbol})")
        axes.set_xlabel("Frame" if recording.no_rate else "Time (s)")
    return plot


def _streaks(tracks: Tracks, measures: CellMeasures, thumbnails: dict[int, Array]) -> tuple[Array, Array]:
    """Even times, and for each place along the axis the greatest contrast across it that is not the tissue's own."""
    assert tracks.field is not None
    frames, axis, field = np.array(list(thumbnails)), measures.axis, tracks.field
    times = frames * measures.recording.interval if field.times_s is None else field.times_s[frames]
    across, along = (
        np.linspace(-0.5, 0.5, STRIP_SHAPE[0])[:, None] * axis.width,
        np.linspace(0, axis.length, STRIP_SHAPE[1]),
    )
    grid = measures.recording.pixels(axis.place(along + 1j * across)).astype(np.float32)
    to_thumbnail = marks.tissue_to_image(tracks, frames) * (thumbnails[0].shape[1] / field.width)
    strips = np.array(
        [
            cv2.remap(
                thumbnail, cv2.transform(grid, mapping), np.empty(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
            for thumbnail, mapping in zip(thumbnails.values(), to_thumbnail, strict=True)
        ],
        np.float32,
    )
    strips -= np.median(strips[:: 1 + len(strips) // 40], axis=0)
    strips -= strips.mean(axis=(1, 2), keepdims=True)  # the lamp's flicker
    contrast = np.array([abs(cv2.blur(strip, (3, 3))).max(axis=0) for strip in strips])
    low, high = np.percentile(contrast, [20, 99.5])
    even = np.searchsorted(times, np.linspace(times[0], times[-1], len(times)) - 1e-6)
    return times, (200 * ((contrast[even].T - low) / max(high - low, 1)).clip(0, 1)).astype(np.uint8)


def _methods(tracks: Tracks, measures: CellMeasures) -> list[str]:
    rules, site = measures.definitions, measures.site

    def has(key: str) -> bool:
        return measures.quantities[key].value is not None

    line = (
        "the cells' common direction"
        if tracks.field is None or tracks.field.vessel is None
        else "the vessel's centreline"
    )
    diameter = "" if measures.recording.no_scale else f" ({rules.cell_diameter_um:g} µm)"
    limit = (
        f"the critical velocity, Vm e (2 - e) = {site.fastest_rolling:.4g}"
        if has("critical_velocity_um_s")
        else f"{site.fastest_rolling:g}"
    )
    sentences = [
        ("x_tissue" in tracks.table, "Positions were taken relative to the tissue."),
        (
            any(len(ids) > 1 for ids in measures.members.values()),
            f"Pieces of one cell's track were joined across gaps of up to {rules.join_gap_s:g} s, "
            f"or {rules.arrest_gap_s:g} s for a still cell.",
        ),
        (
            not site.has_flow,
            "The cells shared no direction, so speed is each cell's net displacement over the time elapsed.",
        ),
        (
            site.has_flow,
            f"Rolling velocity is each cell's net distance along {line} over the time elapsed, and is reported as the "
            f"median over cells that were seen for at least {measures.rules.shortest_track:.3g} "
            f"{'frames' if measures.recording.no_rate else 's'} or over half the length analysed.",
        ),
        (has("flowing_count"), f"Cells faster than {limit} µm/s were classed as flowing."),
        (
            has("rolling_flux_per_min"),
            "Rolling flux is the number of cells per minute that rolled across a line half-way along.",
        ),
        (
            has("adherent_count"),
            f"Cells that stayed within one cell diameter{diameter} for {rules.adhesion_s:g} s were classed as adherent, "
            "and those that were still but seen for less as stationary.",
        ),
        (not has("adherent_count"), "Cells that were still throughout were classed as stationary."),
        (
            has("time_paused_percent"),
            f"A pause is a stretch of {measures.rules.shortest_pause:.3g} {'frames' if measures.recording.no_rate else 's'} "
            f"or more at under {rules.pause_velocity_ratio:.0%} of the cell's own velocity.",
        ),
        (
            has("wall_shear_rate_per_s"),
            f"Mean blood velocity Vm is the centreline velocity over {rules.centreline_to_mean_ratio:g}, and wall shear "
            f"rate is k 8 Vm / D, with k = {rules.shear_factor:g} and D the vessel's diameter.",
        ),
        (
            has("rolling_flux_fraction_percent"),
            "The rolling flux fraction is the flux over blood count times Vm πD²/4.",
        ),
    ]
    return [sentence for applies, sentence in sentences if applies]
