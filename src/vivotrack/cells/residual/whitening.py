"""The scale and the filter at which cells are looked for."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array

RADIUS_PX = 6.0  # pictures are resampled until a typical cell has this radius

_STREAK_BLUR = cv2.getGaussianKernel(17, 0.75 * RADIUS_PX, cv2.CV_32F).T
_HIGH_PASS = (np.arange(17) == 8).astype(np.float32) - _STREAK_BLUR
_WIDE, _NARROW = np.bartlett(31)[1:-1].astype(np.float32) / 15, np.full(5, 1 / 5, np.float32)


def whiten(image: Array) -> Array:
    """Take out whatever is drawn out along x, the flow: red-cell streaks, the walls and uneven light."""
    return cv2.filter2D(image, cv2.CV_32F, _HIGH_PASS, borderType=cv2.BORDER_REPLICATE)


def even_out(whitened: Array) -> Array:
    """Two channels, each scaled to about unit contrast: over a cell's surroundings, and over a few pixels.

    In the first, dim cells and bright ones look alike. The second shows a faint rim beside a bright spot.
    """
    power = whitened * whitened
    wide = cv2.sepFilter2D(power, -1, _WIDE, _WIDE, borderType=cv2.BORDER_REFLECT)
    wide = wide + np.float32(1e-3 * cv2.mean(power)[0] + 1e-20)
    narrow = cv2.sepFilter2D(power, -1, _NARROW, _NARROW) + np.float32(0.01) * wide
    return cv2.merge([whitened / np.sqrt(wide), whitened / np.sqrt(narrow)])
