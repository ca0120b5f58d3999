"""Let each node lean on its supports: they place it while it is hidden, and overrule a weak match."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.anchored.nodes import LEAST_GUIDES, LOST_VARIANCE_PX2, REST_FRAMES, STRONG, TIE_COUNT, Record

# How much a neighbour's word is worth.
_TRUSTED_VARIANCE_PX2 = 2.0
_BEND = 0.02  # how far tissue departs from an affine map, per pixel of distance
_FALLOFF_PX = 40.0
_NEARSIGHTEDNESS = 2.0  # squared distances count this much more for an untroubled node in sight
_MISFIT_KNEE_PX2 = 3.0  # past this the weight falls with the square, so far tissue outweighs a near instrument
_OUTLIER = 1.5  # squared miss over tolerance at which the weight halves
_REWEIGHTINGS = 3

# How their fit is combined with a node's own match.
_SHAPE_PRIOR = 100.0
_RIGIDITY_PX2 = 4.0
_SHAPE_PULL = 0.3
_LEAST_VARIANCE_PX2 = 0.03
_FIT_VARIANCE_SHARE = 0.5
_OWN_MOTION = 0.1
_SLACK_GAIN = 0.5
_FLOW_DOUBT_PX2 = 1.0
_CONFLICT = 6.0  # squared Mahalanobis distance past which one of the two is wrong
_SURE = 0.8  # the likeness from which it is the neighbours who are wrong, unless something has moved in
_RETRY_PX = 1.5
_PRECISE_PX2 = 0.08
_GREATEST_AREA_CHANGE = 1000

_ZERO, _ONE = np.float32(0), np.float32(1)
_FIT = np.dtype([(name, "f4", TIE_COUNT) for name in ("u", "v", "x", "y", "tolerance", "worth", "weight")], align=True)


def workspace() -> Array:
    """Scratch memory for the kernels."""
    return np.zeros(1, _FIT)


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
def _gather(nodes: Array, node: Record, ties: Record, fit: Record) -> int:
    """Collect the trusted neighbours, weighted by certainty, nearness and how well they have moved with this node."""
    count, carried = 0, node.carried
    area = abs(carried[2] * carried[5] - carried[3] * carried[4])
    area *= np.float32(1 + _NEARSIGHTEDNESS * node.calm * node.visible)
    for k in range(TIE_COUNT):
        other = nodes[max(ties.support[k], 0)]
        usable = other.trusted & (ties.support[k] >= 0)
        fit.x[k], fit.y[k], fit.tolerance[k] = other.pose[0] - carried[0], other.pose[1] - carried[1], other.variance
        fit.worth[k] = usable
        count += usable
    for k in range(TIE_COUNT):
        fit.u[k], fit.v[k] = ties.u[k], ties.v[k]
        distance2 = area * (ties.u[k] * ties.u[k] + ties.v[k] * ties.v[k])
        fit.tolerance[k] += ties.misfit[k] + np.float32(_BEND**2) * distance2
        discord = _ONE + ties.misfit[k] / np.float32(_MISFIT_KNEE_PX2)
        remoteness = _ONE + distance2 / np.float32(_FALLOFF_PX**2)
        fit.worth[k] = fit.weight[k] = fit.worth[k] / (fit.tolerance[k] * discord * remoteness)
    return count


@step
def _fit_affine(node: Record, fit: Record) -> None:
    """Set `expected` by a robust affine map from the node's own coordinates to where its neighbours are now."""
    carried = node.carried
    shape_prior = _SHAPE_PRIOR * min(1.0, LOST_VARIANCE_PX2 / node.carried_variance)
    for _ in range(_REWEIGHTINGS):
        total = mean_u = mean_v = mean_x = mean_y = uu = uv = vv = ux = vx = uy = vy = _ZERO
        for k in range(TIE_COUNT):
            weight, u, v, x, y = fit.weight[k], fit.u[k], fit.v[k], fit.x[k], fit.y[k]
            total, mean_u, mean_v = total + weight, mean_u + weight * u, mean_v + weight * v
            mean_x, mean_y = mean_x + weight * x, mean_y + weight * y
            uu, uv, vv = uu + weight * u * u, uv + weight * u * v, vv + weight * v * v
            ux, vx, uy, vy = ux + weight * u * x, vx + weight * v * x, uy + weight * u * y, vy + weight * v * y
        mean_u, mean_v, mean_x, mean_y = mean_u / total, mean_v / total, mean_x / total, mean_y / total
        stiffness = np.float32(shape_prior + _RIGIDITY_PX2 * total)  # toward the carried shape
        uu += stiffness - total * mean_u * mean_u
        vv += stiffness - total * mean_v * mean_v
        uv -= total * mean_u * mean_v
        ux += stiffness * carried[2] - total * mean_u * mean_x
        vx += stiffness * carried[3] - total * mean_v * mean_x
        uy += stiffness * carried[4] - total * mean_u * mean_y
        vy += stiffness * carried[5] - total * mean_v * mean_y
        inverse = _ONE / (uu * vv - uv * uv)
        a, b = inverse * (vv * ux - uv * vx), inverse * (uu * vx - uv * ux)
        c, d = inverse * (vv * uy - uv * vy), inverse * (uu * vy - uv * uy)
        x, y = mean_x - a * mean_u - b * mean_v, mean_y - c * mean_u - d * mean_v
        scatter = _ZERO
        for k in range(TIE_COUNT):
            dx, dy = x + a * fit.u[k] + b * fit.v[k] - fit.x[k], y + c * fit.u[k] + d * fit.v[k] - fit.y[k]
            scatter += fit.weight[k] * (dx * dx + dy * dy)
            fit.weight[k] = fit.worth[k] / (_ONE + (dx * dx + dy * dy) / (np.float32(_OUTLIER) * fit.tolerance[k]))
    leverage = 1 / total + inverse * (vv * mean_u * mean_u - 2 * uv * mean_u * mean_v + uu * mean_v * mean_v)
    if not (leverage > 0 and 1 / _GREATEST_AREA_CHANGE < a * d - b * c < _GREATEST_AREA_CHANGE):
        node.guides = 0
        return
    node.expected[0], node.expected[1] = carried[0] + x, carried[1] + y
    node.expected[2], node.expected[3], node.expected[4], node.expected[5] = a, b, c, d
    node.expected_variance = _LEAST_VARIANCE_PX2 + _FIT_VARIANCE_SHARE * (leverage + scatter / (2 * total))


