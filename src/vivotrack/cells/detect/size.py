"""The cells' size, measured by running the detector on a picture at every scale."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from vivotrack.cells.detect.appearance import describe
from vivotrack.cells.detect.network import LOG_ODDS, PATCH_PX, RADIUS, RADIUS_PX, TEACHER_FILE, detect, judge
from vivotrack.core.arrays import Array
from vivotrack.core.threads import in_parallel

_LEVEL_RADII_PX = (3.5, 7.0)  # each level of the pyramid speaks for the cells that it shows at these sizes
_FINEST_ZOOM = 2
_MOST_SIDE_PX = 320  # of a level that is searched in one picture
_SURENESS = 3  # the power of a detection's probability by which it counts as a cell
_ENOUGH_CELLS, _FEWEST_CELLS = 5.0, 0.9
_BANDWIDTH, _SAME_SIZE = 0.13, 0.25  # in the logarithm of the radius
_OTHER_SIZE, _OTHER_SHARE = 1.4, 0.2  # a second size differs by this factor, and has this share of the first's evidence
_PRIOR_SPREAD = 0.8
_USUAL_SPREAD, _COST_PER_SPREAD = 0.3, 20.0

_Votes = tuple[Array, Array, Array]
"""Each cell's radius in the picture, how far it counts as a cell, and its say."""


class Size(NamedTuple):
    """The radius of the cells that are followed, and of another kind if there is one."""

    radius_px: float
    other_radius_px: float | None


def size_cost(relative_radii: ArrayLike) -> Array:
    """The log-odds that a cell loses for being far from the typical size."""
    return np.asarray(_COST_PER_SPREAD * np.maximum(np.abs(np.log(relative_radii)) - _USUAL_SPREAD, 0))


def measure_size(
    pictures: Iterable[tuple[Array, Array | None]], radii_px: tuple[float, ...], likeliest_px: float | None = None
) -> Size | None:
    """The size that most cells have, or None if there are none.

    Parameters
    ----------
    pictures
        Each with the `(N, 2)` places of the cells that are meant, or None for all. Only as many are read as it takes.
    radii_px
        The least and the greatest that can be.
    likeliest_px
        A radius toward which a close call leans.
    """
    radii, counts, weights, size = np.empty(0), np.empty(0), np.empty(0), None
    for turn, (picture, places) in enumerate(pictures):
        at_level = partial(_anywhere, picture, turn) if places is None else partial(_at_places, picture, places)
        found = _at_likeliest(picture, places, likeliest_px) or in_parallel(at_level, _zooms(picture.shape, radii_px))
        radii, counts, weights = map(np.concatenate, zip((radii, counts, weights), *found, strict=True))
        doubt = np.log(radii / likeliest_px) / _PRIOR_SPREAD if likeliest_px else 0
        size, count = _commonest(np.log(radii), counts, weights * np.exp(-0.5 * doubt**2), turn + 1)
        if count >= _ENOUGH_CELLS:
            break
    return size


def _zooms(shape: tuple[int, ...], radii_px: tuple[float, ...]) -> list[float]:
    """Powers of two, from that for cells 3 px wide to that at which a cell would span half the picture."""
    zooms = _FINEST_ZOOM / 2.0 ** np.arange(9)
    smallest, largest = np.divide.outer(_LEVEL_RADII_PX, zooms)
    return list(zooms[(largest > radii_px[0]) & (smallest < radii_px[1]) & (min(shape) * zooms >= 4 * RADIUS_PX)])


def _at_likeliest(picture: Array, places: Array | None, likeliest_px: float | None) -> list[_Votes]:
    """Where most marks are plainly on cells of the likeliest size, no other size need be tried."""
    if (
        places is None
        or not likeliest_px
        or not 1 / _FINEST_ZOOM < likeliest_px / RADIUS_PX < min(picture.shape) / PATCH_PX
    ):
        return []
    radii, counts, weights = _at_places(picture, places, RADIUS_PX / likeliest_px)
    is_settled = counts[np.abs(np.log(radii / likeliest_px)) < _SAME_SIZE].sum() > len(places) / 2
    return [(radii, counts, weights)] * bool(is_settled)


