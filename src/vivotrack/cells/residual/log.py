"""What was found of each cell, frame by frame, before its tracklets are linked into tracks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from vivotrack.cells.detect.network import RADIUS
from vivotrack.cells.residual.states import CROWDED
from vivotrack.cells.residual.templates import TERMS
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.core.arrays import Array

PROBABILITY = 3  # the column of a detection after its radius
_ROW = np.dtype([("id", "i4"), ("frame", "i4"), ("place", "f4", 2), ("fit", "f4"), ("overlap", "f4"), ("seen", "?")])
_CHECK = np.dtype(
    [
        ("id", "i4"),
        ("frame", "f4"),  # in the middle of those in the mean patch
        ("frame_count", "f4"),
        ("trust", "f4"),  # more for more frames, and less in a crowd
        ("offset", "f4", 2),
        ("radius", "f4"),
        ("probability", "f4"),
        ("coefficients", "f4", TERMS),
    ]
)


class Log:
    """Each cell's rows and checks, as they come."""

    def __init__(self) -> None:
        self._rows, self._checks = _Records(_ROW), _Records(_CHECK)
        self._forgotten: set[int] = set()

    def note_frame(self, frame: int, ids: Array, places: Array, cells: Array) -> None:
        rows = self._rows.more(len(ids))
        rows["id"], rows["frame"], rows["place"] = ids, frame, places
        for name in ("fit", "overlap", "seen"):
            rows[name] = cells[name]

    def note_checks(
        self, frames: ArrayLike, ids: Array, found: Array, counts: ArrayLike, crowding: ArrayLike, coefficients: Array
    ) -> None:
        rows = self._checks.more(len(ids))
        rows["id"], rows["frame"], rows["frame_count"], rows["coefficients"] = ids, frames, counts, coefficients
        rows["offset"], rows["radius"], rows["probability"] = found[:, :2], found[:, RADIUS], found[:, PROBABILITY]
        rows["trust"] = rows["frame_count"] / (1 + np.divide(crowding, CROWDED) ** 2)

    def forget(self, ids: Array) -> None:
        self._forgotten.update(ids.tolist())

    def tracklets(self) -> Iterator[Tracklet]:
        for rows, checks in zip(self._rows.by_id(), self._checks.by_id(), strict=True):
            if rows["id"][0] not in self._forgotten:
                yield Tracklet(rows[: rows["seen"].nonzero()[0][-1] + 1], checks)


class _Records:
    """Records that are added a few at a time, and read back by id."""

    def __init__(self, kind: np.dtype) -> None:
        self._records, self._count = np.empty(0, kind), 0

    def more(self, count: int) -> Array:
        """A view of so many new records, to be filled in."""
        start, self._count = self._count, self._count + count
        if self._count > len(self._records):
            earlier, self._records = self._records[:start], np.empty(2 * self._count, self._records.dtype)
            self._records[:start] = earlier
        return self._records[start : self._count]

    def by_id(self) -> list[Array]:
        records = self._records.take(np.argsort(self._records["id"][: self._count], kind="stable"))
        return np.split(records, np.flatnonzero(np.diff(records["id"])) + 1) if self._count else []
