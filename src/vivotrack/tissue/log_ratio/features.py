"""A frame's keypoints and their log-ratio descriptors."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial import KDTree

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel
from vivotrack.tissue.log_ratio import LogRatio
from vivotrack.tissue.log_ratio.star import star_keypoints
from vivotrack.video import display_range

_DARK_OFFSET = 1.0  # grey levels, so that black has a logarithm
_FEATURELESS = 1e-3  # a descriptor shorter than this is rounding error, and is not scaled up
_DETAIL_PAIRS, _DETAIL_SPREAD_PX, _DETAIL_GAP_PX = 96, 10.0, 7.0


class Features:
    """What the matcher needs of one grey frame.

    Parameters
    ----------
    white
        The level that is scaled to 255. Zero stays zero, or ratios would change.

    Attributes
    ----------
    grey
        The scaled frame, as uint8.
    places, responses, descriptors
        One row per keypoint.
    """

    def __init__(self, pixels: Array, white: float, method: LogRatio) -> None:
        scaled = pixels * np.float32(255 / white)
        np.maximum(scaled, 0, out=scaled)
        self.grey = cv2.convertScaleAbs(scaled)
        self._pairs = _pixel_pairs(method.pairs, method.spread_px)
        self._smoothed = cv2.GaussianBlur(scaled, (0, 0), method.smoothing_px)
        self.places, self.responses = star_keypoints(self.grey, method.star_threshold, method.star_size_px)
        self.descriptors = self.describe(self.places)
        self._tree = KDTree(self.places)

    def describe(self, points: Array) -> Array:
        """`(N, pairs)` values of log(I(p) / I(q)) round the pixels nearest the `(N, 2)` points, scaled to unit length.

        Unscaled, a slight loss of focus lowers every value, and the t-test takes that for another place.
        """
        return self._unit_log_ratios(points, self._pairs)

    def detail(self, points: Array) -> Array:
        """The same over short pairs that lie more widely: a second opinion, which tells one blob from another."""
        return self._unit_log_ratios(points, _short_pairs())

    def nearest(self, points: Array, count: int) -> tuple[Array, Array]:
        """Distances to and indices of each point's `count` nearest keypoints, or of all if there are fewer but some."""
        distances, indices = self._tree.query(points, range(1, min(count, len(self.places)) + 1))
        return distances, indices

    def _unit_log_ratios(self, points: Array, pairs: Array) -> Array:
        ratios = np.log(_ratios(self._smoothed, np.rint(points).astype(np.int64, order="C"), pairs))
        return np.asarray(ratios / np.maximum(np.sqrt(np.vecdot(ratios, ratios)), _FEATURELESS)[:, None])


def white_level(pixels: Array) -> float:
    """The brightest level that matters in a frame, which makes the thresholds mean the same at any bit depth."""
    high = display_range(pixels.astype(np.float32))[1]
    return high if high > 0 else 1.0


@cache
def _pixel_pairs(count: int, spread_px: float) -> Array:
    """`(count, 4)` offsets x, y of p and x, y of q, placed normally and the same in every run."""
    return np.rint(np.random.default_rng(0).normal(0, spread_px, (count, 4))).astype(np.int64)


@cache
def _short_pairs() -> Array:
    random = np.random.default_rng(1)
    p, angles = random.normal(0, _DETAIL_SPREAD_PX, (_DETAIL_PAIRS, 2)), random.uniform(0, 2 * np.pi, _DETAIL_PAIRS)
    q = p + _DETAIL_GAP_PX * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.rint(np.hstack([p, q])).astype(np.int64)


@kernel
def _ratios(grey: Array, points: Array, pairs: Array) -> Array:
    last_row, last_column = grey.shape[0] - 1, grey.shape[1] - 1
    ratios = np.empty((len(points), len(pairs)), np.float32)
    for n in range(len(points)):
        x, y = points[n, 0], points[n, 1]
        for k in range(len(pairs)):
            p = grey[min(max(y + pairs[k, 1], 0), last_row), min(max(x + pairs[k, 0], 0), last_column)]
            q = grey[min(max(y + pairs[k, 3], 0), last_row), min(max(x + pairs[k, 2], 0), last_column)]
            ratios[n, k] = (p + _DARK_OFFSET) / (q + _DARK_OFFSET)
    return ratios
