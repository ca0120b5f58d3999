"""A vessel whose outline the user has drawn."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.region import Region
from vivotrack.vessels.bands import long_axis
from vivotrack.vessels.guides import Guide, smoothed, straight
from vivotrack.vessels.lumen import RADIUS_PX, Lumen, arc_px, resampled
from vivotrack.vessels.walls import fit_band

_OUTLINE_POINTS = 200
_RUN_UP_PX = 6 * RADIUS_PX  # cells are followed for so far before and after the stretch that was drawn
_PADDING_PX = 2 * _RUN_UP_PX
_FINE_BITS = 4  # of the corners' fractions of a pixel


def outlined(corners: Array) -> Lumen:
    """From the `(N, 2)` corners of one unbranched stretch, which is longer than it is wide."""
    origin = corners.min(axis=0) - _PADDING_PX
    corners = corners - origin
    inside = np.zeros((corners.max(axis=0) + _PADDING_PX).astype(int)[::-1], np.uint8)
    cv2.fillPoly(inside, [(corners * 2**_FINE_BITS).round().astype(np.int32)], (1,), shift=_FINE_BITS)
    guide = _folded(corners) or straight(inside.shape, long_axis(inside > 0))
    region = Region.polygon(corners)
    is_near = _within_run_up(region.contains(guide.points), int(_RUN_UP_PX))
    guide = guide._replace(points=guide.points[is_near], overrun_px=(_RUN_UP_PX, _RUN_UP_PX))
    lumen = fit_band(inside - np.float32(0.5), np.ones(inside.shape, bool), guide) if is_near.any() else None
    if lumen is None:
        raise InputError(
            "a drawn vessel has no two walls to follow: outline one unbranched stretch, wider than a cell and longer "
            "than it is wide"
        )
    # Filling takes in the pixels on the outline, half of which lie outside it.
    return lumen._replace(centreline=lumen.centreline + origin, half_width_px=lumen.half_width_px - 0.5)


def _within_run_up(is_inside: Array, run_up: int) -> Array:
    index = np.arange(len(is_inside))
    return (index >= index[is_inside].min(initial=2 * len(index) + run_up) - run_up) & (
        index <= index[is_inside].max(initial=0) + run_up
    )


def _folded(corners: Array) -> Guide | None:
    """Fold the outline where its two halves come closest together. The middle of a short one cannot be found so."""
    ring = np.vstack([corners, corners[0]])
    outline = resampled(ring, arc_px(ring)[-1] / _OUTLINE_POINTS)[:_OUTLINE_POINTS]
    folds, steps = np.ogrid[: _OUTLINE_POINTS // 2, : _OUTLINE_POINTS // 2 + 1]
    one, other = outline[(folds + steps) % _OUTLINE_POINTS], outline[folds - steps]
    widths_px = np.linalg.norm(one - other, axis=-1)
    best = widths_px.mean(axis=1).argmin()
    middle, width_px = (one[best] + other[best]) / 2, float(np.median(widths_px[best]))
    along_px = arc_px(middle)
    middle = middle[np.minimum(along_px, along_px[-1] - along_px) > width_px / 2]  # it veers in the two ends
    if len(middle) < 2 or arc_px(middle)[-1] < max(width_px, RADIUS_PX):
        return None
    return Guide(smoothed(middle, width_px / 2, np.full(2, width_px + _RUN_UP_PX)), int(width_px + 2 * RADIUS_PX))
