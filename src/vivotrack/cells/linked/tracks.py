"""Link detections into tracks. A first, loose assignment shows how these cells move; the second is told of that."""

from typing import NamedTuple, Self

import numpy as np

from vivotrack.cells.detect.network import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.runs import run_starts
from vivotrack.linking import Ends, Gaps, Motion, Tracklets, link, velocities

_LOOSE_STEP = 0.9  # diameters a frame, along each axis
_SCATTER, _UNSURE_SCATTER = 0.05, 0.15  # in diameters; the second where the detector is in doubt
_EVEN_LOG_ODDS, _MOST_LOG_ODDS = -2.5, 4.0  # a detection at the first neither earns nor costs; links do the doubting
_BIRTH_BASE, _BIRTH_COSTS = 2.0, (4.5, 7.0)  # a birth costs this, and the more the rarer births are
_LOOSE_BIRTH_COST = 5.0
_VELOCITY_S, _VELOCITY_STEPS = 0.3, 3  # whichever is longer
_SIZE_WEIGHT, _CONTRAST_WEIGHT, _PROFILE_WEIGHT = 1.2, 0.6, 0.25
_MEDIAN_MISS = 1.3  # in spreads


class Linking(NamedTuple):
    """The tracks' detections, one track after another in order of time, and the number of each one's track."""

    rows: Array
    track: Array

    @classmethod
    def of(cls, chains: list[Array]) -> Self:
        return cls(np.concatenate([np.empty(0, int), *chains]), np.repeat(np.arange(len(chains)), [*map(len, chains)]))

    def bounds(self) -> tuple[Array, Array]:
        """For each row, the first and the last of its track."""
        starts = run_starts(self.track)
        return starts[self.track], np.append(starts[1:], len(self.rows))[self.track] - 1


def linked(cells: Array, is_certain: Array | bool, clock: Clock, gaps: Gaps) -> Linking:
    """The tracks through `CELL` records. None of those that are certain is left out."""
    if not len(cells):
        return Linking.of([])
    ends = _ends(cells, clock)
    false_cost = np.where(is_certain, np.inf, np.minimum(cells["log_odds"], _MOST_LOG_ODDS) - _EVEN_LOG_ODDS)
    is_inner = cells["frame"] > cells["frame"][0], cells["frame"] < cells["frame"][-1]

    def assigned(first: Ends, last: Ends, birth_cost: float, motion: Motion) -> Linking:
        birth, death = (birth_cost * np.where(inner, 1, 0.5) for inner in is_inner)
        return Linking.of(link(Tracklets(first, last, false_cost, birth, death), motion))

    loose = Motion(clock.interval_s, clock.interval_s, diffusion=_LOOSE_STEP**2 / clock.interval_s)
    first_try = assigned(ends, ends, _LOOSE_BIRTH_COST, loose)
    first, last, diffusion = _with_motion(ends, first_try, clock)
    goes_on = np.zeros(len(cells), bool)
    goes_on[first_try.rows[:-1][np.diff(first_try.track) == 0]] = True
    is_sure = is_inner[1] & (cells["log_odds"] > 0)
    birth_cost = float(
        np.clip(_BIRTH_BASE - np.log((1 + np.sum(is_sure & ~goes_on)) / (1 + is_sure.sum())), *_BIRTH_COSTS)
    )
    # Only where a track broke off is a long gap worth searching.
    longest_gap_s = gaps.after(last, clock.interval_s)
    longest_gap_s[goes_on] = np.minimum(longest_gap_s[goes_on], 2 * clock.interval_s)
    return assigned(first, last, birth_cost, Motion(clock.interval_s, longest_gap_s, diffusion=diffusion))


def _ends(cells: Array, clock: Clock) -> Ends:
    """Of each detection on its own."""
    place, unknown = cells["place"] @ np.array([1, 1j]) / (2 * RADIUS_PX), np.zeros(len(cells))
    scatter = _SCATTER + _UNSURE_SCATTER / (1 + np.exp(cells["log_odds"].clip(max=20)))
    sizes, contrasts = _SIZE_WEIGHT * np.log(cells["radius"]), _CONTRAST_WEIGHT * np.log(cells["contrast"])
    look = np.column_stack([sizes, contrasts, _PROFILE_WEIGHT * cells["profile"]])
    return Ends(clock.times_s[cells["frame"]], place, unknown + 0j, unknown, scatter, look, unknown)


def _with_motion(ends: Ends, linking: Linking, clock: Clock) -> tuple[Ends, Ends, float]:
    """Each detection with the velocity that follows it and with that which led to it, and the diffusion left over.

    Neither velocity takes in the link that it will be used to judge. Both are scaled by how well they foretell a step,
    which for a cell that rolls is fully, and for one that wanders hardly at all.
    """
    rows, each = linking.rows, np.arange(len(linking.rows))
    time_s, place, reach_s = ends.time_s[rows], ends.place[rows], max(_VELOCITY_S, _VELOCITY_STEPS * clock.interval_s)
    (after, after_s), (before, before_s) = (
        velocities(each, linking.bounds(), time_s, place, side * reach_s) for side in (1, -1)
    )
    tails = np.flatnonzero(np.diff(linking.track) == 0)
    steps, elapsed_s = place[tails + 1] - place[tails], time_s[tails + 1] - time_s[tails]
    spans_s = before_s[tails] + after_s[tails + 1]
    expected = elapsed_s * (before[tails] * before_s[tails] + after[tails + 1] * after_s[tails + 1]) / (spans_s + 1e-12)
    weights = 1 / (np.abs(expected) + _SCATTER)
    persistence = np.clip(weights @ (steps * expected.conj()).real / (weights @ np.abs(expected) ** 2 + 1e-12), 0, 1)
    spread = np.median(np.abs(steps - persistence * expected)) / _MEDIAN_MISS if len(tails) else _LOOSE_STEP

    def moving(velocity: Array, span_s: Array) -> Ends:
        known = ends._replace(velocity=ends.velocity.copy(), span_s=ends.span_s.copy())
        known.velocity[rows], known.span_s[rows] = persistence * velocity, span_s
        return known

    return moving(after, after_s), moving(before, before_s), float(spread**2 / clock.interval_s)
