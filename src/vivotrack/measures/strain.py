"""Strain on triangles of tracked points. From stereo it is true; from one camera, coming closer looks like stretch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import Delaunay, QhullError

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import Tracks
from vivotrack.measures.points import Points

MOST_POINTS = 500
MOST_FRAMES = 2000
SEEN_TRIANGLES, SEEN_FRAMES = 0.25, 0.1  # the least shares: of triangles in a frame, and of such frames
SLIVER = 0.15  # a triangle lower than this share of its longest side turns jitter into strain
MOST_STRETCH_SD = 0.05  # that the uncertainty of depth may give a triangle
UPPER_PERCENTILE = 95
REGION_ROWS, REGION_COLUMNS = ("top", "middle", "bottom"), ("left", "centre", "right")
_TRIANGLES_AT_ONCE = 100


@dataclass(frozen=True, eq=False)
class Strain:
    """How each triangle is stretched since the first frame. It is NaN while a corner is hidden.

    A triangle that has turned over spans two organs, or has a corner that slipped, and is NaN too. A frame in which
    few triangles are left is NaN throughout, since one false match would then set its median.

    Attributes
    ----------
    ids, pixels
        The `P` points' track ids, and their `(P, 2)` places in the first frame.
    paths
        `(P, T, D)` their positions, in the recording's unit.
    triangles
        `(N, 3)` indices of points.
    frames
        The `T` frames measured: all of them, or an even sample of a long clip.
    longer, shorter
        `(N, T)` the principal stretches: length over length at first.
    """

    ids: Array
    pixels: Array
    paths: Array
    triangles: Array
    frames: Array
    longer: Array
    shorter: Array

    @classmethod
    def of(cls, points: Points, tracks: Tracks) -> Self | None:
        """None if the first frame's points form no triangles, or these are seldom seen again."""
        first_rows, last_rows, counts = points.spans
        if (counts > 0).sum() < 3:
            return None
        first_frame, last_frame = points.frame[first_rows[counts > 0]].min(), points.frame[last_rows[counts > 0]].max()
        chosen = np.flatnonzero((counts > 0) & (points.frame[first_rows] == first_frame))
        chosen = np.sort(np.random.default_rng(0).permutation(chosen)[:MOST_POINTS])
        pixels = np.column_stack([tracks.table[axis].to_numpy()[first_rows[chosen]] for axis in "xy"]).astype(float)
        triangles = _triangulate(points.recording.positions(pixels))
        if points.in_space and "z_sd_mm" in tracks.table:
            rows = first_rows[chosen][triangles]
            corners = points.positions(rows.ravel()).reshape(-1, 3, 3)
            triangles = triangles[_stretch_sd(corners, tracks.table.z_sd_mm.to_numpy()[rows]) < MOST_STRETCH_SD]
        if not len(triangles):
            return None

        step = 1 + (last_frame - first_frame) // MOST_FRAMES
        frames = np.arange(first_frame, last_frame + 1, step)
        paths = np.full((len(chosen), len(frames), len(points.axes)), np.nan, np.float32)
        for path, rows in zip(paths, map(points.rows_of, chosen.tolist()), strict=True):
            column, skipped = np.divmod(points.frame[rows] - first_frame, step)
            path[column[skipped == 0]] = points.positions(rows[skipped == 0])

        longer, shorter = np.empty((2, len(triangles), len(frames)), np.float32)
        for start in range(0, len(triangles), _TRIANGLES_AT_ONCE):
            some = slice(start, start + _TRIANGLES_AT_ONCE)
            first, second, third = paths[triangles[some].T]
            longer[some], shorter[some] = _stretches(second - first, third - first)
        is_covered = np.isfinite(longer).mean(axis=0) >= SEEN_TRIANGLES
        if is_covered[1:].sum() <= SEEN_FRAMES * len(frames):
            return None
        longer[:, ~is_covered] = shorter[:, ~is_covered] = np.nan
        return cls(points.ids[chosen], pixels, paths, triangles, frames, longer, shorter)

    @property
    def area_ratio(self) -> Array:
        return np.asarray(self.longer * self.shorter)

    def over_time(self, among: Array | slice = slice(None)) -> pd.DataFrame:
        """By frame: medians over the triangles, or over those `among`, and the upper percentile of their stretch."""
        longer, shorter = self.longer[among], self.shorter[among]
        area_ratio, major, minor = (_percentile(each, 50) for each in (longer * shorter, longer, shorter))
        upper = _percentile(_steadied(longer), UPPER_PERCENTILE)
        columns = {"area_ratio": area_ratio, "major_strain": _green(major), "minor_strain": _green(minor)}
        columns |= {"stretch": major - 1, "shortening": 1 - minor, f"stretch_p{UPPER_PERCENTILE}": upper - 1}
        return pd.DataFrame(columns, self.frames, dtype=float)

    def by_triangle(self) -> pd.DataFrame:
        """Each triangle's extremes over time."""
        area_ratio, longer, shorter = map(_steadied, (self.area_ratio, self.longer, self.shorter))
        most, least = np.fmax.reduce(longer, axis=1), np.fmin.reduce(shorter, axis=1)
        return pd.DataFrame(self.ids[self.triangles], columns=["track_a", "track_b", "track_c"]).assign(
            area_ratio_min=np.fmin.reduce(area_ratio, axis=1),
            area_ratio_max=np.fmax.reduce(area_ratio, axis=1),
            major_strain_max=_green(most),
            minor_strain_min=_green(least),
            stretch_max=most - 1,
            shortening_max=1 - least,
        )

    def by_region(self) -> pd.DataFrame:
        """The extremes over time of the medians in each ninth of the area that the points span."""
        low, size = self.pixels.min(axis=0), np.ptp(self.pixels, axis=0) / 3
        cells = ((self.pixels[self.triangles].mean(axis=1) - low) // size).astype(int)
        regions = []
        for row, column in np.unique(cells[:, ::-1], axis=0).tolist():
            among, (x, y) = (cells == (column, row)).all(axis=1), low + size * (column + 0.5, row + 0.5)
            series = self.over_time(among)
            where = {"region": f"{REGION_ROWS[row]} {REGION_COLUMNS[column]}", "x": x, "y": y, "triangles": among.sum()}
            extremes = {
                "stretch_percent": 100 * series.stretch.max(),
                "shortening_percent": 100 * series.shortening.max(),
                "area_ratio_min": series.area_ratio.min(),
                "area_ratio_max": series.area_ratio.max(),
            }
            is_seen = series.stretch.iloc[1:].count() > SEEN_FRAMES * len(series)
            regions.append(where | (extremes if is_seen else dict.fromkeys(extremes, np.nan)))
        return pd.DataFrame(regions)


def _green(stretch: Array) -> Array:
    return (stretch**2 - 1) / 2


def _percentile(values: Array, percent: float) -> Array:
    """Of each column, leaving out NaN. NumPy's and pandas' own loop over the columns, which is far slower."""
    place = (np.isfinite(values).sum(axis=0) - 1).clip(0) * (percent / 100)
    below, above = np.take_along_axis(np.sort(values, axis=0), np.array([np.floor(place), np.ceil(place)], int), 0)
    return np.asarray(below + place % 1 * (above - below))


def _steadied(values: Array) -> Array:
    """The median of each three frames in a row, so that no extreme rests on one frame. NaN beside a hidden one."""
    before, now, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
    steadied = values.copy()
    steadied[:, 1:-1] = np.maximum(np.minimum(before, now), np.minimum(np.maximum(before, now), after))
    return steadied


def _stretches(u: Array, v: Array) -> tuple[Array, Array]:
    """The principal stretches of triangles with the `(N, T, D)` sides `u` and `v`, since the first frame."""
    # In a triangle's own plane, with u along the real axis, the deformation is z -> a z + b conj(z).
    length = np.linalg.norm(u, axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        along = np.vecdot(u, v) / length
        apex = along + 1j * np.linalg.norm(v - (along / length)[..., None] * u, axis=-1)
    length_0, apex_0 = length[:, :1], apex[:, :1]
    a, b = (abs(length * first - apex * length_0) / (2 * length_0 * apex_0.imag) for first in (apex_0.conj(), apex_0))
    if u.shape[-1] == 2:
        winding = u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]
        a[winding * winding[:, :1] <= 0] = np.nan
    return a + b, a - b


def _stretch_sd(corners: Array, depth_sd: Array) -> Array:
    """How uncertain each triangle's worst side is. An error of depth lies along the line of sight."""
    sides, sight = corners - np.roll(corners, 1, axis=1), corners / np.linalg.norm(corners, axis=-1, keepdims=True)
    error = np.hypot(depth_sd, np.roll(depth_sd, 1, axis=1))
    return np.asarray((error * (abs(np.vecdot(sides, sight)) + error / 2) / np.vecdot(sides, sides)).max(axis=1))


def _triangulate(points: Array) -> Array:
    try:
        triangles = Delaunay(np.column_stack([points.real, points.imag])).simplices
    except QhullError:  # under three points, or all on one line
        return np.empty((0, 3), int)
    sides = points[triangles] - points[np.roll(triangles, 1, axis=1)]
    twice_area = abs((sides[:, 0] * sides[:, 1].conj()).imag)
    return np.asarray(triangles[twice_area > SLIVER * abs(sides).max(axis=1) ** 2])
