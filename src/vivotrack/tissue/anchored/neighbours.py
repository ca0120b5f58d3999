"""Let each node lean on the supports round it: they carry it while it is hidden, and overrule a weak match."""

from typing import Any

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.anchored.nodes import LINKS

Record = Any

_FLOW_VARIANCE = 0.5
_CARRY_VARIANCE = 1.0
_BEND = 0.02
_MISFIT_WEIGHT = 1.0
_FIRST_MISFIT = 0.3
_LATE_MISFIT = 20.0
_MISFIT_RISE = 0.2
_CUT_VARIANCE = 30.0
_CROWDED_PX = 7.0
_KNEE = 3.0
_REACH = 4.0
_RIGIDITY = 4.0
_ITER = 3.0
_FLOW_DOUBT = 1.0
_LAYOUT_FOLLOWS = 1.0
_MISFIT_RATE = 0.05
_LAYOUT_RATE = 0.03
_LOOSE_LAYOUT_RATE = 0.01
_SHAPE_PRIOR = 100.0
_OUTLIER = 3.0
_TRUSTED_VARIANCE = 2.0
_SHAPE_PULL = 0.3
_OFFSET_MEMORY = 0.9
_OFFSET_RATE = 0.3
_SLACK_RATE = 0.1
_PRIOR_GAIN = 1.0
_PRIOR_FLOOR = 0.03
_SLACK_GAIN = 0.5
_CONFLICT = 6.0
_SURE = 0.75
_ANCHORED = 0.85
_FLOW_GUIDES = 1.0
_RETRY_PX = 1.5
_FALLOFF = 40.0

_ZERO, _ONE = np.float32(0), np.float32(1)
_FIT = np.dtype([(name, "f4", LINKS) for name in ("u", "v", "x", "y", "tolerance", "prior", "weight")], align=True)


def workspace() -> Array:
    return np.zeros(1, _FIT)


@step
def _copy(pose: Array, to: Array) -> None:
    for k in range(6):
        to[k] = pose[k]


@step
def _flow_at(flow: Array, x: float, y: float) -> tuple[float, float]:
    """The motion of a point of the last frame. The flow has half the working size."""
    column = int(min(max(x / 4 + 0.5, 0), flow.shape[1] - 1))
    row = int(min(max(y / 4 + 0.5, 0), flow.shape[0] - 1))
    return 4.0 * flow[row, column, 0], 4.0 * flow[row, column, 1]


@kernel
def follow_flow(flow: Array, nodes: Array) -> None:
    """Begin a frame: nodes that were in sight are to be matched from where the optical flow takes them."""
    for node in nodes:
        _copy(node.pose, node.last_pose)
        _copy(node.pose, node.start)
        node.last_variance = node.variance
        node.doubtful = node.alive and node.visible
        node.trusted = False
        node.likeness = node.information[0] = node.information[1] = node.information[2] = 0
        if node.doubtful:
            dx, dy = _flow_at(flow, node.pose[0], node.pose[1])
            node.start[0] += dx
            node.start[1] += dy
        else:
            node.anchor_likeness = 0
        _copy(node.start, node.matched)


