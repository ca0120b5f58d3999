"""What was found of each cell, frame by frame, before its pieces are joined into tracks."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from vivotrack.cells.residual.cellness import CELLNESS, RADIUS
from vivotrack.core.arrays import Array

ROW = np.dtype([("id", "i4"), ("frame", "i4"), ("place", "f4", 2), ("fit", "f4"), ("overlap", "f4"), ("seen", "?")])
_HALF_TRUST_OVERLAP = 0.1
_CHUNK = 256  # entries are merged now and then, since a small array costs more than its rows


def trust(verdicts: Array) -> Array:
    """A weight for each verdict: more for a longer sitting, and less in a crowd."""
    return np.asarray(verdicts["sittings"] / (1 + (verdicts["crowding"] / _HALF_TRUST_OVERLAP) ** 2))


@dataclass
class Piece:
    """One unbroken run of a cell, from its first sighting to its last.

    Attributes
    ----------
    rows
        Of `ROW`, in order.
    verdicts
        The network's verdicts on it, in order: `frame, offset, radius, cellness, sittings, crowding, look`.
    """

    rows: Array
    verdicts: Array

    @classmethod
    def joined(cls, pieces: list[Self]) -> Self:
        return cls(
            np.concatenate([piece.rows for piece in pieces]), np.concatenate([piece.verdicts for piece in pieces])
        )

    def split(self, frame: int) -> tuple[Self, Self]:
        """The part up to and in the frame, and the part after it. A part with no verdict borrows the nearest."""
        row, verdict = (bisect_right(table["frame"], frame) for table in (self.rows, self.verdicts))
        past = type(self)(self.rows[:row], self.verdicts[: max(verdict, 1)])
        return past, type(self)(self.rows[row:], self.verdicts[min(verdict, len(self.verdicts) - 1) :])

    def between(self, first: float, last: float) -> tuple[Array, Array]:
        """The rows and the verdicts of these frames."""
        rows, verdicts = (
            table[bisect_left(table["frame"], first) : bisect_right(table["frame"], last)]
            for table in (self.rows, self.verdicts)
        )
        return rows, verdicts

    @cached_property
    def path(self) -> Array:
        """The place in every frame from the first to the last, going straight between sightings."""
        seen, (first, last) = self.rows[self.rows["seen"]], self.rows["frame"][[0, -1]]
        return np.column_stack([np.interp(np.arange(first, last + 1), seen["frame"], axis) for axis in seen["place"].T])

    @cached_property
    def energy(self) -> float:
        """The usual sum of squares of its template."""
        return float(np.average((self.verdicts["look"] ** 2).sum(axis=1), weights=self.verdicts["sittings"]))


def runs(flags: Array) -> list[list[int]]:
    """The start and stop of each unbroken run of true."""
    return list(np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist())


def unlikeness(look: Array, other: Array) -> float:
    """One less the correlation of two looks."""
    return float(1 - look @ other / (np.linalg.norm(look) * np.linalg.norm(other) + 1e-30))


def chained(pieces: list[Piece], links: list[tuple[int, int]]) -> list[Piece]:
    """Join pieces along the links, best first, that leave each one successor at most. Empty ones are dropped."""
    successor: dict[int, int] = {}
    continued = set()
    for earlier, later in links:
        if earlier not in successor and later not in continued:
            successor[earlier] = later
            continued.add(later)
    chains = [[first] for first in range(len(pieces)) if first not in continued]
    for chain in chains:
        while chain[-1] in successor:
            chain.append(successor[chain[-1]])
    joined = [Piece.joined([pieces[k] for k in chain]) if chain[1:] else pieces[chain[0]] for chain in chains]
    return [piece for piece in joined if piece.rows["seen"].any()]


class _Ledger:
    """Rows of one dtype, added a few at a time and read back by id."""

    def __init__(self) -> None:
        self._merged: list[Array] = []
        self._latest: list[Array] = []

    def add(self, rows: Array) -> None:
        self._latest.append(rows)
        if len(self._latest) == _CHUNK:
            self._merged.append(np.concatenate(self._latest))
            self._latest = []

    def by_id(self) -> list[Array]:
        if not any(len(rows) for rows in self._merged + self._latest):
            return []
        rows = np.concatenate(self._merged + self._latest)
        rows = rows[np.argsort(rows["id"], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(rows["id"])) + 1)


class Log:
    """Each cell's rows and verdicts, as they come."""

    def __init__(self) -> None:
        self._rows, self._verdicts = _Ledger(), _Ledger()

    def note_frame(self, frame: int, ids: Array, places: Array, cells: Array) -> None:
        rows = np.empty(len(ids), ROW)
        rows["id"], rows["frame"], rows["place"] = ids, frame, places
        for name in ("fit", "overlap", "seen"):
            rows[name] = cells[name]
        self._rows.add(rows)

    def note_verdicts(
        self, frames: ArrayLike, ids: Array, verdicts: Array, sittings: ArrayLike, crowding: ArrayLike, looks: Array
    ) -> None:
        scalars = [(name, "f4") for name in ("frame", "radius", "cellness", "sittings", "crowding")]
        rows = np.empty(len(ids), [("id", "i4"), ("offset", "f4", 2), ("look", "f4", looks.shape[1]), *scalars])
        rows["offset"], rows["radius"], rows["cellness"] = verdicts[:, :2], verdicts[:, RADIUS], verdicts[:, CELLNESS]
        rows["id"], rows["frame"], rows["sittings"], rows["crowding"], rows["look"] = (
            ids,
            frames,
            sittings,
            crowding,
            looks,
        )
        self._verdicts.add(rows)

    def pieces(self) -> Iterator[Piece]:
        for rows, verdicts in zip(self._rows.by_id(), self._verdicts.by_id(), strict=True):
            yield Piece(rows[: np.flatnonzero(rows["seen"])[-1] + 1], verdicts)
