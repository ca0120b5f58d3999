"""Fuse each node's match with its supports' motion: they place it while it is hidden, and overrule a weak match."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.core.motion import STIFFNESS, TOLERANCE, VARIANCE, WORTH, U, V, X, Y, fit_poses
from vivotrack.tissue.anchored.nodes import (
    LEAST_NEIGHBOURS,
    LOST_VARIANCE_PX2,
    NEIGHBOUR_COUNT,
    REST_FRAMES,
    STRONG,
    Record,
)

# How much a neighbour weighs.
_TRUSTED_VARIANCE_PX2 = 2.0
_BEND = 0.01  # how far tissue departs from an affine map, per pixel of distance
_FALLOFF_PX = 40.0
_LOCALITY = 2.0  # squared distances count this much more for an visible, steady node
_MISFIT_KNEE_PX2 = 3.0  # past this the weight falls with the square, so far tissue outweighs a near instrument
_OUTLIER = 1.5  # squared miss over tolerance at which the weight halves
_REWEIGHTINGS = 3

# How their fit is combined with a node's own match.
_SHAPE_PRIOR = 100.0
_SHAPE_PULL = 0.3
_LEAST_VARIANCE_PX2 = 0.03
_FIT_VARIANCE_SHARE = 0.5
_OWN_MOTION = 0.1
_OFFSET_VARIANCE_GAIN = 0.15
_FLOW_DOUBT_PX2 = 1.0
_CONFLICT = 6.0  # squared Mahalanobis distance past which one of the two is wrong
_SURE = 0.8  # the correlation from which it is the neighbours who are wrong, unless something has moved in
_RETRY_PX = 1.5
_PRECISE_PX2 = 0.08
_GREATEST_AREA_CHANGE = 1000

_ONE = np.float32(1)


@step
def _fuse(node: Record, x: float, y: float, variance: float) -> float:
    """Place a node by its match and a prior. Returns how far they conflict, as a squared Mahalanobis distance."""
    xx, xy, yy = node.information[0], node.information[1], node.information[2]
    dx, dy = node.matched[0] - x, node.matched[1] - y
    pull_x, pull_y = xx * dx + xy * dy, xy * dx + yy * dy
    total_xx, total_yy = xx + 1 / variance, yy + 1 / variance
    determinant = total_xx * total_yy - xy * xy
    move_x, move_y = (total_yy * pull_x - xy * pull_y) / determinant, (total_xx * pull_y - xy * pull_x) / determinant
    node.pose[0], node.pose[1] = x + move_x, y + move_y
    node.variance = (total_xx + total_yy) / (2 * determinant)
    return (move_x * dx + move_y * dy) / variance


@step
def _gather(nodes: Array, node: Record, edges: Record, pairs: Array, start: int) -> int:
    """Collect the trusted neighbours, weighted by certainty, nearness and how well they have moved with this node."""
    count, carried = 0, node.predicted
    area = abs(carried[2] * carried[5] - carried[3] * carried[4])
    area *= np.float32(1 + _LOCALITY * node.steadiness * node.visible)
    for k in range(NEIGHBOUR_COUNT):
        other, n = nodes[max(edges.support[k], 0)], np.uint64(start + k)
        usable = other.trusted & (edges.support[k] >= 0)
        pairs[X, n], pairs[Y, n] = other.pose[0] - carried[0], other.pose[1] - carried[1]
        pairs[TOLERANCE, n], pairs[WORTH, n] = other.variance, usable
        count += usable
    for k in range(NEIGHBOUR_COUNT):
        n, distance2 = np.uint64(start + k), area * (edges.u[k] * edges.u[k] + edges.v[k] * edges.v[k])
        variance = pairs[TOLERANCE, n] + edges.misfit[k] + np.float32(_BEND**2) * distance2
        discord = _ONE + edges.misfit[k] / np.float32(_MISFIT_KNEE_PX2)
        remoteness = _ONE + distance2 / np.float32(_FALLOFF_PX**2)
        pairs[U, n], pairs[V, n], pairs[TOLERANCE, n] = edges.u[k], edges.v[k], np.float32(_OUTLIER) * variance
        pairs[WORTH, n] /= variance * discord * remoteness
    return count


@kernel
def _problems(nodes: Array, edges: Array, is_final: bool) -> tuple[Array, Array, Array]:
    """The slots of the nodes that need a fit, and for each the pairs and the prior of `fit_poses`."""
    slots, count = np.empty(len(nodes), np.int64), 0
    for i, node in enumerate(nodes):
        content = node.resting and node.variance < _PRECISE_PX2 if is_final else node.anchor_correlation > STRONG
        if node.alive and not content:
            slots[count], count = i, count + 1
    pairs, fits = np.empty((6, count * NEIGHBOUR_COUNT), np.float32), np.empty((count, VARIANCE + 1), np.float32)
    for n in range(count):
        node = nodes[slots[n]]
        node.neighbour_count = _gather(nodes, node, edges[slots[n]], pairs, n * NEIGHBOUR_COUNT)
        fits[n, STIFFNESS] = _SHAPE_PRIOR * min(1.0, LOST_VARIANCE_PX2 / node.predicted_variance)
        for k in range(2, 6):
            fits[n, k] = node.predicted[k]
    return slots[:count], pairs, fits


@step
def _expect(node: Record, fit: Array) -> None:
    """Take the neighbours' fit. A node that they cannot place, or on an instrument, is where it was predicted."""
    area = fit[2] * fit[5] - fit[3] * fit[4]
    is_sound = fit[VARIANCE] > 0 and 1 / _GREATEST_AREA_CHANGE < area < _GREATEST_AREA_CHANGE
    is_of_use = _FIT_VARIANCE_SHARE * fit[VARIANCE] < max(node.predicted_variance, LOST_VARIANCE_PX2)
    if (
        node.neighbour_count >= LEAST_NEIGHBOURS
        and is_sound
        and is_of_use
        and not (node.on_instrument and node.visible)
    ):
        for k in range(6):
            node.expected[k] = fit[k] + (node.predicted[k] if k < 2 else 0)
        node.expected_variance = _LEAST_VARIANCE_PX2 + _FIT_VARIANCE_SHARE * fit[VARIANCE]
    else:
        for k in range(6):
            node.expected[k] = node.predicted[k]
        node.expected_variance, node.neighbour_count = node.predicted_variance, 0


