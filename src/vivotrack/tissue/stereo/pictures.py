"""Turn a pair of frames into what is matched: small rectified pictures of local contrast."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.planes import shrunk
from vivotrack.tissue.scope import scope_mask
from vivotrack.tissue.stereo.rectification import Rectification
from vivotrack.video import display_range, to_uint8

TILE_PX = 8

_WORKING_AREA_PX2 = 320 * 240
_MOST_OVERHANG = 0.15  # of the frame; a wide lens's corners would otherwise fill most of the picture
_LOG = np.log(np.arange(256, dtype=np.float32) + 16)  # the offset keeps the noise of dark parts from being magnified
_SMOOTHING_PX = 0.7
_BOX_PX = (9, 9)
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
        self.shrink = max(1, round(np.sqrt(size.prod() / _WORKING_AREA_PX2)))
        rim = np.array([(x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1)]) * (size - 1)
        left, right = rectification.left.to_rectified(rim), rectification.right.to_rectified(rim)
        middle = len(rim) // 2
        reach = (0.5 + _MOST_OVERHANG) * size
        low, high = np.clip([left.min(axis=0), left.max(axis=0)], left[middle] - reach, left[middle] + reach)
        columns, rows = TILE_PX * np.ceil((high - low) / self.shrink / TILE_PX).astype(int)
        self._corner, self.offset_px = low + (self.shrink - 1) / 2, float(left[middle, 0] - right[middle, 0])
        grid = self._corner + self.shrink * np.indices((rows, columns))[::-1].reshape(2, -1).T
        stored = rectification.left.to_stored(grid), rectification.stored_in_right(grid - (self.offset_px, 0))
        self._maps = [((eye + 0.5) / self.shrink - 0.5).reshape(rows, columns, 2).astype(np.float32) for eye in stored]

    def to_working(self, points: Array) -> Array:
        """From rectified pixels of the left eye."""
        return np.asarray((points - self._corner) / self.shrink)

    def of(self, left: Array, right: Array) -> tuple[Array, Array]:
        """Float32 pictures, which are NaN on glints, on an endoscope's surround and outside the frames."""
        one, other = (
            cv2.remap(_contrast(shrunk(eye, self.shrink)), places, None, cv2.INTER_LINEAR, borderValue=(np.nan,))  # type: ignore[call-overload]
            for eye, places in zip((left, right), self._maps, strict=True)
        )
        return one, other


def _contrast(pixels: Array) -> Array:
    """The log-ratio of each pixel to the usable ones round it, which a difference in the eyes' gain leaves alike."""
    low, high = display_range(pixels)
    pixels = to_uint8(pixels, (max(2 * low - high, min(low, 0)), high))
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    usable = cv2.erode(cv2.bitwise_and(_free_of_glints(pixels), scope_mask(grey)), _BESIDE)
    logarithm = cv2.copyTo(cv2.GaussianBlur(cv2.LUT(grey, _LOG), (3, 3), _SMOOTHING_PX), usable)
    total, count = cv2.boxFilter(logarithm, -1, _BOX_PX), cv2.boxFilter(usable, cv2.CV_32F, _BOX_PX)
    return cv2.subtract(logarithm, cv2.divide(total, count, scale=255), np.full_like(total, np.nan), usable)


def _free_of_glints(pixels: Array) -> Array:
    """A glint is told by standing out in the dimmest channel, since in the darker eye it need not be saturated."""
    if pixels.ndim == 2:  # where bright spots may be all that there is to match
        return cv2.threshold(pixels, _SATURATED_GREY, 255, cv2.THRESH_BINARY_INV)[1]
    red, green, blue = cv2.split(pixels)
    dimmest = cv2.min(cv2.min(red, green), blue)
    return cv2.compare(dimmest, cv2.LUT(cv2.blur(dimmest, _BOX_PX), _GLINT_FROM), cv2.CMP_LT)
