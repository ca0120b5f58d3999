"""Split the points' motion into what they all share, as from a moving camera, and the tissue's own deformation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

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
        with np.errstate(invalid="ignore"):
            deformation = np.concatenate([rows.deformation(factor, offset) for rows in _blocks(points, home)])
        return cls(offset - middle, factor, float(np.sqrt(np.mean(abs(home[is_original]) ** 2))), deformation)


class _Rows(NamedTuple):
    """Some sightings, each with where its point lay in the first frame."""

    frame: Array
    position: Array
    home: Array

    def deformation(self, factor: Array, offset: Array) -> Array:
        return np.asarray((self.position - offset[self.frame]) / factor[self.frame] - self.home, np.complex64)

    def misses(self, factor: Array, offset: Array) -> Array:
        return np.asarray(abs(self.position - factor[self.frame] * self.home - offset[self.frame]))


def _blocks(points: Sightings, homes: Array) -> Iterator[_Rows]:
    """All the sightings in order, a bounded number at a time."""
    for start in range(0, len(points.frame), BLOCK_ROWS):
        rows = np.arange(start, min(start + BLOCK_ROWS, len(points.frame)))
        yield _Rows(points.frame[rows], points.position[rows], homes[np.searchsorted(points.first, rows, "right") - 1])


def _placed(points: Sightings, homes: Array) -> Iterator[_Rows]:
    """The same, less those of points whose home is not known yet."""
    for rows in _blocks(points, homes):
        is_known = np.isfinite(rows.home)
        yield _Rows(*(column[is_known] for column in rows))


def _robust_fit(points: Sightings, homes: Array) -> tuple[Array, Array]:
    """Per frame, the factor and offset that take homes to positions, with little heed to points that have slipped."""
    frame_count = points.frame.max() + 1
    count, total_miss = np.zeros((2, frame_count))
    rough = _fit(((rows, np.ones(len(rows.frame))) for rows in _placed(points, homes)), frame_count)
    for rows in _placed(points, homes):
        count += np.bincount(rows.frame, minlength=frame_count)
        total_miss += np.bincount(rows.frame, rows.misses(*rough), frame_count)
    outlying = OUTLIER * ratio(total_miss, count, 0) + 1e-9
    weighted = ((rows, 1 / (1 + (rows.misses(*rough) / outlying[rows.frame]) ** 2)) for rows in _placed(points, homes))
    factor, offset = _fit(weighted, frame_count)
    is_known = (count >= FEWEST_POINTS) & (factor != 0)
    return np.where(is_known, factor, np.nan), np.where(is_known, offset, np.nan)


def _fit(weighted: Iterable[tuple[_Rows, Array]], frame_count: int) -> tuple[Array, Array]:
    """The same by weighted least squares."""
    sums = np.zeros((5, frame_count), complex)
    for (frame, position, home), weight in weighted:
        for total, term in zip(sums, (1, home, position, position * home.conj(), abs(home) ** 2), strict=True):
            np.add.at(total, frame, (weight * term).astype(complex))
    home, position, product, square = (ratio(total, sums[0], 0) for total in sums[1:])
    factor = ratio(product - position * home.conj(), square.real - abs(home) ** 2, 0)
    return factor, position - factor * home
