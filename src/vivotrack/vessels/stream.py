"""The motion of red cells that are slow and sharp enough to be seen one by one."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.vessels.lumen import RADIUS_PX, Lumen, arc_px, normals, resampled

_FURTHEST_PX = int(6 * RADIUS_PX)  # in one frame
_LANES = np.linspace(-0.8, 0.8, 9)  # in half-widths
_STRETCH_PX = int(8 * RADIUS_PX)  # over which the stream has one speed
_LEAST_CORRELATION, _LEAST_GAIN = 0.5, 0.3  # at the best shift, and over that at none
_LEAST_ONE_WAY = 0.5  # the mean sign of the shifts


def stream_px(lumen: Lumen, changes: list[tuple[Array, Array]]) -> float | None:
    """How far the whole content of a lumen moves in a frame, from pairs of successive differences between frames.

    Only the signs of the differences are compared, so that a few bright leukocytes cannot pass for a stream.
    """
    centreline = resampled(lumen.centreline, 1)
    half_width_px = np.interp(np.arange(len(centreline)), arc_px(lumen.centreline), lumen.half_width_px)
    grid = (centreline + np.outer(_LANES, half_width_px)[..., None] * normals(centreline)).astype(np.float32)
    if not changes or (count := len(centreline) // _STRETCH_PX) == 0:
        return None
    before, after = (
        np.sign([cv2.remap(change, grid, None, cv2.INTER_LINEAR) for change in some])
        for some in zip(*changes, strict=True)
    )
    shifts = np.arange(-_FURTHEST_PX, _FURTHEST_PX + 1)

    def by_stretch(values: Array) -> Array:
        return np.asarray(values[..., : count * _STRETCH_PX].reshape(len(changes), -1, _STRETCH_PX).mean(axis=(0, 2)))

    in_view = by_stretch(np.abs(before)) > 0.9
    agreement = np.array([by_stretch(before * np.roll(after, -shift, axis=-1))[in_view] for shift in shifts])
    if not in_view.any():
        return None
    steps, peaks = shifts[agreement.argmax(axis=0)], agreement.max(axis=0)
    # Large cells that cross the band also leave its lanes much as they were, but at any small shift.
    is_peak = np.median(peaks) > _LEAST_CORRELATION and np.median(peaks - agreement[_FURTHEST_PX]) > _LEAST_GAIN
    return float(abs(np.median(steps))) if is_peak and abs(np.sign(steps).mean()) > _LEAST_ONE_WAY else None
