"""Link detections into tracks. A first, loose assignment shows how these cells move; the second is told of that."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from vivotrack.cells.detect.network import RADIUS_PX
from vivotrack.cells.linked.crawling import are_meeting, with_own_pace
from vivotrack.cells.linked.flow import times_at_rest, usual_steps
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.runs import run_starts
from vivotrack.linking import Ends, Gaps, Motion, Tracklets, link, velocities
from vivotrack.vessels.lumen import Lumen

SURE_LOG_ODDS = 2.0
_RESTING_STEP, _LOOSE_STEP = 0.2, 0.9  # diameters a frame, along each axis
_SCATTER, _UNSURE_SCATTER = 0.05, 0.15  # in diameters; the second where the detector is in doubt
_EVEN_LOG_ODDS, _MOST_LOG_ODDS = -2.5, 5.0  # a detection at the first neither earns nor costs; links do the doubting
_BIRTH_BASE, _BIRTH_COSTS = 2.0, (4.5, 7.0)  # a birth costs this, and the more the rarer births are
_LOOSE_BIRTH_COST, _AT_EDGE = 6.0, 0.5  # the second is the share of the cost where a cell may come or go
_LEAST_AT_REST = 2  # of the frames near by
_HIDDEN_INTERVALS = 30  # for which a cell may lie under another, however slow the camera
_BESIDE_ANOTHER = 1.5  # times the cost of a birth; a cell that comes or goes there was more likely hidden
_LONG_JUMP = 2.0  # times the usual one
_VELOCITY_S, _VELOCITY_STEPS = 0.3, 3  # whichever is longer
_SIZE_WEIGHT, _CONTRAST_WEIGHT, _PROFILE_WEIGHT = 1.2, 0.6, 0.25
_STRAYS = 10  # so many unlinked detections say nothing of the rest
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

    def moves(self, places: Array) -> Array:
        """Each track's last place less its first, given those of all detections."""
        first, last = (rows[run_starts(self.track)] for rows in self.bounds())
        return np.asarray(places[self.rows[last]] - places[self.rows[first]])

    def unlinked_share(self, cells: Array) -> float:
        """Of the sure detections that are not of still cells, the share that are in no track of three or more."""
        is_moving = np.abs(self.moves(cells["place"] @ np.array([1, 1j]))) > 2 * RADIUS_PX
        is_linked, is_sure = np.zeros(len(cells), bool), cells["log_odds"] > SURE_LOG_ODDS
        is_linked[self.rows] = (np.bincount(self.track) >= min(3, len(np.unique(cells["frame"]))))[self.track]
        unlinked, moving = (
            np.sum(is_sure & ~is_linked),
            np.sum((is_sure & is_linked)[self.rows] & is_moving[self.track]),
        )
        return float(unlinked / (unlinked + moving + _STRAYS))


