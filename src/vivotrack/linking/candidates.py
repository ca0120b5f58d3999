"""The few tracklets that could continue each one, from a spatial index."""

from itertools import count

import numpy as np
from scipy.spatial import KDTree

from vivotrack.core.arrays import Array
from vivotrack.linking.tracklets import Motion, Tracklets

_NEAREST = 4  # in each bin of time
_BINS_APART = 1e6  # further than any two places, so that one tree serves all bins


def candidates(tracklets: Tracklets, motion: Motion) -> tuple[Array, Array]:
    """Pairs of an earlier tracklet and a later one that begins near where the earlier was heading.

    Bins of time double in width with the gap, so that the pairs grow only with the logarithm of the longest.
    """
    first, last = tracklets.first, tracklets.last
    longest_gap_s = np.broadcast_to(motion.longest_gap_s, len(last.time_s))
    pairs = [np.empty((2, 0), int)]
    for level in count():
        width_s = motion.interval_s * 2**level
        searches = [
            (ahead, tails)
            for ahead in (range(-3, 4) if level == 0 else (-3, -2, 2, 3))
            if len(tails := _reaching(ahead, level, width_s, longest_gap_s, motion.longest_overlap_s))
        ]
        if not searches:
            break
        own_bin, bins = (np.floor((ends.time_s / motion.interval_s + 0.5) / 2**level) for ends in (last, first))
        tree = KDTree(_points(first.place, bins), balanced_tree=False, compact_nodes=False)
        for ahead, tails in searches:
            expected = last.place[tails] + last.velocity[tails] * ahead * width_s
            _, heads = tree.query(
                _points(expected, own_bin[tails] + ahead), _NEAREST, distance_upper_bound=_BINS_APART / 2
            )
            pairs.append(np.stack([np.repeat(tails, _NEAREST), heads.ravel()])[:, heads.ravel() < tree.n])
    earlier, later = np.divmod(np.unique(np.concatenate(pairs, axis=1).T @ (len(first.time_s), 1)), len(first.time_s))
    gap_s, slack_s = first.time_s[later] - last.time_s[earlier], motion.interval_s / 2
    is_timely = (gap_s <= longest_gap_s[earlier] + slack_s) & (gap_s > -motion.longest_overlap_s)
    is_timely &= (first.time_s[later] > first.time_s[earlier]) & (last.time_s[later] > last.time_s[earlier])
    return earlier[is_timely], later[is_timely]


def _reaching(ahead: int, level: int, width_s: float, longest_gap_s: Array, longest_overlap_s: float) -> Array:
    """The tracklets whose successor could lie in the bin that is so far ahead of their end's."""
    nearest_s = (abs(ahead) - (1 if level else 0.5)) * width_s
    limit_s = longest_gap_s if ahead >= 0 else np.full(len(longest_gap_s), longest_overlap_s)
    return np.flatnonzero(nearest_s < limit_s)


def _points(places: Array, bins: Array) -> Array:
    return np.column_stack([places.real, places.imag, bins * _BINS_APART])
