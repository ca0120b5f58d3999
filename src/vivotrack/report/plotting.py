"""Figures as SVG, in one style. Layouts are fixed, because automatic ones draw every figure twice."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from vivotrack.core.arrays import Array
from vivotrack.report.colours import INK, MUTED, RULE

HALF, WIDE = (5.0, 3.5), (10.4, 3.5)  # inches; two halves or one wide figure fill a row of the page
_MARGINS = (0.72, 0.56, 0.2, 0.16)  # inches: left, bottom, right, top
# An axis with one of these labels is the player's clock. Each has its length in the recording's unit of time.
_CLOCKS = {"Time (s)": 1, "Time (min)": 60, "Frame": 1}
_LEGEND_ROW_IN, _LEGEND_KEY_IN, _LEGEND_LETTER_IN = 0.2, 0.5, 0.068
_STYLE: Any = {
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "vivotrack",  # equal figures give equal files
    "text.parse_math": False,  # a dollar in a group's name is a dollar
    "font.size": 10,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "grid.color": RULE,
    "legend.frameon": False,
}
_STYLE_IN_USE = threading.Lock()  # matplotlib has one set of settings for the whole process


class Mark(NamedTuple):
    """A dot or a line of a plot that leads somewhere: to a cell by its id, or to an address with a label."""

    target: str
    points: Array
    label: str = ""


@dataclass
class Plot:
    """A figure of the report, which is also saved as figures/NAME.svg.

    Attributes
    ----------
    marks
        Their `(N, 2)` points are given as data. Once the plot is drawn, they are percentages from its top left.
    clock
        If x is time: the axes' left, top, right and bottom in the same percentages, and the times at either end.
    """

    name: str
    title: str
    caption: str
    is_wide: bool
    svg: str = ""
    marks: list[Mark] = field(default_factory=list)
    clock: dict[str, list[float]] | None = None

    def mark(self, target: object, points: Any, label: str = "") -> None:
        self.marks.append(Mark(str(target), np.reshape(points, (-1, 2)), label))

    def links(self) -> dict[str, Any]:
        """What plots.js lays over the figure. The figure itself stays as it would be published."""
        return {
            "marks": [{"id": mark.target, "points": mark.points.tolist()} for mark in self.marks],
            "clock": self.clock,
        }


@contextmanager
def drawing(
    name: str, title: str, caption: str, size: tuple[float, float] = HALF, below_in: float = 0
) -> Iterator[tuple[Plot, Axes]]:
    """Yield a plot and the axes to draw on. The plot has its SVG once the block ends.

    A legend is moved above the axes, and `below_in` adds room under them, in inches.
    """
    plot, (left, bottom, right, top) = Plot(name, title, caption, size[0] > HALF[0]), _MARGINS
    width, height, bottom = size[0], size[1] + below_in, bottom + below_in
    with _STYLE_IN_USE, mpl.rc_context(_STYLE):
        figure = Figure((width, height), dpi=150)
        box = left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height
        axes = figure.add_axes(box)
        axes.locator_params(nbins=6)
        yield plot, axes
        _lift_legend(figure, axes)
        FigureCanvasSVG(figure).print_svg(text := io.StringIO(), metadata={"Date": None, "Creator": None})
        _place_links(plot, figure, axes)
    plot.svg = text.getvalue()


def _lift_legend(figure: Figure, axes: Axes) -> None:
    """Give the legend rows of its own at the top, where it can cover no curve."""
    if (legend := axes.get_legend()) is None or not (labels := [text.get_text() for text in legend.get_texts()]):
        return
    width, height = figure.get_size_inches()
    room_in, entry_in = width * axes.get_position().width, _LEGEND_KEY_IN + _LEGEND_LETTER_IN * max(map(len, labels))
    columns = int(np.clip(room_in // entry_in, 1, len(labels)))
    taller = height + _LEGEND_ROW_IN * -(-len(labels) // columns)
    figure.set_size_inches(width, taller)
    for each in figure.axes:
        each.set_position(each.get_position(original=True).bounds * np.tile([1, height / taller], 2))
    style: dict[str, Any] = {"fontsize": 9, "handlelength": 1.6, "columnspacing": 1.2, "borderpad": 0}
    handles = filter(None, legend.legend_handles)
    axes.legend(handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, **style)


def _place_links(plot: Plot, figure: Figure, axes: Axes) -> None:
    to_figure = axes.transData + figure.transFigure.inverted()

    def placed(points: Any) -> Array:
        return np.asarray((to_figure.transform(points) * (100, -100) + (0, 100)).round(1))

    plot.marks = [mark._replace(points=placed(mark.points)) for mark in plot.marks]
    if unit := _CLOCKS.get(axes.get_xlabel()):
        box = placed(np.column_stack([axes.get_xlim(), axes.get_ylim()[::-1]]))
        plot.clock = {"box": box.ravel().tolist(), "times": [unit * float(end) for end in axes.get_xlim()]}
