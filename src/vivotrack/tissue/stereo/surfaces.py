"""The surface round each point: a quadric of disparity, carried from frame to frame by a Kalman filter.

The tiles near the point decide where they can. The farther ones count for less, and so take over only where the near
ones are bare, glinting or covered. What they say of the point is then read through the shape that was carried.
Lengths along the surface are in tiles, and disparities in working pixels.
"""

from typing import Any

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

_TERMS = 6
SURFACE = np.dtype(
    [
        ("quadric", "f8", (_TERMS,)),  # the factors of 1, x, y, xx, xy and yy
        ("covariance", "f8", (_TERMS, _TERMS)),
        ("roughness", "f8"),  # how far the tissue departs from the quadric, over the cube of the distance
        ("relief_variance", "f8"),  # of what the quadric leaves out at the point, as at a fold
        ("is_known", "?"),
        ("is_matched", "?"),  # the tiles at the point lie on its surface
        ("disputed_s", "f8"),  # for how long they have lain on another
    ],
    align=True,
)
Surface = Any  # one record of that type

# The rows of a table with a column for each tile round one point. The quadric's terms come first.
_X, _Y, _XX, _XY, _YY, _REMOTENESS, _DISPARITY, _VARIANCE, _CORRELATION, _ERROR, _SHARE, _ROWS = range(1, 13)
_REACH = 6
_MOST_TILES = 128  # within reach, and a whole number of vectors
_NEAR = 2.0
_UNMATCHED = 1e9  # as a variance

_TILE_SD_PX = 0.03  # that no texture betters
_LEAST_ROUGHNESS, _FIRST_ROUGHNESS, _MOST_ROUGHNESS = 0.008, 0.03, 0.3
_JUDGING_REMOTENESS = 1000  # a tile three away has half a say in the roughness
_USUAL_MISFIT, _MOST_MISFIT = 0.4, 9.0  # of a tile's squared error, over its variance
_OTHER_SURFACE_PX = 2.0
_FIRST_SD = np.array([1.0, 0.5, 0.5, 0.03, 0.03, 0.03])
_DRIFT_PER_ROOT_S = np.array([1.0, 0.1, 0.1, 0.01, 0.01, 0.01])
_OUTLIER_SD = 2.5
_ROUNDS = 2
_ON_SURFACE_PX = 1.0
_FIRM_CORRELATION = 0.6
_LEAST_SUPPORT = 2.0  # in perfectly matched tiles, to start a surface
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
    table, work = np.zeros((_ROWS, _MOST_TILES), np.float32), np.empty((3, _TERMS, _TERMS))
    for index in range(len(surfaces)):
        surface, count = surfaces[index], _gather(tiles, places[index, 0], places[index, 1], table)
        if visible[index] and (not surface.is_known or surface.disputed_s >= _DISPUTE_S):
            _start(surface, table, count)
        else:
            surface.quadric[0] += change
        if surface.is_known:
            for term in range(_TERMS):
                surface.covariance[term, term] += _DRIFT_PER_ROOT_S[term] ** 2 * interval_s
            _update(surface, table, work)
            agreeing, failing, firmly_other = _votes(table, count)
            surface.is_matched = agreeing > failing
            _learn_relief(surface, table, count)
            is_disputed = visible[index] and firmly_other > 0.5 and agreeing < 0.1
            surface.disputed_s = surface.disputed_s + interval_s if is_disputed else 0.0


