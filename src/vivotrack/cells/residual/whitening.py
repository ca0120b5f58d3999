"""The scale and the filter at which cells are subtracted and fitted."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

RADIUS_PX = 6.0  # pictures are resampled until a typical cell has this radius
DIAMETER_PX = 2 * RADIUS_PX
SAME_CELL_PX = 0.7 * RADIUS_PX  # places that are closer than this lie on one cell
SAME_CENTRE_PX = 0.3 * DIAMETER_PX  # likewise for two centres that the detector gives

_STREAK_REACH_PX = 8
_STREAK_BLUR = cv2.getGaussianKernel(2 * _STREAK_REACH_PX + 1, 0.75 * RADIUS_PX, cv2.CV_32F).ravel()


@kernel
def whiten(image: Array) -> Array:
    """Take out whatever is drawn out along x, the flow: red-cell streaks, the walls and uneven light.

    The float32 image is changed in place, and returned.
    """
    line = np.empty(image.shape[1] + 2 * _STREAK_REACH_PX, np.float32)
    for row in range(len(image)):
        _whiten_row(image[row], line)
    return image


@kernel
def whiten_in_view(image: Array, in_view: Array, spans: Array) -> None:
    """The same for an image that is NaN out of view, where it becomes 0. The other two are filled as for a `View`."""
    line = np.empty(image.shape[1] + 2 * _STREAK_REACH_PX, np.float32)
    for row in range(len(image)):
        spans[row] = start, stop = _bridge_gaps(image[row], in_view[row])
        image[row, :start] = image[row, stop:] = 0
        if start < stop:
            _whiten_row(image[row, start:stop], line)


@step
def _bridge_gaps(values: Array, in_view: Array) -> tuple[int, int]:
    """Where the view starts and stops in a row. A bent strip may leave the picture between them, and come back."""
    count = np.int32(0)
    for i in range(len(values)):
        in_view[i] = values[i] == values[i]
        count = np.int32(count + in_view[i])
    if not count:
        return 0, 0
    start, stop = _hidden_lead(in_view), len(values) - _hidden_lead(in_view[::-1])
    if count < stop - start:
        for i in range(start, stop):
            values[i] = values[i] if in_view[i] else values[i - 1]
    return start, stop


@step
def _hidden_lead(in_view: Array) -> int:
    """How many pixels come before the first that is in view."""
    lead = 0
    while not in_view[np.uint64(lead)]:
        lead += 1
    return lead


@step
def _whiten_row(values: Array, line: Array) -> None:
    """Past each end, the last value is taken to go on."""
    width = len(values)
    for column in range(_STREAK_REACH_PX):
        line[column], line[width + _STREAK_REACH_PX + column] = values[0], values[width - 1]
    for column in range(width):
        line[_STREAK_REACH_PX + column] = values[column]
    for column in range(width):
        detail = np.float32(0)
        for tap in range(2 * _STREAK_REACH_PX + 1):
            detail += _STREAK_BLUR[tap] * (values[column] - line[np.uint64(column + tap)])
        values[column] = detail
