"""Figures as SVG, in one style. Layouts are fixed, because automatic ones draw every figure twice."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from vivotrack.report.colours import INK, MUTED, RULE

HALF, WIDE = (5.0, 3.5), (10.4, 3.5)  # inches; two halves or one wide figure fill a row of the page
_MARGINS = (0.72, 0.56, 0.2, 0.16)  # inches: left, bottom, right, top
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
    "legend.loc": "upper right",
}
_STYLE_IN_USE = threading.Lock()  # matplotlib has one set of settings for the whole process


@dataclass
class Plot:
    """A figure of the report, which is also saved as figures/NAME.svg."""

    name: str
    title: str
    caption: str
    is_wide: bool
    svg: str = ""


@contextmanager
def drawing(name: str, title: str, caption: str, size: tuple[float, float] = HALF) -> Iterator[tuple[Plot, Axes]]:
    """Yield a plot and the axes to draw on. The plot has its SVG once the block ends."""
    plot, (left, bottom, right, top), (width, height) = Plot(name, title, caption, size[0] > HALF[0]), _MARGINS, size
    with _STYLE_IN_USE, mpl.rc_context(_STYLE):
        figure = Figure(size, dpi=150)
        box = left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height
        axes = figure.add_axes(box)
        axes.locator_params(nbins=6)
        yield plot, axes
        FigureCanvasSVG(figure).print_svg(text := io.StringIO(), metadata={"Date": None, "Creator": None})
    plot.svg = text.getvalue()
