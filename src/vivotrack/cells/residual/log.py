"""What was found of each cell, frame by frame, before its pieces are joined into tracks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from vivotrack.cells.residual.cellness import CELLNESS, RADIUS
from vivotrack.cells.residual.looks import TERMS
from vivotrack.cells.residual.pieces import Piece
from vivotrack.core.arrays import Array

_ROW = np.dtype([("id", "i4"), ("frame", "i4"), ("place", "f4", 2), ("fit", "f4"), ("overlap", "f4"), ("seen", "?")])
_VERDICT = np.dtype(
    [
        ("id", "i4"),
        ("frame", "f4"),  # in the middle of its sittings
        ("sittings", "f4"),  # frames in the portrait
        ("trust", "f4"),  # more for more sittings, and less in a crowd
        ("offset", "f4", 2),
        ("radius", "f4"),
        ("cellness", "f4"),
        ("look", "f4", TERMS),
    ]
)
_HALF_TRUST_OVERLAP = 0.1


class Log:
    """Each cell's rows and verdicts, as they come."""

    def __init__(self) -> None:
        self._rows, self._verdicts = _Ledger(_ROW), _Ledger(_VERDICT)

    def note_frame(self, frame: int, ids: Array, places: Array, cells: Array) -> None:
        rows = self._rows.more(len(ids))
        rows["id"], rows["frame"], rows["place"] = ids, frame, places
        for name in ("fit", "overlap", "seen"):
            rows[name] = cells[name]

    def note_verdicts(
        self, frames: ArrayLike, ids: Array, verdicts: Array, sittings: ArrayLike, crowding: ArrayLike, looks: Array
    ) -> None:
        rows = self._verdicts.more(len(ids))
        rows["id"], rows["frame"], rows["sittings"], rows["look"] = ids, frames, sittings, looks
        rows["offset"], rows["radius"], rows["cellness"] = verdicts[:, :2], verdicts[:, RADIUS], verdicts[:, CELLNESS]
        rows["trust"] = rows["sittings"] / (1 + np.divide(crowding, _HALF_TRUST_OVERLAP) ** 2)

    def pieces(self) -> Iterator[Piece]:
        for rows, verdicts in zip(self._rows.by_id(), self._verdicts.by_id(), strict=True):
            yield Piece(rows[: rows["seen"].nonzero()[0][-1] + 1], verdicts)


class _Ledger:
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
