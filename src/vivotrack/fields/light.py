"""Undo a lamp that dims, or a dye that bleaches."""

import numpy as np

from vivotrack.core.arrays import Array

_DARKEST_SHARE = 0.8  # of the pixels; the rest may be bright cells
_LEAST_LIGHT = 0.02  # of the range of greys, so that a black field is left alone


class Light:
    """Holds pictures to the brightness of a first one."""

    def __init__(self, first: Array) -> None:
        self._least = _LEAST_LIGHT * float(np.ptp(first)) + 1e-20
        self._first = self._level(first)

    def evened(self, pixels: Array) -> Array:
        """The float32 picture is changed in place, and returned."""
        pixels *= self._first / self._level(pixels)
        return pixels

    def _level(self, pixels: Array) -> float:
        greys = pixels[::8, ::8].ravel()
        count = int(_DARKEST_SHARE * len(greys))
        return max(float(np.partition(greys, count)[: count + 1].mean()), 0) + self._least
