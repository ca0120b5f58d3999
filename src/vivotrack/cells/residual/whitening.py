"""The scale and the filter at which cells are subtracted and fitted."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

RADIUS_PX = 6.0  # pictures are resampled until a typical cell has this radius
DIAMETER_PX = 2 * RADIUS_PX
SAME_CELL_PX = 0.7 * RADIUS_PX  # places that are closer than this lie on one cell

_STREAK_REACH_PX = 8
_STREAK_BLUR = cv2.getGaussianKernel(2 * _STREAK_REACH_PX + 1, 0.75 * RADIUS_PX, cv2.CV_32F).ravel()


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
