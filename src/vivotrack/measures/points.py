"""Where points on tissue were seen: in the picture's plane or, from stereo, in space."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import IN_SPACE, Tracks
from vivotrack.measures.recording import Recording

LEAST_SEEN_SHARE = 0.2  # of a frame's points; the few that are left in a frame with less are often false matches


@dataclass(frozen=True)
class StereoRecording(Recording):
    """Lengths are millimetres in space."""

    @property
    def length_symbol(self) -> str:
        return "mm"


@dataclass(frozen=True, eq=False)
class Points:
    """The tracks' own columns, which are not copied, since a long clip has millions of rows.

    Attributes
    ----------
    axes, scale
        The two or three columns of position, and what turns them into the recording's unit.
    seen
        The rows to be measured: those that were visible, in a frame where enough of the points were.
    bounds
        Each point's first row, then the number of rows.
    seen_counts, row_counts, times
        Per frame: the points visible, all the points, and the time.
    """

    recording: Recording
    ids: Array
    frame: Array
    axes: list[Array]
    scale: Array
    seen: Array
    bounds: Array
    seen_counts: Array
    row_counts: Array
    times: Array

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        table, recording = tracks.table, Recording.of(tracks)
        names, scale, visible = ["x", "y"], np.array(recording.pixel), table.visible.to_numpy()
        if set(IN_SPACE) <= set(table):
            names, scale = IN_SPACE, np.ones(3)
            recording = StereoRecording(**vars(replace(recording, length_unit="mm")))
            visible = visible & table.z_mm.notna().to_numpy() & np.asarray(table.get("visible_right", True), bool)
        frame = table.frame.to_numpy()
        times = np.full(frame.max(initial=0) + 1, np.nan)
        seen_counts, row_counts = np.zeros((2, len(times)), int)
        for part in tracks.parts():
            frames = part.frame.to_numpy()
            row_counts += np.bincount(frames, minlength=len(times))
            seen_counts += np.bincount(frames[visible[part.index]], minlength=len(times))
            times[frames] = frames if recording.no_rate else part.time_s.to_numpy()
        seen = (seen_counts >= LEAST_SEEN_SHARE * row_counts)[frame]
        seen &= visible
        ids, axes = (
            table.track_id.to_numpy()[tracks.bounds[:-1]].astype(int),
            [table[name].to_numpy() for name in names],
        )
        return cls(recording, ids, frame, axes, scale, seen, tracks.bounds, seen_counts, row_counts, times)

    @property
    def in_space(self) -> bool:
        return len(self.axes) == len(IN_SPACE)

    @cached_property
    def followed_share(self) -> float:
        """Of the frames with rows, the share in which enough points were seen."""
        has_rows = self.row_counts > 0
        is_followed = self.seen_counts >= LEAST_SEEN_SHARE * self.row_counts
        return float(is_followed[has_rows].mean()) if has_rows.any() else 0.0

    @cached_property
    def spans(self) -> Array:
        """`(3, N)`: each point's first and last row that was seen, and its number of them; or zeros."""
        spans = np.zeros((3, len(self.ids)), int)
        for point in range(len(self.ids)):
            if len(rows := self.rows_of(point)):
                spans[:, point] = rows[0], rows[-1], len(rows)
        return spans

    def rows_of(self, point: int) -> Array:
        """The rows in which a point was seen."""
        return np.asarray(self.bounds[point] + np.flatnonzero(self.seen[self.bounds[point] : self.bounds[point + 1]]))

    def positions(self, rows: Array) -> Array:
        """`(N, 2)` or `(N, 3)`, in the recording's unit."""
        return np.asarray(np.column_stack([axis[rows] for axis in self.axes]) * self.scale)

    def seen_among(self, rows: Array) -> tuple[Array, Array]:
        """Those of the rows that were seen, in order of time, and their points."""
        rows = rows[self.seen[rows]]
        rows = rows[np.argsort(self.frame[rows], kind="stable")]
        return rows, np.searchsorted(self.bounds, rows, "right") - 1
