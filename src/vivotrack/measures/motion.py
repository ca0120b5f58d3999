"""Whether cells move, and which way the flow runs."""

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.runs import run_starts
from vivotrack.measures import stillness
from vivotrack.measures.axis import Axis
from vivotrack.measures.recording import Recording
from vivotrack.measures.rules import Rules
from vivotrack.measures.sightings import Sightings, ratio

LEAST_MOVE_DIAMETERS = 0.1
# The length of the cells' mean direction, from 0 for random to 1 for parallel, that shows a flow.
AGREEMENT_IN_VESSEL, AGREEMENT_IN_FIELD = 0.4, 0.7
AGREEMENT_WITH_NO_RATE = 0.98, 0.9  # of a lone cell, and of several: only their straightness tells them from crawlers
LEGS = 4
_MOST_SWERVE = np.radians(10)  # of the median stride; a flow holds a cell to its lane, and a gradient does not
_FAR_FASTER = 3.0
_CARRIED_DIAMETERS, _CARRIED_STRAIGHTNESS, _CARRIED_PACE = 4.0, 0.95, 1 / 3  # the last is a share of the usual speed
_OFF_AXIS = np.radians(20)  # at which a velocity along the axis is 6% short
_LEAST_OFF_AXIS, _LEAST_OFF_AXIS_SHARE = 2, 0.1


def moves(binned: stillness.Binned, jitter: float, rules: Rules) -> Array:
    """Which cells leave their place by a diameter, or advance clearly, at rolling speed, without getting that far."""
    cells, bins, _ = binned
    strays = bins.highest(abs(bins.position - bins.per_row(bins.position[bins.first]))) > rules.diameter
    # A fitted line, unlike the two ends, is hardly moved by jitter or by breathing.
    time = cells.time - cells.per_row(cells.total(cells.time) / cells.counts)
    spread = cells.total(time * time)
    speed = abs(ratio(cells.total(time * cells.position), spread, 0))
    is_clear = speed * np.sqrt(spread) > stillness.CLEAR_OF_JITTER * jitter
    distance = speed * cells.elapsed
    advances = is_clear & (speed >= rules.slowest_rolling) & (distance > LEAST_MOVE_DIAMETERS * rules.diameter)
    return np.asarray(strays | advances | (distance > rules.diameter))


def stations_of(cells: Sightings, moving: Array, rules: Rules) -> Array:
    """Each moving cell's path in several legs, so that a few cells that wander the same way by chance make no flow.

    A path shorter than a diameter is taken as straight, since its legs would be mostly jitter.
    """
    stations = cells.position[np.linspace(cells.first[moving], cells.last[moving], LEGS + 1).round().astype(int)]
    is_short = abs(stations - stations[0]).max(axis=0) < rules.diameter
    return np.where(is_short, np.linspace(stations[0], stations[-1], LEGS + 1), stations)


def find_axis(
    field: FieldOfView | None, recording: Recording, positions: Array, stations: Array, durations: Array
) -> tuple[Axis, bool]:
    """The axis, pointing downstream, and whether the moving cells' stations agree that there is a downstream.

    A cell far faster than the rest has less say for its distance, so that one false leap cannot outweigh them.
    """
    speeds = ratio(abs(np.diff(stations, axis=0)).sum(axis=0), durations, 0)
    says = ratio(np.minimum(speeds, _FAR_FASTER * np.median(speeds)), speeds, 0) if len(speeds) else speeds
    if field is not None and field.vessel is not None:
        axis = Axis.of_vessel(recording.positions(field.vessel.walls))
        steps = says * np.diff([axis.coordinates(station) for station in stations], axis=0)
        axis, agreement = axis.reversed() if steps.real.sum() < 0 else axis, AGREEMENT_IN_VESSEL
    else:
        steps = says * np.diff(stations, axis=0)
        covered = positions if field is None else recording.positions(field.searched_corners)
        axis, agreement = Axis.straight(np.exp(1j * np.angle(steps.sum())), covered), AGREEMENT_IN_FIELD
    if recording.no_rate:
        agreement = AGREEMENT_WITH_NO_RATE[len(durations) > 1]
    return axis, bool(abs(steps.sum()) >= agreement * abs(steps).sum())


def strides_of(cells: Sightings, moving: Array, axis: Axis, rules: Rules) -> Array:
    """`along + i across`, for each further diameter that a moving cell gets from where it began."""
    away = pd.Series(abs(cells.position - cells.per_row(cells.position[cells.first])) // rules.diameter)
    rows = np.union1d(run_starts(away.groupby(cells.track_id).cummax().to_numpy()), cells.first)
    rows = rows[cells.per_row(moving)[rows]]
    is_stride = np.diff(cells.track_id[rows]) == 0
    return axis.advance(cells.position[rows[:-1][is_stride]], cells.position[rows[1:][is_stride]])


def are_swerving(strides: Array) -> bool:
    """Whether the cells steer themselves. Up a gradient their whole paths look straight, but their strides do not."""
    return bool(len(strides) and np.median(abs(np.angle(strides * strides.sum().conjugate()))) > _MOST_SWERVE)


def has_other_flow(stations: Array, durations: Array, axis: Axis, rules: Rules) -> bool:
    """Whether some cells are carried far and straight in another direction than that of a straight axis."""
    net = stations[-1] - stations[0]
    is_carried = abs(net) > np.maximum(
        _CARRIED_DIAMETERS * rules.diameter, _CARRIED_STRAIGHTNESS * abs(np.diff(stations, axis=0)).sum(axis=0)
    )
    if not is_carried.any():
        return False
    net, speeds = net[is_carried], abs(net[is_carried]) / durations[is_carried]
    is_off = abs(np.angle(net / (axis.points[-1] - axis.points[0]))) > _OFF_AXIS
    count = np.count_nonzero(is_off & (speeds > _CARRIED_PACE * np.median(speeds)))
    return bool(count >= max(_LEAST_OFF_AXIS, _LEAST_OFF_AXIS_SHARE * len(net)))


def in_full_view(
    cells: Sightings, field: FieldOfView | None, recording: Recording, rules: Rules
) -> tuple[Array, Array]:
    """Each cell's first and last row in which the frame's edge does not cut it. With none, its first row twice."""
    if field is None:
        return cells.first, cells.last
    corners = (recording.pixels(cells.position + side * (1 + 1j) * rules.diameter / 2) for side in (-1, 1))
    rows = np.where(np.logical_and(*map(field.contains, corners)), np.arange(len(cells.time)), np.nan)
    first, last = (
        np.where(np.isnan(ends), cells.first, ends).astype(int) for ends in (-cells.highest(-rows), cells.highest(rows))
    )
    return first, last


def times_of_passing(cells: Sightings, which: Array, axis: Axis, line: float) -> Array:
    """When each of the cells that start before a line and end past it got there. NaN for the others."""
    before, past = cells.first[which], cells.last[which]
    while (past - before > 1).any():
        middle = (before + past) // 2
        is_past = axis.coordinates(cells.position[middle]).real >= line
        before, past = np.where(is_past, before, middle), np.where(is_past, middle, past)
    times = np.full(len(which), np.nan)
    times[which] = cells.time[past]
    return times
