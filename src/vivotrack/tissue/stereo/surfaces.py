"""The surface round each point: a quadric of disparity, carried from frame to frame by a Kalman filter.

The tiles near the point decide where they can. The farther ones count for less, and so take over only where the near
ones are bare, glinting or covered. What they say of the point is then read through the shape that was carried.
Lengths along the surface are in tiles, and disparities in working pixels.
"""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

TERMS = 6  # 1, x, y, xx, xy, yy
SURFACE = np.dtype(
    [
        ("quadric", "f8", (TERMS,)),
        ("covariance", "f8", (TERMS, TERMS)),
        ("is_known", "?"),
        ("is_matched", "?"),  # the tiles at the point lie on its surface
        ("disputed_s", "f8"),  # for how long they have lain on another
    ],
    align=True,
)

_REACH = 6
_NEAR = 2.0
_TILE_SD_PX = 0.03  # that no texture betters
_DEPARTURE_PX = 0.004  # of tissue from a quadric, over the cube of the distance
_FIRST_SD = np.array([1.0, 0.5, 0.5, 0.03, 0.03, 0.03])
_DRIFT_PER_ROOT_S = np.array([1.0, 0.1, 0.1, 0.01, 0.01, 0.01])
_OUTLIER_SD = 2.5
_GATE_PX = 1.0
_ROUNDS = 3
_FIRM_CORRELATION = 0.6
_DISPUTE_S = 0.2


@kernel
def follow(
    surfaces: Array, places: Array, visible: Array, tiles: tuple[Array, Array, Array], change: float, interval_s: float
) -> None:
    """Move each surface on to this frame.

    Parameters
    ----------
    places, visible
        Where the points are among the tiles, and whether the left eye sees them.
    change
        By how much the disparity of the whole view has changed.
    """
    work = np.empty((4, TERMS, TERMS))
    for index in range(len(surfaces)):
        surface, x, y = surfaces[index], places[index, 0], places[index, 1]
        if surface.is_known:
            surface.quadric[0] += change
            for term in range(TERMS):
                surface.covariance[term, term] += _DRIFT_PER_ROOT_S[term] ** 2 * interval_s
            _update(surface, x, y, tiles, work)
            agreeing, _, firmly_other = _votes(surface, x, y, tiles)
            is_disputed = visible[index] and firmly_other > 0.5 and agreeing < 0.1
            surface.disputed_s = surface.disputed_s + interval_s if is_disputed else 0.0
        if visible[index] and (not surface.is_known or surface.disputed_s >= _DISPUTE_S):
            _start(surface, x, y, tiles, work)
        agreeing, failing, _ = _votes(surface, x, y, tiles)
        surface.is_matched = surface.is_known and agreeing > failing


@step
def _start(surface: Array, x: float, y: float, tiles: tuple[Array, Array, Array], work: Array) -> None:
    """Begin at the disparity that has the most support near the point, if any has."""
    disparity, weight, correlation = tiles
    (top, bottom), (left, right) = _span(y, _REACH, len(weight)), _span(x, _REACH, weight.shape[1])
    best, most = 0.0, 0.0
    for row in range(top, bottom):
        for column in range(left, right):
            if weight[row, column] == 0:
                continue
            support = 0.0
            for other_row in range(max(top, row - 1), min(bottom, row + 2)):
                for other_column in range(max(left, column - 1), min(right, column + 2)):
                    is_alike = abs(disparity[other_row, other_column] - disparity[row, column]) < _GATE_PX
                    if is_alike and weight[other_row, other_column] > 0:
                        support += correlation[other_row, other_column] ** 2
            nearness = 1 / (1 + (column - x) ** 2 + (row - y) ** 2)
            if support > 2 and support**2 * nearness > most:
                best, most = disparity[row, column], support**2 * nearness
    if most == 0:
        return
    for term in range(TERMS):
        surface.quadric[term] = 0 if term else best
        for other in range(TERMS):
            surface.covariance[term, other] = _FIRST_SD[term] ** 2 * (term == other)
    surface.is_known, surface.disputed_s = True, 0.0
    _update(surface, x, y, tiles, work)