@step
def _gather(tiles: tuple[Array, Array, Array], x: float, y: float, table: Array) -> int:
    """Fill the table with the tiles within reach, and count them. Its other columns are left with no say."""
    disparity, weight, correlation = tiles
    count = np.uint64(0)
    for row in range(max(int(y - _REACH), 0), min(int(y + _REACH) + 1, weight.shape[0])):
        for column in range(max(int(x - _REACH), 0), min(int(x + _REACH) + 1, weight.shape[1])):
            if (column - x) ** 2 + (row - y) ** 2 < _REACH**2:
                at = np.uint64(row), np.uint64(column)
                table[_X, count], table[_Y, count], table[_VARIANCE, count] = column - x, row - y, weight[at]
                table[_DISPARITY, count], table[_CORRELATION, count] = disparity[at], correlation[at]
                count += np.uint64(1)
    for tile in range(_MOST_TILES):
        across, down, own_weight = table[_X, tile], table[_Y, tile], table[_VARIANCE, tile]
        table[0, tile], table[_XX, tile], table[_XY, tile], table[_YY, tile] = 1, across**2, across * down, down**2
        table[_REMOTENESS, tile] = (1 + across**2 + down**2) ** 3
        table[_VARIANCE, tile] = min(1 / own_weight + _TILE_SD_PX**2, _UNMATCHED) if tile < count else _UNMATCHED
    return int(count)


@step
def _start(surface: Surface, table: Array, count: int) -> None:
    """Begin at the disparity that has the most support near the point, if any has."""
    best, most = 0.0, 0.0
    for tile in range(count):
        support = 0.0
        for other in range(count * (table[_VARIANCE, tile] < _UNMATCHED)):
            apart = max(abs(table[_X, other] - table[_X, tile]), abs(table[_Y, other] - table[_Y, tile]))
            is_alike = abs(table[_DISPARITY, other] - table[_DISPARITY, tile]) < _ON_SURFACE_PX
            if apart < 1.5 and is_alike and table[_VARIANCE, other] < _UNMATCHED:
                support += table[_CORRELATION, other] ** 2
        merit = support**2 / (1 + table[_XX, tile] + table[_YY, tile])
        if support > _LEAST_SUPPORT and merit > most:
            best, most = table[_DISPARITY, tile], merit
    if most > 0:
        for term in range(_TERMS):
            surface.quadric[term] = 0 if term else best
            for other in range(_TERMS):
                surface.covariance[term, other] = _FIRST_SD[term] ** 2 * (term == other)
        surface.is_known, surface.disputed_s, surface.roughness = True, 0.0, _FIRST_ROUGHNESS


@step
def _update(surface: Surface, table: Array, work: Array) -> None:
    """Weigh the tiles against the carried surface, with those that lie off it counting less in each round."""
    prior, information, pull, moved = work[0], work[1], work[2, 0], work[2, 1]
    _invert(surface.covariance, prior)
    moved[:] = 0
    for turn in range(_ROUNDS):
        _take_errors(surface, table)
        if turn:
            _learn_roughness(surface, table)
        _weigh(surface, table)
        for term in range(_TERMS):
            pull[term] = _weighted_sum(table, term, _ERROR)
            for other in range(_TERMS):
                pull[term] -= prior[term, other] * moved[other]
            for other in range(term + 1):
                information[term, other] = prior[term, other] + _weighted_sum(table, term, other)
                information[other, term] = information[term, other]
        _invert(information, surface.covariance)
        for term in range(_TERMS):
            for other in range(_TERMS):
                surface.quadric[term] += surface.covariance[term, other] * pull[other]
                moved[term] += surface.covariance[term, other] * pull[other]


@step
def _take_errors(surface: Surface, table: Array) -> None:
    for tile in range(_MOST_TILES):
        table[_ERROR, tile] = table[_DISPARITY, tile]
    for term in range(_TERMS):
        factor = np.float32(surface.quadric[term])
        for tile in range(_MOST_TILES):
            table[_ERROR, tile] -= factor * table[term, tile]


@step
def _learn_roughness(surface: Surface, table: Array) -> None:
    """Where the tiles scatter more than expected, as at a fold, the far ones come to count for less."""
    rough2, misfit, total = np.float32(surface.roughness**2), np.float32(_USUAL_MISFIT), np.float32(1)
    for tile in range(_MOST_TILES):
        error, variance = table[_ERROR, tile], table[_VARIANCE, tile]
        counts = (variance < np.float32(_UNMATCHED)) & (abs(error) < np.float32(_OTHER_SURFACE_PX))
        say = np.float32(counts) / (np.float32(1) + table[_REMOTENESS, tile] / np.float32(_JUDGING_REMOTENESS))
        misfit += say * min(error * error / (variance + rough2 * table[_REMOTENESS, tile]), np.float32(_MOST_MISFIT))
        total += say
    roughness = surface.roughness * np.sqrt(misfit / total / _USUAL_MISFIT)
    surface.roughness = min(max(roughness, _LEAST_ROUGHNESS), _MOST_ROUGHNESS)


