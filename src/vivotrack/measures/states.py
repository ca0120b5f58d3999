"""What a cell is doing from each of its sightings to the next, as far as its pace and the wall can tell."""

from enum import IntEnum

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.runs import run_starts
from vivotrack.measures.rules import ROUNDED_CLOCK, Rules
from vivotrack.measures.sightings import Sightings

_STOPPED = 0.5  # of the slowest rolling velocity
_SETTLED_DIAMETERS, _LEAST_SITTING_S = 0.25, 60.0  # a cell that stays this near one place for so long is not crawling


class State(IntEnum):
    """`WANDERING` stands for any motion until the flow is known. `STATIONARY` is still, but seen too briefly to say."""

    FLOWING, ROLLING, WANDERING, STATIONARY, ARRESTED, CRAWLING, CROSSING, OUTSIDE = range(8)

    def __str__(self) -> str:
        return self.name.lower()


CARRIED = (State.FLOWING, State.ROLLING)
HELD = (State.ARRESTED, State.CRAWLING)


def states_of(cells: Sightings, wall_distance: Array, slack: float, rules: Rules) -> Array:
    """For each row. Its distance is negative inside the lumen, and a cell within the slack of the wall lies on it."""
    states = np.where(_are_held(cells, rules), State.ARRESTED, State.WANDERING)
    is_outside = _are_outside(cells, wall_distance, slack, rules.diameter / 2)
    states[is_outside] = State.OUTSIDE
    for left in np.flatnonzero(is_outside[1:] & ~is_outside[:-1] & (np.diff(cells.track_id) == 0)):
        first = cells.first[cells.first.searchsorted(left, "right") - 1]
        states[first + np.flatnonzero(wall_distance[first : left + 1] < slack).max(initial=0) : left + 1] = (
            State.CROSSING
        )
    _mark_crawling(cells, states, rules)
    return states


def bounds_of(cells: Sightings, states: Array) -> tuple[Array, Array, Array]:
    """For each run of one cell in one state: its first row, the row at which it ends, and the cell's number."""
    first = np.union1d(run_starts(states), cells.first)
    cell = cells.first.searchsorted(first, "right") - 1
    return first, np.minimum(np.append(first[1:], len(states))[: len(first)], cells.last[cell]), cell


def _are_held(cells: Sightings, rules: Rules) -> Array:
    """Which rows lie in a stop that is no mere pause, or between stops that are parted by no real motion."""
    rows = np.arange(len(cells.time))
    stop = np.searchsorted(cells.clock, cells.clock + ROUNDED_CLOCK * rules.shortest_arrest)
    is_whole, stop = stop <= cells.per_row(cells.last), stop.clip(max=len(rows) - 1)
    reach = _STOPPED * rules.slowest_rolling * (cells.time[stop] - cells.time)
    is_held = (
        np.maximum.accumulate(np.where(is_whole & (abs(cells.position[stop] - cells.position) <= reach), stop, 0))
        > rows
    )
    is_held[cells.last] = is_held[np.maximum(cells.last - 1, cells.first)]
    first, last, cell = bounds_of(cells, is_held)
    way, time = abs(cells.position[last] - cells.position[first]), cells.time[last] - cells.time[first]
    is_slight = (way < np.maximum(rules.slowest_rolling * time, rules.diameter / 2)) & (time < cells.elapsed[cell])
    return np.asarray(is_held | np.repeat(is_slight, np.diff(first, append=len(rows))))


def _are_outside(cells: Sightings, wall_distance: Array, slack: float, radius: float) -> Array:
    """A cell has left once all of it is clear of the wall, and is back once its centre is."""
    is_in, is_clear = wall_distance < slack, wall_distance > max(radius, slack)
    if is_in.all():
        return ~is_in
    known = pd.Series(np.select([is_in, is_clear], [0, 1], np.nan)).groupby(cells.track_id)
    side = known.ffill().fillna(known.bfill()).to_numpy() > 0
    is_mostly_out = cells.total(is_in.astype(int)) <= cells.counts / 2
    return np.where(cells.per_row(cells.highest(is_clear * 1.0) > 0), side, cells.per_row(is_mostly_out))


def _mark_crawling(cells: Sightings, states: Array, rules: Rules) -> None:
    """An arrested cell that gets a diameter away crawls, from when it leaves its place until it keeps to its last."""
    first, last, _ = bounds_of(cells, states)
    away = abs(cells.position - np.repeat(cells.position[first], np.diff(first, append=len(states))))
    gets_away = (states[first] == State.ARRESTED) & (np.maximum.reduceat(away, first) > rules.diameter)
    for start, end in zip(first[gets_away], last[gets_away], strict=True):
        path, near = cells.position[start : end + 1], _SETTLED_DIAMETERS * rules.diameter
        leaves = np.argmax(abs(path - path[0]) > near) - 1
        settles = len(path) - np.argmax(abs(path - path[-1])[::-1] > near)
        times, sitting = cells.time[start : end + 1], _LEAST_SITTING_S * rules.second
        leaves *= times[leaves] - times[0] >= sitting
        settles = settles if times[-1] - times[settles] >= sitting else end - start
        is_to_the_end = settles == end - start and states[end] == State.ARRESTED
        states[start + leaves : start + settles + is_to_the_end] = State.CRAWLING