@step
def _common_motion(flow: Array, supports: Array) -> tuple[complex, complex, bool]:
    """The similarity z -> turn * z + shift that most of the picture followed since the last frame."""
    before, after = np.empty(len(supports) + 48, np.complex128), np.empty(len(supports) + 48, np.complex128)
    count = in_sight = 0
    for node in supports:
        in_sight += node.alive and node.visible
        if node.alive and node.visible and node.likeness > 0.6:
            before[count], after[count] = (
                complex(node.last_pose[0], node.last_pose[1]),
                complex(node.matched[0], node.matched[1]),
            )
            count += 1
    cut = count <= 0.15 * in_sight
    if count < 12:
        for k in range(48):
            x, y = (k % 8 + 1.5) * flow.shape[1] / 2.5, (k // 8 + 1.5) * flow.shape[0] / 2
            dx, dy = _flow_at(flow, x, y)
            before[count], after[count] = complex(x, y), complex(x + dx, y + dy)
            count += 1
    turn, shift = 1 + 0j, 0j
    for tolerance in (1e4, 16.0, 4.0, 1.0):
        total, spread, source, target, product = 0.0, 0.0, 0j, 0j, 0j
        for k in range(count):
            miss = after[k] - turn * before[k] - shift
            weight = 1 / (tolerance + miss.real**2 + miss.imag**2)
            total, source, target = total + weight, source + weight * before[k], target + weight * after[k]
            spread += weight * (before[k].real ** 2 + before[k].imag ** 2)
            product += weight * after[k] * before[k].conjugate()
        stiffness = 100 * total
        turn = (product - target * source.conjugate() * (1 / total) + stiffness) * (
            1 / (spread - (source.real**2 + source.imag**2) / total + stiffness)
        )
        shift = (target - turn * source) * (1 / total)
    return (1 + 0j if cut else turn), shift + (turn - 1) * 2 * complex(flow.shape[1], flow.shape[0]) * cut, cut


@step
def _fuse(node: Record, x: float, y: float, variance: float) -> float:
    """Place a node by its match and a prior. Returns how far they conflict, as a squared Mahalanobis distance."""
    xx, xy, yy = node.information[0], node.information[1], node.information[2]
    dx, dy = node.matched[0] - x, node.matched[1] - y
    px, py = xx * dx + xy * dy, xy * dx + yy * dy
    a, d = xx + 1 / variance, yy + 1 / variance
    determinant = a * d - xy * xy
    sx, sy = (d * px - xy * py) / determinant, (a * py - xy * px) / determinant
    node.pose[0], node.pose[1] = x + sx, y + sy
    node.variance = (a + d) / (2 * determinant)
    return (sx * dx + sy * dy) / variance


@kernel
def carry(flow: Array, nodes: Array, support_count: int) -> None:
    """Place each node by itself: by its match and the flow or, if it is hidden, by the whole picture's motion."""
    turn, shift, cut = _common_motion(flow, nodes[:support_count])
    for node in nodes:
        if not node.alive:
            continue
        for column in range(2):
            axis = turn * complex(node.last_pose[2 + column], node.last_pose[4 + column])
            node.start[2 + column], node.start[4 + column] = axis.real, axis.imag
        if not node.visible:
            place = turn * complex(node.last_pose[0], node.last_pose[1]) + shift
            node.start[0], node.start[1] = place.real, place.imag
        _copy(node.start, node.last_pose)
        _copy(node.start, node.pose)
        node.last_variance += _CUT_VARIANCE if cut else _FLOW_VARIANCE if node.visible else _CARRY_VARIANCE
        _fuse(node, np.float64(node.start[0]), np.float64(node.start[1]), node.last_variance + _FLOW_DOUBT)
        node.trusted = (node.likeness > 0 or (node.visible and _FLOW_GUIDES > 0)) and node.variance < _TRUSTED_VARIANCE


@step
def _gather(nodes: Array, node: Record, ties: Record, fit: Record) -> int:
    """Collect the trusted neighbours, weighted by certainty, nearness and how they have moved with this node."""
    count = 0
    size = abs(node.pose[2] * node.pose[5] - node.pose[3] * node.pose[4])
    for k in range(LINKS):
        fit.u[k], fit.v[k] = ties.u[k], ties.v[k]
        fit.x[k] = fit.y[k] = fit.prior[k] = 0
        fit.tolerance[k] = 1
        if ties.support[k] >= 0 and nodes[ties.support[k]].trusted:
            other = nodes[ties.support[k]]
            distance2 = size * (ties.u[k] ** 2 + ties.v[k] ** 2)
            fit.x[k], fit.y[k] = other.pose[0] - node.last_pose[0], other.pose[1] - node.last_pose[1]
            fit.tolerance[k] = other.variance + _MISFIT_WEIGHT * ties.misfit[k] + _BEND**2 * distance2
            fit.prior[k] = 1 / (fit.tolerance[k] * (1 + ties.misfit[k] / _KNEE) * (1 + distance2 / _FALLOFF**2))
            count += 1
    return count


@step
def _expect(node: Record, fit: Record) -> None:
    """Fit a robust affine map from the node's own coordinates to where its neighbours are now."""
    prior = node.last_pose
    for k in range(LINKS):
        fit.weight[k] = fit.prior[k]
    for _ in range(int(_ITER)):
        w = su = sv = sx = sy = uu = uv = vv = ux = vx = uy = vy = _ZERO
        for k in range(LINKS):
            weight, u, v, x, y = fit.weight[k], fit.u[k], fit.v[k], fit.x[k], fit.y[k]
            w, su, sv, sx, sy = w + weight, su + weight * u, sv + weight * v, sx + weight * x, sy + weight * y
            uu, uv, vv = uu + weight * u * u, uv + weight * u * v, vv + weight * v * v
            ux, vx, uy, vy = ux + weight * u * x, vx + weight * v * x, uy + weight * u * y, vy + weight * v * y
        su, sv, sx, sy = su / w, sv / w, sx / w, sy / w
        stiffness = np.float32(_SHAPE_PRIOR + _RIGIDITY * w)
        uu, uv, vv = uu - w * su * su + stiffness, uv - w * su * sv, vv - w * sv * sv + stiffness
        ux, vx = ux - w * su * sx + stiffness * prior[2], vx - w * sv * sx + stiffness * prior[3]
        uy, vy = uy - w * su * sy + stiffness * prior[4], vy - w * sv * sy + stiffness * prior[5]
        inverse = _ONE / (uu * vv - uv * uv)
        a, b = inverse * (vv * ux - uv * vx), inverse * (uu * vx - uv * ux)
        c, d = inverse * (vv * uy - uv * vy), inverse * (uu * vy - uv * uy)
        x0, y0 = sx - a * su - b * sv, sy - c * su - d * sv
        scatter = _ZERO
        for k in range(LINKS):
            miss = (x0 + a * fit.u[k] + b * fit.v[k] - fit.x[k]) ** 2 + (
                y0 + c * fit.u[k] + d * fit.v[k] - fit.y[k]
            ) ** 2
            scatter += fit.weight[k] * miss
            fit.weight[k] = fit.prior[k] / (_ONE + miss / (np.float32(_OUTLIER) * fit.tolerance[k]))
    leverage = 1 / w + inverse * (vv * su * su - 2 * uv * su * sv + uu * sv * sv)
    expected = node.expected
    expected[0], expected[1], expected[2], expected[3], expected[4], expected[5] = (
        prior[0] + x0,
        prior[1] + y0,
        a,
        b,
        c,
        d,
    )
    node.expected_variance = _PRIOR_FLOOR + _PRIOR_GAIN * (leverage + scatter / (2 * w))


@kernel
def lean(nodes: Array, ties: Array, fits: Array, sure_ones_too: bool) -> None:
    """Weigh each node's match against its neighbours' word, and mark those that deserve a second try from there."""
    for i in range(len(nodes)):
        node = nodes[i]
        if not node.alive or not (sure_ones_too or node.anchor_likeness < _ANCHORED):
            continue
        node.guides = _gather(nodes, node, ties[i], fits[0])
        _copy(node.last_pose, node.expected)
        node.expected_variance = node.last_variance
        if node.guides >= 3:
            _expect(node, fits[0])
    for node in nodes:
        if not node.alive or not (sure_ones_too or node.anchor_likeness < _ANCHORED):
            continue
        x, y, variance = np.float64(node.expected[0]), np.float64(node.expected[1]), np.float64(node.expected_variance)
        if node.guides >= 3:
            x, y, variance = x + node.offset[0], y + node.offset[1], variance + _SLACK_GAIN * node.slack
        conflict = _fuse(node, x, y, variance)
        overruled = conflict > _CONFLICT and node.likeness < _SURE and node.guides >= 3
        if overruled:
            share = _CONFLICT / conflict
            node.pose[0], node.pose[1] = x + share * (node.pose[0] - x), y + share * (node.pose[1] - y)
            node.variance = variance
        elif conflict > _CONFLICT:
            _fuse(node, x, y, variance * conflict / _CONFLICT)
        node.trusted = node.likeness > 0 and not overruled and node.variance < _TRUSTED_VARIANCE
        pull = _SHAPE_PULL if node.trusted else 1.0
        for k in range(2, 6):
            node.pose[k] = node.matched[k] + pull * (node.expected[k] - node.matched[k])
        determinant = node.pose[2] * node.pose[5] - node.pose[3] * node.pose[4]
        if not 1e-3 < determinant < 1e3:
            for k in range(2, 6):
                node.pose[k] = node.last_pose[k]
        strayed = (node.matched[0] - node.expected[0]) ** 2 + (node.matched[1] - node.expected[1]) ** 2 > _RETRY_PX**2
        node.doubtful = not node.visible or strayed
        _copy(node.expected, node.start)


@step
def _own_coordinates(node: Record, other: Record) -> tuple[float, float]:
    """Where another node lies as seen from this one, with the stretch of the tissue round it undone."""
    a, b, c, d = node.expected[2], node.expected[3], node.expected[4], node.expected[5]
    x, y = other.pose[0] - node.pose[0], other.pose[1] - node.pose[1]
    inverse = 1 / max(a * d - b * c, 1e-3)
    return inverse * (d * x - b * y), inverse * (a * y - c * x)


@kernel
def remember(nodes: Array, ties: Array) -> None:
    """End a frame: nodes in sight learn, slowly, where their neighbours lie and which of them move along."""
    for i in range(len(nodes)):
        node, tie = nodes[i], ties[i]
        node.doubtful = False
        if not node.alive:
            continue
        node.age += 1
        node.frames_hidden = 0 if node.visible else node.frames_hidden + 1
        node.offset[0] *= _OFFSET_MEMORY
        node.offset[1] *= _OFFSET_MEMORY
        if not (node.visible and node.trusted):
            continue
        for k in range(4):
            node.seen_shape[k] = node.pose[2 + k]
        dx, dy = node.pose[0] - node.expected[0], node.pose[1] - node.expected[1]
        if node.guides >= 3:
            node.slack += _SLACK_RATE * ((dx - node.offset[0]) ** 2 + (dy - node.offset[1]) ** 2 - node.slack)
            node.offset[0] += _OFFSET_RATE * (dx - node.offset[0])
            node.offset[1] += _OFFSET_RATE * (dy - node.offset[1])
        rate = _LAYOUT_RATE if node.anchor_likeness > 0.6 else _LOOSE_LAYOUT_RATE
        rate += _LAYOUT_FOLLOWS * node.haste
        for k in range(LINKS):
            if tie.support[k] >= 0 and nodes[tie.support[k]].trusted:
                u, v = _own_coordinates(node, nodes[tie.support[k]])
                du, dv = u - tie.u[k], v - tie.v[k]
                change = du * du + dv * dv - tie.misfit[k]
                tie.misfit[k] += (_MISFIT_RISE if change > 0 else _MISFIT_RATE) * change
                tie.u[k] += rate * du
                tie.v[k] += rate * dv


@kernel
def crowded(supports: Array) -> Array:
    """Which supports lie too near an older one, where both are in sight."""
    too_near = np.zeros(len(supports), np.bool_)
    for i in range(len(supports)):
        if supports[i].alive and supports[i].visible:
            for j in range(i):
                one, other = supports[i], supports[j]
                if (
                    other.visible
                    and (one.pose[0] - other.pose[0]) ** 2 + (one.pose[1] - other.pose[1]) ** 2 < _CROWDED_PX**2
                ):
                    too_near[i if one.age <= other.age else j] = True
    return too_near


@step
def _reach(slot: int) -> float:
    """Some supports count as nearer than they are, so that every node has ties beyond any instrument's width."""
    return _REACH**2 if slot % 16 == 0 else _REACH if slot % 4 == 0 else 1.0


@kernel
def link(nodes: Array, ties: Array, support_count: int, chosen: Array) -> None:
    """Tie the chosen nodes to the nearest supports in sight, in place of those that are gone or far."""
    remoteness, tied = np.empty(LINKS), np.empty(support_count + 1, np.bool_)
    for i in chosen:
        node, tie = nodes[i], ties[i]
        for j in range(support_count):
            tied[j] = j == i or not (nodes[j].alive and nodes[j].visible)
        worst = 0
        for k in range(LINKS):
            remoteness[k] = np.inf
            if tie.support[k] >= 0:
                other = nodes[tie.support[k]]
                tied[tie.support[k]] = True
                distance2 = (other.pose[0] - node.pose[0]) ** 2 + (other.pose[1] - node.pose[1]) ** 2
                remoteness[k] = distance2 * (0.6 + other.frames_hidden / 100) / _reach(tie.support[k])
            worst = k if remoteness[k] > remoteness[worst] else worst
        for j in range(support_count):
            other = nodes[j]
            distance2 = (other.pose[0] - node.pose[0]) ** 2 + (other.pose[1] - node.pose[1]) ** 2
            distance2 /= _reach(j)
            if tied[j] or distance2 >= remoteness[worst]:
                continue
            tie.support[worst], remoteness[worst] = j, distance2
            tie.u[worst], tie.v[worst] = _own_coordinates(node, other)
            tie.misfit[worst] = _FIRST_MISFIT if node.age == 0 else _LATE_MISFIT
            for k in range(LINKS):
                worst = k if remoteness[k] > remoteness[worst] else worst
