"""A run of one cell's rows, and the detector's checks of it, as they are cut and joined into tracks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array


@dataclass
class Tracklet:
    """One run of a cell, from its first sighting to its last.

    Attributes
    ----------
    rows, checks
        Records as the `Log` keeps them, each in order of frame.
    """

    rows: Array
    checks: Array

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        rows, checks = [part.rows for part in parts], [part.checks for part in parts]
        return cls(np.concatenate(rows, dtype=rows[0].dtype), np.concatenate(checks, dtype=checks[0].dtype))

    def part(self, first: int, last: int) -> Self:
        """Of the frames from the first to the last. A part with no check borrows the nearest."""
        rows, checks = (table["frame"].searchsorted((first - 0.25, last + 0.75)) for table in (self.rows, self.checks))
        first_check = min(checks[0], len(self.checks) - 1)
        return type(self)(self.rows[slice(*rows)], self.checks[first_check : max(checks[1], first_check + 1)])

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
        coefficients = self.checks["coefficients"]
        return float(mean_of(np.vecdot(coefficients, coefficients), self.checks["frame_count"]))

    @cached_property
    def probability(self) -> float:
        return float(mean_of(self.checks["probability"], self.checks["trust"]))


def mean_of(values: Array, weights: Array) -> Array:
    """The weighted mean along the first axis, without the checks that make `numpy.average` slow."""
    return np.asarray(weights @ values / weights.sum())


def runs(flags: Array) -> list[list[int]]:
    """The start and stop of each unbroken run of true."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    return list((padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2).tolist())
