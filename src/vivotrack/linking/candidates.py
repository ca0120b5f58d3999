"""The few tracklets that could continue each one, from a spatial index."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy.spatial import KDTree

from vivotrack.core.arrays import Array
from vivotrack.linking.tracklets import Ends, Motion, Tracklets

_NEAREST = 4  # in each bin of time
_NEAR_INTERVALS = 3  # up to which a bin holds one or two frames
_JUMPS = (0.7, 1.5, 2.5, 4.0)  # as shares of the usual one
_BINS_APART = 1e6  # further than any two places, so that one tree serves all bins
_AT_ONCE = 20_000


def candidates(tracklets: Tracklets, motion: Motion) -> Iterator[tuple[Array, Array]]:
    """Pairs of an earlier tracklet and a later one that begins near where the earlier was heading, some at a time.

    Bins of time double in width with the gap, so that the pairs grow only with the logarithm of the longest. Where
    nothing begins for a while, as over missing frames, the first time after that has a bin to itself: in a wide one,
    a cell's later detections would crowd out its next.
    """
    first, last = tracklets.first, tracklets.last
    longest_gap_s = np.broadcast_to(motion.longest_gap_s, len(last.time_s)) + motion.interval_s / 2
    starts, ends = (np.round(side.time_s / motion.interval_s).astype(int) for side in (first, last))
    resumes = np.append(times := np.unique(starts), ends.min())[times.searchsorted(ends, "right")]
    waits_s = (resumes - ends) * motion.interval_s
    if (is_waiting := (resumes - ends > _NEAR_INTERVALS) & (waits_s < longest_gap_s)).any():
        tails = np.flatnonzero(is_waiting)
        heads = np.flatnonzero(np.isin(starts, resumes[tails]))
        resumed = KDTree(_points(first.place[heads], starts[heads]))
        earlier, later = _near_courses(resumed, last.take(tails), waits_s[tails], resumes[tails])
        yield _timely(tracklets, motion, longest_gap_s, tails[earlier], heads[later])
    for level in count():
        tree, width_s = None, motion.interval_s * 2**level
        for ahead in range(-3, 4) if level == 0 else (-3, -2, 2, 3):
            is_own = (abs(ahead) < 3) | ((ends >> level) % 2 == (ahead < 0))  # else the next level takes that bin
            limit_s = longest_gap_s if ahead >= 0 else motion.longest_overlap_s
            tails = np.flatnonzero(is_own & ((abs(ahead) - 1) * width_s < limit_s) & (np.asarray(limit_s) > 0))
            for some in np.split(tails, range(_AT_ONCE, len(tails), _AT_ONCE)) if len(tails) else ():
                tree = tree or KDTree(_points(first.place, starts >> level), balanced_tree=False, compact_nodes=False)
                earlier, later = _near_courses(tree, last.take(some), ahead * width_s, (ends[some] >> level) + ahead)
                is_new = ~is_waiting[earlier := some[earlier]] | (starts[later] != resumes[earlier])
                yield _timely(tracklets, motion, longest_gap_s, earlier[is_new], later[is_new])
        if tree is None:
            return


def _near_courses(tree: KDTree, tails: Ends, gap_s: Array | float, bins: Array) -> tuple[Array, Array]:
    """Pairs of a tail's number and a point of the tree, near its own course or at one of some jumps down the flow."""
    courses = [tails.velocity, *(share * tails.flow for share in _JUMPS if tails.flow.any())]
    expected = np.stack([_points(tails.place + course * gap_s, bins) for course in courses], axis=1)
    heads = np.sort(tree.query(expected, _NEAREST, distance_upper_bound=_BINS_APART / 2)[1].reshape(len(bins), -1))
    is_new = (heads < tree.n) & (np.diff(heads, prepend=-1) > 0)
    return np.nonzero(is_new)[0], heads[is_new]


def _timely(
    tracklets: Tracklets, motion: Motion, longest_gap_s: Array, earlier: Array, later: Array
) -> tuple[Array, Array]:
    starts_s, ends_s = tracklets.first.time_s, tracklets.last.time_s
    gap_s = starts_s[later] - ends_s[earlier]
    is_timely = (gap_s < longest_gap_s[earlier]) & (gap_s > -motion.longest_overlap_s)
    is_timely &= (starts_s[later] > starts_s[earlier]) & (ends_s[later] > ends_s[earlier])
    return earlier[is_timely], later[is_timely]


def _points(places: Array, bins: Array) -> Array:
    return np.column_stack([places.real, places.imag, bins * _BINS_APART])
