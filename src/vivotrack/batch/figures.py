"""A study's figures. Each shows every animal."""

import re
import textwrap
import warnings
from collections.abc import Mapping
from typing import Final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from vivotrack.batch.tables import TEST_OF, Tables
from vivotrack.measures.result import Quantity
from vivotrack.report import colours
from vivotrack.report.cells import draw_cumulative
from vivotrack.report.plotting import HALF, WIDE, Plot, drawing

_MOST_GROUPS_IN_HALF = 5
_DASHES: Final = ("-", "--", ":", "-.")
_CHARACTERS_PER_INCH = 10
_ANIMALS_SPAN, _MEAN_AT, _GROUPS_SPAN = (-0.3, 0.1), 0.25, 0.4  # along x, where groups are 1 apart


def draw_figures(tables: Tables, colour_of: Mapping[str, str]) -> list[Plot]:
    """Cumulative velocity, and a dot plot of each compared measure. `colour_of` has the groups in their order."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # labels stay text, which the browser's fonts draw
        curves = [_cumulative(tables, key, colour_of) for key in tables.compared if key.startswith("rolling_velocity")]
        draw = _over_time if tables.conditions.timepoints else _dots
        return [*curves, *(draw(tables, key, colour_of) for key in tables.compared)]


def _cumulative(tables: Tables, key: str, colour_of: Mapping[str, str]) -> Plot:
    cells = tables.targets.dropna(subset=key)
    caption = "A thick line pools the cells of a group, and a thin one those of an animal. No test uses pooled cells."
    with drawing("cumulative-velocity", "Rolling velocity, cell by cell", caption) as (plot, axes):
        for (group, _), velocities in cells.groupby(["group", "animal"])[key]:
            draw_cumulative(axes, velocities.to_numpy(), colour_of[group])
            axes.lines[-1].set(linewidth=0.7, alpha=0.35)
        legend = []
        for group, velocities in cells.groupby("group", sort=False)[key]:
            draw_cumulative(axes, velocities.to_numpy(), colour_of[group])
            if (time := tables.conditions.parts[group][1]) is not None:
                axes.lines[-1].set_linestyle(_DASHES[tables.conditions.timepoints.index(time) % len(_DASHES)])
            legend.append((axes.lines[-1], f"{_fitted(group, 24, 1)} ({len(velocities):,} cells)"))
        if len(colour_of) <= len(colours.SERIES):  # past that, colours repeat
            axes.legend(*zip(*legend, strict=True), loc="lower right", handlelength=2, fontsize=9)
        axes.set(xlim=(0, 1.05 * cells[key].max()), xlabel=f"Rolling velocity ({tables.compared[key].unit})")
    return plot


def _dots(tables: Tables, key: str, colour_of: Mapping[str, str]) -> Plot:
    quantity, groups = tables.compared[key], list(colour_of)
    animals = tables.animals.dropna(subset=key)
    by_group = animals.groupby("group")
    share = (by_group.cumcount() + 0.5) / by_group[key].transform("size")
    animals = animals.assign(x=animals.group.map(groups.index) + np.interp(share, (0, 1), _ANIMALS_SPAN))
    videos = tables.videos.loc[tables.videos.counted, ["group", "animal", key]].astype({key: float})
    videos = videos.merge(animals[["group", "animal", "x"]])
    means = tables.groups[tables.groups.measure == key]
    size = HALF if len(groups) <= _MOST_GROUPS_IN_HALF else WIDE
    with drawing(key.replace("_", "-"), quantity.label, "", size) as (plot, axes):
        if (tables.comparisons.test == TEST_OF["paired"]).any():
            for _, same in animals.sort_values("x").groupby("animal"):
                axes.plot(same.x, same[key], color=colours.RULE, linewidth=1, zorder=1)
        axes.scatter(videos.x, videos[key], 10, list(videos.group.map(colour_of)), alpha=0.45, linewidths=0)
        axes.scatter(animals.x, animals[key], 58, list(animals.group.map(colour_of)), edgecolors="white", zorder=3)
        _draw_means(axes, means.group.map(groups.index) + _MEAN_AT, means)
        _span_from_zero(axes, videos[key])
        _label(axes, groups, quantity, size)
    return plot


def _over_time(tables: Tables, key: str, colour_of: Mapping[str, str]) -> Plot:
    """Group by time, with a line through each animal."""
    quantity, conditions, times = tables.compared[key], tables.conditions, tables.conditions.timepoints
    tints = {conditions.parts[name][0]: tint for name, tint in colour_of.items()}
    offsets = {group: _GROUPS_SPAN * ((rank + 0.5) / len(tints) - 0.5) for rank, group in enumerate(tints)}
    animals, means = (
        conditions.spelt_out(table).assign(x=lambda rows: rows.timepoint.map(times.index) + rows.group.map(offsets))
        for table in (tables.animals.dropna(subset=key), tables.groups[tables.groups.measure == key])
    )
    size = HALF if len(times) <= _MOST_GROUPS_IN_HALF else WIDE
    with drawing(key.replace("_", "-"), quantity.label, "", size) as (plot, axes):
        for (group, _), same in animals.sort_values("x").groupby(["group", "animal"]):
            axes.plot(same.x, same[key], "o-", color=tints[group], linewidth=0.7, markersize=4, alpha=0.5)
        lines = {}
        for group, rows in means.sort_values("x").groupby("group", sort=False):
            axes.vlines(rows.x, rows.ci_low, rows.ci_high, tints[group], linewidth=1.4)
            (lines[_fitted(group, 24, 1)],) = axes.plot(
                rows.x, rows["mean"], "_-", color=tints[group], linewidth=2.2, markersize=12
            )
        _span_from_zero(axes, animals[key])
        axes.legend(lines.values(), lines, loc="best", handlelength=1.2, fontsize=9)
        _label(axes, times, quantity, size)
        axes.set_xlabel("Time point")
    return plot


def _label(axes: Axes, names: list[str], quantity: Quantity, size: tuple[float, float]) -> None:
    width = int(_CHARACTERS_PER_INCH * size[0] / len(names))
    axes.set_xticks(range(len(names)), [_fitted(name, width, 2) for name in names], color=colours.INK)
    name = re.split(r",| \(", quantity.label)[0]  # the title has the rest
    axes.set(xlim=(-0.6, len(names) - 0.4), ylabel=f"{name} ({quantity.unit})" if quantity.unit else name)
    axes.grid(True, axis="y")


def _draw_means(axes: Axes, x: pd.Series, means: pd.DataFrame) -> None:
    axes.vlines(x, means.ci_low, means.ci_high, colours.INK, linewidth=1.2)
    axes.plot(x, means["mean"], "_", color=colours.INK, markersize=14, markeredgewidth=2.2)


def _span_from_zero(axes: Axes, values: pd.Series) -> None:
    """The interval of two animals can be so wide that it would flatten the dots, so it may run off the plot."""
    low, high = min(values.min(), 0), max(values.max(), 0)
    span = high - low or 1
    axes.set_ylim(low - 0.03 * span, max(min(axes.get_ylim()[1], low + 1.6 * span), low + 1.06 * span))


def _fitted(label: str, width: int, lines: int) -> str:
    width = max(width, 2)
    wrapped = textwrap.wrap("".join(filter(str.isprintable, label)), width)
    return "\n".join(wrapped[:lines]) + "…" * (len(wrapped) > lines)
