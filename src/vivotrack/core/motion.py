"""The one robust fit of a motion to pairs of places, for many sets of pairs at once.

A pose is `(x, y, a, b, c, d)`, which takes `(u, v)` to `(x + a u + b v, y + c u + d v)`.
"""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

U, V, X, Y, WORTH, TOLERANCE = range(6)
"""The rows of `pairs`: where each was, where it is, its weight, and the squared miss that halves its weight."""
STIFFNESS, VARIANCE = 0, 6
"""Columns of `fits`. On the way in they hold a stiffness, then a shape to lean toward; on the way out, a pose."""

_RIGIDITY = 4.0  # in squared lengths; settles what one pair, or pairs in a line, leave open
_ROUNDS = 8
_ZERO, _ONE = np.float32(0), np.float32(1)


def fit_motion(
    before: Array, after: Array, bounds: Array, *, weights: Array | float = 1.0, similarity: bool = False
) -> Array:
    """`(M, 2, 3)` maps from `(N, 2)` pixels `before` to `after`, which give little heed to strays.

    Map `m` fits the rows from `bounds[m]` to `bounds[m + 1]`, and is NaN if there are none. It is affine, or with
    `similarity` a shift, turn and zoom.
    """
    middle = before.mean(axis=0) if len(before) else np.zeros(2)
    pairs, fits = np.empty((6, len(before)), np.float32), np.zeros((len(bounds) - 1, 7), np.float32)
    pairs[:WORTH], pairs[WORTH], pairs[TOLERANCE] = (np.hstack([before, after]) - np.tile(middle, 2)).T, weights, 0.01
    fits[:, 2:VARIANCE] = 1, 0, 0, 1
    fit_poses(pairs, np.asarray(bounds, np.int64), fits, _ROUNDS, 1.0, similarity)
    shapes = fits[:, 2:VARIANCE].reshape(-1, 2, 2).astype(float)
    return np.dstack([shapes, fits[:, :2] + middle - shapes @ middle])


@step
def _sums(pairs: Array, weights: Array, start: int, count: int) -> tuple[np.float32, ...]:
    """The total weight, the means, and the sums of products about the means."""
    total = mean_u = mean_v = mean_x = mean_y = uu = uv = vv = ux = vx = uy = vy = _ZERO
    for n in range(count):
        k = np.uint64(start + n)
        weight, u, v, x, y = weights[np.uint64(n)], pairs[U, k], pairs[V, k], pairs[X, k], pairs[Y, k]
        total, mean_u, mean_v = total + weight, mean_u + weight * u, mean_v + weight * v
        mean_x, mean_y = mean_x + weight * x, mean_y + weight * y
        uu, uv, vv = uu + weight * u * u, uv + weight * u * v, vv + weight * v * v
        ux, vx, uy, vy = ux + weight * u * x, vx + weight * v * x, uy + weight * u * y, vy + weight * v * y
    u, v, x, y = mean_u / total, mean_v / total, mean_x / total, mean_y / total
    uu, uv, vv = uu - mean_u * u, uv - mean_u * v, vv - mean_v * v
    return total, u, v, x, y, uu, uv, vv, ux - mean_u * x, vx - mean_v * x, uy - mean_u * y, vy - mean_v * y


@step
def _fit(pairs: Array, weights: Array, start: int, count: int, fit: Array, similarity: bool) -> tuple[np.float32, ...]:
    """The pose by weighted least squares, then the total weight, and the leverage at the origin."""
    total, u, v, x, y, uu, uv, vv, ux, vx, uy, vy = _sums(pairs, weights, start, count)
    stiffness = fit[STIFFNESS] + np.float32(0 if similarity else _RIGIDITY) * total
    uu, vv = uu + stiffness, vv + stiffness
    ux, vx, uy, vy = ux + stiffness * fit[2], vx + stiffness * fit[3], uy + stiffness * fit[4], vy + stiffness * fit[5]
    if similarity:
        uu = vv = uu + vv
        uv, ux, vx, uy, vy = _ZERO, ux + vy, vx - uy, uy - vx, ux + vy
    inverse = _ONE / (uu * vv - uv * uv)
    a, b = inverse * (vv * ux - uv * vx), inverse * (uu * vx - uv * ux)
    c, d = inverse * (vv * uy - uv * vy), inverse * (uu * vy - uv * uy)
    leverage = _ONE / total + inverse * (vv * u * u - (uv + uv) * u * v + uu * v * v)
    return x - a * u - b * v, y - c * u - d * v, a, b, c, d, total, leverage


@kernel
def fit_poses(pairs: Array, bounds: Array, fits: Array, rounds: int, leniency: float, similarity: bool) -> None:
    """Fit each set of pairs by reweighted least squares with Cauchy's weights, and write the answers into `fits`.

    `leniency` times the mean squared miss is added to each tolerance. `VARIANCE` is that of the pose's `x` and `y`,
    if the weights are inverse variances.
    """
    weights, misses = np.empty(pairs.shape[1], np.float32), np.empty(pairs.shape[1], np.float32)
    for m in range(len(bounds) - 1):
        start, count = bounds[m], bounds[m + 1] - bounds[m]
        for n in range(count):
            weights[n] = pairs[WORTH, np.uint64(start + n)]
        for _ in range(rounds):
            x, y, a, b, c, d, total, leverage = _fit(pairs, weights, start, count, fits[m], similarity)
            scatter = _ZERO
            for n in range(count):
                k = np.uint64(start + n)
                dx = x + a * pairs[U, k] + b * pairs[V, k] - pairs[X, k]
                dy = y + c * pairs[U, k] + d * pairs[V, k] - pairs[Y, k]
                misses[n] = dx * dx + dy * dy
                scatter += weights[n] * misses[n]
            slack = np.float32(leniency) * scatter / total
            for n in range(count):
                k = np.uint64(start + n)
                weights[n] = pairs[WORTH, k] / (_ONE + misses[n] / (pairs[TOLERANCE, k] + slack))
        for column, value in enumerate((x, y, a, b, c, d, leverage + scatter / (total + total))):
            fits[m, column] = value