def linked(
    cells: Array, is_certain: Array | bool, size_px: Array, clock: Clock, gaps: Gaps, lumens: Sequence[Lumen] = ()
) -> Linking:
    """The tracks through `CELL` records in a plane of this size. None of those that are certain is left out."""
    if not len(cells):
        return Linking.of([])
    ends, is_resting = _first_guess(cells, clock, lumens)
    false_cost = np.where(is_certain, np.inf, np.minimum(cells["log_odds"], _MOST_LOG_ODDS) - _EVEN_LOG_ODDS)

    def is_inner(ends: Ends, side: int) -> Array:
        """Whether the cell would have been seen in the frame before, or after."""
        beyond = (
            (ends.place + side * clock.interval_s * np.where(ends.flow, _LONG_JUMP * ends.flow, ends.velocity))
            * 2
            * RADIUS_PX
        )
        inset_px = np.min([beyond.real, beyond.imag, size_px[0] - beyond.real, size_px[1] - beyond.imag], axis=0)
        return np.asarray((inset_px > RADIUS_PX) & (cells["frame"] != cells["frame"][-1 if side > 0 else 0]))

    def assigned(first: Ends, last: Ends, birth_cost: Array | float, motion: Motion) -> Linking:
        birth, death = (birth_cost * np.where(is_inner(*end), 1, _AT_EDGE) for end in ((first, -1), (last, 1)))
        return Linking.of(link(Tracklets(first, last, false_cost, birth, death), motion))

    first_try = assigned(ends, ends, _LOOSE_BIRTH_COST, Motion(clock.interval_s, clock.interval_s))
    first, last = _with_motion(ends, is_resting, first_try, clock)
    goes_on = np.zeros(len(cells), bool)
    goes_on[first_try.rows[:-1][np.diff(first_try.track) == 0]] = True
    should_go_on = is_inner(last, 1) & (cells["log_odds"] > 0)
    rarity = np.log((1 + should_go_on.sum()) / (1 + np.sum(should_go_on & ~goes_on)))
    # Only where a track broke off is a long gap worth searching.
    longest_gap_s = gaps.after(last, clock.interval_s)
    is_plain = goes_on & ~(is_resting & ends.flow.any())  # a cell that jumps past may have led a still one's track off
    longest_gap_s[is_plain] = np.minimum(longest_gap_s[is_plain], 2 * clock.interval_s)
    birth_cost = np.full(len(cells), np.clip(_BIRTH_BASE + rarity, *_BIRTH_COSTS))
    persistence_s = np.inf
    if not (clock.is_video_rate or ends.flow.any()):
        persistence_s = _VELOCITY_STEPS * clock.interval_s  # a crawler's course holds no longer than it was watched
        first, last = (
            with_own_pace(one, first_try.rows, first_try.bounds(), side, clock.interval_s)
            for one, side in ((first, 1), (last, -1))
        )
        spreads = np.sqrt(np.maximum(first.diffusion, last.diffusion) * clock.interval_s)
        may_hide = (gaps.moving_s > 0) & are_meeting(cells["frame"], ends.place, spreads)
        longest_gap_s[may_hide] = np.maximum(longest_gap_s[may_hide], _HIDDEN_INTERVALS * clock.interval_s)
        birth_cost[may_hide] *= _BESIDE_ANOTHER
    return assigned(first, last, birth_cost, Motion(clock.interval_s, longest_gap_s, persistence_s=persistence_s))


def _first_guess(cells: Array, clock: Clock, lumens: Sequence[Lumen]) -> tuple[Ends, Array]:
    """The ends of each detection on its own, and whether it is at rest. The others go with the flow, or any way."""
    place, unknown = cells["place"] @ np.array([1, 1j]) / (2 * RADIUS_PX), np.zeros(len(cells))
    before, after = times_at_rest(cells["frame"], place)
    is_resting, is_arrested = before + after >= _LEAST_AT_REST, np.minimum(before, after) >= _LEAST_AT_REST
    flow = usual_steps(cells, ~is_resting & (cells["log_odds"] > 0), lumens) / clock.interval_s
    diffusion = np.where(is_resting | (flow != 0), _RESTING_STEP, _LOOSE_STEP) ** 2 / clock.interval_s
    flow[is_arrested] = 0  # or a cell that passes over it could take its place
    scatter = _SCATTER + _UNSURE_SCATTER / (1 + np.exp(cells["log_odds"].clip(max=20)))
    sizes, contrasts = _SIZE_WEIGHT * np.log(cells["radius"]), _CONTRAST_WEIGHT * np.log(cells["contrast"])
    appearance = np.column_stack([sizes, contrasts, _PROFILE_WEIGHT * cells["profile"]])
    time_s = clock.times_s[cells["frame"]]
    return Ends(time_s, place, unknown + 0j, unknown, flow, scatter, diffusion, appearance, unknown), is_resting


def _with_motion(ends: Ends, is_resting: Array, linking: Linking, clock: Clock) -> tuple[Ends, Ends]:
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
    misses, diffusion = np.abs(steps - persistence * expected), ends.diffusion.copy()
    for kind in (is_resting, ~is_resting & (ends.flow == 0)):  # in a flow, a step is wide along it alone
        if kind[rows[tails]].any():
            diffusion[kind] = (np.median(misses[kind[rows[tails]]]) / _MEDIAN_MISS) ** 2 / clock.interval_s

    def moving(velocity: Array, span_s: Array) -> Ends:
        known = ends._replace(velocity=ends.velocity.copy(), span_s=ends.span_s.copy(), diffusion=diffusion)
        known.velocity[rows[span_s > 0]], known.span_s[rows[span_s > 0]] = (
            persistence * velocity[span_s > 0],
            span_s[span_s > 0],
        )
        return known

    return moving(after, after_s), moving(before, before_s)
