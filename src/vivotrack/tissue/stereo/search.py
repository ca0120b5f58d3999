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
_FAINT_CONTRAST = 0.003


def search(left: Array, right: Array, least_px: int) -> Array:
    """A disparity in working pixels for each tile, from `least_px` on. That must be a multiple of the step."""
    costs = _costs(_evened(left), _evened(right), least_px // CANDIDATE_STEP_PX)
    return least_px + CANDIDATE_STEP_PX * _cheapest(costs)


def _evened(contrast: Array) -> Array:
    """At half the size and of unit variance everywhere, so that the mean of a product is a correlation."""
    small = cv2.resize(cv2.patchNaNs(contrast.copy(), 0), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.divide(small, cv2.sqrt(cv2.sqrBoxFilter(small, -1, (5, 5)) + np.float32(_FAINT_CONTRAST**2)))


@kernel
def _costs(left: Array, right: Array, least: int) -> Array:
    """Less the correlation, by tile and candidate."""
    height, width = left.shape
    costs = np.zeros((height // _SIDE, width // _SIDE, CANDIDATES), np.float32)
    backwards = np.zeros(width + CANDIDATES, np.float32)  # so that the loop over candidates reads forwards
    for y in range(height):
        for at in range(len(backwards)):
            x = width - 1 - least - at
            backwards[at] = right[y, x] if 0 <= x < width else 0
        for x in range(width):
            value, start = left[y, x] / np.float32(_SIDE**2), np.uint64(width - 1 - x)
            row, column = np.uint64(y // _SIDE), np.uint64(x // _SIDE)
            for candidate in range(np.uint64(CANDIDATES)):
                costs[row, column, candidate] -= value * backwards[start + candidate]
    return costs


@kernel
def _cheapest(costs: Array) -> Array:
    """The candidate with the least cost along the paths from all four sides, with a fraction from its neighbours."""
    rows, columns, _ = costs.shape
    totals, paths = np.zeros_like(costs), np.empty((2, CANDIDATES + 2), np.float32)
    for row in range(rows):
        _add_path(costs, totals, paths, row, 0, 0, 1)
        _add_path(costs, totals, paths, row, columns - 1, 0, -1)
    for column in range(columns):
        _add_path(costs, totals, paths, 0, column, 1, 0)
        _add_path(costs, totals, paths, rows - 1, column, -1, 0)
    chosen = np.empty((rows, columns))
    for row, column in np.ndindex(rows, columns):
        best, least = 1, np.inf
        for candidate in range(1, CANDIDATES - 1):
            if totals[row, column, candidate] < least:
                best, least = candidate, totals[row, column, candidate]
        before, after = totals[row, column, best - 1] - least, totals[row, column, best + 1] - least
        chosen[row, column] = best + (before - after) / (2 * (abs(before) + abs(after)) + 1e-6)
    return chosen


@step
def _add_path(costs: Array, totals: Array, paths: Array, row: int, column: int, down: int, across: int) -> None:
    """Walk from one side to the other. `paths` holds the cheapest way to each candidate, here and one tile back."""
    for at in range(CANDIDATES + 2):
        paths[0, at], paths[1, at] = 0, 0
    least = np.float32(0)
    while 0 <= row < costs.shape[0] and 0 <= column < costs.shape[1]:
        y, x = np.uint64(row), np.uint64(column)
        paths[0, 0], paths[0, CANDIDATES + 1] = np.inf, np.inf
        for at in range(CANDIDATES):
            way = min(min(paths[0, at], paths[0, at + 2]) + _SLOPE_COST, min(paths[0, at + 1], least + _JUMP_COST))
            paths[1, at + 1] = costs[y, x, at] + way - least
        least = np.float32(np.inf)
        for at in range(CANDIDATES):
            paths[0, at + 1] = paths[1, at + 1]
            totals[y, x, at] += paths[1, at + 1]
        for at in range(CANDIDATES):
            least = min(least, paths[1, at + 1])
        row, column = row + down, column + across
