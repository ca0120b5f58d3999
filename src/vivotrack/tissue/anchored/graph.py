"""The neighbour graph: each node's supports, where they lie from it, and how well they have moved with it."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.anchored.nodes import (
    FAIR,
    LEAST_NEIGHBOURS,
    NEIGHBOUR_COUNT,
    REST_FRAMES,
    STRONG,
    SUPPORT_SLOTS,
    Index,
    Record,
)

_FIRST_MISFIT_PX2 = 0.3
_LATE_MISFIT_PX2 = 20.0  # a newcomer may be on an instrument, and has to earn its weight
_MISFIT_RISE = 0.1  # rates are per frame
_MISFIT_FALL = 0.05
_ANCHORED_LAYOUT_RATE = 0.03
_LAYOUT_RATE = 0.01
_OFFSET_MEMORY = 0.9
_OFFSET_RATE = 0.1
_OFFSET_VARIANCE_RATE = 0.1
_HYSTERESIS = 0.6  # a standing edge counts as this much nearer, in squared distance
_FORGETTING_FRAMES = 100


@step
def _own_coordinates(node: Record, other: Record) -> tuple[float, float]:
    """Where another node lies as seen from this one, with the turn and stretch of the tissue round it undone."""
    a, b, c, d = node.expected[2], node.expected[3], node.expected[4], node.expected[5]
    x, y = other.pose[0] - node.pose[0], other.pose[1] - node.pose[1]
    inverse = np.float32(1) / max(a * d - b * c, np.float32(1e-3))
    return inverse * (d * x - b * y), inverse * (a * y - c * x)


@step
def _learn_layout(nodes: Array, node: Record, edges: Record) -> None:
    """Slowly, so that the few frames in which an instrument drags a patch leave no mark."""
    frames = REST_FRAMES if node.anchor_correlation > STRONG else 1
    rate = node.steadiness * frames * (_ANCHORED_LAYOUT_RATE if node.anchor_correlation > FAIR else _LAYOUT_RATE)
    rise, fall = 1 - (1 - _MISFIT_RISE) ** frames, 1 - (1 - _MISFIT_FALL) ** frames
    for k in range(NEIGHBOUR_COUNT):
        if edges.support[k] >= 0 and nodes[edges.support[k]].trusted:
            u, v = _own_coordinates(node, nodes[edges.support[k]])
            du, dv = u - edges.u[k], v - edges.v[k]
            change = du * du + dv * dv - edges.misfit[k]
            edges.misfit[k] += (rise if change > 0 else fall) * change
            edges.u[k] += rate * du
            edges.v[k] += rate * dv


@kernel
def update(nodes: Array, edges: Array) -> None:
    """End a frame: visible nodes learn how they lie among their neighbours."""
    for i, node in enumerate(nodes):
        if not node.alive:
            continue
        node.age += 1
        node.frames_hidden = 0 if node.visible else node.frames_hidden + 1
        if node.resting:
            continue
        node.offset[0] *= _OFFSET_MEMORY
        node.offset[1] *= _OFFSET_MEMORY
        if not (node.visible and node.trusted):
            continue
        for k in range(4):
            node.seen_shape[k] = node.pose[2 + k]
        if node.neighbour_count >= LEAST_NEIGHBOURS:
            dx, dy = node.pose[0] - node.expected[0] - node.offset[0], node.pose[1] - node.expected[1] - node.offset[1]
            node.offset_variance += node.steadiness * _OFFSET_VARIANCE_RATE * (dx * dx + dy * dy - node.offset_variance)
            node.offset[0] += node.steadiness * _OFFSET_RATE * dx
            node.offset[1] += node.steadiness * _OFFSET_RATE * dy
        _learn_layout(nodes, node, edges[i])


@step
def _squared_distance(node: Record, other: Record) -> float:
    return (other.pose[0] - node.pose[0]) ** 2 + (other.pose[1] - node.pose[1]) ** 2


@step
def _nearness(slot: Index) -> float:
    """Some supports count as nearer than they are, so that every node has edges beyond any instrument's width."""
    return 1 / 16 if slot % 16 == 0 else 1 / 4 if slot % 4 == 0 else 1.0


@step
def _greatest(values: Array) -> int:
    best, greatest = 0, values[0]
    for k in range(len(values)):
        if values[k] > greatest:
            best, greatest = k, values[k]
    return best


@kernel
def connect(nodes: Array, edges: Array, chosen: Array, candidates: Array) -> None:
    """Connect the chosen nodes to the nearest candidate supports, in place of edges that are empty, far or stale."""
    remoteness, linked_to = np.empty(NEIGHBOUR_COUNT), np.full(SUPPORT_SLOTS, -1)
    table = np.empty((4, len(candidates)), np.float32)
    x, y, factor, offered = table[0], table[1], table[2], table[3]
    for n, slot in enumerate(candidates):
        x[n], y[n], factor[n] = nodes[slot].pose[0], nodes[slot].pose[1], _nearness(slot)
    for i in chosen:
        node, own = nodes[i], edges[i]
        for k in range(NEIGHBOUR_COUNT):
            slot, remoteness[k] = np.int64(own.support[k]), np.inf
            if slot >= 0:
                linked_to[slot] = i
                staleness = _HYSTERESIS + nodes[slot].frames_hidden / _FORGETTING_FRAMES
                remoteness[k] = staleness * _nearness(slot) * _squared_distance(node, nodes[slot])
        for n in range(len(candidates)):
            offered[n] = factor[n] * ((x[n] - node.pose[0]) ** 2 + (y[n] - node.pose[1]) ** 2)
        worst = _greatest(remoteness)
        for n, slot in enumerate(candidates):
            if offered[n] < remoteness[worst] and linked_to[slot] != i and slot != i:
                own.support[worst], remoteness[worst] = slot, offered[n]
                own.u[worst], own.v[worst] = _own_coordinates(node, nodes[slot])
                own.misfit[worst] = (
                    _FIRST_MISFIT_PX2 if node.frames_seen <= 1 and (node.visible or node.age == 0) else _LATE_MISFIT_PX2
                )
                worst = _greatest(remoteness)


@kernel
def disconnect(edges: Array, kept: Array) -> None:
    """Drop every edge to a support that is not kept."""
    for own in edges:
        for k in range(NEIGHBOUR_COUNT):
            own.support[k] = own.support[k] if kept[own.support[k]] else -1


@kernel
def crowded(nodes: Array, slots: Array, clearance_px: float) -> Array:
    """For each support, whether it is among `slots` and too near an older one of them."""
    too_near = np.zeros(SUPPORT_SLOTS, np.bool_)
    for count, i in enumerate(slots):
        for j in slots[:count]:
            if _squared_distance(nodes[i], nodes[j]) < clearance_px**2:
                too_near[i if nodes[i].age <= nodes[j].age else j] = True
    return too_near
