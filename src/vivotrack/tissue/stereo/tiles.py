"""Each tile's disparity to a small fraction of a pixel, by aligning it as a slanted plane along its rows."""

from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.stereo.pictures import TILE_PX
from vivotrack.tissue.stereo.search import search

TILE_MIDDLE_PX = (TILE_PX - 1) / 2

_SEARCH_WEIGHT = 4.0  # the inverse variance of the search's disparities
_PLANE_REACH = 1  # tiles each way
_PLANE_SD_PX = 0.1  # how far tissue departs from a plane, a tile away
_SAME_SURFACE_PX = 1.5  # for each tile of distance
_LEVEL_WEIGHT = 0.5  # against slopes, which are in pixels per tile
_OUTLYING_CONTRAST = np.float32(0.05)
_LEAST_PIXELS = TILE_PX**2 / 4
_PIXELS_PER_SAMPLE = 4  # neighbouring pixels share their noise
_LEAST_NOISE = 0.002
_LONGEST_STEP_PX = 1.5
_LEAST_CORRELATION = 0.3


class Tiles(NamedTuple):
    """What the left working picture's tiles measured in one frame, each `(rows, columns)`.

    Attributes
    ----------
    disparity
        In working pixels, at the tile's middle.
    weight
        The inverse of its variance: 0 where there is nothing to match.
    correlation
        Of the tile with the right eye at that disparity. NaN where glints or the frame's edge leave too little.
    """

    disparity: Array
    weight: Array
    correlation: Array


def measure_tiles(left: Array, right: Array, least_px: int) -> Tiles:
    """Search from the disparity `least_px` on, then refine. Nothing is kept between frames, so no error lasts."""
    disparity, is_mutual = search(left, right, least_px)
    disparity, weight, correlation = _aligned(left, right, _planes(disparity, _SEARCH_WEIGHT * is_mutual))
    return Tiles(disparity, weight * is_mutual, correlation)


@kernel
def _planes(disparity: Array, weight: Array) -> Array:
    """For each tile, the disparity and its slopes across and down that the tiles round it on its surface agree on."""
    rows, columns = disparity.shape
    planes = np.empty((rows, columns, 3), np.float32)
    for row, column in np.ndindex(rows, columns):
        own = disparity[row, column]
        total, xx, yy = 1e-3, _LEVEL_WEIGHT, _LEVEL_WEIGHT
        x = y = xy = d = xd = yd = 0.0
        for down in range(max(-_PLANE_REACH, -row), min(_PLANE_REACH + 1, rows - row)):
            for across in range(max(-_PLANE_REACH, -column), min(_PLANE_REACH + 1, columns - column)):
                rise, share = disparity[row + down, column + across] - own, weight[row + down, column + across]
                apart2 = across**2 + down**2
                share *= (rise**2 <= _SAME_SURFACE_PX**2 * apart2) / (1 + share * (_PLANE_SD_PX * apart2) ** 2)
                total, x, y, d = total + share, x + share * across, y + share * down, d + share * rise
                xx, xy, yy = xx + share * across**2, xy + share * across * down, yy + share * down**2
                xd, yd = xd + share * across * rise, yd + share * down * rise
        xx, xy, yy = xx - x * x / total, xy - x * y / total, yy - y * y / total
        xd, yd = xd - x * d / total, yd - y * d / total
        slope_x, slope_y = (yy * xd - xy * yd) / (xx * yy - xy**2), (xx * yd - xy * xd) / (xx * yy - xy**2)
        planes[row, column, 0] = own + (d - slope_x * x - slope_y * y) / total
        planes[row, column, 1], planes[row, column, 2] = slope_x / TILE_PX, slope_y / TILE_PX
    return planes


@kernel
def _aligned(left: Array, right: Array, planes: Array) -> tuple[Array, Array, Array]:
    """One Gauss-Newton step for each tile, from its plane."""
    rows, columns, _ = planes.shape
    disparity, weight, correlation = np.empty((rows, columns)), np.zeros((rows, columns)), np.empty((rows, columns))
    patches = np.empty((2, TILE_PX * (TILE_PX + 2)), np.float32)
    for row, column in np.ndindex(rows, columns):
        _cut(left, right, planes, row, column, patches)
        count, pull, stiffness, sharpness, misfit, power = _sums(patches)
        disparity[row, column], correlation[row, column] = planes[row, column, 0], np.nan
        if count < _LEAST_PIXELS:
            continue
        shift = min(max(pull / max(stiffness, sharpness / 2, 1e-9), -_LONGEST_STEP_PX), _LONGEST_STEP_PX)
        disparity[row, column] += shift
        misfit = max(misfit - shift * pull, count * _LEAST_NOISE**2)
        correlation[row, column] = 1 - misfit / (power + 1e-9)
        if correlation[row, column] > _LEAST_CORRELATION and stiffness > 0:
            weight[row, column] = stiffness**2 / sharpness / (_PIXELS_PER_SAMPLE * misfit / count)
    return disparity, weight, correlation


@step
def _cut(left: Array, right: Array, planes: Array, row: int, column: int, patches: Array) -> None:
    """The tile in both eyes, row after row, with a column more on either side for the gradients."""
    last, first = left.shape[1] - 1, column * TILE_PX - 1
    middle, slope_x, slope_y = planes[row, column, 0], planes[row, column, 1], planes[row, column, 2]
    for down in range(TILE_PX):
        y = np.uint64(row * TILE_PX + down)
        start = np.float32(first - middle - slope_y * (down - TILE_MIDDLE_PX) + slope_x * (TILE_MIDDLE_PX + 1))
        for across in range(TILE_PX + 2):
            at, x = np.uint64(down * (TILE_PX + 2) + across), start + np.float32(across) * (np.float32(1) - slope_x)
            patches[0, at] = left[y, np.uint64(min(max(first + across, 0), last))]
            if np.float32(0) <= x < np.float32(last):
                whole = np.int32(x)
                before, after = right[y, np.uint64(whole)], right[y, np.uint64(whole + 1)]
                patches[1, at] = before + (x - np.float32(whole)) * (after - before)
            else:
                patches[1, at] = np.nan


_INNER = np.tile(np.array([0, *[1] * TILE_PX, 0], np.float32), TILE_PX)


@step
def _sums(patches: Array) -> tuple[float, float, float, float, float, float]:
    """Over the usable pixels, with those that differ much between the eyes counting little.

    The stiffness multiplies one eye's gradient by the other's, so that noise does not pass for texture.
    """
    zero, half = np.float32(0), np.float32(0.5)
    count = pull = stiffness = sharpness = misfit = power = zero
    for at in range(1, TILE_PX * (TILE_PX + 2) - 1):
        one, other = patches[0, at], patches[1, at]
        slope_one, slope_other = patches[0, at + 1] - patches[0, at - 1], patches[1, at + 1] - patches[1, at - 1]
        error, slope = other - one, half * half * (slope_one + slope_other)
        usable = not np.isnan(error + slope)
        share = _INNER[at] / (np.float32(1) + error * error / (_OUTLYING_CONTRAST * _OUTLYING_CONTRAST))
        count += share if usable else zero
        pull += share * slope * error if usable else zero
        stiffness += share * half * half * slope_one * slope_other if usable else zero
        sharpness += share * slope * slope if usable else zero
        misfit += share * error * error if usable else zero
        power += share * (one * one + other * other) if usable else zero
    return float(count), float(pull), float(stiffness), float(sharpness), float(misfit), float(power)
