"""Affine maps of pixel coordinates, as 2x3 or 3x3 matrices."""

import numpy as np
from numpy.typing import ArrayLike

from vivotrack.core.arrays import Array


def mapped(matrix: Array, points: Array) -> Array:
    """`(..., 2)` points under one map."""
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def each_mapped(matrices: Array, points: Array) -> Array:
    """`(N, 2)` points, each under its own of the `(N, 2, 3)` maps."""
    return np.asarray(np.einsum("nij,nj->ni", matrices[:, :, :2], points) + matrices[:, :, 2])


def inverses(matrices: Array) -> Array:
    """Of `(..., 2, 3)` maps."""
    linear = np.linalg.inv(matrices[..., :2])
    return np.concatenate([linear, -linear @ matrices[..., 2:]], axis=-1)


def scaling(factors: ArrayLike) -> Array:
    """The 3x3 map from a picture's pixels to those of a copy enlarged by one factor, or by `(x, y)` factors."""
    x, y = np.broadcast_to(factors, 2)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
