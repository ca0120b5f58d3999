"""Choose places to follow: the tracker's own supports, and points for a user who gave no seeds."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.limits import MAX_SEEDS
from vivotrack.core.region import Region
from vivotrack.tissue.anchored.contrast import unpacked
from vivotrack.tissue.anchored.nodes import COARSE, FINE, LIKELY
from vivotrack.tissue.anchored.preprocessing import Preprocessor, WorkingImage

_CHOSEN_POINTS = 100  # about so many, unless they would crowd each other
_CLOSEST_PX = 5
_MARGIN_SIDE_PX = 15
_UNLIKELY = 50  # a level of `WorkingImage.instruments`
_LETTERING_STEP_GREY = 70  # within three pixels; tissue seen through a lens has softer edges


def free_corners(image: WorkingImage, clearance_px: float, taken: Array) -> Array:
    """The best-textured usable places that lie at least `clearance_px` from each other and from those taken."""
    coarse, radius = unpacked(image.levels[COARSE]), round(clearance_px / 2)
    free = _eroded(coarse, 3)
    for centre in np.rint(taken / 2).astype(int).tolist():
        cv2.circle(free, centre, radius, (0,), cv2.FILLED)
    return 2 * _corners(coarse, free, radius)


def good_points(image: WorkingImage, preprocessor: Preprocessor, region: Region | None) -> Array:
    """Spread, well-textured points in pixels of the frame, clear of glints, instruments, lettering and surround."""
    colours, contrast = cv2.GaussianBlur(image.colours, (3, 3), 0), unpacked(image.levels[FINE])
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    soft = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < _LETTERING_STEP_GREY
    likely_tissue = soft & (image.instruments < _UNLIKELY)
    wanted = np.ones_like(soft)
    if region is not None:
        wanted = region.contains(preprocessor.to_frame(np.indices(grey.shape)[::-1].transpose(1, 2, 0)))
    # Fluorescent spots are as sharp as lettering, so ask for less where too little would be left.
    for allowed in (_eroded(contrast * likely_tissue, _MARGIN_SIDE_PX), _eroded(contrast, 3)):
        allowed = allowed * wanted
        if np.count_nonzero(allowed) > 0.2 * np.count_nonzero(wanted * image.scope):
            break
    clearance_px = max(_CLOSEST_PX, 0.8 * np.sqrt(np.count_nonzero(allowed) / _CHOSEN_POINTS))
    points = preprocessor.to_frame(_corners(contrast, allowed, clearance_px))
    points = points[(points <= np.subtract(preprocessor.frame_size, 1)).all(axis=1)]  # a tiny frame's image is padded
    return points[np.lexsort(points.T)]


def grid_points(image: WorkingImage, preprocessor: Preprocessor, region: Region | None, spacing_px: float) -> Array:
    """A grid centred on the frame or on the region, less what falls on an instrument or the black surround."""
    low, high = np.zeros(2), np.subtract(preprocessor.frame_size, 1)
    if region is not None:
        low, high = np.maximum(low, np.min(region.corners, axis=0)), np.minimum(high, np.max(region.corners, axis=0))
    counts = np.maximum(1, np.round((high - low) / spacing_px)).astype(int)
    if counts.prod() > MAX_SEEDS:
        raise InputError(
            f"a grid {spacing_px:g} px apart has {counts.prod():,} points, past the limit of {MAX_SEEDS:,}: "
            "give a wider grid_spacing_px or a smaller region"
        )
    steps = np.indices(counts[::-1].tolist())[::-1].reshape(2, -1).T - (counts - 1) / 2
    points = (low + high) / 2 + spacing_px * steps
    columns, rows = (
        np.rint(preprocessor.to_working(points)).astype(int).clip(0, np.subtract(image.scope.shape[::-1], 1)).T
    )
    on_tissue = (image.scope[rows, columns] > 0) & (image.instruments[rows, columns] < LIKELY)
    return points[on_tissue if region is None else on_tissue & region.contains(points)]


def _eroded(mask: Array, side_px: int) -> Array:
    """Nonzero where a square of this side lies wholly on nonzero pixels of the picture."""
    return cv2.erode(mask, np.ones((side_px, side_px), np.uint8), borderValue=(0,))


def _corners(contrast: Array, allowed: Array, clearance_px: float) -> Array:
    corners = cv2.goodFeaturesToTrack(contrast, 600, 1e-4, clearance_px, mask=allowed, blockSize=3)
    return np.empty((0, 2)) if corners is None else corners.reshape(-1, 2).astype(float)
