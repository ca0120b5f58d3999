"""The figures of the later steps of the cascade, of the time course and of two populations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch

from vivotrack.measures.classes import SiteMeasures
from vivotrack.measures.populations import POPULATIONS, Labels
from vivotrack.measures.states import State
from vivotrack.report import colours
from vivotrack.report.plotting import WIDE, Plot, drawing

_MOST_CELLS, _MOST_NAMED_CELLS, _MOST_NAMED_STEPS = 200, 40, 12
_ROW_INCHES, _AXIS_INCHES = 0.16, 0.8
_MINUTES_FROM_S = 300
_FEWEST_BINS = 3
_DISTANCE_BIN_UM = 5
_COUNTED = {
    "adherent_at_end_count": ("adherent", colours.ORANGE),
    "crawling_count": ("crawling", colours.GREEN),
    "emigrated_count": ("emigrated", colours.MUTED),
}


def cascade_plots(site: SiteMeasures, time_course: pd.DataFrame) -> Iterator[Plot]:
    """Each only where there is something to show."""
    if site.episodes.is_held.any() and not site.recording.no_rate:
        yield _states(site)
    if site.quantities["crawling_count"].value:
        yield _crawling_paths(site)
    if site.quantities["emigrated_count"].value is not None and len(site.table):
        yield _wall_distances(site)
    if len(time_course) >= _FEWEST_BINS or (site.definitions.steps and len(time_course)):
        yield from _time_courses(site, time_course)


def _clock(site: SiteMeasures) -> tuple[float, str]:
    """Seconds in the unit of a time axis, and its label."""
    return (60, "Time (min)") if site.observed[-1, 1] >= _MINUTES_FROM_S else (1, "Time (s)")


def _states(site: SiteMeasures) -> Plot:
    episodes, (unit_s, label) = site.episodes, _clock(site)
    longest = np.argsort(-site.paths.elapsed, kind="stable")[:_MOST_CELLS]
    last_state = episodes.state[np.searchsorted(episodes.cell, longest, "right") - 1]
    order = longest[np.lexsort((site.paths.time[site.paths.first][longest], last_state))]
    shown = site.episode_table.assign(row=pd.Index(order).get_indexer(episodes.cell)).query("row >= 0")
    caption = "Each row is a cell." + f" The {_MOST_CELLS} seen longest are drawn." * (len(site.table) > _MOST_CELLS)
    size = WIDE[0], max(WIDE[1], _AXIS_INCHES + _ROW_INCHES * min(len(order), _MOST_NAMED_CELLS))
    with drawing("states", "States over time", caption, size) as (plot, axes):
        tints = shown.state.map(colours.OF_STATE).tolist()
        axes.barh(shown.row, shown.duration_s / unit_s, 0.8, shown.start_s / unit_s, color=tints, linewidth=0)
        present = [Patch(color=tint, label=name) for name, tint in colours.OF_STATE.items() if name in set(shown.state)]
        axes.legend(handles=present)
        for row, cell in enumerate(order):
            ends = site.paths.time[[site.paths.first[cell], site.paths.last[cell]]]
            plot.mark(site.table.track_id.iloc[cell], [(end / unit_s, row) for end in ends])
        axes.set(xlabel=label, ylabel="Cell", xlim=site.observed[[0, -1], [0, 1]] / unit_s)
        axes.set_ylim(len(order) - 0.4, -0.6)
        named = np.arange(len(order) if len(order) <= _MOST_NAMED_CELLS else 0)
        axes.set_yticks(named, site.table.track_id.to_numpy()[order[named]], fontsize=9)
    return plot


def _crawling_paths(site: SiteMeasures) -> Plot:
    episodes, symbol = site.episodes, site.recording.length_symbol
    crawls = np.flatnonzero((episodes.state == State.CRAWLING) & site.table.crawled.to_numpy()[episodes.cell])
    paths = []
    for number in crawls[:_MOST_CELLS]:
        rows = np.unique(np.linspace(episodes.first[number], episodes.last[number], 200).round().astype(int))
        places = site.axis.coordinates(site.paths.position[rows])
        paths.append((places - places[0]).view(float).reshape(-1, 2))
    knows_flow = site.quantities["crawling_angle_deg"].value is not None
    along = "downstream" if knows_flow else "along the vessel" if site.site.has_walls else "along"
    caption = "Each path starts where its cell began to crawl."
    caption += "" if knows_flow else " No rolling cell showed which way the blood flows."
    with drawing("crawling-paths", "Crawling paths", caption) as (plot, axes):
        axes.axhline(0, color=colours.RULE, linewidth=0.8)
        axes.axvline(0, color=colours.RULE, linewidth=0.8)
        axes.add_collection(LineCollection(paths, colors=colours.GREEN, linewidths=1))
        axes.plot(*np.transpose([path[-1] for path in paths]), "o", color=colours.INK, markersize=4)
        for number, path in zip(crawls, paths, strict=False):
            plot.mark(site.table.track_id.iloc[episodes.cell[number]], [*path[:: 1 + len(path) // 12], path[-1]])
        reach = 1.1 * np.abs(np.concatenate(paths)).max(axis=0)
        axes.update_datalim([-reach, reach])
        axes.set(
            xlabel=f"Distance {along} ({symbol})", ylabel=f"Across ({symbol})", aspect="equal", adjustable="datalim"
        )
        if knows_flow or site.site.has_walls:
            arrow = {"arrowstyle": "->" if knows_flow else "<->", "color": colours.INK}
            name = "flow" if knows_flow else "vessel"
            axes.annotate(name, (0.97, 1.025), (0.7, 1.025), "axes fraction", arrowprops=arrow, va="center")
    return plot


def _wall_distances(site: SiteMeasures) -> Plot:
    cells, reach_um = site.table, site.definitions.emigrated_within_um
    distances_um = site.episodes.wall_distance[site.paths.last]
    kinds = {"adherent": (cells.adherent_at_end, colours.ORANGE), "emigrated": (cells.emigrated, colours.MUTED)}
    caption = f"In the last frame. The lumen is shaded, and emigrated cells count up to {reach_um:g} µm from its wall."
    with drawing("wall-distance", "Cells by distance from the wall", caption) as (plot, axes):
        edges = _DISTANCE_BIN_UM * np.arange(
            -np.ceil(site.site.diameter / 2 / _DISTANCE_BIN_UM), reach_um / _DISTANCE_BIN_UM + 1
        )
        axes.axvspan(edges[0], 0, color="#f0f2f5")
        groups, tints = [distances_um[which] for which, _ in kinds.values()], [tint for _, tint in kinds.values()]
        axes.hist(groups, edges.tolist(), stacked=True, color=tints, label=list(kinds), rwidth=0.9)
        axes.set(xlabel="Distance outside the wall (µm)", ylabel="Cells", xlim=edges[[0, -1]])
        for cell in np.flatnonzero((cells.adherent_at_end | cells.emigrated) & np.isfinite(distances_um))[:_MOST_CELLS]:
            plot.mark(cells.track_id.iloc[cell], (max(distances_um[cell], edges[0]), 0))
        _count_from_zero(axes)
        axes.legend()
    return plot


def _time_courses(site: SiteMeasures, table: pd.DataFrame) -> Iterator[Plot]:
    (unit_s, _), velocity = _clock(site), f"rolling_velocity_{site.recording.velocity_unit}"
    edges = np.append(table.start_s, table.stop_s.iloc[-1]) / unit_s
    rates = {
        "rolling_flux_per_min": "Rolling flux (/min)",
        velocity: f"Rolling velocity ({site.recording.velocity_symbol})",
    }
    for key, label in rates.items():
        if table[key].gt(0).any():
            name = label.partition(" (")[0]
            with drawing(f"time-course-{name.split()[1]}", f"{name} over time", "In each bin of time_course.csv.") as (
                plot,
                axes,
            ):
                axes.stairs(table[key], edges, baseline=None, color=colours.BLUE, linewidth=1.8)
                _over_time(axes, site, table, label)
            yield plot
    if counted := {key: look for key, look in _COUNTED.items() if table[key].gt(0).any()}:
        with drawing("time-course-counts", "Cells over time", "At the end of each bin of time_course.csv.") as (
            plot,
            axes,
        ):
            for key, (name, tint) in counted.items():
                axes.plot(
                    edges[1:], table[key].astype(float), "o-", color=tint, label=name, markersize=4, clip_on=False
                )
            _over_time(axes, site, table, "Cells")
            _count_from_zero(axes)
            axes.legend()
        yield plot
    if site.definitions.steps and table.remaining_percent.notna().any():
        with drawing("remaining", "Cells remaining", "Of those stuck at the start, the share not washed off.") as (
            plot,
            axes,
        ):
            axes.plot(edges, [100, *table.remaining_percent], "o-", color=colours.ORANGE, markersize=4, clip_on=False)
            _over_time(axes, site, table, "Cells remaining (%)")
        yield plot


def _over_time(axes: Axes, site: SiteMeasures, table: pd.DataFrame, label: str) -> None:
    """The axes of a time course, with its steps marked."""
    (unit_s, time_label), steps = _clock(site), table[table.step != table.step.shift()]
    axes.set(xlabel=time_label, ylabel=label, xlim=site.observed[[0, -1], [0, 1]] / unit_s)
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    for step in steps.head(_MOST_NAMED_STEPS).itertuples() if site.definitions.steps else ():
        axes.axvline(step.start_s / unit_s, color=colours.RULE, linewidth=1, zorder=0)
        axes.text(
            step.start_s / unit_s, 1, f" {step.step[:16]}", transform=axes.get_xaxis_transform(), va="top", fontsize=9
        )


def _count_from_zero(axes: Axes) -> None:
    axes.set_ylim(0, max(axes.get_ylim()[1], 1))
    axes.locator_params(axis="y", integer=True)


def label_plot(labels: Labels) -> Plot:
    caption = "Each cell's median brightness in the label's channel, over that round it. "
    caption += "No threshold was found." if labels.threshold is None else f"The threshold is {labels.threshold:.3g}."
    with drawing("label", "The two populations", caption) as (plot, axes):
        is_labelled = labels.intensities > (np.inf if labels.threshold is None else labels.threshold)
        groups = [labels.intensities[is_labelled], labels.intensities[~is_labelled]]
        axes.hist(groups, 30, stacked=True, color=[colours.BLUE, colours.MUTED], label=list(POPULATIONS))
        if labels.threshold is not None:
            axes.axvline(labels.threshold, color=colours.INK, linewidth=1, linestyle=(0, (5, 4)))
            axes.legend()
        axes.set(xlabel="Label (grey levels)", ylabel="Cells")
        _count_from_zero(axes)
    return plot
