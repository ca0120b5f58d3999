"""Hand tracks from another program to the linker, so that a cell whose track is broken counts once."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.runs import spans
from vivotrack.linking import Ends, Gaps, Motion, Tracklets, link, velocities
from vivotrack.measures.rules import Rules
from vivotrack.measures.sightings import Sightings

_VELOCITY_S = 2.0  # a track's velocity at either end is taken over this long
_SCATTER_DIAMETERS = 0.1
_BIRTH_COST = 5.5


def joined(
    pieces: Sightings, rules: Rules, interval: float, split_off: Array
) -> tuple[Sightings, dict[int, list[int]]]:
    """Relabel each chain of tracks with the id of its first, and say which ids each cell is made of.

    The tracks whose ids are in `split_off` were begun by hand, and continue no other.
    """
    ids = pieces.track_id[pieces.first]
    cells = sorted(chain.tolist() for chain in _chains(pieces, rules, interval / rules.second, np.isin(ids, split_off)))
    members = {int(ids[chain[0]]): ids[chain].tolist() for chain in cells}
    if len(cells) == len(ids):
        return pieces, members
    first = pieces.first.copy()
    for earlier, later in (pair for chain in cells for pair in pairwise(chain)):  # of an overlap, the earlier is kept
        frames = pieces.frame[first[later] : pieces.last[later] + 1]
        first[later] += np.searchsorted(frames, pieces.frame[pieces.last[earlier]], side="right")
    order = [piece for chain in cells for piece in chain]
    counts = (pieces.last + 1 - first)[order]
    cell_ids = np.repeat([ids[chain[0]] for chain in cells for _ in chain], counts)
    return replace(pieces.take(spans(first[order], counts)), track_id=cell_ids), members


def _chains(pieces: Sightings, rules: Rules, interval_s: float, is_split_off: Array) -> list[Array]:
    count = len(pieces.first)
    if not rules.join_gap or count < 2:
        return list(np.arange(count)[:, None])
    time_s, place = pieces.time / rules.second, pieces.position / rules.diameter

    def ends(rows: Array, side: int) -> Ends:
        motion = velocities(rows, (pieces.first, pieces.last), time_s, place, side * _VELOCITY_S)
        return Ends(
            time_s[rows],
            place[rows],
            *motion,
            np.full(count, _SCATTER_DIAMETERS),
            np.zeros(count),
            np.empty((count, 0)),
            np.zeros(count),
        )

    first, last = ends(pieces.first, 1), ends(pieces.last, -1)
    gaps = Gaps(rules.join_gap / rules.second, rules.arrest_gap / rules.second)
    birth_cost, death_cost = np.where(is_split_off, -np.inf, _BIRTH_COST), np.full(count, _BIRTH_COST)
    motion = Motion(interval_s, gaps.after(last, interval_s), longest_overlap_s=gaps.moving_s)
    return link(Tracklets(first, last, np.full(count, np.inf), birth_cost, death_cost), motion)
