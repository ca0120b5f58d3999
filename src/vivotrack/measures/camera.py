"""Split the points' motion into what they all share, as from a moving camera, and the tissue's own deformation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.measures.sightings import Sightings, ratio

FEWEST_POINTS = 3  # a shift, turn and zoom fit any two points exactly
MOST_HANDOVERS = 8  # from points that leave the view to points that start later
BLOCK_ROWS = 200_000
OUTLIER = 4  # a point this many times further off than is usual in its frame has half the weight


@dataclass(frozen=True, eq=False)
class CommonMotion:
    """Each frame's best shift, turn and zoom since the first. Frames that show too few points have NaN.

    Attributes
    ----------
    shift
        Per frame, the complex displacement of the middle of the points.
    turn_and_zoom
        Per frame, a complex factor.
    radius
        The points' root-mean-square distance from their middle.
    deformation
        Per sighting, the complex displacement that is left, as it would look in the first frame.
    """

    shift: Array
    turn_and_zoom: Array
    radius: float
    deformation: Array

    @classmethod
    def of(cls, points: Sightings) -> Self | None:
        """None if the first frame has too few points."""
        start_frame, start = points.frame[points.first], points.position[points.first]
        is_original = start_frame == start_frame.min(initial=np.iinfo(np.int64).max)
        if is_original.sum() < FEWEST_POINTS:
            return None
        middle = start[is_original].mean()
        home = np.where(is_original, start - middle, np.nan)
        for _ in range(MOST_HANDOVERS):
            factor, offset = _robust_fit(points, home)
            is_new = np.isnan(home) & np.isfinite(factor[start_frame])
            if not is_new.any():
                break
            home[is_new] = (start - offset[start_frame])[is_new] / factor[start_frame[is_new]]
        deformation = np.empty(len(points.frame), np.complex64)
        with np.errstate(invalid="ignore"):
            for rows, frame, position, homes in _blocks(points, home):
                deformation[rows] = (position - offset[frame]) / factor[frame] - homes
        return cls(offset - middle, factor, float(np.sqrt(np.mean(abs(home[is_original]) ** 2))), deformation)


def _blocks(points: Sightings, homes: Array) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Rows, with their frames, positions and homes, a bounded number at a time."""
    for start in range(0, len(points.frame), BLOCK_ROWS):
        rows = np.arange(start, min(start + BLOCK_ROWS, len(points.frame)))
        yield rows, points.frame[rows], points.position[rows], homes[np.searchsorted(points.first, rows, "right") - 1]


def _robust_fit(points: Sightings, homes: Array) -> tuple[Array, Array]:
    """Per frame, the factor and offset that take homes to positions, with little heed to points that have slipped."""

    def means(terms: Callable[[Array, Array, Array], list[Array]]) -> Array:
        """Per frame, the sum of the first term, which is the weight, and the weighted mean of each of the others."""
        sums = np.zeros((5, points.frame.max() + 1), complex)
        for _, frame, position, home in _blocks(points, homes):
            known = np.isfinite(home)
            weight, *others = terms(frame[known], position[known], home[known])
            for total, values in zip(sums, [1 + 0j, *others], strict=False):
                np.add.at(total, frame[known], (weight * values).astype(complex))
        return np.array([sums[0], *(ratio(total, sums[0], 0) for total in sums[1:])])

    def fit(weigh: Callable[[Array, Array, Array], Array]) -> tuple[Array, Array]:
        _, home, position, product, square = means(lambda f, p, h: [weigh(f, p, h), h, p, p * h.conj(), abs(h) ** 2])
        factor = ratio(product - position * home.conj(), square.real - abs(home) ** 2, 0)
        return factor, position - factor * home

    def error(frame: Array, position: Array, home: Array) -> Array:
        return np.asarray(abs(position - rough_factor[frame] * home - rough_offset[frame]))

    rough_factor, rough_offset = fit(lambda frame, *_: np.ones(len(frame)))
    count, usual = means(lambda *row: [np.ones(len(row[0])), error(*row)]).real[:2]
    factor, offset = fit(lambda *row: 1 / (1 + (error(*row) / (OUTLIER * usual[row[0]] + 1e-9)) ** 2))
    is_known = (count >= FEWEST_POINTS) & (factor != 0)
    return np.where(is_known, factor, np.nan), np.where(is_known, offset, np.nan)
