"""Split the points' motion into what they all share, as from a moving camera, and the tissue's own deformation."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.motion import fit_motion
from vivotrack.core.runs import run_starts
from vivotrack.measures.points import Points

FEWEST_POINTS = 3  # a shift, turn and zoom fit any two points exactly
MOST_HANDOVERS = 8  # in one stretch, from points that leave the view to points that start later
RIGID_ROUNDS = 6


class CommonMotion:
    """Each frame's best motion since the first: a shift, turn and zoom in the plane, or a rigid one in space.

    Attributes
    ----------
    maps
        `(T, D, D + 1)` from the first frame to each. NaN in frames that show too few points.
    homes
        `(N, D)` where each point lay, or would have, in the first frame. NaN if that cannot be told.
    """

    def __init__(self, points: Points) -> None:
        first_rows, _, counts = points.spans
        self._points, self._starts = points, points.positions(first_rows)
        self._start_frames = np.where(counts > 0, points.frame[first_rows], len(points.times))
        is_original = (counts > 0) & (self._start_frames == self._start_frames.min(initial=len(points.times)))
        self.homes = np.where(is_original[:, None], self._starts, np.nan)
        self._originals = self._starts[is_original]
        self.maps = np.full((len(points.times) + 1, len(points.axes), len(points.axes) + 1), np.nan)

    def fit(self, rows: Array, owners: Array) -> None:
        """Find the maps of the next of `Tracks.stretches`."""
        for _ in range(MOST_HANDOVERS):
            is_placed = np.isfinite(self.homes[owners, 0])
            frames = self._points.frame[rows[is_placed]]
            is_enough = np.bincount(frames)[frames] >= FEWEST_POINTS
            if not is_enough.any():
                return
            before, after = self.homes[owners[is_placed][is_enough]], self._points.positions(rows[is_placed][is_enough])
            starts = run_starts(frames := frames[is_enough])
            bounds = np.append(starts, len(frames))
            self.maps[frames[starts]] = (
                _rigid(before, after, bounds)
                if self._points.in_space
                else fit_motion(before, after, bounds, similarity=True)
            )
            is_new = np.isnan(self.homes[:, 0]) & np.isfinite(self.maps[self._start_frames, 0, 0])
            if not is_new.any():
                return
            self.homes[is_new] = self._undone(self._starts[is_new], self._start_frames[is_new])

    def deformation(self, rows: Array, owners: Array | int) -> Array:
        """The displacement that is left in each row, as it would look in the first frame."""
        return np.asarray(self._undone(self._points.positions(rows), self._points.frame[rows]) - self.homes[owners])

    def shift_and_swing(self) -> tuple[Array, Array]:
        """Per frame, `(T, D)` the shift of the points' middle; and how far each turn and the zoom move a point."""
        middle, maps = self._originals.mean(axis=0), self.maps[:-1]
        radius = np.sqrt(self._originals.var(axis=0).sum())
        swings = maps[:, [2, 0, 1], [1, 2, 0]] if self._points.in_space else maps[:, [0, 1], [0, 0]]
        return maps[..., :-1] @ middle + maps[..., -1] - middle, radius * swings

    def _undone(self, positions: Array, frames: Array) -> Array:
        """Both kinds of map are a turn times a zoom, so the transpose undoes them."""
        linear, shift = self.maps[frames, :, :-1], self.maps[frames, :, -1]
        zoom_squared = np.vecdot(linear[:, 0], linear[:, 0])[:, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(np.einsum("nji,nj->ni", linear, positions - shift) / zoom_squared)


def _rigid(before: Array, after: Array, bounds: Array) -> Array:
    """As `fit_motion`, but a turn and shift in space, by Kabsch's method."""
    starts, counts, weights = bounds[:-1], np.diff(bounds), np.ones(len(before))

    def mean(values: Array) -> Array:
        return np.asarray((np.add.reduceat(values.T * weights, starts, axis=-1) / np.add.reduceat(weights, starts)).T)

    for _ in range(RIGID_ROUNDS):
        source, target = mean(before), mean(after)
        left, _, right = np.linalg.svd(mean(after[:, :, None] * before[:, None]) - target[:, :, None] * source[:, None])
        left[:, :, -1] *= np.linalg.det(left @ right)[:, None]  # no mirror image
        turns = left @ right
        shifts = target - np.einsum("nij,nj->ni", turns, source)
        moved = np.einsum("nij,nj->ni", turns.repeat(counts, 0), before) + shifts.repeat(counts, 0)
        misses = ((moved - after) ** 2).sum(axis=1)
        weights = 1 / (1 + misses / (mean(misses).repeat(counts) + 1e-12))
    return np.dstack([turns, shifts])
