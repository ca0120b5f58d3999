"""A cell's outline from one click, by the gradient inverse coefficient of variation (Dong, Ray and Acton 2005)."""

from functools import cache
from itertools import product

import numpy as np

from vivotrack.cells.clicked.picture import Window, directions, radius_of
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

REACH = 1.8  # the farthest that the search looks from the click, in greatest radii

_POINTS = 32  # at which a candidate's gradient is read
_RADIUS_STEP = 1.1
_CLICK_ERRORS = (-0.3, -0.15, 0.0, 0.15, 0.3)  # radii, along x and along y
_ELONGATION = 1.25
_ORIENTATIONS = 4
_CONTROL_POINTS = 8
_SPLINE_STEPS = (0.1, 0.05)  # radii by which a control point may move, round by round
_TRIALS = np.array([0, -0.25, 0.25, -0.5, 0.5, -1, 1])  # shares of such a step
_NOISE_FLOOR = 1.0  # grey levels per pixel


@kernel
def gicov(gradient: Array) -> Array:
    """The mean of `(N, M)` outward gradients over its standard error: positive for a dark cell, else negative.

    The deviation has a floor, or a faint but even slope would beat a real edge.
    """
    points, count = gradient.shape
    mean, variance, scores = np.zeros(count), np.zeros(count), np.empty(count)
    for i in range(points):
        for m in range(count):
            mean[m] += gradient[i, m] / points
    for i in range(points):
        for m in range(count):
            variance[m] += (gradient[i, m] - mean[m]) ** 2 / (points - 1)
    for m in range(count):
        scores[m] = mean[m] / np.sqrt((variance[m] + _NOISE_FLOOR**2) / points)
    return scores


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
    radius, shape, x, y = map(np.ravel, np.meshgrid(radii, range(len(shapes)), _CLICK_ERRORS, _CLICK_ERRORS))
    ellipses = radius * (np.stack(shapes, axis=-1)[..., shape] + np.array([[x], [y]]))
    return np.ascontiguousarray(ellipses, np.float32), radius**0.5 * (1 - x * x - y * y)


def _refined(window: Window, controls: Array, radius_px: float) -> Array:
    """Shift and scale the spline, then move each control point in or out, wherever that strengthens the score."""
    basis, outward = _spline_basis(_POINTS), directions(_CONTROL_POINTS)
    whole = [np.ones_like(outward) * axis[:, None] for axis in np.eye(2)] + [outward]
    moves = radius_px * np.array(whole + [outward * one for one in np.eye(_CONTROL_POINTS)])
    sign = np.sign(window.gradient_along(controls @ basis).mean())
    for size, move in product(_SPLINE_STEPS, moves):
        amounts = size * _TRIALS
        splines = (controls @ basis)[..., None] + (move @ basis)[..., None] * amounts
        controls += move * amounts[np.argmax(sign * gicov(window.normal_gradient(splines.astype(np.float32))))]
    return controls


@cache
def _spline_basis(points: int) -> Array:
    """`(_CONTROL_POINTS, points)` weights of a closed, uniform cubic B-spline."""
    along = np.arange(points) * _CONTROL_POINTS / points - np.arange(_CONTROL_POINTS)[:, None]
    distance = np.abs((along + _CONTROL_POINTS / 2) % _CONTROL_POINTS - _CONTROL_POINTS / 2)
    return np.asarray((np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6)
