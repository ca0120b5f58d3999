"""Find surgical instruments in a colour frame.

A small network does so by their straight edges, their shading and their colour against the tissue's. It has seen
drawings only; `python -m training instruments` makes it.
"""

from pathlib import Path

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.networks import answers

MODEL_FILE = Path(__file__).with_name("instruments.onnx")

_AREA_PX2 = 128 * 96  # of the pictures that the network learnt from
_SIDE_MULTIPLE_PX = 16
_SEARCH_EVERY_FRAMES = 3
_LEVELS_PER_LOG_ODDS = 16
_PROBABILITY = np.rint(254 / (1 + np.exp((128 - np.arange(256)) / _LEVELS_PER_LOG_ODDS))).astype(np.uint8)


class InstrumentTracker:
    """Finds the instruments in consecutive frames. The network is asked in every third, and the flow fills the rest."""

    def __init__(self) -> None:
        self._log_odds: Array = np.empty((0, 0), np.uint8)
        self._frames_seen = 0

    def step(self, colours: Array, flow: Array) -> Array:
        """The probability that each pixel of a uint8 RGB frame shows an instrument, as uint8 from 0 to 254.

        `flow` is the motion since the last frame, on a grid of any pitch and in units of that.
        """
        if self._frames_seen % _SEARCH_EVERY_FRAMES == 0:
            self._log_odds = cv2.resize(_log_odds(colours), flow.shape[1::-1])
        else:
            relative = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
            self._log_odds = cv2.remap(self._log_odds, -flow, None, relative, borderMode=cv2.BORDER_REPLICATE)
        self._frames_seen += 1
        return cv2.LUT(cv2.resize(self._log_odds, colours.shape[1::-1]), _PROBABILITY)


def _log_odds(colours: Array) -> Array:
    """As levels of uint8, on a coarse grid."""
    height, width, _ = colours.shape
    scale = np.sqrt(_AREA_PX2 / (width * height)) / _SIDE_MULTIPLE_PX
    columns, rows = (_SIDE_MULTIPLE_PX * max(1, round(scale * side)) for side in (width, height))
    # Halving is far quicker than shrinking by any other factor.
    small = cv2.resize(cv2.resize(colours, (2 * columns, 2 * rows)), (columns, rows), interpolation=cv2.INTER_AREA)
    log_odds = answers(MODEL_FILE, np.ascontiguousarray(small.transpose(2, 0, 1), np.float32)[None])[0, 0]
    return np.asarray((128 + _LEVELS_PER_LOG_ODDS * log_odds).clip(0, 255).astype(np.uint8))
