"""Turn frames into what the tracker looks at: small pictures of local contrast, free of lighting and glints."""

from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.planes import shrunk
from vivotrack.tissue.anchored.contrast import contrasts, mark
from vivotrack.tissue.anchored.flow import Flow, no_flow
from vivotrack.tissue.anchored.nodes import GIVEN, LIKELY
from vivotrack.tissue.instruments import InstrumentTracker
from vivotrack.tissue.scope import scope_mask
from vivotrack.video import display_range, to_uint8

_WORKING_AREA_PX2 = 320 * 240
_SMALLEST_SIDE_PX = 64
_BLANK_RANGE_GREY = 6
# On each level, an instrument's edge reaches so far into the contrast round it.
_MARGIN = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))


class WorkingImage(NamedTuple):
    """One frame at the working size.

    Attributes
    ----------
    levels
        Local contrast, packed, at the working size, at half of it and at a quarter.
    colours
        The RGB picture.
    scope
        Nonzero where there is a picture, and zero on an endoscope's black surround.
    instruments
        The probability of an instrument, from 0 to 254, or `GIVEN` where the user's mask lies.
    flow
        The motion since the last frame that was not blank, at every `FLOW_STEP_PX` pixels and in units of that step.
    blank
        Whether there is nothing to see.
    """

    levels: tuple[Array, Array, Array]
    colours: Array
    scope: Array
    instruments: Array
    flow: Array
    blank: bool


class Preprocessor:
    """Makes the images of consecutive frames of one size, and converts between their pixels and the frames'."""

    def __init__(self, width: int, height: int, finds_instruments: bool = True) -> None:
        self.frame_size = (width, height)
        self._instruments = InstrumentTracker() if finds_instruments else None
        self.shrink = max(1, round(np.sqrt(width * height / _WORKING_AREA_PX2)))
        self._flow = Flow()

    def to_working(self, points: Array) -> Array:
        return (points + 0.5) / self.shrink - 0.5

    def to_frame(self, points: Array) -> Array:
        return (points + 0.5) * self.shrink - 0.5

    def prepare(self, small: Array, mask: Array | None = None) -> WorkingImage:
        """The image of the next frame, which has been `shrunk`, as has its mask."""
        colours = small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)
        grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
        darkest, brightest, _, _ = cv2.minMaxLoc(cv2.pyrDown(grey))
        blank = brightest - darkest < _BLANK_RANGE_GREY
        scope = scope_mask(grey)
        levels, broad = contrasts(colours, grey, scope)
        flow = no_flow(broad) if blank else self._flow.step(broad)
        # Grey video is mostly ultrasound or microscopy, whose sectors and straight vessels are no instruments.
        if self._instruments is not None and small.ndim == 3 and not blank:
            instruments = self._instruments.step(small, flow)
        else:
            instruments = np.zeros_like(grey)
        if mask is not None:
            instruments[mask] = GIVEN
        _mark(levels, instruments)
        return WorkingImage(levels, colours, scope, instruments, flow, blank)

    def shrunk(self, pixels: Array) -> Array:
        """A frame at the working size, as a new uint8 array that is large enough for optical flow."""
        small = _padded(to_uint8(shrunk(pixels, self.shrink), _black_and_white(pixels)))
        return small.copy() if small is pixels else small

    def shrunk_mask(self, mask: Array) -> Array:
        """A mask at the working size. A pixel of which any part is masked is masked."""
        masked = np.asarray(mask) != 0
        return _padded(shrunk((masked if masked.ndim == 2 else masked.any(axis=2)) * np.uint8(255), self.shrink)) > 0


def _mark(levels: tuple[Array, ...], instruments: Array) -> None:
    masked = cv2.threshold(instruments, LIKELY - 1, 1, cv2.THRESH_BINARY)[1]
    left, top, width, height = cv2.boundingRect(masked)
    for halvings, level in enumerate(levels if width else ()):
        step, reach = 2**halvings, len(_MARGIN) // 2
        rows = slice(max(top // step - reach, 0), (top + height) // step + reach + 1)
        columns = slice(max(left // step - reach, 0), (left + width) // step + reach + 1)
        mark(level, cv2.dilate(masked[::step, ::step][rows, columns], _MARGIN), columns.start, rows.start)


def _padded(small: Array) -> Array:
    below, right = (max(0, _SMALLEST_SIDE_PX - side) for side in small.shape[:2])
    return cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_REFLECT) if below or right else small


def _black_and_white(pixels: Array) -> tuple[float, float]:
    """Each frame has its own gain, which log-ratios do not see. Zero stays black unless that wastes the range."""
    if pixels.dtype == np.uint8:
        return display_range(pixels)
    stride = 1 + min(pixels.shape[:2]) // 200
    sample = np.ascontiguousarray(pixels[::stride, ::stride])
    low, high = display_range(sample)
    span = high - low
    saturated = np.mean(sample > high - 0.02 * span) > 5e-4  # a plateau at the top is glints, and stays white
    return max(low - span / 2, min(low, 0)), high if saturated else high + 0.2 * span
