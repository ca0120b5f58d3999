"""The whitened strip as it would be with no cells in it."""

import cv2
import numpy as np

from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_FIRST_TRUST_FRAMES = 10.0  # the first estimate still holds traces of slow cells
_EMPTIEST_SHARE, _COARSE_PX = 0.3, 4
_MEMORY_FRAMES = 60.0
_COVER_X_PX, _COVER_Y_PX = 2.0 * RADIUS_PX, 1.3 * RADIUS_PX
_COVERED_WEIGHT = 0.15


class Background:
    """Starts from the views in which each place is emptiest, then learns from what cells leave unexplained."""

    def __init__(self, views: list[tuple[Array, Array]]) -> None:
        # A median would keep the trace of a cell that lingers. A cell adds power, so take the frames with the least.
        powers = np.array([_local_power(*view) for view in views])
        shown = np.isfinite(powers).sum(axis=0, keepdims=True)
        limit = np.take_along_axis(np.sort(powers, axis=0), (_EMPTIEST_SHARE * shown).astype(int), axis=0)[0]
        total, count = np.zeros((2, *views[0][0].shape), np.float32)
        for (whitened, in_view), power in zip(views, powers, strict=True):
            chosen = cv2.resize((power <= limit).astype(np.float32), whitened.shape[::-1]) * in_view
            cv2.accumulateProduct(whitened, chosen, total)
            count += chosen
        self.pixels = total / np.maximum(count, np.float32(1e-6))
        self._trust_frames = np.minimum(count / np.float32(_EMPTIEST_SHARE), _FIRST_TRUST_FRAMES)
        self._weights = np.empty_like(self.pixels)

    def subtracted_from(self, whitened: Array, in_view: Array) -> Array:
        residual = whitened - self.pixels
        residual *= in_view
        return np.asarray(residual)

    def learn(self, residual: Array, in_view: Array, cells: Array) -> None:
        """Take in one frame's residual, except under the `(N, 2)` cells, whose templates are never exact."""
        np.copyto(self._weights, in_view)
        _learn(self.pixels, self._trust_frames, residual, self._weights, np.ascontiguousarray(cells))


def _local_power(whitened: Array, in_view: Array) -> Array:
    """The mean square over about a cell's size, on a coarse grid. Infinite out of view."""
    rows, columns = np.array(whitened.shape) // _COARSE_PX
    used = np.s_[: rows * _COARSE_PX, : columns * _COARSE_PX]
    squares, shown = (
        cv2.resize(image[used], (columns, rows), interpolation=cv2.INTER_AREA)
        for image in (whitened * whitened, in_view)
    )
    power = cv2.GaussianBlur(squares, (7, 5), 0) / (cv2.GaussianBlur(shown, (7, 5), 0) + np.float32(1e-6))
    return np.where(shown > 0, power, np.inf)


@kernel
def _learn(background: Array, trust_frames: Array, residual: Array, weights: Array, cells: Array) -> None:
    for i in range(len(cells)):
        x, y = cells[i, 0], cells[i, 1]
        for row in range(int(y - _COVER_Y_PX) + 1, int(y + _COVER_Y_PX) + 1):
            half_chord = _COVER_X_PX * np.sqrt(max(1 - ((row - y) / _COVER_Y_PX) ** 2, 0))
            for column in range(int(x - half_chord) + 1, int(x + half_chord) + 1):
                weights[row, column] *= _COVERED_WEIGHT
    forgetting = np.float32(1 - 1 / _MEMORY_FRAMES)
    for row in range(background.shape[0]):
        for column in range(background.shape[1]):
            trust = forgetting * trust_frames[row, column] + weights[row, column]
            background[row, column] += weights[row, column] * residual[row, column] / (trust + np.float32(1e-3))
            trust_frames[row, column] = trust
