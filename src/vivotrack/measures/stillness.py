"""When cells stand still: arrests that make them adherent, and pauses in rolling. Both allow for jitter."""

from typing import NamedTuple, Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.runs import run_starts
from vivotrack.measures.rules import ROUNDED_CLOCK, Rules
from vivotrack.measures.sightings import Sightings, ratio

BINS_PER_ADHESION = 60
CLEAR_OF_JITTER = 5  # a movement this many times the jitter of a difference is real
_LEAST_SIGHTINGS = 3  # of an arrest; two may be of different cells
_JITTER_SAMPLE = 20_000
_MEDIAN_BEND_PER_JITTER = 0.6745 * np.sqrt(6)  # for x[i-1] - 2 x[i] + x[i+1], with normal errors


def jitter(cells: Sightings) -> float:
    """The error of a position along one axis, as a standard deviation, from how tracks bend between frames."""
    row = np.arange(1, len(cells.frame) - 1, 1 + len(cells.frame) // _JITTER_SAMPLE)
    row = row[(cells.track_id[row - 1] == cells.track_id[row + 1]) & (cells.frame[row + 1] - cells.frame[row - 1] == 2)]
    bend = cells.position[row - 1] - 2 * cells.position[row] + cells.position[row + 1]
    return float(np.median(abs(bend.view(float))) / _MEDIAN_BEND_PER_JITTER) if len(row) else 0.0


class Binned(NamedTuple):
    """Sightings with their positions averaged over short bins of time, which takes out jitter.

    Attributes
    ----------
    bins, bin_rows
        A row for each bin, and the first row of `cells` in it.
    """

    cells: Sightings
    bins: Sightings
    bin_rows: Array

    @classmethod
    def of(cls, cells: Sightings, rules: Rules) -> Self:
        bins = (cells.clock * (BINS_PER_ADHESION / rules.adhesion)).astype(np.int64)
        first = np.union1d(run_starts(bins), cells.first)
        position = np.add.reduceat(cells.position, first) / np.diff(first, append=len(bins))
        return cls(cells, Sightings(cells.track_id[first], cells.frame[first], cells.time[first], position), first)


def arrest_starts(binned: Binned, rules: Rules, interval: float) -> Array:
    """When each cell first stays still for the adhesion rule's time, or NaN if it never does."""
    cells, bins, bin_rows = binned
    bin_ends = cells.clock[np.append(bin_rows, len(cells.frame))[1:] - 1]
    # Each frame lasts one interval; half of one more allows for rounded times.
    stop = np.searchsorted(bin_ends, cells.clock[bin_rows] + rules.adhesion - 1.5 * interval)
    stop = np.maximum(stop, np.arange(len(stop)) + _LEAST_SIGHTINGS - 1)
    start = np.flatnonzero(stop <= bins.per_row(bins.last))
    stop = stop[start]
    # With a slow camera those sightings span more than the rule's time, and a cell may go further in proportion.
    spans = max(1, (_LEAST_SIGHTINGS - 1) * interval / rules.adhesion)

    usual_step = np.maximum(rules.adhesion / BINS_PER_ADHESION, _usual_step(cells))
    is_seen = (stop - start + 1) * usual_step >= rules.seen_share * rules.adhesion
    advance = abs(bins.position[stop] - bins.position[start])
    candidate = is_seen & (advance <= spans * min(rules.diameter, rules.slowest_rolling * rules.adhesion))
    start, stop = start[candidate], stop[candidate]

    window = np.minimum(start[:, None] + np.arange((stop - start).max(initial=0) + 1), stop[:, None])
    position = bins.position.astype(np.complex64)
    start = start[abs(position[window] - position[start, None]).max(axis=1) <= spans * rules.diameter]
    began = np.full(len(bins.time), np.nan)
    began[start] = bins.time[start]
    return -bins.highest(-began)


def _usual_step(cells: Sightings) -> float:
    """The time between sightings, which is several frames in tracks that were clicked by hand."""
    steps = np.diff(cells.time[:_JITTER_SAMPLE])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def pauses(cells: Sightings, jitter: float, rules: Rules) -> tuple[Array, Array]:
    """Each cell's number of pauses and its time spent in them.

    A pause is a stretch over which the cell advances at under a share of its own net velocity. For a slow cell the
    stretch is lengthened until steady rolling would stand clear of the jitter.
    """
    velocity = ratio(cells.change(cells.position), cells.elapsed, 0)
    speed, heading = abs(velocity), np.exp(-1j * np.angle(velocity))
    clear = ratio(np.full(len(speed), CLEAR_OF_JITTER * np.sqrt(2) * jitter), speed, np.inf)
    stretch = np.maximum(ROUNDED_CLOCK * rules.shortest_pause, clear)
    # How far each cell is ahead of one that creeps at the pause threshold: this falls during a pause.
    creep = cells.per_row(rules.pause_velocity_ratio * speed) * cells.time
    lead = (cells.position * cells.per_row(heading)).real - creep
    stop = np.searchsorted(cells.clock, cells.clock + cells.per_row(stretch))
    is_slow = (stop <= cells.per_row(cells.last)) & (lead.take(stop, mode="clip") < lead)
    # A row is paused if the step from it to the next lies in any slow stretch.
    is_paused = np.maximum.accumulate(np.where(is_slow, stop, 0)) > np.arange(len(stop))
    begins = np.diff(is_paused.astype(np.int32), prepend=0) == 1
    return cells.total(begins.astype(np.int32)), cells.total(np.diff(cells.time, append=0) * is_paused)
