"""A mesh of triangles that deforms with the tissue and cannot fold, so that it maps pixels one to one."""

from typing import Self

import numpy as np

from vivotrack.core.arrays import Array

HIDDEN_WEIGHT = 0.1  # for a point whose place is an estimate

_STIFFNESS = 0.3  # against bending, in units of the weight of the points in one cell
_STIFFENING = 4.0 ** np.arange(12)  # tried in turn until nothing folds; the stiffest is an affine map
_LEAST_AREA_SHARE = 0.1  # of the mean triangle's
_REWEIGHTINGS = 2
_OUTLIER_CELLS = 0.1  # the miss that halves a point's weight


class Mesh:
    """A grid of square cells, each cut into two triangles, over points whose motion is to be spread to all pixels.

    Parameters
    ----------
    points
        `(N, 2)` places in the frame that is mapped from.
    """

    def __init__(self, points: Array, cell_px: float) -> None:
        self._points, self._cell_px = points, cell_px
        self._cells = np.maximum(1, np.ceil(np.ptp(points, axis=0) / cell_px)).astype(int)
        self._corner = (points.min(axis=0) + points.max(axis=0) - self._cells * cell_px) / 2
        columns, rows = self._cells + 1
        self._rest = self._corner + cell_px * np.indices((rows, columns))[::-1].reshape(2, -1).T
        self._shares = np.zeros((len(points), len(self._rest)))
        np.put_along_axis(self._shares, *self._triangles_of(points), axis=1)
        self._bending = _bending(rows, columns)
        self.vertices = self._rest

    def fit(self, moved: Array, weights: Array) -> Self:
        """Deform the mesh to where its points now are. If only a mirror image would fit, it stays as it was."""
        bending = _STIFFNESS * weights.sum() / self._cells.prod() * self._bending
        for stiffening in _STIFFENING:
            vertices = self._solved(moved, weights, stiffening * bending)
            areas = self._areas(vertices)
            if areas.min() > _LEAST_AREA_SHARE * abs(areas.mean()):
                self.vertices = vertices
                break
        return self

    def mapped(self, points: Array) -> Array:
        """Where `(N, 2)` pixels of the first frame now are. Beyond the mesh its outer triangles run on."""
        corners, shares = self._triangles_of(points)
        return np.asarray(np.einsum("nk,nkd->nd", shares, self.vertices[corners]))

    def _solved(self, moved: Array, weights: Array, bending: Array) -> Array:
        # One point, or points in a line, leave the shape open, so it is held very weakly to the shape at rest.
        shift = np.average(moved - self._points, axis=0, weights=weights)
        stiffness, trust = bending + 1e-7 * weights.mean() * np.eye(len(bending)), weights
        for _ in range(1 + _REWEIGHTINGS):
            weighted = self._shares.T * trust
            bend = np.linalg.solve(weighted @ self._shares + stiffness, weighted @ (moved - self._points - shift))
            vertices = self._rest + shift + bend
            misses_px2 = ((self._shares @ vertices - moved) ** 2).sum(axis=1)
            trust = weights / (1 + misses_px2 / (_OUTLIER_CELLS * self._cell_px) ** 2)
        return np.asarray(vertices)

    def _triangles_of(self, points: Array) -> tuple[Array, Array]:
        """The three corners of each point's triangle, and its barycentric share of each."""
        place = (points - self._corner) / self._cell_px
        cell = place.astype(int).clip(0, self._cells - 1)
        across, down = (place - cell).T
        stride = self._cells[0] + 1
        first = cell @ (1, stride)
        corners = np.column_stack([first, first + np.where(across > down, 1, stride), first + stride + 1])
        shares = np.column_stack([1 - np.maximum(across, down), abs(across - down), np.minimum(across, down)])
        return corners, shares

    def _areas(self, vertices: Array) -> Array:
        """Twice each triangle's area, which is negative if it has turned over."""
        grid = (vertices @ (1, 1j)).reshape(self._cells[::-1] + 1)
        right, below, diagonal = (other - grid[:-1, :-1] for other in (grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]))
        return np.array([right.conj() * diagonal, diagonal.conj() * below]).imag


def _bending(rows: int, columns: int) -> Array:
    """The thin-plate energy of a grid, as a quadratic form. It is zero for every affine map."""

    def squared_difference(count: int, order: int) -> Array:
        difference = np.diff(np.eye(count), order, axis=0)
        return np.asarray(difference.T @ difference)

    terms = ((2, 0, 1), (1, 1, 2), (0, 2, 1))
    return np.sum([n * np.kron(squared_difference(rows, i), squared_difference(columns, j)) for i, j, n in terms], 0)