@step
def _weigh(surface: Surface, table: Array) -> None:
    """Each tile's share in the fit, by Geman and McClure's rule."""
    rough2, doubt = np.float32(surface.roughness**2), np.float32(surface.covariance[0, 0])
    doubt_x, doubt_y = np.float32(surface.covariance[_X, _X]), np.float32(surface.covariance[_Y, _Y])
    for tile in range(_MOST_TILES):
        variance, error = table[_VARIANCE, tile] + rough2 * table[_REMOTENESS, tile], table[_ERROR, tile]
        usual = np.float32(_OUTLIER_SD**2) * (
            variance + doubt + doubt_x * table[_XX, tile] + doubt_y * table[_YY, tile]
        )
        belief = usual / (usual + error * error)
        table[_SHARE, tile] = belief * belief / variance


@step
def _learn_relief(surface: Surface, table: Array, count: int) -> None:
    """The scatter of the tiles at the point about its surface, beyond their own noise. It stays if none is matched."""
    scatter = total = 0.0
    for tile in range(count):
        apart2, error, variance = table[_XX, tile] + table[_YY, tile], table[_ERROR, tile], table[_VARIANCE, tile]
        if apart2 < _NEAR**2 and variance < _UNMATCHED and abs(error) < _OTHER_SURFACE_PX:
            say = 1 / ((1 + apart2) * (variance + _TILE_SD_PX**2))
            scatter, total = scatter + say * (error * error - variance), total + say
    if total > 0:
        surface.relief_variance = max(scatter / total, 0.0)


@step
def _weighted_sum(table: Array, one: int, other: int) -> float:
    total = np.float32(0)
    for tile in range(_MOST_TILES):
        total += table[_SHARE, tile] * table[np.uint64(one), tile] * table[np.uint64(other), tile]
    return float(total)


@step
def _votes(table: Array, count: int) -> tuple[float, float, float]:
    """The shares of the tiles at the point that match on its surface, that do not, and that match firmly on another.

    Those under a glint abstain.
    """
    agreeing = failing = firmly_other = 0.0
    total = 1e-9
    for tile in range(count):
        apart2 = table[_XX, tile] + table[_YY, tile]
        if apart2 < _NEAR**2:
            say, correlation = 1 / (1 + apart2) ** 2, table[_CORRELATION, tile]
            is_matched, is_on = table[_VARIANCE, tile] < _UNMATCHED, abs(table[_ERROR, tile]) < _ON_SURFACE_PX
            total += say
            agreeing += say * (is_matched and is_on)
            failing += say * (not (is_matched and is_on) and not np.isnan(correlation))
            firmly_other += say * (is_matched and not is_on and correlation > _FIRM_CORRELATION)
    return agreeing / total, failing / total, firmly_other / total


@step
def _invert(matrix: Array, inverse: Array) -> None:
    """Gauss-Jordan, which needs no pivoting for a covariance. numba's `linalg` takes seconds to compile."""
    for row in range(_TERMS):
        for column in range(_TERMS):
            inverse[row, column] = matrix[row, column]
    for pivot in range(_TERMS):
        scale, inverse[pivot, pivot] = 1 / inverse[pivot, pivot], 1
        for column in range(_TERMS):
            inverse[pivot, column] *= scale
        for row in range(_TERMS):
            if row != pivot:
                factor, inverse[row, pivot] = inverse[row, pivot], 0
                for column in range(_TERMS):
                    inverse[row, column] -= factor * inverse[pivot, column]
