"""The few tracklets that could continue each one, from a spatial index."""

from collections.abc import Iterator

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

    Where nothing begins for a while, as over missing frames, the first time after that has a bin to itself: in a wide
    one, a cell's later detections would crowd out its next.
    """
    first, last = tracklets.first, tracklets.last
    longest_gap_s = np.broadcast_to(motion.longest_gap_s, len(last.time_s)) + motion.interval_s / 2
    starts, ends = (np.round(side.time_s / motion.interval_s).astype(int) for side in (first, last))
    times = np.append(np.unique(starts), ends.min())  # the last is for ends after which nothing begins: no wait
    resumes = times[times[:-1].searchsorted(ends, "right")]
    waits_s = (resumes - ends) * motion.interval_s
    if (is_waiting := (resumes - ends > _NEAR_INTERVALS) & (waits_s < longest_gap_s)).any():
        tails = np.flatnonzero(is_waiting)
        heads = np.flatnonzero(np.isin(starts, resumes[tails]))
        resumed = KDTree(_points(first.place[heads], starts[heads]))
        earlier, later = _near_courses(resumed, last.take(tails), waits_s[tails], resumes[tails], motion)
        yield _timely(tracklets, motion, longest_gap_s, tails[earlier], heads[later])
    furthest_s = max(longest_gap_s.max(), motion.longest_overlap_s)
    furthest_frames = int(min(furthest_s / motion.interval_s + 1, np.ptp([starts, ends])))
    for level, bins_ahead in enumerate(_levels(furthest_frames, motion)):
        tree, width_s = None, motion.interval_s * 2**level
        for ahead, parity in bins_ahead:
            is_own = parity is None or (ends >> level) % 2 == parity
            limit_s = longest_gap_s if ahead >= 0 else np.full(len(ends), motion.longest_overlap_s)
            tails = np.flatnonzero(is_own & ((abs(ahead) - 1) * width_s < limit_s) & (limit_s > 0))
            for some in np.split(tails, range(_AT_ONCE, len(tails), _AT_ONCE)) if len(tails) else ():
                tree = tree or KDTree(_points(first.place, starts >> level), balanced_tree=False, compact_nodes=False)
                bins = (ends[some] >> level) + ahead
                earlier, later = _near_courses(tree, last.take(some), ahead * width_s, bins, motion)
                is_new = ~is_waiting[earlier := some[earlier]] | (starts[later] != resumes[earlier])
                yield _timely(tracklets, motion, longest_gap_s, earlier[is_new], later[is_new])


def _levels(furthest_frames: int, motion: Motion) -> list[list[tuple[int, int | None]]]:
    """For each width of bin, which to search: how many ahead, and the parity of a tail's own bin if that matters.

    Bins double in width with the gap, so that the pairs grow only with the logarithm of the longest; an outermost one
    is left to the next width if it is half of a bin there. But if cells turn while unseen, each frame has its own: the
    place is then so unsure that the nearest few of a wide bin would all be of some other cell.
    """
    if np.isfinite(motion.persistence_s):
        return [[(ahead, None) for ahead in range(-furthest_frames, furthest_frames + 1)]]
    outer = [(-3, 1), (-2, None), (2, None), (3, 0)]
    return [[*outer[:2], (-1, None), (0, None), (1, None), *outer[2:]], *[outer] * furthest_frames.bit_length()]


def _near_courses(tree: KDTree, tails: Ends, gap_s: Array | float, bins: Array, motion: Motion) -> tuple[Array, Array]:
    """Pairs of a tail's number and a point of the tree, near its own course or at one of some jumps down the flow."""
    courses = [tails.velocity, *(share * tails.flow for share in _JUMPS if tails.flow.any())]
    on_course_s = np.minimum(gap_s, motion.persistence_s)
    expected = np.stack([_points(tails.place + course * on_course_s, bins) for course in courses], axis=1)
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
