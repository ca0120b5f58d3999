"""The whitened strip as it would be with no cells in it."""

from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.cells.residual.strip import View
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.jit import kernel
from vivotrack.core.planes import sorted_by_pixel

_FIRST_TRUST = 1 / 6  # of a full memory; the first estimate still holds traces of slow cells
_EMPTIEST_SHARE, _COARSE_PX = 0.3, 4
_MEMORY_S = 2.0
_COVER_X_PX, _COVER_Y_PX = 2.0 * RADIUS_PX, 1.3 * RADIUS_PX
_COVERED_WEIGHT = 0.15


class _Planes(NamedTuple):
    background: Array
    trust_frames: Array
    residual: Array
    covered: Array


class Background:
    """Starts from the views in which each place is emptiest, then learns from what cells leave unexplained."""

    def __init__(self, views: list[View], clock: Clock) -> None:
        memory_frames = clock.frames(_MEMORY_S, least=30)
        # A median would keep the trace of a cell that lingers. A cell adds power, so take the frames with the least.
        powers = [_local_power(view) for view in views]
        shown = np.isfinite(powers).sum(axis=0, keepdims=True)
        limit = np.take_along_axis(sorted_by_pixel(powers), (_EMPTIEST_SHARE * shown).astype(int), axis=0)[0]
        total, count = np.zeros((2, *views[0].whitened.shape), np.float32)
        for view, power in zip(views, powers, strict=True):
            chosen = cv2.resize((power <= limit).astype(np.float32), total.shape[::-1])
            cv2.accumulateProduct(view.whitened, chosen, total, view.in_view.view(np.uint8))
            cv2.accumulate(chosen, count, view.in_view.view(np.uint8))
        self.pixels = total / np.maximum(count, np.float32(1e-6))
        trust_frames = np.minimum(count / np.float32(_EMPTIEST_SHARE), _FIRST_TRUST * memory_frames)
        self._planes = _Planes(self.pixels, trust_frames, np.zeros_like(total), np.zeros(total.shape, bool))
        self._forgetting, self._last = np.float32(1 - 1 / memory_frames), views[0]._replace(spans=0 * views[0].spans)

    def subtracted_from(self, view: View, cells: Array) -> Array:
        """The residual: zero out of view.

        It takes the place of the last one. What is left of that is learnt first, but little of it under the cells,
        whose templates are never exact.
        """
        _cover(self._planes.covered, cells)
        _renew(self._planes, self._last, view, self._forgetting)
        self._last = view
        return self._planes.residual


def _local_power(view: View) -> Array:
    """The mean square over about a cell's size, on a coarse grid. Infinite out of view."""
    squares, shown = _block_sums(view.whitened, view.in_view)
    power = cv2.GaussianBlur(squares, (7, 5), 0) / (cv2.GaussianBlur(shown, (7, 5), 0) + np.float32(1e-6))
    return np.where(shown > 0, power, np.inf)


@kernel
def _block_sums(whitened: Array, in_view: Array) -> Array:
    """For each block of the coarse grid, the sum of squares in view, and the number of pixels in view."""
    rows, columns = whitened.shape[0] // _COARSE_PX, whitened.shape[1] // _COARSE_PX
    sums = np.zeros((2, rows, columns), np.float32)
    for y in range(rows * _COARSE_PX):
        for column in range(columns):
            for x in range(column * _COARSE_PX, (column + 1) * _COARSE_PX):
                sums[0, y // _COARSE_PX, column] += in_view[y, x] * whitened[y, x] ** 2
                sums[1, y // _COARSE_PX, column] += in_view[y, x]
    return sums


@kernel
def _cover(covered: Array, cells: Array) -> None:
    for cell in cells:
        for row in range(int(cell.y - _COVER_Y_PX) + 1, int(cell.y + _COVER_Y_PX) + 1):
            half_chord = _COVER_X_PX * np.sqrt(max(1 - ((row - cell.y) / _COVER_Y_PX) ** 2, 0))
            for column in range(int(cell.x - half_chord) + 1, int(cell.x + half_chord) + 1):
                covered[row, column] = True


@kernel
def _renew(planes: _Planes, last: View, view: View, forgetting: np.float32) -> None:
    """Learn from the last view and subtract from the next, row by row: a large strip does not fit in the cache."""
    background, trust_frames, residual, covered = planes
    was_in_view, whitened, in_view = last.in_view, view.whitened, view.in_view
    for row in range(len(background)):
        start, stop = last.spans[row]
        for column in range(np.uint64(start), np.uint64(stop)):
            weight = was_in_view[row, column] * np.float32(_COVERED_WEIGHT if covered[row, column] else 1)
            trust = forgetting * trust_frames[row, column] + weight
            background[row, column] += weight * residual[row, column] / (trust + np.float32(1e-3))
            trust_frames[row, column], residual[row, column], covered[row, column] = trust, 0, False
        start, stop = view.spans[row]
        for column in range(np.uint64(start), np.uint64(stop)):
            residual[row, column] = in_view[row, column] * (whitened[row, column] - background[row, column])