@step
def _update(surface: Array, x: float, y: float, tiles: tuple[Array, Array, Array], work: Array) -> None:
    """Weigh the tiles against the carried surface, with those that lie off it counting less in each round."""
    disparity, weight, _ = tiles
    prior, information, terms, pull, carried = work[0], work[1], work[2, 0], work[2, 1], work[2, 2]
    (top, bottom), (left, right) = _span(y, _REACH, len(weight)), _span(x, _REACH, weight.shape[1])
    _invert(surface.covariance, prior)
    for term in range(TERMS):
        carried[term] = surface.quadric[term]
    for _ in range(_ROUNDS):
        for term in range(TERMS):
            pull[term] = 0
            for other in range(TERMS):
                information[term, other] = prior[term, other]
                pull[term] += prior[term, other] * (carried[other] - surface.quadric[other])
        doubt, slope_doubt = surface.covariance[0, 0], surface.covariance[1, 1] + surface.covariance[2, 2]
        for row in range(top, bottom):
            for column in range(left, right):
                across, down = column - x, row - y
                apart2 = across**2 + down**2
                if weight[row, column] == 0 or apart2 > _REACH**2:
                    continue
                error = disparity[row, column] - _height(surface.quadric, across, down)
                variance = 1 / weight[row, column] + _TILE_SD_PX**2 + _DEPARTURE_PX**2 * apart2**3
                expected = _OUTLIER_SD**2 * (variance + doubt + slope_doubt * apart2 / 2)
                share = (expected / (expected + error**2)) ** 2 / variance
                terms[0], terms[1], terms[2] = 1, across, down
                terms[3], terms[4], terms[5] = across**2, across * down, down**2
                for term in range(TERMS):
                    pull[term] += share * error * terms[term]
                    for other in range(TERMS):
                        information[term, other] += share * terms[term] * terms[other]
        _invert(information, surface.covariance)
        for term in range(TERMS):
            for other in range(TERMS):
                surface.quadric[term] += surface.covariance[term, other] * pull[other]


@step
def _votes(surface: Array, x: float, y: float, tiles: tuple[Array, Array, Array]) -> tuple[float, float, float]:
    """The shares of the tiles at the point that match on its surface, that do not, and that match firmly on another.

    Those under a glint abstain.
    """
    disparity, weight, correlation = tiles
    (top, bottom), (left, right) = _span(y, _NEAR, len(weight)), _span(x, _NEAR, weight.shape[1])
    agreeing = failing = firmly_other = 0.0
    total = 1e-9
    for row in range(top, bottom):
        for column in range(left, right):
            say = 1 / (1 + (column - x) ** 2 + (row - y) ** 2) ** 2
            is_on = abs(disparity[row, column] - _height(surface.quadric, column - x, row - y)) < _GATE_PX
            is_matched, total = weight[row, column] > 0, total + say
            agreeing += say * (is_on and is_matched)
            failing += say * (not (is_on and is_matched) and not np.isnan(correlation[row, column]))
            firmly_other += say * (is_matched and not is_on and correlation[row, column] > _FIRM_CORRELATION)
    return agreeing / total, failing / total, firmly_other / total


@step
def _span(middle: float, reach: float, count: int) -> tuple[int, int]:
    return max(int(np.ceil(middle - reach)), 0), min(int(np.floor(middle + reach)) + 1, count)


@step
def _height(quadric: Array, x: float, y: float) -> float:
    return float(quadric[0] + x * (quadric[1] + x * quadric[3] + y * quadric[4]) + y * (quadric[2] + y * quadric[5]))


@step
def _invert(matrix: Array, inverse: Array) -> None:
    """Gauss-Jordan, which needs no pivoting for a covariance. numba's `linalg` takes seconds to compile."""
    for row, column in np.ndindex(TERMS, TERMS):
        inverse[row, column] = matrix[row, column]
    for pivot in range(TERMS):
        scale, inverse[pivot, pivot] = 1 / inverse[pivot, pivot], 1
        for column in range(TERMS):
            inverse[pivot, column] *= scale
        for row in range(TERMS):
            if row != pivot:
                factor, inverse[row, pivot] = inverse[row, pivot], 0
                for column in range(TERMS):
                    inverse[row, column] -= factor * inverse[pivot, column]