@step
def _fuse_with_expected(node: Record) -> None:
    """Weigh a node's match against what was expected."""
    x, y, variance = np.float64(node.expected[0]), np.float64(node.expected[1]), np.float64(node.expected_variance)
    guided = node.neighbour_count >= LEAST_NEIGHBOURS
    if guided:
        x, y, variance = x + node.offset[0], y + node.offset[1], variance + _OFFSET_VARIANCE_GAIN * node.offset_variance
        if node.visible:  # where the flow too departs from the neighbours, the tissue may be going its own way
            variance += _OWN_MOTION * node.steadiness * ((node.predicted[0] - x) ** 2 + (node.predicted[1] - y) ** 2)
    excess = _fuse(node, x, y, variance) / _CONFLICT
    overruled = excess > 1 and guided and node.correlation < 1 - (1 - _SURE) * node.steadiness
    if overruled:
        node.pose[0], node.pose[1] = x + (node.pose[0] - x) / excess, y + (node.pose[1] - y) / excess
        node.variance = variance
    elif excess > 1:
        _fuse(node, x, y, variance * excess)
    node.trusted = node.correlation > 0 and not overruled and node.variance < _TRUSTED_VARIANCE_PX2
    pull = _SHAPE_PULL if node.trusted else 1.0
    for k in range(2, 6):
        node.pose[k] = node.matched[k] + pull * (node.expected[k] - node.matched[k])
    area = node.pose[2] * node.pose[5] - node.pose[3] * node.pose[4]
    if not 1 / _GREATEST_AREA_CHANGE < area < _GREATEST_AREA_CHANGE:
        node.pose[2], node.pose[3], node.pose[4], node.pose[5] = 1, 0, 0, 1


@kernel
def fuse_with_prediction(nodes: Array) -> None:
    """Place each node by its match and its prediction, and say which can rest in this frame."""
    for node in nodes:
        if node.alive:
            _fuse(
                node,
                np.float64(node.predicted[0]),
                np.float64(node.predicted[1]),
                node.predicted_variance + _FLOW_DOUBT_PX2,
            )
            for k in range(2, 6):
                node.pose[k] = node.matched[k] if node.correlation > 0 else node.predicted[k]
            node.trusted = node.correlation > 0 and node.variance < _TRUSTED_VARIANCE_PX2
            anchored = node.visible and node.anchor_correlation > STRONG and node.frames_seen > REST_FRAMES
            node.resting = anchored and node.age % REST_FRAMES > 0


@kernel
def _apply_fits(nodes: Array, slots: Array, fits: Array) -> None:
    for n in range(len(slots)):
        node = nodes[slots[n]]
        _expect(node, fits[n])
        _fuse_with_expected(node)
        dx, dy = node.matched[0] - node.expected[0], node.matched[1] - node.expected[1]
        node.needs_match = not node.visible or dx * dx + dy * dy > _RETRY_PX**2
        for k in range(6):
            node.start[k] = node.expected[k]


def fuse_with_neighbours(nodes: Array, edges: Array, is_final: bool) -> None:
    """Place nodes by their match and their neighbours, and mark those that deserve a second try from there.

    Nodes that match their anchor strongly wait for the final pass, and skip that too while precise and resting.
    """
    slots, pairs, fits = _problems(nodes, edges, is_final)
    fit_poses(pairs, NEIGHBOUR_COUNT * np.arange(len(slots) + 1), fits, _REWEIGHTINGS, 0.0, False)
    _apply_fits(nodes, slots, fits)
