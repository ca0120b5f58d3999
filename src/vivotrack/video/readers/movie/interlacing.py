"""Tell interlaced frames by their pictures, since capture cards and converters often leave them unmarked."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from vivotrack.core.arrays import Array

_MOST_PIXELS = 60_000  # of a frame; whole columns are skipped to keep within this
_BOX = (3, 5)  # a codec's sharpening and blurring are finer than this
_LEAST_LAG = 0.1  # in frames: interlaced lines lag by a half, but noise makes that seem less
_USUAL_LAG = 0.2  # a run that rules out so much ends the search, which would cost every video a seek
_STANDARD_ERRORS = 6  # neighbouring lines are not independent, so the usual two would not do


def earlier_field(runs: Iterable[Sequence[Array]]) -> int | None:
    """0 or 1 if the even or the odd lines were exposed first, and None if all were exposed together.

    `runs` are of successive grey frames. They are read until one shows enough motion to tell.
    """
    for run in runs:
        lag, error = _lag(run)
        if abs(lag) > max(_LEAST_LAG, _STANDARD_ERRORS * error):
            return int(lag < 0)
        if abs(lag) + _STANDARD_ERRORS * error < _USUAL_LAG:
            break
    return None


def _lag(run: Sequence[Array]) -> tuple[float, float]:
    """By how many frames the odd lines follow the even ones, with the standard error.

    A line that was exposed later differs from those beside it by that share of the change from frame to frame, and one
    that was exposed earlier by the opposite. Fine structure makes both differ the same way, and so cancels.
    """
    skip = 1 + run[0].size // _MOST_PIXELS
    frames = np.array([pixels[:, ::skip] for pixels in run], np.float32)
    if len(frames) < 2 or frames.shape[1] < 3:
        return 0.0, np.inf
    # A lamp's flicker is no motion, and a sensor's uneven lines are no comb.
    lines = frames.mean(axis=2, keepdims=True)
    frames = (frames - lines) / (lines.mean(axis=1, keepdims=True) + 1)
    own, between = frames[:, 1:-1], (frames[:, :-2] + frames[:, 2:]) / 2
    comb, level = own - between, (own + between) / 2
    comb[:, 1::2] *= -1
    comb, change = np.concatenate(comb[:-1] + comb[1:]) / 2, np.concatenate(np.diff(level, axis=0))
    broad = cv2.blur(change, _BOX)
    # Line by line, since a fibre that lies along one says the same in each of its pixels.
    combs, motions = np.vecdot(comb, broad), np.vecdot(change, broad)
    if (motion := float(motions.sum())) <= 0:
        return 0.0, np.inf
    lag = float(combs.sum()) / motion
    return lag, float(np.linalg.norm(combs - lag * motions)) / motion