@step
def _expect(nodes: Array, node: Record, ties: Record, fit: Record) -> None:
    """Ask the neighbours. Without enough of them, a node is expected where it was carried."""
    for k in range(6):
        node.expected[k] = node.carried[k]
    node.expected_variance = node.carried_variance
    node.guides = _gather(nodes, node, ties, fit)
    if node.guides >= LEAST_GUIDES:
        _fit_affine(node, fit)


@step
def _settle(node: Record) -> None:
    """Weigh a node's match against what was expected."""
    x, y, variance = np.float64(node.expected[0]), np.float64(node.expected[1]), np.float64(node.expected_variance)
    guided = node.guides >= LEAST_GUIDES
    if guided:
        x, y, variance = x + node.offset[0], y + node.offset[1], variance + _SLACK_GAIN * node.slack
        if node.visible:  # where the flow too departs from the neighbours, the tissue may be going its own way
            variance += _OWN_MOTION * node.calm * ((node.carried[0] - x) ** 2 + (node.carried[1] - y) ** 2)
    excess = _fuse(node, x, y, variance) / _CONFLICT
    overruled = excess > 1 and guided and node.likeness < 1 - (1 - _SURE) * node.calm
    if overruled:
        node.pose[0], node.pose[1] = x + (node.pose[0] - x) / excess, y + (node.pose[1] - y) / excess
        node.variance = variance
    elif excess > 1:
        _fuse(node, x, y, variance * excess)
    node.trusted = node.likeness > 0 and not overruled and node.variance < _TRUSTED_VARIANCE_PX2
    pull = _SHAPE_PULL if node.trusted else 1.0
    for k in range(2, 6):
        node.pose[k] = node.matched[k] + pull * (node.expected[k] - node.matched[k])
    area = node.pose[2] * node.pose[5] - node.pose[3] * node.pose[4]
    if not 1 / _GREATEST_AREA_CHANGE < area < _GREATEST_AREA_CHANGE:
        node.pose[2], node.pose[3], node.pose[4], node.pose[5] = 1, 0, 0, 1


@kernel
def stand_alone(nodes: Array) -> None:
    """Place each node by its match and where it was carried, and say which can rest in this frame."""
    for node in nodes:
        if node.alive:
            _fuse(
                node, np.float64(node.carried[0]), np.float64(node.carried[1]), node.carried_variance + _FLOW_DOUBT_PX2
            )
            for k in range(2, 6):
                node.pose[k] = node.matched[k] if node.likeness > 0 else node.carried[k]
            node.trusted = node.likeness > 0 and node.variance < _TRUSTED_VARIANCE_PX2
            anchored = node.visible and node.anchor_likeness > STRONG and node.frames_seen > REST_FRAMES
            node.resting = anchored and node.age % REST_FRAMES > 0


@kernel
def lean(nodes: Array, ties: Array, fits: Array, last_word: bool) -> None:
    """Place nodes by their match and their neighbours, and mark those that deserve a second try from there.

    Nodes that match their anchor strongly wait for the last word, and skip that too while precise and resting.
    """
    leaning = np.empty(len(nodes), np.bool_)
    for i, node in enumerate(nodes):
        content = node.resting and node.variance < _PRECISE_PX2 if last_word else node.anchor_likeness > STRONG
        leaning[i] = node.alive and not content
        if leaning[i]:
            _expect(nodes, node, ties[i], fits[0])
    for i, node in enumerate(nodes):
        if leaning[i]:
            _settle(node)
            dx, dy = node.matched[0] - node.expected[0], node.matched[1] - node.expected[1]
            node.doubtful = not node.visible or dx * dx + dy * dy > _RETRY_PX**2
            for k in range(6):
                node.start[k] = node.expected[k]
