"""A run of one cell's rows, and the network's verdicts on it, as they are cut and joined into tracks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.chains import chains


@dataclass
class Piece:
    """One run of a cell, from its first sighting to its last.

    Attributes
    ----------
    rows, verdicts
        Records as the `Log` keeps them, each in order of frame.
    """

    rows: Array
    verdicts: Array

    @classmethod
    def joined(cls, pieces: list[Self]) -> Self:
        rows, verdicts = [piece.rows for piece in pieces], [piece.verdicts for piece in pieces]
        return cls(np.concatenate(rows, dtype=rows[0].dtype), np.concatenate(verdicts, dtype=verdicts[0].dtype))

    def split(self, frame: int) -> tuple[Self, Self]:
        """The part up to and in the frame, and the part after it. A part with no verdict borrows the nearest."""
        row, verdict = (table["frame"].searchsorted(frame, "right") for table in (self.rows, self.verdicts))
        past = type(self)(self.rows[:row], self.verdicts[: max(verdict, 1)])
        return past, type(self)(self.rows[row:], self.verdicts[min(verdict, len(self.verdicts) - 1) :])

    def between(self, first: float, last: float) -> tuple[Array, Array]:
        """The sightings and the verdicts of these frames."""
        sightings, verdicts = (
            table[frames.searchsorted(first) : frames.searchsorted(last, "right")]
            for table, frames in zip((self.sightings, self.verdicts), self._frames, strict=True)
        )
        return sightings, verdicts

    def holds_any(self, ids: set[int]) -> bool:
        """Whether any of the cells that the crowd knew by these ids is part of it."""
        return bool(ids) and not ids.isdisjoint(np.unique(self.rows["id"]).tolist())

    @cached_property
    def first(self) -> int:
        return int(self.rows["frame"][0])

    @cached_property
    def last(self) -> int:
        return int(self.rows["frame"][-1])

    @cached_property
    def sightings(self) -> Array:
        """The rows in which it was seen."""
        return self.rows if self.rows["seen"].all() else self.rows.compress(self.rows["seen"])

    @cached_property
    def path(self) -> Array:
        """The place in every frame from the first to the last, going straight between sightings."""
        frames, places = np.arange(self.first, self.last + 1), self.sightings["place"]
        if len(places) == len(frames):
            return places.astype(float)
        return np.column_stack([np.interp(frames, self.sightings["frame"], axis) for axis in places.T])

    @cached_property
    def energy(self) -> float:
        """The usual sum of squares of its template."""
        looks = self.verdicts["look"]
        return float(mean_of(np.vecdot(looks, looks), self.verdicts["sittings"]))

    @cached_property
    def cellness(self) -> float:
        return float(mean_of(self.verdicts["cellness"], self.verdicts["trust"]))

    @cached_property
    def _frames(self) -> tuple[Array, Array]:
        """Of the sightings and the verdicts, in a form that can be searched without being copied each time."""
        return self.sightings["frame"].astype(float), self.verdicts["frame"].astype(float)


def mean_of(values: Array, weights: Array) -> Array:
    """The weighted mean along the first axis, without the checks that make `numpy.average` slow."""
    return np.asarray(weights @ values / weights.sum())


def usual_look(verdicts: Array) -> Array:
    return mean_of(verdicts["look"], verdicts["trust"])


def unlikeness(look: Array, other: Array) -> float:
    """One less the correlation of two looks."""
    return 1 - float(look @ other) / ((float(look @ look) * float(other @ other)) ** 0.5 + 1e-30)


def runs(flags: Array) -> list[list[int]]:
    """The start and stop of each unbroken run of true."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    return list((padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2).tolist())


def chained(pieces: list[Piece], links: list[tuple[int, int]]) -> list[Piece]:
    """Join pieces along the links, which come best first. Those with no sighting are dropped."""
    joined = [
        Piece.joined([pieces[k] for k in chain]) if chain[1:] else pieces[chain[0]]
        for chain in chains(len(pieces), links)
    ]
    return [piece for piece in joined if len(piece.sightings)]
