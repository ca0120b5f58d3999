"""Join the pieces of a broken track, so that one cell counts once and one arrest stays one."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.chains import chains
from vivotrack.measures.rules import Rules
from vivotrack.measures.sightings import Sightings, ratio, spans

END_STRETCH_S = 2.0  # a piece's velocity at either end is taken over this long
REACH_DIAMETERS = 0.5  # two cells cannot lie this close without overlapping
PACE_DOUBT = 0.8  # rolling is jerky: in a gap a cell may cover this much more or less than predicted
HEADING_DOUBT = 0.2  # and may stray this much of it sideways, as in a bend


def join_pieces(pieces: Sightings, rules: Rules, split_off: Array) -> tuple[Sightings, dict[int, list[int]]]:
    """Relabel each chain of pieces with the id of its first, and say which ids each cell is made of.

    The tracks whose ids are in `split_off` were begun by hand, and continue no other.
    """
    cells = chains(len(pieces.first), _links(pieces, rules, split_off))
    ids = pieces.track_id[pieces.first].tolist()
    members = {ids[chain[0]]: [ids[piece] for piece in chain] for chain in cells}
    if len(cells) == len(ids):
        return pieces, members
    first = pieces.first.copy()
    for earlier, later in (
        link for chain in cells for link in pairwise(chain)
    ):  # where two pieces overlap, the earlier one is kept
        frames = pieces.frame[first[later] : pieces.last[later] + 1]
        first[later] += np.searchsorted(frames, pieces.frame[pieces.last[earlier]], side="right")
    order = [piece for chain in cells for piece in chain]
    counts = (pieces.last + 1 - first)[order]
    cell_ids = np.repeat([ids[chain[0]] for chain in cells for _ in chain], counts)
    return replace(pieces.take(spans(first[order], counts)), track_id=cell_ids), members


def _links(pieces: Sightings, rules: Rules, split_off: Array) -> list[tuple[int, int]]:
    """Each piece with each that could continue it, the best fits first."""
    if not rules.join_gap:
        return []
    earlier, later = _pairs_close_in_time(pieces, rules)
    misfit, cost = _misfit(pieces, earlier, later, rules)
    fitting = np.flatnonzero((misfit < 1) & ~np.isin(pieces.track_id[pieces.first], split_off)[later])
    best_first = fitting[np.argsort(cost[fitting], kind="stable")]
    return list(zip(earlier[best_first].tolist(), later[best_first].tolist(), strict=True))


def _pairs_close_in_time(pieces: Sightings, rules: Rules) -> tuple[Array, Array]:
    starts, ends = pieces.time[pieces.first], pieces.time[pieces.last]
    by_start = np.argsort(starts, kind="stable")
    low = np.searchsorted(starts[by_start], ends - rules.join_gap)
    high = np.searchsorted(starts[by_start], ends + max(rules.join_gap, rules.arrest_gap), side="right")
    earlier, later = np.repeat(np.arange(len(ends)), high - low), by_start[spans(low, high - low)]
    in_order = (starts[later] > starts[earlier]) & (ends[later] > ends[earlier])
    return earlier[in_order], later[in_order]


def _misfit(pieces: Sightings, earlier: Array, later: Array, rules: Rules) -> tuple[Array, Array]:
    """How far each later piece starts from where the earlier should be by then, where under 1 is a fit; and a cost.

    The cost ranks the fits. It also grows with the gap, so that no piece is skipped, and with a change of velocity.
    """
    time, position, first, last = pieces.time, pieces.position, pieces.first, pieces.last
    stretch = END_STRETCH_S * rules.second
    before_end = np.maximum(np.searchsorted(pieces.clock, pieces.clock[last] - stretch, side="right") - 1, first)
    after_start = np.minimum(np.searchsorted(pieces.clock, pieces.clock[first] + stretch), last)
    moved = (position[last] - position[before_end])[earlier], (position[after_start] - position[first])[later]
    taken = (time[last] - time[before_end])[earlier], (time[after_start] - time[first])[later]
    velocity = ratio(np.add(*moved), np.add(*taken), 0)

    gap = time[first[later]] - time[last[earlier]]
    # An overlap needs no prediction: compare the two pieces at the time when the later one starts.
    meeting = np.searchsorted(pieces.clock, pieces.clock[last[earlier]] + np.minimum(gap, 0) - 1e-6)
    is_still = (abs(velocity) < rules.slowest_rolling) & (np.add(*taken) >= stretch)
    predicted = np.where(is_still, 0, velocity * (time[first[later]] - time[meeting]))
    error = (position[first[later]] - position[meeting] - predicted) * np.exp(-1j * np.angle(velocity))
    reach = REACH_DIAMETERS * rules.diameter
    misfit = np.hypot(
        error.real / (reach + PACE_DOUBT * abs(predicted)), error.imag / (reach + HEADING_DOUBT * abs(predicted))
    )
    misfit[gap > np.where(is_still, max(rules.arrest_gap, rules.join_gap), rules.join_gap)] = np.inf
    pace_change = abs(moved[0] - velocity * taken[0]) / (reach + abs(velocity) * np.minimum(*taken))
    return misfit, misfit + pace_change + abs(gap) / rules.join_gap
