"""The cells' size in pixels: from the settings and the scale, or else from the video itself."""

import cv2
import numpy as np

from vivotrack.cells.residual import Residual
from vivotrack.cells.residual.cellness import CELLNESS, RADIUS, find_cells
from vivotrack.cells.residual.pictures import cooled, hot_pixels
from vivotrack.cells.residual.whitening import RADIUS_PX, whiten
from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.video import Frame, Video

_SMALLEST_RADIUS_PX, _STEP = 2.5, 1.35
_LEAST_DIAMETER_PX = 2
_ENOUGH_CELLS = 5  # in the first frame, to spare a second look
_SECOND_LOOK_FRAMES = 30
_MOST_PIXELS = 250_000  # that are searched at each size
_SIZE_TOLERANCE = 0.25


def cell_radius_px(settings: Residual, video: Video, first: Frame) -> tuple[Array, tuple[str, ...]]:
    """A typical cell's `(x, y)` radius, and what the user should be told about it."""
    pixel_size_um = video.calibration.pixel_size_um
    shape = np.ones(2) if pixel_size_um is None else np.sqrt(np.prod(pixel_size_um)) / np.array(pixel_size_um)
    if settings.cell_diameter_px is not None:
        return shape * settings.cell_diameter_px / 2, ()
    if pixel_size_um is not None:
        radius_px = settings.cell_diameter_um / 2 / np.array(pixel_size_um)
        widest_px = max(video.width, video.height)
        if 2 * radius_px.min() < _LEAST_DIAMETER_PX or radius_px.max() > widest_px:
            raise InputError(
                "cells of {:g} um would be {:.3g} by {:.3g} px, ".format(settings.cell_diameter_um, *(2 * radius_px))
                + f"but must be {_LEAST_DIAMETER_PX} to {2 * widest_px} px here: check --pixel-size and --cell-diameter"
            )
        return radius_px, ()
    hot = hot_pixels(first.pixels)
    estimate_px, count = _estimate_radius_px([cooled(first.pixels, hot)])
    if count < _ENOUGH_CELLS:
        later = video.frame(min(first.number + _SECOND_LOOK_FRAMES, len(video) - 1), grey=True)
        estimate_px, _ = _estimate_radius_px([cooled(frame.pixels, hot) for frame in (first, later)])
    if estimate_px is None:
        note = f"No pixel size is known and no cell showed its size, so cells of {2 * RADIUS_PX:g} px were looked for."
    else:
        note = f"No pixel size is known, so the cells' diameter was estimated from the video: {2 * estimate_px:.1f} px."
    return shape * (estimate_px or RADIUS_PX), (note,)


def _estimate_radius_px(frames: list[Array]) -> tuple[float | None, float]:
    """The radius at which the network is surest of the most cells, or None if it sees none, and about how many."""
    best: tuple[float, float | None, float] = (0.0, None, 0.0)
    radius = _SMALLEST_RADIUS_PX
    while radius < min(frames[0].shape) / 6:
        zoom = RADIUS_PX / radius
        share_searched = min(1, _MOST_PIXELS / (frames[0].size * zoom**2))
        found = np.concatenate([find_cells(whiten(_resampled(frame, zoom, share_searched)), 0.5) for frame in frames])
        sizes, sureness = found[:, RADIUS] / RADIUS_PX, found[:, CELLNESS] ** 6
        count = float(sureness[np.abs(np.log(sizes)) < _SIZE_TOLERANCE].sum())
        evidence = radius * count / share_searched  # larger things count for more, as specks outnumber cells
        if evidence > best[0]:
            best = evidence, radius * float(np.average(sizes, weights=sureness)), count
        radius *= _STEP
    return best[1:]


def _resampled(frame: Array, zoom: float, share: float) -> Array:
    """The middle of the frame, with that share of its area."""
    top, left = (np.array(frame.shape) * (1 - np.sqrt(share)) / 2).astype(int)
    middle = frame[top : len(frame) - top, left : frame.shape[1] - left].astype(np.float32)
    return cv2.resize(middle, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
