"""A vessel, or one segment of it between junctions, as it lies in a picture."""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from vivotrack.core.arrays import Array

RADIUS_PX = 4.0  # of a cell, in the pictures in which vessels are looked for
OPEN = -np.inf


class Lumen(NamedTuple):
    """A vessel in a plane: `(N, 2)` points of its centreline, and its half-width at each.

    Attributes
    ----------
    overrun_px
        How far the centreline runs past each end of the segment, as into a junction. `OPEN` where it leaves the field.
    stream_px
        How far the red cells move in a frame, if that can be seen.
    """

    centreline: Array
    half_width_px: Array
    overrun_px: tuple[float, float] = (OPEN, OPEN)
    stream_px: float | None = None

    def enlarged(self, factor: float) -> Self:
        """Its shape in an enlarged copy of the plane."""
        return type(self)((self.centreline + 0.5) * factor - 0.5, self.half_width_px * factor)

    def walls(self) -> Array:
        """`(2, N, 2)` points."""
        offsets = normals(self.centreline) * self.half_width_px[:, None]
        return np.stack([self.centreline - offsets, self.centreline + offsets])

    def is_own(self) -> Array:
        """Which points of the centreline lie between the segment's ends."""
        along_px = arc_px(self.centreline)
        return np.asarray((along_px >= self.overrun_px[0]) & (along_px <= along_px[-1] - self.overrun_px[1]))

    def depth_px(self, points: Array) -> Array:
        """How far inside the walls `(N, 2)` points lie."""
        distance_px, nearest = KDTree(self.centreline).query(points)
        return np.asarray(self.half_width_px[nearest] - distance_px)

    def coordinates(self, points: Array) -> tuple[Array, Array]:
        """For `(N, 2)` points, `along + i across`, and the centreline's direction there as a complex number."""
        nearest = KDTree(self.centreline).query(points)[1]
        tangents = normals(self.centreline)[nearest] @ np.array([-1j, 1])
        return arc_px(self.centreline)[nearest] + (points - self.centreline[nearest]) @ (1, 1j) / tangents, tangents


def normals(centreline: Array) -> Array:
    """Unit vectors across a line of `(N, 2)` points."""
    dx, dy = np.gradient(centreline, axis=0).T
    return np.asarray(np.column_stack([-dy, dx]) / np.hypot(dx, dy)[:, None])


def arc_px(line: Array) -> Array:
    """The distance along a line to each of its `(N, 2)` points."""
    return np.asarray(np.r_[0, np.cumsum(np.hypot(*np.diff(line, axis=0).T))])


def resampled(line: Array, step_px: float) -> Array:
    """Evenly spaced points along a line."""
    along_px = arc_px(line)
    return np.column_stack([np.interp(np.arange(0, along_px[-1], step_px), along_px, axis) for axis in line.T])
