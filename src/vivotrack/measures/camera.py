"""Split the points' motion into what they all share, as from a moving camera, and the tissue's own deformation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.measures.sightings import Sightings, ratio

FEWEST_POINTS = 3  # a shift, turn and zoom fit any two points exactly
MOST_HANDOVERS = 8  # from points that leave the view to points that start later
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
            deformation = (points.position - offset[points.frame]) * (1 / factor)[points.frame] - points.per_row(home)
        return cls(offset - middle, factor, float(np.sqrt(np.mean(abs(home[is_original]) ** 2))), deformation)


def _robust_fit(points: Sightings, homes: Array) -> tuple[Array, Array]:
    """Per frame, the factor and offset that take homes to positions, with little heed to points that have slipped."""
    weight, home = points.per_row(np.isfinite(homes)).astype(float), points.per_row(np.nan_to_num(homes))
    count = np.bincount(points.frame, weight)
    factor, offset = _fit(points, home, weight)
    error = weight * abs(points.position - factor[points.frame] * home - offset[points.frame])
    usual = ratio(np.bincount(points.frame, error), count, 0) + 1e-9
    factor, offset = _fit(points, home, weight / (1 + (error / (OUTLIER * usual[points.frame])) ** 2))
    is_known = (count >= FEWEST_POINTS) & (factor != 0)
    return np.where(is_known, factor, np.nan), np.where(is_known, offset, np.nan)


def _fit(points: Sightings, home: Array, weight: Array) -> tuple[Array, Array]:
    total = np.bincount(points.frame, weight)

    def mean(values: Array) -> Array:
        sums = np.zeros(len(total), values.dtype)
        np.add.at(sums, points.frame, weight * values)
        return ratio(sums, total, 0)

    mean_home, mean_position = mean(home), mean(points.position)
    covariance = mean(points.position * home.conj()) - mean_position * mean_home.conj()
    factor = ratio(covariance, mean(abs(home) ** 2) - abs(mean_home) ** 2, 0)
    return factor, mean_position - factor * mean_home
