"""Cut what was followed wherever it is in doubt, and have the linker put whole tracks together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from vivotrack.cells.residual.encounters import Doubts, doubts_of
from vivotrack.cells.residual.placement import centred
from vivotrack.cells.residual.plausibility import LEAST_PROBABILITY, is_plausible, steady_part
from vivotrack.cells.residual.sightings import Sightings
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.cells.residual.whitening import DIAMETER_PX
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.linking import Gaps, Motion, Tracklets, link

_EVIDENCE_S = 0.1  # frames that are closer than this tell the same thing twice
_DUPLICATE_LOG_ODDS = -3.0
_BIRTH_COST, _CUT_COST = 5.0, 12.0  # a cell that was seen on both sides of a cut did not vanish there


class Claim(NamedTuple):
    """A click, and the cell that was under it."""

    cell_id: int
    frame: int
    place: Array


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
    followed = [one if one.rows["id"][0] in claimed else steady_part(one) for one in followed]
    followed = [centred(one) for one in followed if one.rows["id"][0] in claimed or is_plausible(one)]
    if not followed:
        return []
    start, stop = min(one.first for one in followed), max(one.last for one in followed)  # these cost no birth or death
    doubts = doubts_of(followed, claimed, clock)
    sightings = Sightings.of(followed)
    firsts = sightings.after_cuts(doubts)
    lasts = np.append(firsts[1:], len(sightings.rows)) - 1
    whole, (first_frames, last_frames) = sightings.whole[firsts], sightings.rows["frame"][[firsts, lasts]]
    parts = [followed[i].part(*span) for i, *span in np.column_stack([whole, first_frames, last_frames]).tolist()]
    false_cost = np.add.reduceat(_evidence(followed, doubts), firsts) * min(clock.interval_s / _EVIDENCE_S, 1)
    clicked_frames = np.array([claimed.get(one.rows["id"][0], -1) for one in followed])[whole]
    false_cost[(first_frames <= clicked_frames) & (clicked_frames <= last_frames)] = np.inf
    first, last = (sightings.ends(rows, side, clock, has_flow) for rows, side in ((firsts, 1), (lasts, -1)))
    birth_cost = np.where(first_frames > start, _BIRTH_COST, 0)
    death_cost = np.where(np.diff(whole, append=-1) == 0, _CUT_COST, _BIRTH_COST * (last_frames < stop))
    tracklets = Tracklets(first, last, false_cost, birth_cost, death_cost)
    longest_gap_s = gaps.after(tracklets.last, clock.interval_s)
    emerges, hides = (
        is_covered(DIAMETER_PX * ends.place.view(float).reshape(-1, 2)) for ends in (tracklets.first, tracklets.last)
    )
    longest_gap_s[hides] = np.maximum(longest_gap_s[hides], gaps.still_s * bool(gaps.moving_s))
    tracklets.birth_cost[emerges & (tracklets.birth_cost > 0)] = _CUT_COST
    motion = Motion(clock.interval_s, longest_gap_s)
    return [Tracklet.joined([parts[i] for i in chain]) for chain in link(tracklets, motion)]


def _evidence(followed: list[Tracklet], doubts: list[Doubts]) -> Array:
    """For each sighting, the log-odds that it is of a cell of its own."""
    probabilities = np.minimum([one.probability for one in followed], 0.99)
    log_odds = np.maximum(logit(probabilities) - logit(LEAST_PROBABILITY), 1)
    is_duplicate = [
        own.is_duplicate[one.sightings["frame"] - one.first] for one, own in zip(followed, doubts, strict=True)
    ]
    return np.where(np.concatenate(is_duplicate), _DUPLICATE_LOG_ODDS, log_odds.repeat([*map(len, is_duplicate)]))
