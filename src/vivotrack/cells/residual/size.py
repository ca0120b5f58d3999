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
_RESOLVED_RADIUS_PX = 1.0
_SECOND_LOOK_FRAMES = 30
_MOST_SIDE_PX = 640  # of the middle of the frame, once resampled


def cell_radius_px(settings: Residual, video: Video, first: Frame) -> tuple[Array, tuple[str, ...]]:
    """A typical cell's `(x, y)` radius, and what the user should be told about it."""
    pixel_size_um = video.calibration.pixel_size_um
    shape = np.ones(2) if pixel_size_um is None else np.sqrt(np.prod(pixel_size_um)) / np.array(pixel_size_um)
    if settings.cell_diameter_px is not None:
        return shape * settings.cell_diameter_px / 2, ()
    if pixel_size_um is not None:
        radius_px = settings.cell_diameter_um / 2 / np.array(pixel_size_um)
        if radius_px.min() < _RESOLVED_RADIUS_PX or radius_px.max() > max(video.width, video.height):
            raise InputError(
                f"cells of {settings.cell_diameter_um:g} um would be {2 * radius_px.mean():.3g} px across at "
                f"{pixel_size_um[0]:g} um per pixel, which cannot be tracked: check --pixel-size and --cell-diameter"
            )
        return radius_px, ()
    later = video.frame(min(first.number + _SECOND_LOOK_FRAMES, len(video) - 1), grey=True)
    hot = hot_pixels(first.pixels)
    estimate_px = _estimate_radius_px([cooled(frame.pixels, hot) for frame in (first, later)])
    if estimate_px is None:
        note = f"No pixel size is known and no cell showed its size, so cells of {2 * RADIUS_PX:g} px were looked for."
    else:
        note = f"No pixel size is known, so the cells' diameter was estimated from the video: {2 * estimate_px:.1f} px."
    return shape * (estimate_px or RADIUS_PX), (note,)


def _estimate_radius_px(frames: list[Array]) -> float | None:
    """The radius at which the network is surest of the most cells, or None if it sees none at any."""
    best_evidence, best_radius = 0.0, None
    radius = _SMALLEST_RADIUS_PX
    while radius < min(frames[0].shape) / 6:
        found = np.concatenate([find_cells(whiten(_resampled(frame, RADIUS_PX / radius)), 0.5) for frame in frames])
        sizes = found[:, RADIUS] / RADIUS_PX
        share_searched = np.prod(np.minimum(1, _MOST_SIDE_PX * radius / RADIUS_PX / np.array(frames[0].shape)))
        # By area, as specks and granules outnumber cells.
        evidence = radius * (found[:, CELLNESS] ** 6 * (np.abs(np.log(sizes)) < 0.25)).sum() / share_searched
        if evidence > best_evidence:
            best_evidence, best_radius = evidence, radius * float(np.average(sizes, weights=found[:, CELLNESS] ** 6))
        radius *= _STEP
    return best_radius


def _resampled(frame: Array, zoom: float) -> Array:
    top, left = np.maximum(np.array(frame.shape) - _MOST_SIDE_PX / zoom, 0).astype(int) // 2
    middle = frame[top : len(frame) - top, left : frame.shape[1] - left].astype(np.float32)
    return cv2.resize(middle, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
