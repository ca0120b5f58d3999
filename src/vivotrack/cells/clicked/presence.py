"""Whether a cell is really where a tracker says. The papers' trackers name a best place even in an empty frame."""

import numpy as np

from vivotrack.cells.clicked.picture import Window, radius_of, rays
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_DIAMETERS = 8
_RINGS = np.linspace(0.15, 1.55, 8)  # radii
_KEEP_LIKENESS = 0.5
_REGAIN_LIKENESS = 0.75  # higher, since a tracker that has lost its cell seeks out whatever looks most like it
_PATIENCE_FRAMES = 15
_ADAPTATION = 0.1
_FAINTEST_PROFILE = 1.0  # sum of squared grey levels


class Presence:
    """Compares the grey levels across a place with the cell's own profile from centre to surround.

    The likeness is the median over several diameters, so a vessel wall or a neighbour on one side does not sway it.

    Attributes
    ----------
    confidence
        The last likeness, from 0 to 1.
    lost
        The cell has been out of sight so long that whatever is found now cannot be taken for it.
    """

    def __init__(self, outline: Array, window: Window) -> None:
        self.radius_px = radius_of(outline)
        self._offsets = rays(2 * _DIAMETERS, self.radius_px * _RINGS)
        self._profile = np.median(self._profiles(outline, window), axis=0)
        self.visible = bool(self._profile @ self._profile > _FAINTEST_PROFILE)
        self.confidence = float(self.visible)
        self._hidden_frames = 0 if self.visible else _PATIENCE_FRAMES

    @property
    def lost(self) -> bool:
        return self._hidden_frames >= _PATIENCE_FRAMES

    def check(self, outline: Array, window: Window) -> None:
        """Judge the place that the tracker has found in the next frame."""
        if self.lost:
            self.confidence = 0.0
            return
        profiles = self._profiles(outline, window)
        self.confidence = _likeness(profiles, self._profile)
        self.visible = self.confidence >= (_KEEP_LIKENESS if self.visible else _REGAIN_LIKENESS)
        self._hidden_frames = 0 if self.visible else self._hidden_frames + 1
        if self.visible:
            _adapt(self._profile, profiles)

    def _profiles(self, outline: Array, window: Window) -> Array:
        centre = outline.sum(axis=1, keepdims=True) / outline.shape[1]
        return _folded(window.around(centre, self._offsets).reshape(2, _DIAMETERS, -1))


@kernel
def _folded(levels: Array) -> Array:
    """Average opposite rays, which cancels a slope in the lighting, and take away each one's mean."""
    _, diameters, rings = levels.shape
    profiles = np.empty((diameters, rings), np.float32)
    for d in range(diameters):
        mean = 0.0
        for r in range(rings):
            profiles[d, r] = (levels[0, d, r] + levels[1, d, r]) / 2
            mean += profiles[d, r] / rings
        for r in range(rings):
            profiles[d, r] -= mean
    return profiles


@kernel
def _likeness(profiles: Array, own: Array) -> float:
    """The median concordance, which unlike a correlation also falls when the contrast differs."""
    ranked = np.empty(len(profiles))
    for d in range(len(profiles)):
        shared = energy = 0.0
        for r in range(len(own)):
            shared += profiles[d, r] * own[r]
            energy += profiles[d, r] ** 2 + own[r] ** 2
        concordance, place = 2 * shared / energy, d
        while place > 0 and ranked[place - 1] > concordance:
            ranked[place] = ranked[place - 1]
            place -= 1
        ranked[place] = concordance
    return min(max(ranked[len(ranked) // 2], 0.0), 1.0)


@kernel
def _adapt(own: Array, profiles: Array) -> None:
    for r in range(len(own)):
        mean = 0.0
        for d in range(len(profiles)):
            mean += profiles[d, r] / len(profiles)
        own[r] += _ADAPTATION * (mean - own[r])
