"""A cell's outline from one click, by the gradient inverse coefficient of variation (Dong, Ray and Acton 2005)."""

from functools import cache
from itertools import product

import numpy as np

from vivotrack.cells.clicked.picture import Window, directions, radius_of
from vivotrack.core.arrays import Array

REACH = 1.8  # the farthest that the search looks from the click, in greatest radii

_POINTS = 32  # at which a candidate's gradient is read
_RADIUS_STEP = 1.1
_CLICK_ERRORS = (-0.3, -0.15, 0.0, 0.15, 0.3)  # radii, along x and along y
_ELONGATION = 1.25
_ORIENTATIONS = 4
_CONTROL_POINTS = 8
_SPLINE_STEPS = (0.06, 0.06, 0.03, 0.03)  # radii by which a control point may move, round by round
_NOISE_FLOOR = 1.0  # grey levels per pixel


def gicov(gradient: Array) -> Array:
    """The mean of `(N, ...)` outward gradients over its standard error: positive for a dark cell, else negative.

    The deviation has a floor, or a faint but even slope would beat a real edge.
    """
    deviation = np.sqrt(gradient.var(axis=0, ddof=1) + _NOISE_FLOOR**2)
    return np.asarray(gradient.mean(axis=0) / deviation * np.sqrt(len(gradient)))


def outline_at(window: Window, click: Array, radii_px: tuple[float, float], vertices: int) -> Array:
    """The `(2, vertices)` outline of the bright or dark cell under the click: the best ellipse, refined as a spline."""
    ellipse = _best_ellipse(window, click, radii_px)
    controls = _refined(window, ellipse @ np.linalg.pinv(_spline_basis(_POINTS)), radius_of(ellipse))
    return np.asarray(controls @ _spline_basis(vertices), np.float32)


def _best_ellipse(window: Window, click: Array, radii_px: tuple[float, float]) -> Array:
    ellipses, merit = _ellipses(*radii_px)
    candidates = ellipses + click[:, None, None]
    return np.asarray(candidates[..., np.argmax(merit * np.abs(gicov(window.normal_gradient(candidates))))])


@cache
def _ellipses(smallest_px: float, largest_px: float) -> tuple[Array, Array]:
    """Every candidate round a click at the origin, `(2, _POINTS, M)`, and the factor on each one's score.

    Points on a small outline share their pixels, so N in the standard error is taken to grow with the radius.
    Of outlines that score alike, the one centred nearest the click wins.
    """
    circle = directions(_POINTS)
    axes = directions(2 * _ORIENTATIONS).T[:_ORIENTATIONS]
    shapes = [circle, *((circle + (_ELONGATION - 1) * np.outer(a, a) @ circle) / _ELONGATION**0.5 for a in axes)]
    radii = np.geomspace(smallest_px, largest_px, 1 + round(np.log(largest_px / smallest_px) / np.log(_RADIUS_STEP)))
    ellipses, merit = [], []
    for radius, shape, x, y in product(radii, shapes, _CLICK_ERRORS, _CLICK_ERRORS):
        ellipses.append(radius * (shape + np.array([[x], [y]])))
        merit.append(radius**0.5 * (1 - x * x - y * y))
    return np.stack(ellipses, axis=-1).astype(np.float32), np.array(merit)


def _refined(window: Window, controls: Array, radius_px: float) -> Array:
    """Move one control point at a time in or out, for as long as that strengthens the score."""
    basis, outward = _spline_basis(_POINTS), directions(_CONTROL_POINTS)
    sign = np.sign(gicov(window.gradient_along(controls @ basis)))
    for size, k in product(_SPLINE_STEPS, range(_CONTROL_POINTS)):
        moves = np.outer(outward[:, k], (0, -size * radius_px, size * radius_px))
        splines = (controls @ basis)[..., None] + basis[k, :, None] * moves[:, None]
        controls[:, k] += moves[:, np.argmax(sign * gicov(window.normal_gradient(splines.astype(np.float32))))]
    return controls


@cache
def _spline_basis(points: int) -> Array:
    """`(_CONTROL_POINTS, points)` weights of a closed, uniform cubic B-spline."""
    along = np.arange(points) * _CONTROL_POINTS / points - np.arange(_CONTROL_POINTS)[:, None]
    distance = np.abs((along + _CONTROL_POINTS / 2) % _CONTROL_POINTS - _CONTROL_POINTS / 2)
    return np.asarray((np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6)
