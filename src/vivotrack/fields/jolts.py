"""Knocks to the stage over a bare field, where only the cells can show them."""

from collections import deque
from collections.abc import Callable

import cv2
import numpy as np

from vivotrack.core.arrays import Array

_USUAL_STEPS = 5  # a change of step that outlasts half of these is a change of flow
_CLEAR_OF_NOISE = 5.0  # times the median size of a band-passed pixel
_LEAST_MATCH, _LEAST_GAIN = 0.5, 2.0  # after the jolt is undone; and over the match after the usual step
_STEADY_MATCH, _WORSE_MATCH = 0.25, 0.6  # after the usual step; and a share of that, at which the cells broke step


class Jolts:
    """Takes out a step that all cells make at once and out of turn. Their steady common motion is left as it is."""

    def __init__(self) -> None:
        self._steps: deque[Array] = deque(maxlen=_USUAL_STEPS)
        self._last: Array | None = None
        self._shift, self._last_match = np.zeros(2), 0.0

    def follow(self, picture: Array, were_frames_dropped: Callable[[], bool]) -> Array:
        """The pose of the video's next band-passed picture. The question is asked only of a step out of turn."""
        spectrum, last = _spectrum(picture), self._last
        self._last = spectrum
        if last is not None:
            product = cv2.mulSpectrums(spectrum, last, 0, conjB=True)
            matches = cv2.idft(product, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)
            _, best, _, at = cv2.minMaxLoc(matches)
            size = np.array(matches.shape[::-1])
            step = (at + size // 2) % size - size // 2
            usual = np.median(self._steps, axis=0).round().astype(int) if self._steps else step
            match = float(matches[usual[1], usual[0]])
            is_leap = self._last_match > max(_STEADY_MATCH, match / _WORSE_MATCH) and were_frames_dropped()
            if best > max(_LEAST_MATCH, _LEAST_GAIN * match) and not is_leap:
                self._shift = self._shift + step - usual
            self._last_match = match
            self._steps.append(step)
        return np.column_stack([np.eye(2), self._shift])


def _spectrum(picture: Array) -> Array:
    """Of the signs of what stands out from the noise, so that a dim cell has as much say as a bright one."""
    sizes = np.abs(picture)
    least = max(_CLEAR_OF_NOISE * float(np.median(sizes[::3, ::3])), 0.05 * float(sizes.max()))
    signs = np.zeros([cv2.getOptimalDFTSize(side) for side in picture.shape], np.float32)
    signs[: picture.shape[0], : picture.shape[1]] = np.sign(picture) * (sizes > least)
    return cv2.dft(signs / np.float32(cv2.norm(signs) + 1e-9))
