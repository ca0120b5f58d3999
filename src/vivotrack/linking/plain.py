"""Join tracks of which only the times and places are known."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.linking.assignment import link
from vivotrack.linking.tracklets import Ends, Gaps, Motion, Tracklets, velocities

_VELOCITY_S = 2.0  # a track's velocity at either end is taken over this long
_BIRTH_COST = 5.5


def join(
    time_s: Array, place: Array, first: Array, may_continue: Array, scatter: float, interval_s: float, gaps: Gaps
) -> list[Array]:
    """Chains of the numbers of tracks, whose rows stand one track after another, each from its `first`.

    A track continues another only where `may_continue`. `scatter` is the standard error of a place.
    """
    count, last = len(first), np.append(first[1:], len(place)) - 1

    def ends(rows: Array, side: int) -> Ends:
        motion, nothing = velocities(rows, (first, last), time_s, place, side * _VELOCITY_S), np.zeros(count)
        appearance = np.empty((count, 0))
        return Ends(time_s[rows], place[rows], *motion, nothing, nothing + scatter, nothing, appearance, nothing)

    heads, tails = ends(first, 1), ends(last, -1)
    birth_cost, death_cost = np.where(may_continue, _BIRTH_COST, -np.inf), np.full(count, _BIRTH_COST)
    motion = Motion(interval_s, gaps.after(tails, interval_s), longest_overlap_s=gaps.moving_s)
    return link(Tracklets(heads, tails, np.full(count, np.inf), birth_cost, death_cost), motion)
