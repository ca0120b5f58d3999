"""A study's figures. Each shows every animal."""

import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from vivotrack.batch.links import VesselLink, animal_anchor
from vivotrack.batch.tables import TEST_OF, Tables
from vivotrack.measures.result import Quantity
from vivotrack.report import colours
from vivotrack.report.cells import draw_cumulative
from vivotrack.report.plotting import HALF, WIDE, Plot, drawing

_MOST_GROUPS_IN_HALF = 8
_MOST_LINKED_DOTS = 500  # of one kind in a figure; more would lie on top of each other
_LEGEND_LETTERS = 40
_SLANTED_LETTERS, _SLANTED_LETTER_IN = 20, 0.05
_DASHES: Final = ("-", "--", ":", "-.")
_CHARACTERS_PER_INCH = 10
_ANIMALS_SPAN, _MEAN_AT, _GROUPS_SPAN = (-0.42, 0.2), 0.3, 0.4  # along x, where groups are 1 apart


def draw_figures(tables: Tables, colour_of: Mapping[str, str], links: Sequence[VesselLink] = ()) -> list[Plot]:
    """Cumulative velocity, and a dot plot of each compared measure.

    `colour_of` has the groups in their order, and `links` has one for each row of `tables.videos`.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # labels stay text, which the browser's fonts draw
        curves = [_cumulative(tables, key, colour_of) for key in tables.compared if key.startswith("rolling_velocity")]
        if tables.conditions.timepoints:
            return [*curves, *(_over_time(tables, key, colour_of) for key in tables.compared)]
        return [*curves, *(_dots(tables, key, colour_of, links) for key in tables.compared)]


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
            legend.append((axes.lines[-1], f"{_fitted(group, _LEGEND_LETTERS, 1)} ({len(velocities):,} cells)"))
        if len(colour_of) <= len(colours.SERIES):  # past that, colours repeat
            axes.legend(*zip(*legend, strict=True))
        axes.set(xlim=(0, 1.05 * cells[key].max()), xlabel=f"Rolling velocity ({tables.compared[key].unit})")
    return plot


def _dots(tables: Tables, key: str, colour_of: Mapping[str, str], links: Sequence[VesselLink]) -> Plot:
    quantity, groups = tables.compared[key], list(colour_of)
    animals = tables.animals.dropna(subset=key)
    by_group = animals.groupby("group")
    share = (by_group.cumcount() + 0.5) / by_group[key].transform("size")
    animals = animals.assign(x=animals.group.map(groups.index) + np.interp(share, (0, 1), _ANIMALS_SPAN))
    videos = tables.videos.loc[tables.videos.counted, ["group", "animal", key]].astype({key: float})
    videos = videos.dropna().join(animals.set_index(["group", "animal"]).x, on=["group", "animal"])
    means = tables.groups[tables.groups.measure == key]
    with _drawing_over(groups, key, quantity) as (plot, axes):
        if (tables.comparisons.test == TEST_OF["paired"]).any():
            for _, same in animals.sort_values("x").groupby("animal"):
                axes.plot(same.x, same[key], color=colours.RULE, linewidth=1, zorder=1)
        axes.scatter(animals.x, animals[key], 58, list(animals.group.map(colour_of)), edgecolors="white", zorder=3)
        small = axes.scatter(videos.x, videos[key], 12, list(videos.group.map(colour_of)), alpha=0.55, linewidths=0)
        small.set_rasterized(len(videos) > 4 * _MOST_LINKED_DOTS)
        _mark_animals(plot, animals, key, quantity)
        for row, x, value in videos[["x", key]].itertuples() if links and len(videos) <= _MOST_LINKED_DOTS else ():
            plot.mark(links[row].address, (x, value), f"{links[row].name}: {replace(quantity, value=value)}")
        _draw_means(axes, means.group.map(groups.index) + _MEAN_AT, means)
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
    with _drawing_over(times, key, quantity, "Time point") as (plot, axes):
        for (group, _), same in animals.sort_values("x").groupby(["group", "animal"]):
            axes.plot(same.x, same[key], "o-", color=tints[group], linewidth=0.7, markersize=4, alpha=0.5)
        lines = {}
        for group, rows in means.sort_values("x").groupby("group", sort=False):
            axes.vlines(rows.x, rows.ci_low, rows.ci_high, tints[group], linewidth=1.4)
            (lines[_fitted(group, _LEGEND_LETTERS, 1)],) = axes.plot(
                rows.x, rows["mean"], "_-", color=tints[group], linewidth=2.2, markersize=12
            )
        _mark_animals(plot, animals, key, quantity)
        axes.legend(lines.values(), lines)
    return plot


@contextmanager
def _drawing_over(names: list[str], key: str, quantity: Quantity, x_label: str = "") -> Iterator[tuple[Plot, Axes]]:
    """A measure over groups or times. Its axis takes in zero, every dot and the whole of every interval."""
    size = HALF if len(names) <= _MOST_GROUPS_IN_HALF else WIDE
    width = int(_CHARACTERS_PER_INCH * size[0] / len(names))
    labels = [_fitted(name, width, 2) for name in names]
    if is_slanted := any(label.split() != name.split() for label, name in zip(labels, names, strict=True)):
        labels = [_fitted(name, _SLANTED_LETTERS, 1 + (width > 4)) for name in names]
    below_in = _SLANTED_LETTER_IN * min(max(map(len, labels)), _SLANTED_LETTERS) * is_slanted
    with drawing(key.replace("_", "-"), quantity.label, "", size, below_in) as (plot, axes):
        yield plot, axes
        slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        axes.set_xticks(range(len(names)), labels, color=colours.INK, **slant)
        name = re.split(r",| \(", quantity.label)[0]  # the title has the rest
        axes.set(xlabel=x_label, ylabel=f"{name} ({quantity.unit})" if quantity.unit else name)
        low, high = min(axes.dataLim.ymin, 0), max(axes.dataLim.ymax, 0)
        span = high - low or 1
        axes.set(xlim=(-0.6, len(names) - 0.4), ylim=(low - 0.04 * span, low + 1.05 * span))
        axes.grid(True, axis="y")


def _mark_animals(plot: Plot, animals: pd.DataFrame, key: str, quantity: Quantity) -> None:
    for row, animal in animals.iterrows() if len(animals) <= _MOST_LINKED_DOTS else ():
        label = f"{', '.join(animal.filter(['animal', 'group', 'timepoint']))}: {replace(quantity, value=animal[key])}"
        plot.mark(f"#{animal_anchor(row)}", (animal.x, animal[key]), label)


def _draw_means(axes: Axes, x: pd.Series, means: pd.DataFrame) -> None:
    axes.vlines(x, means.ci_low, means.ci_high, colours.INK, linewidth=1.2)
    axes.plot(x, means["mean"], "_", color=colours.INK, markersize=14, markeredgewidth=2.2)


def _fitted(label: str, width: int, lines: int) -> str:
    width = max(width, 2)
    wrapped = textwrap.wrap("".join(filter(str.isprintable, label)), width)
    return "\n".join(wrapped[:lines]) + "…" * (len(wrapped) > lines)
