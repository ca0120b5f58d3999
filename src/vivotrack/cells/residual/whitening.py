"""The scale and the filter at which cells are looked for."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array

RADIUS_PX = 6.0  # pictures are resampled until a typical cell has this radius

_STREAK_BLUR = cv2.getGaussianKernel(17, 0.75 * RADIUS_PX, cv2.CV_32F).T
_HIGH_PASS = (np.arange(17) == 8).astype(np.float32) - _STREAK_BLUR


def whiten(image: Array) -> Array:
    """Take out whatever is drawn out along x, the flow: red-cell streaks, the walls and uneven light."""
    return cv2.filter2D(image, cv2.CV_32F, _HIGH_PASS, borderType=cv2.BORDER_REPLICATE)


def even_out(whitened: Array) -> Array:
    """Scale each neighbourhood to about unit contrast, so that dim cells and bright ones look alike."""
    power = whitened * whitened
    for _ in range(2):
        power = cv2.blur(power, (15, 15), borderType=cv2.BORDER_REFLECT)
    floor = 1e-3 * float(power.mean()) + 1e-20
    return np.asarray(whitened / np.sqrt(np.maximum(power, 0) + floor), np.float32)
