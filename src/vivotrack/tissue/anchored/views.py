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
_ROUNDING = 0.5
_STRIDE = 4.0
_DESCENT = 8.0
_PATCH = 8.0
_VARIATIONAL = 0.0
_GLINT_GREY = 232.0
_DARK_OFFSET_GREY = 8.0  # keeps the logarithm from magnifying the noise of dark parts
_HALF_CONTRAST = 0.08  # the log-ratio that is compressed to half of the full range
_FLOW_HALF_CONTRAST = 0.15
_MEAN_SIDE_PX = 9.0
_COARSE_MEAN_SIDE_PX = 9.0
_FLOW_MEAN_SIDE_PX = 11.0
_SMOOTHING_PX = 0.6
_GLINT_MARGIN_PX = 3.0
_LEAST_CONTRAST = 8.0  # of 127; a picture with less is blank


class View(NamedTuple):
    """One frame at the working size.

    Attributes
    ----------
    levels
        Local contrast at the working size and at half of it. Each uint32 packs the four pixels that one bilinear
        sample needs, or is 0 where one of them is unusable.
    contrast
        The finer level as a plain uint8 picture: 128 is flat and 0 is unusable.
    colours
        The RGB picture, a little blurred.
    clear
        Nonzero where `colours` is free of glints and of the surround.
    scope
        Nonzero where there is a picture, and zero on an endoscope's black surround.
    flow
        `(H / 2, W / 2, 2)` motion since the last frame that was not blank, in pixels of the half-size level.
    blank
        Whether there is nothing to see.
    """

    levels: tuple[Array, Array]
    contrast: Array
    colours: Array
    clear: Array
    scope: Array
    flow: Array
    blank: bool


class Viewer:
    """Makes the views of consecutive frames of one size, and converts between their pixels and the frames'."""

    def __init__(self, width: int, height: int) -> None:
        self.frame_size = (width, height)
        self._shrink = max(1, int(np.sqrt(width * height / _WORKING_AREA_PX2) + _ROUNDING))
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchStride(int(_STRIDE))
        self._flow.setGradientDescentIterations(int(_DESCENT))
        self._flow.setPatchSize(int(_PATCH))
        self._flow.setVariationalRefinementIterations(int(_VARIATIONAL))
        self._last_broad: Array | None = None

    def to_view(self, points: Array) -> Array:
        return (points + 0.5) / self._shrink - 0.5

    def to_frame(self, points: Array) -> Array:
        return (points + 0.5) * self._shrink - 0.5

    def view(self, small: Array) -> View:
        """The view of the next frame, which has been `shrunk`."""
        colours = small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)
        grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
        scope = scope_mask(grey)
        glints = cv2.dilate(cv2.inRange(grey, _GLINT_GREY, 255), np.ones((int(_GLINT_MARGIN_PX),) * 2, np.uint8))
        weight = (scope > glints).astype(np.float32)
        logarithm = cv2.multiply(cv2.LUT(grey, np.log(np.arange(256, dtype=np.float32) + _DARK_OFFSET_GREY)), weight)

        smooth = [cv2.GaussianBlur(plane, (3, 3), _SMOOTHING_PX) for plane in (logarithm, weight)]
        half = [cv2.pyrDown(plane) for plane in (logarithm, weight)]
        fine = _local_contrast(*smooth, _MEAN_SIDE_PX, _HALF_CONTRAST, 0)
        coarse = _local_contrast(*half, _COARSE_MEAN_SIDE_PX, _HALF_CONTRAST, 0)
        quarter = [cv2.pyrDown(plane) for plane in half]
        broad = _local_contrast(*quarter, _FLOW_MEAN_SIDE_PX, _FLOW_HALF_CONTRAST, 128)

        blank = cv2.minMaxLoc(cv2.absdiff(broad, 128))[1] < _LEAST_CONTRAST
        flow = self._flow.calc(broad if self._last_broad is None else self._last_broad, broad, None)
        if not blank:
            self._last_broad = broad
        return View(
            (_packed(fine), _packed(coarse)),
            fine,
            cv2.blur(colours, (3, 3)),
            cv2.erode(fine, np.ones((3, 3), np.uint8)),
            scope,
            flow,
            blank,
        )

    def shrunk(self, pixels: Array) -> Array:
        """A frame at the working size, as a new uint8 array that is large enough for optical flow."""
        pixels = _as_uint8(pixels)
        height, width = (max(1, side // self._shrink) for side in pixels.shape[:2])
        whole = pixels[: height * self._shrink, : width * self._shrink]
        small = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
        below, right = (max(0, _SMALLEST_SIDE_PX - side) for side in (height, width))
        return cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_REFLECT) if below or right else small


def _as_uint8(pixels: Array) -> Array:
    """Each frame has its own gain, which log-ratios do not see. Zero stays black unless that wastes the range."""
    if pixels.dtype == np.uint8:
        return pixels
    stride = 1 + min(pixels.shape[:2]) // 200
    sample = pixels[::stride, ::stride]
    low, high = display_range(sample)
    span = high - low
    saturated = np.mean(sample > high - 0.02 * span) > 0.003
    black = max(low - span / 2, min(low, 0))
    return to_uint8(pixels, (black, high if saturated else high + 0.2 * span))


def _local_contrast(logarithm: Array, weight: Array, side_px: float, half_contrast: float, unusable: int) -> Array:
    """The log-ratio of each pixel to the usable pixels round it. `logarithm` is already multiplied by `weight`."""
    box = (int(side_px),) * 2
    return _compressed(logarithm, weight, cv2.blur(logarithm, box), cv2.blur(weight, box), half_contrast, unusable)


@kernel
def _compressed(
    logarithm: Array, weight: Array, mean: Array, mean_weight: Array, half_contrast: float, unusable: int
) -> Array:
    """Log-ratios squeezed into 1 to 255, so that no single strong edge rules a patch."""
    contrast = np.empty(logarithm.shape, np.uint8)
    for y in range(contrast.shape[0]):
        for x in range(contrast.shape[1]):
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
