"""Tracks under correction, with undo."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import KEY, Tracks


class Track:
    """One track's rows and outlines, with the arrays that a viewer asks for in every frame."""

    def __init__(self, rows: pd.DataFrame, outline: pd.DataFrame | None) -> None:
        self.rows, self.outline = rows, outline
        self.frames, self.visible = rows["frame"].to_numpy(), rows["visible"].to_numpy()
        self.x, self.y = rows["x"].to_numpy(), rows["y"].to_numpy()
        self.first, self.last = int(self.frames[0]), int(self.frames[-1])

    def row_at(self, frame: int) -> int | None:
        """The position of the frame's row, if there is one."""
        if not self.first <= frame <= self.last:
            return None
        row = int(self.frames.searchsorted(frame))
        return row if self.frames[row] == frame else None

    def outline_at(self, frame: int) -> Array:
        """The `(N, 2)` vertices in a frame, of which there may be none."""
        frames, vertices = self._outline_arrays
        return vertices[slice(*frames.searchsorted([frame, frame + 1]))]

    @cached_property
    def _outline_arrays(self) -> tuple[Array, Array]:
        if self.outline is None:
            return np.empty(0), np.empty((0, 2))
        return self.outline["frame"].to_numpy(), np.column_stack([self.outline["x"], self.outline["y"]])

    @cached_property
    def certainty(self) -> float:
        """The mean confidence, with a hidden row as 0. NaN if the tracker gave none."""
        return float(np.where(self.visible, self.rows["confidence"].to_numpy(), 0).mean())

    @cached_property
    def weakest_row(self) -> int:
        """Where to look first: the first row in which the target is hidden, or else the least confident."""
        trust = np.where(self.visible, np.nan_to_num(self.rows["confidence"].to_numpy(), nan=1), -1)
        return int(trust.argmin())

    @cached_property
    def edited(self) -> bool:
        return "edited" in self.rows and bool(self.rows["edited"].to_numpy().any())


@dataclass(frozen=True, eq=False)
class Draft:
    """Tracks held one by one, so that a correction costs no more than the tracks it touches.

    A draft never changes: `after` gives a new one that shares the other tracks. To undo, keep the old one.

    Attributes
    ----------
    blank
        The calibration, field, notes and margins, with no rows.
    free_id
        An id above any that this draft or its forerunners have used.
    """

    blank: Tracks
    by_id: Mapping[int, Track]
    free_id: int

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        by_id = _apart(tracks)
        return cls(
            replace(tracks, table=tracks.table.iloc[:0], outlines=tracks.margins), by_id, max(by_id, default=-1) + 1
        )

    def after(self, edit: Callable[[Tracks], Tracks], *track_ids: int) -> Self:
        """The draft after an edit, which is shown only the tracks named. It must number new ones from `free_id`."""
        changed = _apart(edit(self._together(self.by_id[one] for one in sorted({*track_ids} & self.by_id.keys()))))
        by_id = {one: track for one, track in self.by_id.items() if one not in track_ids} | changed
        return replace(self, by_id=dict(sorted(by_id.items())), free_id=max(self.free_id, max(changed, default=0) + 1))

    def tracks(self) -> Tracks:
        """All the tracks, put together."""
        return self._together(self.by_id.values())

    def _together(self, chosen: Iterable[Track]) -> Tracks:
        tracks = list(chosen)
        if not tracks:
            return self.blank
        table = pd.concat([track.rows for track in tracks], ignore_index=True)
        if "edited" in table:  # tracks that were never touched lack the column
            marks = [track.rows["edited"] if track.edited else np.zeros(len(track.frames), bool) for track in tracks]
            table["edited"] = np.concatenate(marks)
        outlines = [track.outline for track in tracks if track.outline is not None]
        return replace(
            self.blank, table=table, outlines=pd.concat(outlines, ignore_index=True) if outlines else self.blank.margins
        )


def _apart(tracks: Tracks) -> dict[int, Track]:
    outlines = (
        {} if tracks.outlines is None or tracks.margins is not None else _slices(tracks.outlines.sort_values(KEY))
    )
    return {one: Track(rows, outlines.get(one)) for one, rows in _slices(tracks.table).items()}


def _slices(table: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """A sorted table's rows by track. Unlike `groupby`, this copies nothing."""
    ids = table.track_id.to_numpy()
    starts = np.flatnonzero(np.diff(ids, prepend=ids[:1] - 1)).tolist()
    return {
        int(ids[start]): table.iloc[start:stop] for start, stop in zip(starts, [*starts[1:], len(ids)], strict=False)
    }
