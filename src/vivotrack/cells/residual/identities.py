"""Cut what was followed wherever it is in doubt, and have the linker put whole tracks together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from vivotrack.cells.residual.encounters import Doubts, doubts_of
from vivotrack.cells.residual.placement import centred
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.cells.residual.whitening import DIAMETER_PX
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.linking import Ends, Gaps, Motion, Tracklets, link, velocities

_LEAST_PROBABILITY, _LEAST_FIT = 0.2, 0.3
_EVIDENCE_S = 0.1  # frames that are closer than this tell the same thing twice
_DUPLICATE_LOG_ODDS = -3.0
_BIRTH_COST, _CUT_COST = 5.0, 12.0  # a cell that was seen on both sides of a cut did not vanish there
_VELOCITY_S, _APPEARANCE_S = 2.0, 0.8  # over which an end's velocity and appearance are taken
_SCATTER, _OVERLAP_SCATTER = 0.08, 0.3  # in diameters
_SHAPE_WEIGHT, _ENERGY_WEIGHT, _LANE_WEIGHT = 1.4, 0.55, 2.0


class Claim(NamedTuple):
    """A click, and the cell that was under it."""

    cell_id: int
    frame: int
    place: Array


def is_plausible(tracklet: Tracklet) -> bool:
    """Whether the detector could take it for a cell, and its template mostly explains the picture.

    One that darts about has had its pick of the red cells' flicker, and must explain more.
    """
    fits, path = tracklet.sightings["fit"], tracklet.path
    darting = np.hypot(*np.diff(path, 2, axis=0).T).sum() / len(path) / DIAMETER_PX
    least_fit = _LEAST_FIT * (1 + min(2 * darting, 1))
    return tracklet.probability > _LEAST_PROBABILITY and bool(2 * np.count_nonzero(fits > least_fit) > len(fits))


def linked(
    followed: list[Tracklet],
    claims: list[Claim],
    clock: Clock,
    has_flow: bool,
    gaps: Gaps,
    is_covered: Callable[[Array], Array],
) -> list[Tracklet]:
    """Whole tracks. Every claimed cell is in one. `is_covered` tells the places at which something may hide a cell."""
    claimed = {claim.cell_id: claim.frame for claim in claims}
    followed = [centred(one) for one in followed if one.rows["id"][0] in claimed or is_plausible(one)]
    if not followed:
        return []
    start, stop = followed[0].first, max(one.last for one in followed)  # cells need no birth or death there
    parts: list[Tracklet] = []
    described = []
    for whole, doubts in zip(followed, doubts_of(followed, claimed, clock), strict=True):
        frames = whole.sightings["frame"]
        firsts = np.union1d(0, frames.searchsorted(list(doubts.cuts), "right") % len(frames))
        lasts = np.append(firsts[1:], len(frames)) - 1
        parts += [whole.part(first, last) for first, last in zip(frames[firsts], frames[lasts], strict=True)]
        false_cost = _evidence(whole, doubts, firsts, clock)
        if (clicked_frame := claimed.get(whole.rows["id"][0])) is not None:
            false_cost[frames[firsts].searchsorted(clicked_frame, "right") - 1] = np.inf
        first, last = (_ends(whole, rows, side, clock, has_flow) for rows, side in ((firsts, 1), (lasts, -1)))
        birth_cost = np.where(frames[firsts] > start, _BIRTH_COST, 0)
        death_cost = np.where(lasts < len(frames) - 1, _CUT_COST, _BIRTH_COST * (whole.last < stop))
        described.append(Tracklets(first, last, false_cost, birth_cost, death_cost))
    tracklets = Tracklets.together(described)
    longest_gap_s = gaps.after(tracklets.last, clock.interval_s)
    emerges, hides = (
        is_covered(DIAMETER_PX * ends.place.view(float).reshape(-1, 2)) for ends in (tracklets.first, tracklets.last)
    )
    longest_gap_s[hides] = np.maximum(longest_gap_s[hides], gaps.still_s * bool(gaps.moving_s))
    tracklets.birth_cost[emerges & (tracklets.birth_cost > 0)] = _CUT_COST
    motion = Motion(clock.interval_s, longest_gap_s)
    return [Tracklet.joined([parts[i] for i in chain]) for chain in link(tracklets, motion)]


def _evidence(whole: Tracklet, doubts: Doubts, firsts: Array, clock: Clock) -> Array:
    """The log-odds that each part is a cell of its own."""
    log_odds = max(logit(min(whole.probability, 0.99)) - logit(_LEAST_PROBABILITY), 1)
    each = np.where(doubts.is_duplicate[whole.sightings["frame"] - whole.first], _DUPLICATE_LOG_ODDS, log_odds)
    return np.asarray(np.add.reduceat(each, firsts) * min(clock.interval_s / _EVIDENCE_S, 1))


def _ends(whole: Tracklet, rows: Array, side: int, clock: Clock, has_flow: bool) -> Ends:
    """At these sightings, from what comes after them if `side` is 1 and before them if it is -1."""
    seen, checks = whole.sightings, whole.checks
    time_s, place = clock.times_s[seen["frame"]], seen["place"] @ np.array([1, 1j]) / DIAMETER_PX
    velocity, span_s = velocities(rows, (0, len(seen) - 1), time_s, place, side * _VELOCITY_S)
    lanes = np.interp(checks["frame"], seen["frame"], place.imag)
    inward_s = side * (checks["frame"] - seen["frame"][rows, None]) * clock.interval_s
    # What was seen clear of other cells counts most, and the far side of the cut only if there is nothing else.
    weights = checks["trust"] * (np.exp(-np.abs(inward_s) / _APPEARANCE_S) * np.where(inward_s >= 0, 1, 1e-4) + 1e-12)
    weights /= weights.sum(axis=1, keepdims=True)
    coefficients = weights @ checks["coefficients"]
    energy = np.vecdot(coefficients, coefficients)[:, None] + 1e-30
    appearance = [_SHAPE_WEIGHT * coefficients / np.sqrt(energy), _ENERGY_WEIGHT * np.log(energy)]
    appearance.append(_LANE_WEIGHT * has_flow * (weights @ lanes)[:, None])
    scatter = _SCATTER + _OVERLAP_SCATTER * seen["overlap"][rows]
    return Ends(
        time_s[rows],
        place[rows],
        velocity.real + 0j if has_flow else velocity,
        span_s,
        np.zeros(len(rows)),
        scatter,
        np.zeros(len(rows)),
        np.hstack(appearance),
        seen["id"][rows],
    )
