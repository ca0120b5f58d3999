"""The size of the cells to look for: as stated, as examples or masks show it, or as measured in the video."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells.detect.masks import Masks
from vivotrack.cells.detect.network import RADIUS_PX
from vivotrack.cells.detect.size import Size, measure_size
from vivotrack.cells.settings import SizedMethod
from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.provenance import CellType, DiameterSource
from vivotrack.core.units import LEUKOCYTE_DIAMETER_UM
from vivotrack.core.video import Frame, Video
from vivotrack.fields.pictures import Cleaner

_CUSTOMARY_WITHIN = 1.3  # a size this near a leukocyte's is taken for it, so that a study's videos share their rules
_DIAMETERS_UM = (1.5, 50.0)  # from a platelet to a spread macrophage
_LEAST_DIAMETER_PX = 2
_MOST_PICTURES, _MARKS_AT_ONCE = 5, 8


class CellSize(NamedTuple):
    """A typical cell's `(x, y)` radius, how that is known, and what the user should be told about it."""

    radius_px: Array
    source: DiameterSource
    notes: tuple[str, ...] = ()

    @property
    def diameter_px(self) -> float:
        return float(2 * np.sqrt(self.radius_px.prod()))


def cell_size(
    settings: SizedMethod, video: Video, first: Frame, marked: pd.DataFrame, known: CellType | Masks | None
) -> CellSize:
    """The size for this video.

    Parameters
    ----------
    first
        The first frame that is not blank.
    marked
        `x, y, frame` of clicks or examples, if any, which show what is meant.
    """
    pixel_size_um = video.calibration.pixel_size_um
    pixel_um = None if pixel_size_um is None else float(np.sqrt(np.prod(pixel_size_um)))
    per_diameter = np.full(2, 0.5) if pixel_um is None else pixel_um / 2 / np.array(pixel_size_um)
    if settings.cell_diameter_px is not None:
        return CellSize(per_diameter * settings.cell_diameter_px, "stated")
    if pixel_um is not None and settings.cell_diameter_um is not None:
        return CellSize(_checked(per_diameter / pixel_um, settings.cell_diameter_um, video), "stated")
    if isinstance(known, Masks):
        return CellSize(per_diameter * (known.diameter_px() or 2 * RADIUS_PX), "masks")
    if known is not None:
        is_scaled = pixel_um is not None and known.diameter_um is not None
        diameter_px = known.diameter_um / pixel_um if is_scaled else known.diameter_px  # type: ignore[operator]
        return CellSize(per_diameter * diameter_px, "examples")
    size = _measured(video, first, marked, pixel_um)
    notes = _notes(size, pixel_um)
    if pixel_um is None:
        return CellSize(
            per_diameter * 2 * (size.radius_px if size else RADIUS_PX), "measured" if size else "assumed", notes
        )
    if size is None or _is_customary(size, pixel_um):
        radius_px = _checked(per_diameter / pixel_um, LEUKOCYTE_DIAMETER_UM, video)
        return CellSize(radius_px, "customary" if size else "assumed", notes)
    return CellSize(per_diameter * 2 * size.radius_px, "measured", notes)


def _is_customary(size: Size, pixel_um: float) -> bool:
    return bool(abs(np.log(2 * size.radius_px * pixel_um / LEUKOCYTE_DIAMETER_UM)) < np.log(_CUSTOMARY_WITHIN))


def _checked(radius_px_per_um: Array, diameter_um: float, video: Video) -> Array:
    radius_px, widest_px = radius_px_per_um * diameter_um, max(video.width, video.height)
    if 2 * radius_px.min() < _LEAST_DIAMETER_PX or radius_px.max() > widest_px:
        raise InputError(
            "cells of {:g} um would be {:.3g} by {:.3g} px, ".format(diameter_um, *(2 * radius_px))
            + f"but must be {_LEAST_DIAMETER_PX} to {2 * widest_px} px here: check --pixel-size and --cell-diameter"
        )
    return radius_px


def _measured(video: Video, first: Frame, marked: pd.DataFrame, pixel_um: float | None) -> Size | None:
    cleaner = Cleaner(first.pixels)

    def pixels(number: int) -> Array:
        return cleaner.cleaned((first if number == first.number else video.frame(number, grey=True)).pixels)

    def under_marks() -> Iterator[tuple[Array, Array]]:
        for frame in marked.frame.value_counts().index[:_MOST_PICTURES]:
            picture, places = pixels(frame), marked.loc[marked.frame == frame, ["x", "y"]].to_numpy()
            turns = -(-len(places) // _MARKS_AT_ONCE)
            yield from ((picture, places[turn::turns]) for turn in range(min(turns, _MOST_PICTURES)))

    def anywhere() -> Iterator[tuple[Array, None]]:
        for frame in np.unique(np.linspace(first.number, len(video) - 1, _MOST_PICTURES).astype(int)).tolist():
            yield pixels(frame), None

    radii_px = (0, np.inf) if pixel_um is None else tuple(np.divide(_DIAMETERS_UM, 2 * pixel_um))
    likeliest_px = pixel_um and LEUKOCYTE_DIAMETER_UM / 2 / pixel_um
    return measure_size(under_marks(), radii_px, likeliest_px) or measure_size(anywhere(), radii_px, likeliest_px)


def _notes(size: Size | None, pixel_um: float | None) -> tuple[str, ...]:
    def across(radius_px: float) -> str:
        return f"{2 * radius_px:.1f} px" if pixel_um is None else f"{2 * radius_px * pixel_um:.1f} µm"

    if size is None:
        assumed = across(RADIUS_PX if pixel_um is None else LEUKOCYTE_DIAMETER_UM / 2 / pixel_um)
        return (f"No cell showed its size, so cells of {assumed} were looked for.",)
    if size.other_radius_px is not None:
        option = "--set cell_diameter_px" if pixel_um is None else "--cell-diameter"
        return (
            f"There are cells of two sizes. Those of {across(size.radius_px)} were followed; "
            f"for those of {across(size.other_radius_px)}, give {option} or --examples.",
        )
    if pixel_um is not None and _is_customary(size, pixel_um):
        return ()
    return (f"The cells' diameter was estimated from the video: {across(size.radius_px)}.",)
