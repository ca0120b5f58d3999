"""The whitened strip as it would be with no cells in it."""

import numpy as np

from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_FIRST_TRUST_FRAMES = 10.0  # a median over time still holds traces of slow cells
_MEMORY_FRAMES = 60.0
_COVER_X_PX, _COVER_Y_PX = 2.0 * RADIUS_PX, 1.3 * RADIUS_PX
_COVERED_WEIGHT = 0.05


class Background:
    """Starts as a median over time, then learns from whatever the cells leave unexplained."""

    def __init__(self, views: list[tuple[Array, Array]]) -> None:
        stack = np.stack([np.where(in_view, whitened, np.inf) for whitened, in_view in views], axis=-1)
        stack.sort(axis=-1)
        count = np.sum([in_view for _, in_view in views], axis=0).astype(int)[..., None]
        middle = np.take_along_axis(stack, np.maximum(np.concatenate([count - 1, count], axis=-1), 0) // 2, axis=-1)
        self.pixels = np.where(count[..., 0] > 0, middle.mean(axis=-1), np.float32(0))
        self._trust_frames = np.minimum(count[..., 0], _FIRST_TRUST_FRAMES).astype(np.float32)
        self._weights = np.empty_like(self.pixels)

    def subtracted_from(self, whitened: Array, in_view: Array) -> Array:
        residual = whitened - self.pixels
        residual *= in_view
        return np.asarray(residual)

    def learn(self, residual: Array, in_view: Array, cells: Array) -> None:
        """Take in one frame's residual, except under the `(N, 2)` cells, whose templates are never exact."""
        np.copyto(self._weights, in_view)
        _learn(self.pixels, self._trust_frames, residual, self._weights, np.ascontiguousarray(cells))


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
