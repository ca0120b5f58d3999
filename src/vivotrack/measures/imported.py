"""Hand tracks from another program to the linker, so that a cell whose track is broken counts once."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.runs import spans
from vivotrack.linking import Gaps, join
from vivotrack.measures.rules import Rules
from vivotrack.measures.sightings import Sightings

_SCATTER_DIAMETERS = 0.1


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
    gaps = Gaps(rules.join_gap / rules.second, rules.arrest_gap / rules.second)
    return join(time_s, place, pieces.first, ~is_split_off, _SCATTER_DIAMETERS, interval_s, gaps)
