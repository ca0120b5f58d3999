"""Tell interlaced frames by their pictures, since capture cards and converters often leave them unmarked."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from vivotrack.core.arrays import Array

_MOST_PIXELS = 60_000  # of a frame; whole columns are skipped to keep within this
_BOX = (3, 5)  # a codec's sharpening and blurring are finer than this
_LEAST_LAG = 0.1  # in frames: interlaced lines lag by a half, but noise makes that seem less
_USUAL_LAG = 0.2  # a run that rules out so much ends the search, which would cost every video a seek
_BETTER_FIT = 1.25  # of a fixed offset than of a lag; under a steady sideways pan the two are the same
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

    A scanner that draws lines both ways leaves the odd ones at a fixed sideways offset. That looks like a lag of
    whatever moves sideways, but it follows the picture's slope along the lines, whether or not anything moves.
    """
    skip = 1 + run[0].size // _MOST_PIXELS
    if len(run) < 2 or run[0].shape[0] < 3 or run[0].shape[1] < 3:
        return 0.0, np.inf
    left, frames, right = (
        np.array([pixels[:, start : pixels.shape[1] - 2 + start : skip] for pixels in run], np.float32)
        for start in range(3)
    )
    # A lamp's flicker is no motion, and a sensor's uneven lines are no comb.
    lines = frames.mean(axis=2, keepdims=True)
    light = lines.mean(axis=1, keepdims=True) + 1
    (comb, level), (_, slope) = _comb_and_level((frames - lines) / light), _comb_and_level((right - left) / light)
    comb, slope = (np.concatenate(one[:-1] + one[1:]) / 2 for one in (comb, slope))
    lag, error, by_lag = _fit(comb, np.concatenate(np.diff(level, axis=0)))
    return 0.0 if _fit(comb, slope)[2] > _BETTER_FIT * by_lag else lag, error


def _comb_and_level(frames: Array) -> tuple[Array, Array]:
    """For each inner line, how far the odd lines there exceed the even ones, and their mean."""
    own, between = frames[:, 1:-1], (frames[:, :-2] + frames[:, 2:]) / 2
    comb = own - between
    comb[:, 1::2] *= -1
    return comb, (own + between) / 2


def _fit(comb: Array, cause: Array) -> tuple[float, float, float]:
    """The multiple of the cause that is in the comb, its standard error, and how much of the comb that explains."""
    broad = cv2.blur(cause, _BOX)
    # Line by line, since a fibre that lies along one says the same in each of its pixels.
    combs, causes = np.vecdot(comb, broad), np.vecdot(cause, broad)
    if (total := float(causes.sum())) <= 0:
        return 0.0, np.inf, 0.0
    multiple = float(combs.sum()) / total
    return multiple, float(np.linalg.norm(combs - multiple * causes)) / total, multiple**2 * total
