"""Decide which nodes are in sight, and let those learn how they look now.

Smoke, blur and a change of light alter a whole neighbourhood at once, while an instrument covers some nodes and
leaves the rest as they were. So each node's change is judged against that of its neighbours.
"""

from typing import Any

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.anchored.nodes import ANCHOR, AREA, COARSE, FINE, LATEST, LINKS, RECENT, REST_FRAMES, SPOTS, U, V

Record = Any

_LEARNING_RATE = 0.03
_FAST_LEARNING = 0.1
_SHARED_LEARNING = 1.0
_SHARED_KNEE = 0.85
_ANCHOR_FRAMES = 3.0
_LOST_VARIANCE = 20.0
_DRIFT_GROWTH = 0.02
_COLOUR_RATE = 0.15
_FLAT_VARIANCE = 60.0
_NEAR_PX = 20.0
_W_BIAS = 0.55
_W_CENTRE = 1.0
_W_MATCH = 0.5
_W_ANCHOR = 0.1
_W_LIGHT = 1.0
_W_HUE = 3.0
_W_AROUND = 0.4
_W_SHARE = 0.7
_W_RETURN = 0.1
_PATIENCE = 0.005
_RING_PX = 6.0
_HUE = 2.0
_W_RING = 2.0
_W_DOUBT = 0.1
_SURPRISE = 0.3
_INTRUSION = 0.15
_OWN = 0.7
_COLOUR_CAP = 1.6

_CENTRE = np.exp(-(U**2 + V**2) / (2 * 2.5**2)).astype(np.float32)
_ANGLES = np.linspace(0, 2 * np.pi, SPOTS - 1, endpoint=False)
_SPOT_U, _SPOT_V = np.append(0, np.cos(_ANGLES)), np.append(0, np.sin(_ANGLES))
_LOG = np.log(np.arange(256) + 12.0)
_ZERO = np.float32(0)


@step
def _centre_likeness(looks: Record) -> float:
    """How alike the latest and the recent look are at the point itself. Flat patches are alike; NaN if unseen."""
    total = olds = news = squares = products = _ZERO
    for k in range(AREA):
        old, new = looks.patches[RECENT, FINE, k], looks.patches[LATEST, FINE, k]
        known = not np.isnan(old + new)
        weight, old, new = _CENTRE[k] if known else _ZERO, old if known else _ZERO, new if known else _ZERO
        total += weight
        olds += weight * old
        news += weight * new
        squares += weight * (old * old + new * new)
        products += weight * old * new
    if total < 15:
        return np.nan
    covariance = products - olds * news / total
    variances = squares - (olds * olds + news * news) / total
    return (2 * covariance + _FLAT_VARIANCE * total) / (variances + _FLAT_VARIANCE * total)


@step
def _read_colours(colours: Array, contrast: Array, node: Record) -> None:
    """Fill `node.colour_change` with how brightness, redness and blueness differ from memory at each spot."""
    x, y, a, b, c, d = node.pose[0], node.pose[1], node.pose[2], node.pose[3], node.pose[4], node.pose[5]
    radius = _RING_PX / np.sqrt(a * d - b * c)
    for spot in range(SPOTS):
        u, v = radius * _SPOT_U[spot], radius * _SPOT_V[spot]
        column, row = int(x + a * u + b * v + 0.5), int(y + c * u + d * v + 0.5)
        light = red = blue = np.nan
        if 0 <= column < contrast.shape[1] and 0 <= row < contrast.shape[0] and contrast[row, column]:
            r, g, e = colours[row, column, 0], colours[row, column, 1], colours[row, column, 2]
            grey = (77 * r + 150 * g + 29 * e) >> 8
            scale = 3 / (r + g + e + 60)
            light, red, blue = _LOG[grey], scale * (r - grey), scale * (e - grey)
        if np.isnan(node.colour[spot, 0]) and node.visible:
            node.colour[spot, 0], node.colour[spot, 1], node.colour[spot, 2] = light, red, blue
        node.colour_change[spot, 0] = light - node.colour[spot, 0]
        node.colour_change[spot, 1] = red - node.colour[spot, 1]
        node.colour_change[spot, 2] = blue - node.colour[spot, 2]


@step
def _blend(looks: Record, which: int, rate: float) -> None:
    """Move a look toward the latest, and fill in what it had never seen."""
    for level in (FINE, COARSE):
        patch, latest = looks.patches[which, level], looks.patches[LATEST, level]
        for k in range(AREA):
            old, new = patch[k], latest[k]
            blended = old + np.float32(rate) * (new - old)
            patch[k] = new if np.isnan(old) else (old if np.isnan(new) else blended)


