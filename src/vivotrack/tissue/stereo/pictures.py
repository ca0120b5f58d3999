"""Turn a pair of frames into what is matched: small rectified pictures of local contrast."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.core.planes import shrunk
from vivotrack.tissue.scope import scope_mask
from vivotrack.tissue.stereo.rectification import Rectification
from vivotrack.video import display_range, to_uint8

TILE_PX = 8

_WORKING_AREA_PX2 = 320 * 240
_MOST_OVERHANG = 0.15  # of the frame; a wide lens's corners would otherwise fill most of the picture
_MOST_SHRINK_IN_16_BITS = 16
_RED, _GREEN, _BLUE = np.float32(0.299), np.float32(0.587), np.float32(0.114)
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
        self.shrink = max(1, round(np.sqrt(size.prod() / _WORKING_AREA_PX2)))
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

    def of(self, left: Array, right: Array) -> tuple[Array, Array]:
        """Float32 pictures, which are NaN on glints, on an endoscope's surround and outside the frames."""
        one, other = (
            cv2.remap(_contrast(eye, self.shrink), *maps, cv2.INTER_LINEAR, borderValue=(np.nan,))
            for eye, maps in zip((left, right), self._maps, strict=True)
        )
        return one, other


def _contrast(pixels: Array, shrink: int) -> Array:
    """The contrast of each pixel to the usable ones round it, which a difference in the eyes' gain leaves alike."""
    if pixels.dtype != np.uint8 or shrink > min(_MOST_SHRINK_IN_16_BITS, *pixels.shape[:2]):
        pixels, shrink = shrunk(pixels, shrink), 1
        low, high = display_range(pixels)
        pixels = to_uint8(pixels, (max(2 * low - high, min(low, 0)), high))  # zero stays black unless it lies far off
    grey, dimmest = _grey_and_dimmest(pixels.reshape(len(pixels), -1), pixels[0, 0].size, shrink)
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


@kernel
def _grey_and_dimmest(lines: Array, channels: int, shrink: int) -> tuple[Array, Array]:
    """Both planes at the working size, in one pass over a uint8 frame. This is the only work done at full size."""
    height, width = len(lines) // shrink, lines.shape[1] // channels // shrink
    grey, dimmest = np.empty((height, width), np.uint8), np.empty((height, width), np.uint8)
    scratch, sums = np.empty((2, lines.shape[1]), np.uint16), np.empty((3, width), np.uint16)
    skip = 2 if shrink % 4 == 0 else 1  # reading the frame is most of the cost, and adjacent rows are much alike
    share = np.float32(skip / shrink**2)
    for row in range(height):
        _sum_blocks(lines[row * shrink : (row + 1) * shrink], channels, skip, scratch[0], scratch[1], sums)
        for x in range(width):
            red, green, blue = sums[0, x], sums[1, x], sums[2, x]
            grey[row, x] = np.int32(share * (_RED * red + _GREEN * green + _BLUE * blue) + np.float32(0.5))
            dimmest[row, x] = np.int32(share * min(red, green, blue))
    return grey, dimmest


@step
def _sum_blocks(lines: Array, channels: int, skip: int, columns: Array, runs: Array, sums: Array) -> None:
    """Red, green and blue over each square of a strip. In 16 bits this takes half as long as `shrunk`."""
    side, columns[:], runs[:] = len(lines), 0, 0
    for y in range(0, side, skip):
        for at in range(len(columns)):
            columns[at] += lines[y, at]
    for x in range(side):
        for at in range(len(runs) - (side - 1) * channels):
            runs[at] += columns[np.uint64(at + x * channels)]
    for x in range(sums.shape[1]):
        for channel in range(3):
            sums[channel, x] = runs[np.uint64(x * side * channels + channel * (channels > 1))]
