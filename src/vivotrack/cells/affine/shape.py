"""The shape matrix, and the steps of an outline that it allows. Equation numbers are those of Cui et al. (2008)."""

import numpy as np

from vivotrack.core.arrays import Array


def shape_matrix(outline: Array) -> Array:
    """The matrix A with A L = 0 for the `(2, N)` outline about its centre, and for any linear map of it (eq. 1-5)."""
    vertices = (outline - outline.mean(axis=1, keepdims=True)).T.astype(np.float64)
    own = np.arange(len(vertices))
    before, after = np.roll(own, 1), np.roll(own, -1)
    neighbours = np.stack([vertices[before], vertices[after]], axis=-1)
    alpha, beta = np.linalg.solve(neighbours, vertices[..., None])[..., 0].T
    matrix = np.eye(len(vertices))
    matrix[own, before], matrix[own, after] = -alpha, -beta
    return matrix


def shape_step_factor(matrix: Array, affine_weight: float, sigma_px: float) -> Array:
    """Sigma D^-1, which turns standard normals into steps of covariance sigma^2 (lambda A'A + I)^-1 (eq. 22-26)."""
    cholesky = np.linalg.cholesky(affine_weight * matrix.T @ matrix + np.eye(len(matrix)), upper=True)
    return np.asarray(sigma_px * np.linalg.inv(cholesky))
