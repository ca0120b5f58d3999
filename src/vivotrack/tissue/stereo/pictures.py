"""Turn a pair of frames into what is matched: small rectified pictures of local contrast."""

from functools import reduce

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel
from vivotrack.tissue.anchored.preprocessing import Preprocessor
from vivotrack.tissue.scope import scope_mask
from vivotrack.tissue.stereo.rectification import Rectification

TILE_PX = 8

_MOST_OVERHANG = 0.15  # of the frame; a wide lens's corners would otherwise fill most of the picture
_DARK_GREY = np.float32(16)  # keeps the noise of dark parts from being magnified
_BOX = (5, 5)
_GLINT_RISE_GREY = 25  # of the dimmest channel, over that round it
_DIMMEST_GLINT_GREY, _SATURATED_GREY = 190, 245
_GLINT_FROM = np.clip(np.arange(256) + _GLINT_RISE_GREY, _DIMMEST_GLINT_GREY, _SATURATED_GREY).astype(np.uint8)
_BESIDE = np.ones((3, 3), np.uint8)


class Pictures:
    """Makes the working pictures of both eyes, and converts between their pixels and rectified ones.

    Frames are shrunk first and rectified afterwards, which costs a sixteenth as much at 1280x1024.

    Attributes
    ----------
    shrink
        Rectified pixels to a working one.
    offset_px
        The rectified disparity of a place that lies in the same column of both working pictures.
    """

    def __init__(self, rectification: Rectification) -> None:
        size = np.array(rectification.size)
        self._preprocessor = Preprocessor(*rectification.size, finds_instruments=False)
        self.shrink = self._preprocessor.shrink
        rim = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)]) * (size - 1)
        left, right = rectification.left.to_rectified(rim), rectification.right.to_rectified(rim)
        middle = len(rim) // 2
        reach = (0.5 + _MOST_OVERHANG) * size
        low, high = np.clip([left.min(axis=0), left.max(axis=0)], left[middle] - reach, left[middle] + reach)
        columns, rows = TILE_PX * np.ceil((high - low) / self.shrink / TILE_PX).astype(int)
        self._corner, self.offset_px = low + (self.shrink - 1) / 2, float(left[middle, 0] - right[middle, 0])
        from_working = np.array([[self.shrink, 0, self._corner[0]], [0, self.shrink, self._corner[1]], [0, 0, 1]])
        to_right = rectification.row_correction @ [[1, 0, -self.offset_px], [0, 1, 0], [0, 0, 1]]
        self._maps = (
            rectification.left.maps(from_working, (columns, rows), self.shrink),
            rectification.right.maps(to_right @ from_working, (columns, rows), self.shrink),
        )

    def to_working(self, points: Array) -> Array:
        """From rectified pixels of the left eye."""
        return np.asarray((points - self._corner) / self.shrink)

    def shrunk(self, pixels: Array) -> Array:
        """A frame as the tracker of one eye has it."""
        return self._preprocessor.shrunk(pixels)

    def of(self, left: Array, right: Array) -> tuple[Array, Array]:
        """From `shrunk` frames: float32, and NaN on glints, on an endoscope's surround and outside the frames."""
        one, other = (
            cv2.remap(_contrast(eye), *maps, cv2.INTER_LINEAR, borderValue=(np.nan,))
            for eye, maps in zip((left, right), self._maps, strict=True)
        )
        return one, other


def _contrast(small: Array) -> Array:
    """The contrast of each pixel to the usable ones round it, which a difference in the eyes' gain leaves alike."""
    grey = dimmest = small
    if small.ndim == 3:
        grey, dimmest = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), reduce(cv2.min, cv2.split(small))
    size = grey.shape[::-1]
    # A glint stands out in the dimmest channel, though in the darker eye it need not be saturated.
    glint_from = cv2.resize(cv2.LUT(_local_mean(dimmest, cv2.CV_8U), _GLINT_FROM), size)
    usable = cv2.erode(cv2.bitwise_and(cv2.compare(dimmest, glint_from, cv2.CMP_LT), scope_mask(grey)), _BESIDE)
    mean = cv2.divide(_local_mean(cv2.bitwise_and(grey, usable)), _local_mean(usable), scale=255)
    return _ratios(cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE), cv2.resize(mean, size), usable)


def _local_mean(plane: Array, depth: int = cv2.CV_32F) -> Array:
    """At half the size, which is enough for something so smooth."""
    return cv2.boxFilter(cv2.resize(plane, [(side + 1) // 2 for side in plane.shape[::-1]]), depth, _BOX)


@kernel
def _ratios(rimmed_grey: Array, mean: Array, usable: Array) -> Array:
    """Smoothed grey less the mean, over the middle of the two. That is their log-ratio, but levels off at 2."""
    height, width = mean.shape
    ratios, line = np.empty((height, width), np.float32), np.empty(width + 2, np.float32)
    for y in range(height):
        for x in range(width + 2):
            line[x] = np.int32(rimmed_grey[y, x] + 2 * rimmed_grey[y + 1, x] + rimmed_grey[y + 2, x])
        for x in range(width):
            level = (line[x] + np.float32(2) * line[x + 1] + line[x + 2]) / np.float32(16)
            ratio = (level - mean[y, x]) / (np.float32(0.5) * (level + mean[y, x]) + _DARK_GREY)
            ratios[y, x] = ratio if usable[y, x] else np.float32(np.nan)
    return ratios
