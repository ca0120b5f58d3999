"""Apparent two-dimensional strain on triangles of tracked points. From one camera, coming closer looks like stretch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import Delaunay, QhullError

from vivotrack.core.arrays import Array
from vivotrack.measures.sightings import Sightings

MOST_POINTS = 500
MOST_FRAMES = 2000
SEEN_TRIANGLES, SEEN_FRAMES = 0.25, 0.1  # the least shares: of triangles in a frame, and of such frames
SLIVER = 0.15  # a triangle lower than this share of its longest side turns jitter into strain


@dataclass(frozen=True, eq=False)
class Strain:
    """The deformation gradient F of each triangle since the first frame. It is NaN while a corner is hidden.

    A frame in which few triangles are seen is NaN throughout, since one false match would then set its median.

    Attributes
    ----------
    corner_ids, corners
        `(N, 3)` track ids, and their complex positions in the first frame.
    frames
        The `T` frames measured: all of them, or an even sample of a long clip.
    area_ratio
        `(N, T)` det F.
    major, minor
        `(N, T)` principal values of the Green strain (F'F - I) / 2.
    """

    corner_ids: Array
    corners: Array
    frames: Array
    area_ratio: Array
    major: Array
    minor: Array

    @classmethod
    def of(cls, points: Sightings) -> Self | None:
        """None if the first frame's points form no triangles, or these are seldom seen again."""
        if len(points.first) < 3:
            return None
        first_frame, last_frame = points.frame.min(), points.frame.max()
        chosen = np.flatnonzero(points.frame[points.first] == first_frame)
        chosen = np.sort(np.random.default_rng(0).permutation(chosen)[:MOST_POINTS])
        start = points.position[points.first[chosen]]
        if not len(triangles := _triangulate(start)):
            return None

        step = 1 + (last_frame - first_frame) // MOST_FRAMES
        frames = np.arange(first_frame, last_frame + 1, step)
        paths = np.full((len(chosen), len(frames)), np.nan, np.complex64)
        for path, first, last in zip(paths, points.first[chosen], points.last[chosen], strict=True):
            column, skipped = np.divmod(points.frame[first : last + 1] - first_frame, step)
            path[column[skipped == 0]] = points.position[first : last + 1][skipped == 0]

        # On the complex plane F is z -> a z + b conj(z), whose principal stretches are |a| + |b| and |a| - |b|.
        u, v = (paths[triangles[:, corner]] - paths[triangles[:, 0]] for corner in (1, 2))
        u0, v0 = u[:, :1], v[:, :1]
        twice_area = abs(u0 * v0.conj() - v0 * u0.conj())
        a, b = abs(u * v0.conj() - v * u0.conj()) / twice_area, abs(v * u0 - u * v0) / twice_area
        is_covered = np.isfinite(a).mean(axis=0) >= SEEN_TRIANGLES
        if is_covered[1:].sum() <= SEEN_FRAMES * len(frames):
            return None
        a[:, ~is_covered] = np.nan
        ids = points.track_id[points.first[chosen]]
        return cls(
            ids[triangles], start[triangles], frames, a * a - b * b, ((a + b) ** 2 - 1) / 2, ((a - b) ** 2 - 1) / 2
        )


def _triangulate(points: Array) -> Array:
    try:
        triangles = Delaunay(np.column_stack([points.real, points.imag])).simplices
    except QhullError:  # under three points, or all on one line
        return np.empty((0, 3), int)
    sides = points[triangles] - points[np.roll(triangles, 1, axis=1)]
    twice_area = abs((sides[:, 0] * sides[:, 1].conj()).imag)
    return np.asarray(triangles[twice_area > SLIVER * abs(sides).max(axis=1) ** 2])
