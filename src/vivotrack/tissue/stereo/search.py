"""Each tile's disparity to about a pixel, by semi-global matching (Hirschmüller 2008) at half the working size."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.stereo.pictures import TILE_PX

CANDIDATES = 48
CANDIDATE_STEP_PX = 2

_SIDE = TILE_PX // CANDIDATE_STEP_PX
_SLOPE_COST, _JUMP_COST = np.float32(0.15), np.float32(1.2)  # beside the worth of a perfect correlation, which is 1
_MOST_COST = np.float32(1e9)
_FAINT_CONTRAST = 0.003


def search(left: Array, right: Array, least_px: int) -> tuple[Array, Array]:
    """Each tile's disparity in working pixels, and whether the right eye's own choice for that place agrees.

    It does not where the right eye sees something nearer. `least_px` must be a multiple of the candidates' step.
    """
    totals = _along_paths(_costs(_evened(left), _evened(right), least_px // CANDIDATE_STEP_PX))
    chosen, is_mutual = _choices(totals, totals.argmin(axis=2))
    return least_px + CANDIDATE_STEP_PX * chosen, is_mutual


def _evened(contrast: Array) -> Array:
    """At half the size and of unit variance everywhere, so that the mean of a product is a correlation."""
    small = cv2.resize(cv2.patchNaNs(contrast.copy(), 0), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(small / np.sqrt(cv2.GaussianBlur(small * small, (5, 5), 2) + np.float32(_FAINT_CONTRAST**2)))


@kernel
def _costs(left: Array, right: Array, least: int) -> Array:
    """Less the correlation, by tile and candidate."""
    height, width = left.shape
    costs = np.zeros((height // _SIDE, width // _SIDE, CANDIDATES), np.float32)
    backwards = np.empty(width + CANDIDATES, np.float32)  # so that the loop over candidates reads forwards
    for y in range(height):
        for at in range(len(backwards)):
            x = width - 1 - least - at
            backwards[at] = right[y, np.uint64(x)] / np.float32(_SIDE**2) if 0 <= x < width else np.float32(0)
        for column in range(width // _SIDE):
            _take_products(
                left[y, _SIDE * column :], backwards[width - _SIDE * (column + 1) :], costs[y // _SIDE, column]
            )
    return costs


@step
def _take_products(left: Array, backwards: Array, costs: Array) -> None:
    """For one row of one tile. Its four pixels are held in registers, so that the loop vectorises."""
    a, b, c, d = left[0], left[1], left[2], left[3]
    for at in range(CANDIDATES):
        costs[at] -= a * backwards[at + 3] + b * backwards[at + 2] + c * backwards[at + 1] + d * backwards[at]


@kernel
def _along_paths(costs: Array) -> Array:
    """The least cost of reaching each tile and candidate from each of the four sides, summed."""
    rows, columns, _ = costs.shape
    totals = np.zeros(costs.shape, np.float32)
    before, here = np.empty(CANDIDATES + 2, np.float32), np.empty(CANDIDATES, np.float32)
    for down, across in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        for path in range(columns if down else rows):
            row = path if across else (down < 0) * (rows - 1)
            column = path if down else (across < 0) * (columns - 1)
            before[:] = _JUMP_COST
            for _ in range(rows if down else columns):
                _extend(before, here, costs, totals, np.uint64(row), np.uint64(column))
                row, column = row + down, column + across
    return totals


@step
def _extend(before: Array, here: Array, costs: Array, totals: Array, row: np.uint64, column: np.uint64) -> None:
    """Take a path on by one tile. `before` holds its costs so far, less their least, between two spare places."""
    least = _MOST_COST
    for at in range(CANDIDATES):
        here[at] = costs[row, column, at] + min(min(before[at], before[at + 2]) + _SLOPE_COST, before[at + 1])
    for at in range(CANDIDATES):
        least = min(least, here[at])
    for at in range(CANDIDATES):
        totals[row, column, at] += here[at]
        before[at + 1] = min(here[at] - least, _JUMP_COST)


@kernel
def _choices(totals: Array, best: Array) -> tuple[Array, Array]:
    """The best candidates with a fraction from those beside them, and whether no other tile wants that place more."""
    rows, columns, _ = totals.shape
    chosen, is_mutual = np.empty((rows, columns)), np.empty((rows, columns), np.bool_)
    for row in range(rows):
        for column in range(columns):
            own = min(max(best[row, column], 1), CANDIDATES - 2)
            least = totals[row, column, own]
            before, after = totals[row, column, own - 1] - least, totals[row, column, own + 1] - least
            chosen[row, column] = own + (before - after) / (2 * (abs(before) + abs(after)) + 1e-6)
            is_mutual[row, column] = own == best[row, column]  # at an end of the range, the best may lie past it
            for other in range(max(column - CANDIDATES // _SIDE, 0), min(column + CANDIDATES // _SIDE + 1, columns)):
                theirs = best[row, other]
                is_rival = abs(other - column) > 1 and abs(_SIDE * (other - column) - theirs + own) < _SIDE
                if is_rival and totals[row, other, theirs] < least:
                    is_mutual[row, column] = False
    return chosen, is_mutual
