"""The rows in which a target was really seen, as flat arrays that are sorted by target and time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.runs import run_starts
from vivotrack.core.tracks import Tracks
from vivotrack.measures.recording import Recording


@dataclass(frozen=True, eq=False)
class Sightings:
    """Hidden rows are a tracker's estimates, so they are not here.

    Attributes
    ----------
    track_id
        The id of the target that each row belongs to.
    position
        Complex, in the recording's unit of length.
    """

    track_id: Array
    frame: Array
    time: Array
    position: Array

    @classmethod
    def of(cls, tracks: Tracks, recording: Recording, pixels: Array, keep: Array | bool = True) -> Self:
        """The visible rows among `keep`, placed at `pixels`."""
        table = tracks.table
        rows = cls(
            table.track_id.to_numpy(), table.frame.to_numpy(), recording.times(tracks), recording.positions(pixels)
        )
        seen = table.visible.to_numpy() & keep
        return rows if seen.all() else rows.take(seen)

    def take(self, rows: Array) -> Self:
        return type(self)(self.track_id[rows], self.frame[rows], self.time[rows], self.position[rows])

    @cached_property
    def first(self) -> Array:
        """Each target's first row."""
        return run_starts(self.track_id)

    @cached_property
    def counts(self) -> Array:
        """Each target's number of rows."""
        return np.diff(self.first, append=len(self.frame))

    @cached_property
    def last(self) -> Array:
        """Each target's last row."""
        return np.asarray(self.first + self.counts - 1)

    @cached_property
    def elapsed(self) -> Array:
        """The time from each target's first sighting to its last."""
        return self.change(self.time)

    @cached_property
    def clock(self) -> Array:
        """Times that rise through all the rows, one target after another, so that one search serves every target."""
        starts = np.cumsum(self.elapsed + 1) - (self.elapsed + 1)
        return np.asarray(self.time + self.per_row(starts - self.time[self.first]))

    def change(self, values: Array) -> Array:
        """Each target's last value less its first."""
        return np.asarray(values[self.last] - values[self.first])

    def total(self, values: Array) -> Array:
        """The sum of each target's values."""
        return np.asarray(np.add.reduceat(values, self.first))

    def highest(self, values: Array) -> Array:
        """The greatest of each target's values, leaving out NaN."""
        return np.asarray(np.fmax.reduceat(values, self.first))

    def per_row(self, values: Array) -> Array:
        """One value for each target, repeated for each of its rows."""
        return np.repeat(values, self.counts)


def ratio(top: Array, bottom: Array, otherwise: float = np.nan) -> Array:
    """`top / bottom`, or `otherwise` where the bottom is 0."""
    return np.asarray(
        np.divide(top, bottom, out=np.full(len(top), otherwise, np.result_type(top, float)), where=bottom != 0)
    )
