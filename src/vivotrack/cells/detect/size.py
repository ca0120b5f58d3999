"""The cells' size, measured by running the detector on a picture at every scale."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from vivotrack.cells.detect.appearance import CELL, describe
from vivotrack.cells.detect.network import PATCH_PX, RADIUS_PX, detect, judge_at
from vivotrack.core.affine import mapped, scaling
from vivotrack.core.arrays import Array
from vivotrack.core.threads import in_parallel

_LEVEL_RADII_PX = (3.5, 7.0)  # each level of the pyramid speaks for the cells that it shows at these sizes
_MOST_SIDE_PX = 320  # of a level that is searched in one picture
_SURENESS = 3  # the power of a detection's probability by which it counts as a cell
_ENOUGH_CELLS, _FEWEST_CELLS = 5.0, 0.9
_BANDWIDTH, _SAME_SIZE = 0.13, 0.25  # in the logarithm of the radius
_OTHER_SIZE, _OTHER_SHARE = 1.4, 0.2  # a second size differs by this factor, and has this share of the first's evidence
_PRIOR_SPREAD = 0.8
_USUAL_SPREAD, _COST_PER_SPREAD = 0.3, 20.0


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
    cells, weights, size = np.empty(0, CELL), np.empty(0), None
    for turn, (picture, places) in enumerate(pictures):
        found = in_parallel(
            lambda zoom: _at_level(picture, places, zoom, turn),  # noqa: B023  (it is called at once)
            _zooms(picture.shape, radii_px),
        )
        cells = np.concatenate([cells, *(some for some, _ in found)])
        weights = np.concatenate([weights, *(theirs for _, theirs in found)])
        doubt = np.log(cells["radius"] / likeliest_px) / _PRIOR_SPREAD if likeliest_px else 0
        size, count = _commonest(cells, weights * np.exp(-0.5 * doubt**2))
        if count >= _ENOUGH_CELLS:
            break
    return size


def _zooms(shape: tuple[int, ...], radii_px: tuple[float, ...]) -> list[float]:
    """Powers of two, finest first, from that for cells 3 px wide to that at which the picture is one patch."""
    zooms = 2.0 ** np.arange(1, -8, -1)
    smallest, largest = np.divide.outer(_LEVEL_RADII_PX, zooms)
    return list(zooms[(largest > radii_px[0]) & (smallest < radii_px[1]) & (min(shape) * zooms >= 4 * RADIUS_PX)])


def _at_level(picture: Array, places: Array | None, zoom: float, turn: int) -> tuple[Array, Array]:
    """The cells that this level speaks for, with their radii in the picture's pixels, and the say that each has."""
    share = 1.0
    if places is None:
        picture, share = _window(picture, int(_MOST_SIDE_PX / zoom), turn)
    level = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    level = level.astype(np.float32)
    cells = describe(level, detect(level) if places is None else judge_at(level, mapped(scaling(zoom), places)))
    # The levels overlap a little, or a size on their border would be lost to both.
    octaves = np.abs(np.log2(cells["radius"] / RADIUS_PX))
    cells = cells[(octaves < 0.5 + _BANDWIDTH) | ((zoom == 2) & (cells["radius"] < RADIUS_PX))]
    cells["radius"] /= zoom
    # Specks outnumber cells, so unless the user has pointed at them, larger and plainer things count for more.
    return cells, cells["radius"] ** 1.5 * cells["contrast"] / share if places is None else np.ones(len(cells))


def _window(picture: Array, side_px: int, turn: int) -> tuple[Array, float]:
    """The middle at first, and at later turns each corner; with its share of the picture."""
    shape = np.minimum(picture.shape, max(side_px, PATCH_PX))
    top, left = ((picture.shape - shape) * np.array([(1, 1), (0, 0), (2, 2), (0, 2), (2, 0)])[turn % 5]) // 2
    return picture[top : top + shape[0], left : left + shape[1]], shape.prod() / picture.size


def _commonest(cells: Array, weights: Array) -> tuple[Size | None, float]:
    """The size with the most evidence, and how many cells were seen to have it."""
    if not len(cells):
        return None, 0.0
    sizes, counts = np.log(cells["radius"]), expit(cells["log_odds"]) ** _SURENESS
    grid = np.arange(sizes.min() - 0.1, sizes.max() + 0.1, 0.02)
    nearness = np.exp(-0.5 * ((grid[:, None] - sizes) / _BANDWIDTH) ** 2)
    weights = weights * counts
    evidence = nearness @ weights
    is_same = np.abs(sizes - grid[evidence.argmax()]) < _SAME_SIZE
    size, count = float(np.average(sizes[is_same], weights=weights[is_same])), float(counts[is_same].sum())
    if count < _FEWEST_CELLS:
        return None, count
    peaks = 1 + np.flatnonzero(np.diff(np.sign(np.diff(evidence))) < 0)
    peaks = peaks[evidence[peaks] > _OTHER_SHARE * evidence.max()]
    peaks = peaks[(np.abs(grid[peaks] - size) > np.log(_OTHER_SIZE)) & (nearness[peaks] @ counts > 2 * _FEWEST_CELLS)]
    other_px = float(np.exp(grid[peaks[evidence[peaks].argmax()]])) if len(peaks) else None
    return Size(float(np.exp(size)), other_px), count