def _anywhere(picture: Array, turn: int, zoom: float) -> _Votes:
    """Specks outnumber cells, so larger and plainer things have more say."""
    picture, share = _window(picture, int(_MOST_SIDE_PX / zoom), turn)
    level = _resized(picture, zoom)
    found = _of_level(detect(level, model=TEACHER_FILE), zoom)
    radii, counts, _ = _votes(found, zoom)
    return radii, counts, counts * radii**1.5 * describe(level, found)["contrast"] / share


def _at_places(picture: Array, places: Array, zoom: float) -> _Votes:
    side_px = round(PATCH_PX / zoom)
    zoom = PATCH_PX / side_px
    patches = []
    for corner in (places - (side_px / 2 + 0.5 / zoom - 0.5)).round().astype(int):
        columns, rows = np.clip(corner + np.arange(side_px)[:, None], 0, np.array(picture.shape[::-1]) - 1).T
        patches.append(_resized(picture.take(rows, 0).take(columns, 1), zoom))
    return _votes(_of_level(judge(np.array(patches)), zoom), zoom)


def _resized(picture: Array, zoom: float) -> Array:
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(picture.astype(np.float32), None, fx=zoom, fy=zoom, interpolation=how)


def _of_level(found: Array, zoom: float) -> Array:
    """The levels overlap a little, or a size on their border would be lost to both. The finest has no lower border."""
    octaves = np.log2(found[:, RADIUS] / RADIUS_PX)
    return found[(np.maximum(octaves, 0) if zoom == _FINEST_ZOOM else np.abs(octaves)) < 0.5 + _BANDWIDTH]


def _votes(found: Array, zoom: float) -> _Votes:
    counts = expit(found[:, LOG_ODDS]) ** _SURENESS
    return found[:, RADIUS] / zoom, counts, counts


def _window(picture: Array, side_px: int, turn: int) -> tuple[Array, float]:
    """The middle at first, and at later turns each corner; with its share of the picture."""
    shape = np.minimum(picture.shape, max(side_px, PATCH_PX))
    top, left = ((picture.shape - shape) * np.array([(1, 1), (0, 0), (2, 2), (0, 2), (2, 0)])[turn % 5]) // 2
    return picture[top : top + shape[0], left : left + shape[1]], shape.prod() / picture.size


def _commonest(sizes: Array, counts: Array, weights: Array, turns: int) -> tuple[Size | None, float]:
    """The size with the most evidence, and how many cells were seen to have it."""
    if not len(sizes):
        return None, 0.0
    grid = np.arange(sizes.min() - 0.1, sizes.max() + 0.1, 0.02)
    nearness = np.exp(-0.5 * ((grid[:, None] - sizes) / _BANDWIDTH) ** 2)
    at_once = nearness @ counts / turns
    evidence = nearness @ weights * at_once / (at_once + _ENOUGH_CELLS)  # one large thing is no population
    is_same = np.abs(sizes - grid[evidence.argmax()]) < _SAME_SIZE
    size, count = float(np.average(sizes[is_same], weights=weights[is_same])), float(counts[is_same].sum())
    if count < _FEWEST_CELLS:
        return None, count
    peaks = 1 + np.flatnonzero(np.diff(np.sign(np.diff(evidence))) < 0)
    peaks = peaks[evidence[peaks] > _OTHER_SHARE * evidence.max()]
    peaks = peaks[(np.abs(grid[peaks] - size) > np.log(_OTHER_SIZE)) & (nearness[peaks] @ counts > 2 * _FEWEST_CELLS)]
    other_px = float(np.exp(grid[peaks[evidence[peaks].argmax()]])) if len(peaks) else None
    return Size(float(np.exp(size)), other_px), count
