"""Each cell's track as episodes, which are stretches in one state. Every quantity of the assay is taken from these."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.runs import spans
from vivotrack.measures.axis import Axis
from vivotrack.measures.recording import Recording
from vivotrack.measures.sightings import Sightings, ratio
from vivotrack.measures.states import CARRIED, HELD, State, bounds_of

_DOWNSTREAM = 0.5  # the least cosine between a rolling cell's path and the flow


@dataclass(frozen=True, eq=False)
class Episodes:
    """In order of cell and time. One ends with the sighting with which the next begins.

    Attributes
    ----------
    first, last
        Each episode's rows among those of `cells`.
    cell
        The number of its cell among `cells`.
    wall_distance
        Of each of the cells' rows: negative inside the lumen.
    """

    cells: Sightings
    wall_distance: Array
    first: Array
    last: Array
    cell: Array
    state: Array

    @classmethod
    def of(cls, cells: Sightings, wall_distance: Array, states: Array) -> Self:
        first, last, cell = bounds_of(cells, states)
        return cls(cells, wall_distance, first, last, cell, states[first])

    @cached_property
    def rows(self) -> Sightings:
        """With each episode as a target of its own."""
        if len(self.first) == len(self.cells.first):
            return self.cells
        counts = self.last + 1 - self.first
        return replace(self.cells.take(spans(self.first, counts)), track_id=np.repeat(np.arange(len(counts)), counts))

    @property
    def start(self) -> Array:
        return np.asarray(self.cells.time[self.first])

    @property
    def end(self) -> Array:
        return np.asarray(self.cells.time[self.last])

    @property
    def is_held(self) -> Array:
        return np.isin(self.state, HELD)

    @property
    def previous_state(self) -> Array:
        """-1 for a cell's first."""
        return np.where(np.diff(self.cell, prepend=-1) == 0, np.roll(self.state, 1), -1)

    def advance(self, axis: Axis) -> Array:
        """`along + i across`."""
        return axis.advance(self.cells.position[self.first], self.cells.position[self.last])

    def per_cell(self, values: Array, which: Array | bool = True) -> Array:
        """The sum over some of each cell's episodes."""
        return np.bincount(self.cell, np.where(which, values, 0), len(self.cells.first))

    def any_is(self, state: State) -> Array:
        """For each cell."""
        return np.asarray(self.per_cell(self.state == state) > 0)

    def in_flow(self, moves: Array, axis: Axis | None, fastest_rolling: float) -> Self:
        """With all motion named by how it runs along the flow's axis, if there is a flow."""
        advance = np.zeros(len(moves), complex) if axis is None else self.advance(axis)
        is_carried = advance.real > _DOWNSTREAM * abs(advance)
        is_fast = ratio(advance.real, self.rows.elapsed) > fastest_rolling
        named = np.select(
            [~moves, is_carried & is_fast, is_carried],
            [State.STATIONARY, State.FLOWING, State.ROLLING],
            State.WANDERING,
        )
        return replace(self, state=np.where(self.state == State.WANDERING, named, self.state))

    def table(self, recording: Recording, axis: Axis) -> pd.DataFrame:
        """The rows of episodes.csv."""
        cells, advance, length, time = self.cells, self.advance(axis), recording.length_unit, recording.time_unit
        distance = np.where(np.isin(self.state, CARRIED), advance.real, abs(advance))
        wall_distance = np.where(np.isfinite(self.wall_distance), self.wall_distance, np.nan)
        return pd.DataFrame(
            {
                "track_id": cells.track_id[self.first],
                "state": np.array([str(state) for state in State])[self.state],
                "first_frame": cells.frame[self.first],
                "last_frame": cells.frame[self.last],
                f"start_{time}": self.start,
                f"duration_{time}": self.rows.elapsed,
                f"distance_{length}": distance,
                f"velocity_{recording.velocity_unit}": ratio(distance, self.rows.elapsed),
                f"first_wall_distance_{length}": wall_distance[self.first],
                f"last_wall_distance_{length}": wall_distance[self.last],
            }
        )
