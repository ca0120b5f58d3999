"""The scale and the filter at which cells are looked for."""

from functools import lru_cache

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

RADIUS_PX = 6.0  # pictures are resampled until a typical cell has this radius

_STREAK_REACH_PX = 8
_STREAK_BLUR = cv2.getGaussianKernel(2 * _STREAK_REACH_PX + 1, 0.75 * RADIUS_PX, cv2.CV_32F).ravel()
_WIDE, _NARROW = np.bartlett(31)[1:-1].astype(np.float32) / 15, np.full(5, 1 / 5, np.float32)


@kernel
def whiten(image: Array) -> Array:
    """Take out whatever is drawn out along x, the flow: red-cell streaks, the walls and uneven light.

    The float32 image is changed in place, and returned.
    """
    height, width = image.shape
    line = np.empty(width + 2 * _STREAK_REACH_PX, np.float32)
    for row in range(height):
        for column in range(_STREAK_REACH_PX):
            line[column], line[width + _STREAK_REACH_PX + column] = image[row, 0], image[row, width - 1]
        for column in range(width):
            line[_STREAK_REACH_PX + column] = image[row, column]
        for column in range(width):
            detail = np.float32(0)
            for tap in range(2 * _STREAK_REACH_PX + 1):
                detail += _STREAK_BLUR[tap] * (image[row, column] - line[np.uint64(column + tap)])
            image[row, column] = detail
    return image


def even_out(whitened: Array) -> Array:
    """`(N, H, W)` pictures in two channels, `(N, 2, H, W)`, each scaled to about unit contrast.

    The first is scaled over a cell's surroundings, so that dim cells and bright ones look alike. The second is scaled
    over a few pixels, and shows a faint rim beside a bright spot.
    """
    power = (whitened * whitened)[:, None]
    local = _blurs(whitened.shape[1]) @ power @ _blurs(whitened.shape[2]).mT
    local[:, 0] += np.float32(1e-3) * power.mean(axis=(2, 3))[..., None] + np.float32(1e-20)
    local[:, 1] += np.float32(0.01) * local[:, 0]
    return np.asarray(whitened[:, None] / np.sqrt(local, out=local))


@lru_cache(32)
def _blurs(side: int) -> Array:
    """The wide and the narrow blur as matrices, which for many small pictures are quicker than filters."""
    same = np.eye(side, dtype=np.float32)
    wide = cv2.filter2D(same, -1, _WIDE, borderType=cv2.BORDER_REFLECT)
    return np.array([wide, cv2.filter2D(same, -1, _NARROW)])
