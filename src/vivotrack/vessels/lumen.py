"""A vessel as it lies in a picture."""

from typing import NamedTuple, Self

import numpy as np

from vivotrack.core.arrays import Array


class Lumen(NamedTuple):
    """A vessel in a plane: `(N, 2)` points of its centreline, and its half-width at each."""

    centreline: Array
    half_width_px: Array

    def enlarged(self, factor: float) -> Self:
        """As it lies in an enlarged copy of the plane."""
        return type(self)((self.centreline + 0.5) * factor - 0.5, self.half_width_px * factor)

    def walls(self) -> Array:
        """`(2, N, 2)` points."""
        offsets = normals(self.centreline) * self.half_width_px[:, None]
        return np.stack([self.centreline - offsets, self.centreline + offsets])


def normals(centreline: Array) -> Array:
    """Unit vectors across a line of `(N, 2)` points."""
    dx, dy = np.gradient(centreline, axis=0).T
    return np.asarray(np.column_stack([-dy, dx]) / np.hypot(dx, dy)[:, None])