@kernel
def examine(colours: Array, contrast: Array, scope: Array, nodes: Array, looks: Array) -> None:
    """Measure how each node's place differs from what it remembers. A node seen for the first time takes its looks."""
    height, width = scope.shape
    for i in range(len(nodes)):
        node = nodes[i]
        x, y = np.float64(node.pose[0]), np.float64(node.pose[1])
        column, row = min(max(int(x + 0.5), 0), width - 1), min(max(int(y + 0.5), 0), height - 1)
        node.in_view = node.alive and -0.6 < x < width - 0.4 and -0.6 < y < height - 0.4 and scope[row, column] > 0
        node.witness = False
        if not node.in_view:
            continue
        if node.frames_seen == 0 and contrast[row, column]:
            node.frames_seen = 1
            _blend(looks[i], np.int64(RECENT), 0.0)
            _blend(looks[i], np.int64(ANCHOR), 0.0)
        node.visible |= node.frames_seen == 0 or np.isnan(node.colour[0, 0])
        _read_colours(colours, contrast, node)
        node.centre_likeness = node.anchor_likeness if node.resting else _centre_likeness(looks[i])
        node.witness = node.visible and not np.isnan(node.centre_likeness + node.colour_change[0, 0])


@step
def _around(nodes: Array, tie: Record) -> tuple[float, float, float, float, float, float]:
    """Of near neighbours: the share in sight, and their centre likeness, match and change of colour."""
    everyone = total = 0.3
    centre = likeness = 0.3 * 0.85
    light = red = blue = 0.0
    for k in range(LINKS):
        distance2 = tie.u[k] ** 2 + tie.v[k] ** 2
        if tie.support[k] < 0 or distance2 > 6 * _NEAR_PX**2:
            continue
        other = nodes[tie.support[k]]
        weight = 1 / ((1 + distance2 / _NEAR_PX**2) * (1 + tie.misfit[k] / 20))
        everyone += weight * other.in_view
        if other.witness:
            total += weight
            centre += weight * other.centre_likeness
            likeness += weight * other.likeness
            light += weight * other.colour_change[0, 0]
            red += weight * other.colour_change[0, 1]
            blue += weight * other.colour_change[0, 2]
    return total / everyone, centre / total, likeness / total, light / total, red / total, blue / total


@kernel
def judge(nodes: Array, looks: Array, ties: Array) -> None:
    """Weigh the evidence that each node is in sight, and update the looks and colour of those that are."""
    surprise = np.empty(SPOTS)
    for i in range(len(nodes)):
        node = nodes[i]
        if not node.in_view or node.variance > _LOST_VARIANCE:
            node.visible = False
            continue
        if node.resting:
            continue
        share, centre, around, light, red, blue = _around(nodes, ties[i])
        change = node.colour_change
        likeness = node.likeness if node.trusted else 0.0
        lit = abs(change[0, 0] - light)
        hue = abs(change[0, 1] - red) + abs(change[0, 2] - blue)
        intrusion = 0.0
        for spot in range(SPOTS):
            surprise[spot] = abs(change[spot, 0] - light) + _HUE * (
                abs(change[spot, 1] - red) + abs(change[spot, 2] - blue)
            )
            if surprise[spot] > 0:
                intrusion += min(surprise[spot], 0.8) ** 2 / SPOTS
        intrusion = np.sqrt(intrusion)
        d = node.debug
        d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7], d[8] = (
            node.centre_likeness,
            likeness,
            lit,
            hue,
            share,
            centre,
            around,
            node.visible,
            intrusion,
        )
        if np.isnan(node.centre_likeness + change[0, 0]):  # under a glint, which says nothing new
            node.visible = node.visible or likeness > 0.6 or share > 0.8
            if node.visible:
                _blend(looks[i], np.int64(RECENT), 0.0)
            continue
        evidence = _W_BIAS + _W_CENTRE * node.centre_likeness + _W_MATCH * likeness + _W_ANCHOR * node.anchor_likeness
        evidence += (
            _W_SHARE * (share - 0.8)
            - _W_AROUND * centre
            - min(_W_LIGHT * lit + _W_HUE * hue + _W_RING * intrusion, _COLOUR_CAP)
        )
        if not node.visible:
            evidence -= _W_RETURN - _PATIENCE * min(node.frames_hidden, 60) + _W_DOUBT * np.sqrt(node.variance)
        node.visible = evidence > 0
        for spot in range(SPOTS):
            own = node.visible and surprise[spot] > 0
            share = 1 / (1 + (surprise[spot] / _SURPRISE) ** 2) if own else 0.0
            for channel, shared in enumerate((light, red, blue)):
                node.colour[spot, channel] += _COLOUR_RATE * (
                    shared + (share * (change[spot, channel] - shared) if own else 0.0)
                )
        if not node.visible:
            continue
        calm = 1 / (1 + (intrusion / _INTRUSION) ** 4)
        node.haste = min(
            0.6, calm * _SHARED_LEARNING * max(0.0, _SHARED_KNEE - _OWN * node.likeness - (1 - _OWN) * around)
        )
        rate = _LEARNING_RATE * (_FAST_LEARNING + calm) + node.haste
        rate *= REST_FRAMES if node.anchor_likeness > 0.85 else 1
        node.frames_seen += 1
        if node.frames_seen <= _ANCHOR_FRAMES:
            rate = 1 / node.frames_seen
            _blend(looks[i], np.int64(ANCHOR), rate)
        node.drift += rate * (node.variance - node.drift + _DRIFT_GROWTH)
        _blend(looks[i], np.int64(RECENT), rate)
