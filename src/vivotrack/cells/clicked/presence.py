"""Whether a cell is really where a tracker says. The papers' trackers name a best place even in an empty frame."""

import numpy as np

from vivotrack.cells.clicked.picture import Point, Window, rays
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_DIAMETERS = 8
_RINGS = np.linspace(0.15, 1.55, 8)  # radii
_LEAST_CONCORDANCE = 0.35
_KEEP_SHARE = 0.8  # of the cell's usual concordance
_REGAIN_SHARE = 0.92  # higher, since a tracker that has lost its cell seeks out whatever looks most like it
_PATIENCE_FRAMES = 8
_PROFILE_MEMORY, _CONCORDANCE_MEMORY = 0.1, 0.3  # the newest frame's share
_FAINTEST_PROFILE = 0.1  # sum of squared grey levels


class Presence:
    """Compares the slopes of grey across a place with the cell's own, from its centre out to its surround.

    Clutter can resemble a faint cell, but seldom as well as the cell resembled itself a moment ago.

    Attributes
    ----------
    confidence
        The last concordance, from 0 to 1.
    """

    def __init__(self, centre: Point, radius_px: float, window: Window) -> None:
        self._offsets = rays(2 * _DIAMETERS, radius_px * _RINGS)
        slopes = self._slopes(centre, window)
        self._profile = np.median(slopes, axis=0)
        self.visible = bool(self._profile @ self._profile > _FAINTEST_PROFILE)
        self.confidence = self._usual_concordance = _concordance(slopes, self._profile) if self.visible else 0.0
        self._hidden_frames = 0 if self.visible else _PATIENCE_FRAMES

    @property
    def lost(self) -> bool:
        """Whether the cell has been out of sight so long that nothing found now can be taken for it."""
        return self._hidden_frames >= _PATIENCE_FRAMES

    def check(self, centre: Point, window: Window) -> None:
        """Judge the place that the tracker has found in the next frame."""
        if self.lost:
            self.confidence = 0.0
            return
        slopes = self._slopes(centre, window)
        self.confidence = _concordance(slopes, self._profile)
        needed = self._usual_concordance * (_KEEP_SHARE if self.visible else _REGAIN_SHARE)
        self.visible = self.confidence >= max(needed, _LEAST_CONCORDANCE)
        self._hidden_frames = 0 if self.visible else self._hidden_frames + 1
        if self.visible:
            self._usual_concordance += _CONCORDANCE_MEMORY * (self.confidence - self._usual_concordance)
            _adapt(self._profile, slopes)

    def _slopes(self, centre: Point, window: Window) -> Array:
        levels = window.around(np.array(centre, np.float32).reshape(2, 1), self._offsets)
        return _folded_slopes(levels.reshape(2, _DIAMETERS, -1))


@kernel
def _folded_slopes(levels: Array) -> Array:
    """Steps from ring to ring, averaged over opposite rays so that uneven light and a slight miss both cancel."""
    _, diameters, rings = levels.shape
    slopes = np.empty((diameters, rings - 1), np.float32)
    for d in range(diameters):
        for r in range(rings - 1):
            slopes[d, r] = (levels[0, d, r + 1] - levels[0, d, r] + levels[1, d, r + 1] - levels[1, d, r]) / 2
    return slopes


@kernel
def _concordance(slopes: Array, profile: Array) -> float:
    """The diameters' mean concordance with the profile. Unlike a correlation, it also falls if the contrast differs."""
    total = 0.0
    for d in range(len(slopes)):
        shared = energy = 0.0
        for r in range(len(profile)):
            shared += slopes[d, r] * profile[r]
            energy += slopes[d, r] ** 2 + profile[r] ** 2
        total += 2 * shared / energy
    return min(max(total / len(slopes), 0.0), 1.0)


@kernel
def _adapt(profile: Array, slopes: Array) -> None:
    for r in range(len(profile)):
        mean = 0.0
        for d in range(len(slopes)):
            mean += slopes[d, r] / len(slopes)
        profile[r] += _PROFILE_MEMORY * (mean - profile[r])
