"""Turn frames into what the tracker looks at: small pictures of local contrast, free of lighting and glints."""

from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel
from vivotrack.tissue.scope import scope_mask
from vivotrack.video import display_range, to_uint8

FLOW_STEP_PX = 4

_WORKING_AREA_PX2 = 320 * 240
_SMALLEST_SIDE_PX = 64
_GLINT_RANGE = ((226,) * 3, (255,) * 3)  # white in every channel
_BLANK_RANGE_GREY = 6
_SMOOTHING_PX = 0.6
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)  # the offset keeps the noise of dark parts from being magnified
_SQUARE = np.ones((3, 3), np.uint8)


class _Band(NamedTuple):
    """How one picture of local contrast is made."""

    mean_side_px: int
    half_contrast: float  # the log-ratio that is compressed to half of the full range
    unusable: int  # the value given to glints and the surround


_PATCH_BAND = _Band(7, 0.06, 0)
_FLOW_BAND = _Band(11, 0.15, 128)


class View(NamedTuple):
    """One frame at the working size.

    Attributes
    ----------
    levels
        Local contrast at the working size and at half of it. Each uint32 packs the four pixels that one bilinear
        sample needs, or is 0 where one of them is unusable.
    colours
        The RGB picture, a little blurred.
    clear
        Nonzero where `colours` is free of glints and of the surround.
    scope
        Nonzero where there is a picture, and zero on an endoscope's black surround.
    flow
        The motion since the last frame that was not blank, at every `FLOW_STEP_PX` pixels and in units of that step.
    blank
        Whether there is nothing to see.
    """

    levels: tuple[Array, Array]
    colours: Array
    clear: Array
    scope: Array
    flow: Array
    blank: bool


class Viewer:
    """Makes the views of consecutive frames of one size, and converts between their pixels and the frames'."""

    def __init__(self, width: int, height: int) -> None:
        self.frame_size = (width, height)
        self._shrink = max(1, round(np.sqrt(width * height / _WORKING_AREA_PX2)))
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchStride(5)
        self._flow.setGradientDescentIterations(12)
        self._last_broad: Array | None = None

    def to_view(self, points: Array) -> Array:
        return (points + 0.5) / self._shrink - 0.5

    def to_frame(self, points: Array) -> Array:
        return (points + 0.5) * self._shrink - 0.5

    def view(self, small: Array) -> View:
        """The view of the next frame, which has been `shrunk`."""
        colours = small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)
        grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
        darkest, brightest, _, _ = cv2.minMaxLoc(cv2.pyrDown(grey))
        blank = brightest - darkest < _BLANK_RANGE_GREY
        scope = scope_mask(grey)
        glints = cv2.dilate(cv2.inRange(colours, *_GLINT_RANGE), _SQUARE)
        weight = (scope > glints).astype(np.float32)

        full = [cv2.LUT(grey, _LOG) * weight, weight]
        half = [cv2.pyrDown(plane) for plane in full]
        fine = _local_contrast([cv2.GaussianBlur(plane, (3, 3), _SMOOTHING_PX) for plane in full], _PATCH_BAND)
        levels = _packed(fine), _packed(_local_contrast(half, _PATCH_BAND))

        broad = _local_contrast([cv2.pyrDown(plane) for plane in half], _FLOW_BAND)
        last = broad if self._last_broad is None else self._last_broad
        flow = self._flow.calc(last, broad, None)  # type: ignore[call-overload]
        if not blank:
            self._last_broad = broad
        return View(levels, cv2.GaussianBlur(colours, (3, 3), 0), cv2.erode(fine, _SQUARE), scope, flow, blank)

    def shrunk(self, pixels: Array) -> Array:
        """A frame at the working size, as a new uint8 array that is large enough for optical flow."""
        pixels = _as_uint8(pixels)
        height, width = (max(1, side // self._shrink) for side in pixels.shape[:2])
        whole = pixels[: height * self._shrink, : width * self._shrink]
        small = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
        below, right = (max(0, _SMALLEST_SIDE_PX - side) for side in (height, width))
        return cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_REFLECT) if below or right else small


def unpacked(level: Array) -> Array:
    """One of a view's levels as a plain uint8 picture: 128 is flat and 0 is unusable."""
    return level[1:, 1:].astype(np.uint8)  # the low byte


def _as_uint8(pixels: Array) -> Array:
    """Each frame has its own gain, which log-ratios do not see. Zero stays black unless that wastes the range."""
    if pixels.dtype == np.uint8:
        return pixels
    stride = 1 + min(pixels.shape[:2]) // 200
    sample = pixels[::stride, ::stride]
    low, high = display_range(sample)
    span = high - low
    saturated = np.mean(sample > high - 0.02 * span) > 5e-4  # a plateau at the top is glints, and stays white
    black = max(low - span / 2, min(low, 0))
    return to_uint8(pixels, (black, high if saturated else high + 0.2 * span))


def _local_contrast(planes: list[Array], band: _Band) -> Array:
    """The log-ratio of each pixel to the usable pixels round it, from the weighted logarithm and the weight."""
    logarithm, weight = planes
    box = np.ones(band.mean_side_px, np.float32)  # as a filter it is several times as fast as cv2.blur
    mean, mean_weight = (cv2.sepFilter2D(plane, -1, box, box) for plane in planes)
    return _compressed(logarithm, weight, mean, mean_weight, band.half_contrast, band.unusable)


@kernel
def _compressed(
    logarithm: Array, weight: Array, mean: Array, mean_weight: Array, half_contrast: float, unusable: int
) -> Array:
    """Log-ratios squeezed into 1 to 255, so that no single strong edge rules a patch."""
    height, width = logarithm.shape
    contrast = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            ratio = logarithm[y, x] / weight[y, x] - mean[y, x] / mean_weight[y, x]
            level = np.float32(128.5) + np.float32(127) * ratio / (abs(ratio) + np.float32(half_contrast))
            contrast[y, x] = np.int32(level if weight[y, x] > np.float32(0.6) else np.float32(unusable))
    return contrast


@kernel
def _packed(contrast: Array) -> Array:
    """Pixel (x + 1, y + 1) holds the square that starts at (x, y), so that a rim of zeros surrounds the picture."""
    height, width = contrast.shape
    quads = np.zeros((height + 1, width + 1), np.uint32)
    for y in range(height - 1):
        for x in range(width - 1):
            a, b, c, d = contrast[y, x], contrast[y, x + 1], contrast[y + 1, x], contrast[y + 1, x + 1]
            quad = np.uint32(a | b << 8 | c << 16 | d << 24)
            quads[y + 1, x + 1] = quad if min(a, b, c, d) > 0 else np.uint32(0)
    return quads
