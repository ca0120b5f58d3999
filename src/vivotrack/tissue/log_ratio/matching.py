"""Which keypoint of a new frame is each point's match. Equation numbers are those of Karim et al."""

from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.tissue.log_ratio import LogRatio
from vivotrack.tissue.log_ratio.features import Features
from vivotrack.tissue.log_ratio.hypothesis_tests import jarque_bera, lilliefors, t_test

_LEAST_ACCEPTABLE = 0.05  # eq. 2
_NORMALITY = {
    "lilliefors": lilliefors,
    "jarque-bera": jarque_bera,
    "both": lambda samples: np.minimum(lilliefors(samples), jarque_bera(samples)),
    "either": lambda samples: np.maximum(lilliefors(samples), jarque_bera(samples)),
}


class Matches(NamedTuple):
    """Indices of points, and of the keypoints accepted for them. Only THRES accepts several for one point."""

    points: Array
    keypoints: Array


class Matcher:
    """Keypoints of interest, followed from frame to frame. One without a match waits at its last known place.

    Attributes
    ----------
    places
        `(N, 2)`.
    matched
        Which of them had a match in the last frame.
    """

    def __init__(self, method: LogRatio, features: Features, keypoints: Array) -> None:
        self._method = method
        self._descriptors = features.descriptors[keypoints]
        self.places = features.places[keypoints]
        self.matched = np.ones(len(keypoints), bool)

    def step(self, features: Features) -> Matches:
        """Move each point to its best match among the next frame's keypoints, and return all that were accepted."""
        self.matched = np.zeros(len(self.places), bool)
        if not len(features.places):
            return Matches(np.empty(0, int), np.empty(0, int))
        candidates, merit = self._judge(features)
        self.matched = merit.max(axis=1) > 0
        points = np.flatnonzero(self.matched)
        best = candidates[points, merit.argmax(axis=1)[points]]
        self.places[points] = features.places[best]
        if self._method.renew:
            self._descriptors[points] = features.descriptors[best]
        return Matches(*np.nonzero(merit > 0)) if self._method.matching == "thres" else Matches(points, best)

    def _judge(self, features: Features) -> tuple[Array, Array]:
        """Each point's candidates, and their merits: positive for those that are accepted."""
        method = self._method
        if method.matching in ("thres", "dr"):
            gaps = _gaps(self._descriptors @ features.descriptors.T)
            return np.broadcast_to(np.arange(len(features.places)), gaps.shape), _euclidean_merit(gaps, method)
        distances_px, candidates = features.nearest(self.places, method.candidates)
        own, theirs = self._descriptors[:, None], features.descriptors[candidates]
        if method.matching == "t-test":
            return candidates, _tested_merit(log_ratio_difference(own, theirs), distances_px, method)
        return candidates, _euclidean_merit(_gaps(np.vecdot(own, theirs)), method)


def log_ratio_difference(own: Array, theirs: Array) -> Array:
    """Equation 1, with each pair of pixels so ordered that the point's own log-ratio is positive.

    In any other order the differences cancel, and their mean is near zero for a false match as for a true one.
    """
    return np.asarray(np.copysign(np.float32(1), own) * (own - theirs))


def distance_weights(distances_px: Array, method: LogRatio) -> Array:
    """The factor y on each candidate's acceptable probability (eq. 3-5)."""
    if method.distance_rule == "dw":
        return np.asarray(np.interp(distances_px, (method.cutoff_px, method.reach_px), (1, 0)))
    return np.where((distances_px > method.reach_px) & (method.distance_rule == "thd"), 0.0, 1.0)


def _tested_merit(differences: Array, distances_px: Array, method: LogRatio) -> Array:
    """The weighted acceptable probability. Normality, the dear test, is checked only where it can still matter."""
    acceptable = t_test(differences.reshape(-1, method.pairs)).reshape(distances_px.shape)
    merit = np.where(acceptable >= _LEAST_ACCEPTABLE, acceptable * distance_weights(distances_px, method), 0)
    running = merit > 0
    level = np.where(distances_px[running] <= method.near_px, method.near_level, method.far_level)
    merit[running] *= _NORMALITY[method.normality](differences[running]) >= level
    return merit


def _gaps(cosines: Array) -> Array:
    """Euclidean distances between unit vectors."""
    return np.asarray(np.sqrt(np.maximum(2 - 2 * cosines, 0)))


def _euclidean_merit(gaps: Array, method: LogRatio) -> Array:
    """By how much each distance, or its ratio to the second least, lies under the threshold."""
    if method.matching in ("thres", "nnt"):
        return np.asarray(method.match_threshold - gaps)
    second = np.partition(gaps, 1, axis=1)[:, 1:2] if gaps.shape[1] > 1 else 2.0
    return np.asarray(method.match_threshold * second - gaps)
