"""From points in the left eye to places in space, one pair of frames at a time."""

from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.tissue.stereo.checks import Fit
from vivotrack.tissue.stereo.pictures import TILE_PX, Pictures
from vivotrack.tissue.stereo.search import CANDIDATE_STEP_PX, CANDIDATES
from vivotrack.tissue.stereo.surfaces import follow
from vivotrack.tissue.stereo.tiles import TILE_MIDDLE_PX, Tiles, measure_tiles

_FARTHER_SHARE = 1 / 3  # of the candidates; instruments come much nearer than tissue recedes
_SD_FACTOR = 1.6  # the filter takes the tiles' errors for independent, but they share glints and codec blocks


class Depths(NamedTuple):
    """For `N` points in one frame. What is not known is NaN."""

    positions_mm: Array
    z_sd_mm: Array
    positions_right: Array
    visible_right: Array
    disparities_px: Array

    @classmethod
    def unknown(cls, count: int) -> Depths:
        nothing = np.full((count, 7), np.nan)
        return cls(nothing[:, :3], nothing[:, 3], nothing[:, 4:6], np.zeros(count, bool), nothing[:, 6])


class DepthTracker:
    """Measures pairs of frames, and follows the surfaces of the caller's points through them."""

    def __init__(self, fit: Fit) -> None:
        self._rectification, self._pictures = fit.rectification, Pictures(fit.rectification)
        step_px = CANDIDATE_STEP_PX * self._pictures.shrink
        least_px = fit.disparity_px - _FARTHER_SHARE * CANDIDATES * step_px
        if self._rectification.is_calibrated:
            least_px = max(least_px, -step_px)  # nothing lies past infinity
        self._least = CANDIDATE_STEP_PX * int((least_px - self._pictures.offset_px) // step_px)
        self._tiles, self._change = Tiles(*np.zeros((3, 0, 0))), 0.0
        self._last_matched: Tiles | None = None

    def shrunk(self, frame: Array) -> Array:
        return self._pictures.shrunk(frame)

    def measure(self, small_left: Array, right: Array) -> Tiles:
        """The left frame is already `shrunk`. This changes nothing, so it may run on another thread."""
        return measure_tiles(*self._pictures.of(small_left, self.shrunk(right)), self._least)

    def advance(self, tiles: Tiles) -> None:
        """Move on to the pair of frames that these were measured in."""
        last = self._last_matched
        changes = (
            np.empty(0) if last is None else (tiles.disparity - last.disparity)[(tiles.weight > 0) & (last.weight > 0)]
        )
        self._tiles, self._change = tiles, float(np.median(changes)) if len(changes) else 0.0
        if tiles.weight.any():
            self._last_matched = tiles

    def follow(self, surfaces: Array, points: Array, visible: Array, interval_s: float) -> Depths:
        """Update the `surfaces` of `(N, 2)` points in the left eye as stored, of which that eye sees the `visible`."""
        rectification, pictures = self._rectification, self._pictures
        rectified = rectification.left.to_rectified(points)
        among_tiles = (pictures.to_working(rectified) - TILE_MIDDLE_PX) / TILE_PX
        # Fresh copies have the one layout for which the kernel is compiled.
        follow(surfaces, among_tiles.copy(), visible.copy(), self._tiles[:], self._change, float(interval_s))
        disparities_px = np.where(surfaces["is_known"], surfaces["quadric"][:, 0], np.nan)
        disparities_px = disparities_px * pictures.shrink + pictures.offset_px
        places_mm = rectification.places_mm(rectified, disparities_px)
        variances = _SD_FACTOR**2 * surfaces["covariance"][:, 0, 0] + surfaces["relief_variance"]
        sd_px = np.sqrt(variances) * pictures.shrink
        in_right = rectification.stored_in_right(rectified - np.outer(disparities_px, (1, 0)))
        seen = surfaces["is_matched"] & FieldOfView(*rectification.size, 1).contains(in_right)
        return Depths(places_mm, places_mm[:, 2] * sd_px / disparities_px, in_right, seen, disparities_px)
