"""Predict the nodes in a new frame: the visible by the optical flow, and the hidden with the picture as a whole."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.core.motion import STIFFNESS, U, V, X, Y, fit_poses
from vivotrack.tissue.anchored.flow import FLOW_STEP_PX
from vivotrack.tissue.anchored.nodes import FAIR, GOOD, SUPPORT_SLOTS

_FLOW_VARIANCE_PX2 = 0.5  # gained in each frame
_HIDDEN_VARIANCE_PX2 = 1.0
_CUT_VARIANCE_PX2 = 30.0
_CUT_SHARE = 0.2  # if no more of the good matches last, the picture has jumped or been replaced
_LEAST_SUPPORTS = 12  # with fewer matches, the flow itself is sampled
_PROBES_ACROSS = 7
_STIFFNESS_PX2 = 25.0  # for each support, against a turn that rests on a small cluster
_REWEIGHTINGS, _LENIENCY = 5, 0.3
_FARTHEST_PX = 5000.0  # a camera that zooms in for ever would send hidden nodes to infinity
_GREATEST_ZOOM = 2.5  # since a node was last seen


@step
def _flowed(flow: Array, place: complex) -> complex:
    """Where a place of the last frame has gone."""
    column = int(min(max(place.real / FLOW_STEP_PX + 0.5, 0), flow.shape[1] - 1))
    row = int(min(max(place.imag / FLOW_STEP_PX + 0.5, 0), flow.shape[0] - 1))
    return place + complex(FLOW_STEP_PX * flow[row, column, 0], FLOW_STEP_PX * flow[row, column, 1])


@step
def _place(pose: Array) -> complex:
    return complex(np.float64(pose[0]), np.float64(pose[1]))


@step
def _square(z: complex) -> float:
    return z.real**2 + z.imag**2


@step
def _area(shape: Array) -> float:
    return shape[0] * shape[3] - shape[1] * shape[2]


@kernel
def follow_flow(flow: Array, nodes: Array) -> None:
    """Begin a frame: nodes that were visible are to be matched from where the flow takes them."""
    for node in nodes:
        if not node.alive:
            continue
        node.needs_match, node.trusted, node.last_correlation = node.visible, False, node.correlation
        node.correlation = node.information[0] = node.information[1] = node.information[2] = 0
        for k in range(6):
            node.start[k] = node.matched[k] = node.pose[k]
        if node.visible:
            place = _flowed(flow, _place(node.pose))
            node.start[0], node.start[1] = node.matched[0], node.matched[1] = place.real, place.imag
        else:
            node.anchor_correlation = 0


@kernel
def _is_cut(nodes: Array) -> bool:
    before = now = 0
    for node in nodes[:SUPPORT_SLOTS]:
        if node.visible and node.last_correlation > GOOD:
            before, now = before + 1, now + (node.correlation > GOOD)
    return before >= _LEAST_SUPPORTS and now < _CUT_SHARE * before


@step
def _set_pair(pairs: Array, k: int, before: complex, after: complex) -> None:
    pairs[U, k], pairs[V, k], pairs[X, k], pairs[Y, k] = before.real, before.imag, after.real, after.imag


@kernel
def _moves(flow: Array, nodes: Array) -> tuple[Array, int]:
    """Where well-matched supports were and are, as the pairs of `fit_poses`, and how many they are."""
    pairs, count = np.ones((6, SUPPORT_SLOTS), np.float32), 0
    for node in nodes[:SUPPORT_SLOTS]:
        if node.visible and node.correlation > FAIR:
            _set_pair(pairs, count, _place(node.pose), _place(node.matched))
            count += 1
    if count < _LEAST_SUPPORTS:
        pitch = FLOW_STEP_PX / (_PROBES_ACROSS + 3)
        for probe in range(_PROBES_ACROSS**2):
            row, column = divmod(probe, _PROBES_ACROSS)
            place = complex((column + 2) * pitch * flow.shape[1], (row + 2) * pitch * flow.shape[0])
            _set_pair(pairs, count, place, _flowed(flow, place))
            count += 1
    return pairs, count


def predict(flow: Array, nodes: Array) -> bool:
    """Set each node's `predicted` pose, and say whether the picture was cut. If so, all have to be found again."""
    common = np.array([[0, 0, 1, 0, 0, 1, 0]], np.float32)
    if not (cut := _is_cut(nodes)):
        pairs, count = _moves(flow, nodes)
        common[0, STIFFNESS] = _STIFFNESS_PX2 * count
        fit_poses(pairs, np.array([0, count]), common, _REWEIGHTINGS, _LENIENCY, True)
    x, y, a, _, c, _, _ = common[0].tolist()
    _predict(nodes, complex(a, c), complex(x, y), cut)
    return cut


@kernel
def _predict(nodes: Array, turn: complex, shift: complex, cut: bool) -> None:
    for node in nodes:
        if not node.alive:
            continue
        growth_px2 = _FLOW_VARIANCE_PX2 if node.visible else _HIDDEN_VARIANCE_PX2
        if cut and node.correlation < GOOD:
            node.visible, growth_px2 = False, _CUT_VARIANCE_PX2
            node.correlation = node.anchor_correlation = node.information[0] = node.information[1] = node.information[
                2
            ] = 0
        node.predicted_variance = node.variance + growth_px2
        place = _place(node.start) if node.visible else turn * _place(node.pose) + shift
        node.predicted[0] = min(max(place.real, -_FARTHEST_PX), _FARTHEST_PX)
        node.predicted[1] = min(max(place.imag, -_FARTHEST_PX), _FARTHEST_PX)
        area_change = _square(turn) * _area(node.pose[2:]) / _area(node.seen_shape)
        own_turn = turn if 1 / _GREATEST_ZOOM**2 < area_change < _GREATEST_ZOOM**2 else turn * (1 / abs(turn))
        for column in (2, 3):
            axis = own_turn * complex(np.float64(node.pose[column]), np.float64(node.pose[column + 2]))
            node.predicted[column], node.predicted[column + 2] = axis.real, axis.imag
