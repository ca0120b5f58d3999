"""All tracklets' sightings in one table, and how each part that is cut from them begins and ends."""

from typing import NamedTuple, Self

import numpy as np

from vivotrack.cells.residual.encounters import Doubts
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.cells.residual.whitening import DIAMETER_PX
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.jit import kernel
from vivotrack.linking import Ends, velocities

_VELOCITY_S, _APPEARANCE_S = 2.0, 0.8  # over which an end's velocity and appearance are taken
_SCATTER, _OVERLAP_SCATTER = 0.08, 0.3  # in diameters
_SHAPE_WEIGHT, _ENERGY_WEIGHT, _LANE_WEIGHT = 1.4, 0.55, 2.0
_FAR_SIDE = 1e-4  # what a check beyond a cut counts for


class Sightings(NamedTuple):
    """The rows in which cells were seen, and their checks, one tracklet after another.

    Attributes
    ----------
    whole
        For each row, the number of its tracklet.
    row_starts, check_starts
        Where each tracklet's begin, and lastly how many there are.
    appearances
        At each check, the template's coefficients, and lastly the cell's place across the flow in diameters.
    """

    rows: Array
    checks: Array
    whole: Array
    row_starts: Array
    check_starts: Array
    appearances: Array

    @classmethod
    def of(cls, tracklets: list[Tracklet]) -> Self:
        seen = [Tracklet(one.sightings, one.checks) for one in tracklets]
        row_starts, check_starts = np.cumsum([(0, 0), *((len(one.rows), len(one.checks)) for one in seen)], axis=0).T
        lanes = [np.interp(one.checks["frame"], one.rows["frame"], one.rows["place"][:, 1]) for one in seen]
        joined, whole = Tracklet.joined(seen), np.arange(len(seen)).repeat(np.diff(row_starts))
        appearances = np.column_stack([joined.checks["coefficients"], np.concatenate(lanes) / DIAMETER_PX])
        return cls(joined.rows, joined.checks, whole, row_starts, check_starts, appearances)

    def after_cuts(self, doubts: list[Doubts]) -> Array:
        """The rows with which parts begin: each tracklet's first, and its next after each of its cuts."""
        stride = int(self.rows["frame"].max()) + 2  # keeps the tracklets apart, so that one search serves
        cuts = [number * stride + frame for number, own in enumerate(doubts) for frame in own.cuts]
        after = np.searchsorted(self.whole * stride + self.rows["frame"], cuts, "right")
        return np.union1d(self.row_starts, after)[:-1]

    def ends(self, rows: Array, side: int, clock: Clock, has_flow: bool) -> Ends:
        """At these rows, from what comes after them if `side` is 1 and before them if it is -1."""
        whole, seen = self.whole[rows], self.rows[rows]
        time_s, place = clock.times_s[self.rows["frame"]], self.rows["place"] @ np.array([1, 1j]) / DIAMETER_PX
        bounds = self.row_starts[whole], self.row_starts[whole + 1] - 1
        velocity, span_s = velocities(rows, bounds, time_s, place, side * _VELOCITY_S)
        spans = np.column_stack([self.check_starts[whole], self.check_starts[whole + 1]])
        means = _inward_means(
            self.appearances, self.checks, spans, seen["frame"].astype(float), side * clock.interval_s
        )
        coefficients, lanes = means[:, :-1], means[:, -1:]
        energy = np.vecdot(coefficients, coefficients)[:, None] + 1e-30
        shape, brightness = _SHAPE_WEIGHT * coefficients / np.sqrt(energy), _ENERGY_WEIGHT * np.log(energy)
        return Ends(
            time_s[rows],
            place[rows],
            velocity.real + 0j if has_flow else velocity,
            span_s,
            np.zeros(len(rows)),
            _SCATTER + _OVERLAP_SCATTER * seen["overlap"],
            np.zeros(len(rows)),
            np.hstack([shape, brightness, _LANE_WEIGHT * has_flow * lanes]),
            seen["id"],
        )


@kernel
def _inward_means(values: Array, checks: Array, spans: Array, frames: Array, inward_s_per_frame: float) -> Array:
    """For each of the frames, the mean of the values over a span of checks.

    What was seen soon after it and clear of other cells counts most, and the far side only if there is nothing else.
    """
    means = np.zeros((len(frames), values.shape[1]))
    for end, (start, stop) in enumerate(spans):
        total = 0.0
        for at in range(start, stop):
            inward_s = inward_s_per_frame * (checks[at].frame - frames[end])
            nearness = np.exp(-abs(inward_s) / _APPEARANCE_S) * (1 if inward_s >= 0 else _FAR_SIDE)
            weight = checks[at].trust * (nearness + 1e-12)
            total += weight
            for k in range(values.shape[1]):
                means[end, k] += weight * values[at, k]
        for k in range(values.shape[1]):
            means[end, k] /= total
    return means
