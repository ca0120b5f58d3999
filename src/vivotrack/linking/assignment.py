"""The assignment. Each tracklet is false, or has at most one predecessor and one successor.

That is a flow of least cost, and also one bipartite matching: a row for each tracklet's end, and a column for each
tracklet's beginning. A tracklet that is matched to itself is false.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from vivotrack.core.arrays import Array
from vivotrack.core.threads import ahead
from vivotrack.linking.candidates import candidates
from vivotrack.linking.costs import link_costs
from vivotrack.linking.tracklets import Motion, Tracklets

_WINDOW_TRACKLETS, _LOOK_AHEAD_STARTS = 2000, 2  # the solver's time grows with the square of a window
_STEPS_PER_NAT = 1000  # whole numbers keep the solver from cycling on rounding errors
_NONE = -1


def link(tracklets: Tracklets, motion: Motion) -> list[Array]:
    """The tracks, each as the numbers of its tracklets in order of time. False tracklets are in none."""
    if not len(tracklets.false_cost):
        return []
    earlier, later, costs = _links(tracklets, motion)
    by_start = np.argsort(tracklets.first.time_s, kind="stable")
    rank = np.argsort(by_start)
    order = np.argsort(rank[later], kind="stable")
    earlier, later, costs = earlier[order], later[order], costs[order]
    successor, starts_s, later_rank = np.full(len(rank), _NONE), tracklets.first.time_s[by_start], rank[later]
    for start in range(0, len(rank), _WINDOW_TRACKLETS):
        settled = stop = min(start + _WINDOW_TRACKLETS, len(rank))
        for _ in range(_LOOK_AHEAD_STARTS):
            stop = int(np.searchsorted(starts_s, starts_s[min(stop, len(rank) - 1)], "right"))
        links = np.arange(*np.searchsorted(later_rank, (start, stop)))
        links = links[successor[earlier[links]] == _NONE]
        tails, heads = _solve(tracklets, by_start[start:stop], earlier[links], later[links], costs[links])
        successor[tails[rank[heads] < settled]] = heads[rank[heads] < settled]
    return _chains(successor, by_start)


def _links(tracklets: Tracklets, motion: Motion) -> tuple[Array, Array, Array]:
    """The pairs that cost less than a death and a birth, with their costs."""
    kept = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
    for earlier, later in ahead(candidates(tracklets, motion)):
        costs = link_costs(tracklets.last.take(earlier), tracklets.first.take(later), motion)
        pays = costs < tracklets.death_cost[earlier] + tracklets.birth_cost[later]
        kept.append((earlier[pays], later[pays], costs[pays]))
    earlier, later, costs = map(np.concatenate, zip(*kept, strict=True))
    return earlier, later, costs


def _solve(tracklets: Tracklets, new: Array, earlier: Array, later: Array, costs: Array) -> tuple[Array, Array]:
    """The matches among the new tracklets and the open ends that lead to them. The rest are births and deaths."""
    members = np.union1d(new, earlier)
    doubtful = new[np.isfinite(tracklets.false_cost[new])]
    tails, heads = (np.searchsorted(members, np.concatenate([side, doubtful])) for side in (earlier, later))
    weights = np.concatenate([costs, tracklets.false_cost[doubtful]]) - tracklets.birth_cost[members[heads]]
    tails, heads = _matched(tails, heads, weights - tracklets.death_cost[members[tails]], len(members))
    return members[tails], members[heads]


def _matched(rows: Array, columns: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """The matching of least weight, in which any row or column may be left over at no cost.

    Spare rows and columns make it a full matching of a square matrix, which SciPy solves many times faster.
    """
    each = np.arange(count)
    entries = np.r_[rows, each, count + each, count + columns], np.r_[columns, count + each, each, count + rows]
    steps = np.round(np.r_[weights, np.zeros(2 * count + len(weights))] * _STEPS_PER_NAT)
    graph = csr_array((steps - steps.min() + 1, np.array(entries, np.int32)), (2 * count, 2 * count))
    matches = min_weight_full_bipartite_matching(graph)[1][:count]
    return each[matches < count], matches[matches < count]


def _chains(successor: Array, by_start: Array) -> list[Array]:
    is_first = np.ones(len(successor), bool)
    is_first[successor[successor != _NONE]] = False  # a false tracklet follows itself
    chains, following = [], successor.tolist()
    for first in by_start[is_first[by_start]].tolist():
        chain = [first]
        while following[chain[-1]] != _NONE:
            chain.append(following[chain[-1]])
        chains.append(np.array(chain))
    return chains
