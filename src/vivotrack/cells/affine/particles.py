"""The particle filter. Equation numbers are those of Cui et al. (2008)."""

from functools import cache
from statistics import NormalDist

import numpy as np

from vivotrack.cells.affine import Affine
from vivotrack.cells.affine.shape import shape_matrix, shape_step_factor
from vivotrack.cells.clicked.picture import Picture, Window, radius_of
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_QUANTILES = 4096


class ParticleFilter:
    """Follows one cell.

    The paper's state is a centre and vertices about it, but only their sum is ever used, so that sum is what is kept.

    Attributes
    ----------
    particles
        `(2, N, M)` outlines in the frame's coordinates.
    """

    def __init__(self, method: Affine, outline: Array, window: Window) -> None:
        self._random = np.random.default_rng(method.random_seed)
        self._first_gradient = window.gradient_along(outline)
        self._sharpness = method.edge_weight / (2 * method.shape_sigma_px**2)
        self._margin_px = radius_of(outline) / 2
        shape_step = shape_step_factor(shape_matrix(outline), method.affine_weight, method.shape_sigma_px)
        centre_steps = (np.full(method.vertices, sigma) for sigma in (method.step_x_px, method.step_y_px))
        self._step_factor = np.array([np.column_stack([shape_step, step]) for step in centre_steps], np.float32)
        self.particles = np.repeat(outline[..., None], method.particles, axis=2)

    def follow(self, picture: Picture) -> tuple[Array, Window]:
        """Step and weigh the particles, take the heaviest as the estimate (eq. 28), and resample."""
        moved = self.particles + self.draw_steps()
        window = picture.window(moved, self._margin_px)
        weights = edge_weights(window.normal_gradient(moved), self._first_gradient, self._sharpness)
        self.particles = resample(moved, weights, self._random.random())
        return moved[..., weights.argmax()].copy(), window

    def draw_steps(self) -> Array:
        """One step of shape (eq. 25, 26) plus one of the centre (eq. 21) for each particle."""
        shape = (2, self._step_factor.shape[2], self.particles.shape[2])
        count = shape[0] * shape[1] * shape[2]
        bits = self._random.bit_generator.random_raw(count // 4 + 1).view(np.uint16)[:count]
        return np.asarray(self._step_factor @ _normals(bits, _normal_quantiles()).reshape(shape))


@cache
def _normal_quantiles() -> Array:
    return np.array([NormalDist().inv_cdf((k + 0.5) / _QUANTILES) for k in range(_QUANTILES)], np.float32)


@kernel
def _normals(bits: Array, quantiles: Array) -> Array:
    """Standard normals by table. Drawn in the usual way, they would cost as much as the rest of the step."""
    normals = np.empty(len(bits), np.float32)
    for k in range(len(bits)):
        normals[k] = quantiles[np.uint32(bits[k] & (_QUANTILES - 1))]
    return normals


@kernel
def edge_weights(gradient: Array, first_gradient: Array, sharpness: float) -> Array:
    """Each particle's weight (eq. 27) over the greatest. The weights themselves would all underflow."""
    vertices, count = gradient.shape
    weights = np.zeros(count)
    for i in range(vertices):
        for m in range(count):
            weights[m] += (gradient[i, m] - first_gradient[i]) ** 2
    least = np.inf
    for m in range(count):
        least = min(least, weights[m])
    for m in range(count):
        weights[m] = np.exp(sharpness * (least - weights[m]))
    return weights


@kernel
def resample(particles: Array, weights: Array, phase: float) -> Array:
    """Draw particles in proportion to their weights, at even spacing from a `phase` between 0 and 1."""
    _, vertices, count = particles.shape
    spacing = 0.0
    for m in range(count):
        spacing += weights[m] / count
    parents = np.empty(count, np.uint32)
    parent, reached = 0, weights[0]
    for m in range(count):
        while reached < (m + phase) * spacing and parent < count - 1:
            parent += 1
            reached += weights[parent]
        parents[m] = parent
    drawn = np.empty((2, vertices, count), np.float32)
    for axis in range(2):
        for i in range(vertices):
            for m in range(count):
                drawn[axis, i, m] = particles[axis, i, parents[m]]
    return drawn
