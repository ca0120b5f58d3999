"""Decide which nodes are in sight, and let those learn how they look now.

Smoke, blur and a change of light alter a whole neighbourhood at once, while an instrument covers some nodes and
leaves the rest as they were. So each node's change is judged against that of its neighbours, by a small model
that was fitted on drawn scenes.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.core.status import COVERED, LOST, OUT_OF_VIEW, SEEN
from vivotrack.tissue.anchored.nodes import (
    ANCHOR,
    AREA,
    BANK_SIZE,
    CUE_COUNT,
    FAIR,
    FINE,
    GIVEN,
    GOOD,
    LATEST,
    LEVELS,
    LIKELY,
    LOST_VARIANCE_PX2,
    OLDER,
    RECENT,
    REST_FRAMES,
    SPOTS,
    STRONG,
    SURE,
    TIE_COUNT,
    Index,
    Record,
    U,
    V,
)

MODEL_FILE = Path(__file__).with_name("visibility.json")
PLACED_PX, PRECISE_PX = 6.0, 1.0  # the errors within which the model's two answers hold

_LEAST_PROBABILITY = 0.25  # under a half, since the model was fitted to be wary
_COVERED_CALM = 0.2  # with less, something has moved in
_MOST_HIDDEN_CONFIDENCE = 1 / 3
_HUE_WEIGHT = 2.0  # a change of log brightness weighs 1

# Rates of learning, per frame.
_LOOK_RATE = 0.03
_HASTE = 0.75  # more for each unit of likeness short of STRONG
_MOST_HASTE = 0.6
_COLOUR_RATE = 0.15
_DRIFT_PX2 = 0.02
_UNFAMILIAR_FRAMES = 8  # after which the recent look is banked
_ANCHOR_FRAMES = 3  # averaged into the anchor, to quieten its noise

_NEAR_PX = 20.0
_FARTHEST_PX = 50.0
_STRAY_MISFIT_PX2 = 20.0
_LONG_FRAMES = 100
_RING_PX = 6.0
_WARY_INTRUSION = 0.15  # the change of colour on the ring at which looks are learnt at half the rate
_ALARMING_INTRUSION = 0.22  # and at which a node is half calm
_SURPRISE = 0.3  # likewise for one spot's own colour
_GREATEST_SURPRISE = 0.8
_FLAT_VARIANCE = 60.0  # of contrast; patches with less are alike by being flat
_DARK_OFFSET_GREY = 12

_CENTRE = np.exp(-(U**2 + V**2) / (2 * 2.5**2)).astype(np.float32)
_LEAST_CENTRE = 0.4 * float(_CENTRE.sum())
_RING = np.append(0, np.exp(2j * np.pi * np.arange(SPOTS - 1) / (SPOTS - 1)))
_LOG = np.log(np.arange(256.0) + _DARK_OFFSET_GREY)
_ZERO = np.float32(0)


Model = tuple[Array, Array]
"""The weights of a hidden layer and of the two answers, each row ending in its bias."""


@cache
def shipped_model() -> Model:
    """`python -m training visibility` fits it, on drawn scenes."""
    hidden, answers = (np.array(layer, np.float32) for layer in json.loads(MODEL_FILE.read_bytes()).values())
    return hidden, answers


class _Around(NamedTuple):
    """The share of a node's near neighbours that are in sight, and their means."""

    share: float
    centre_likeness: float
    likeness: float
    colour_change: tuple[float, float, float]


@step
def _centre_likeness(looks: Record) -> float:
    """How alike the latest and the recent look are at the node itself, as in SSIM. NaN if either is unseen."""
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
    if total < _LEAST_CENTRE:
        return np.nan
    covariance = products - olds * news / total
    variances = squares - (olds * olds + news * news) / total
    return np.float64((2 * covariance + _FLAT_VARIANCE * total) / (variances + _FLAT_VARIANCE * total))


@step
def _blurred(colours: Array, row: int, column: int) -> tuple[float, float, float]:
    """Red, green and blue, over the three by three pixels round one."""
    red = green = blue = 0
    for down in range(3):
        for across in range(3):
            weight, y, x = (1 + down % 2) * (1 + across % 2), np.uint64(row + down - 1), np.uint64(column + across - 1)
            red, green = red + weight * colours[y, x, 0], green + weight * colours[y, x, 1]
            blue += weight * colours[y, x, 2]
    return red / 16, green / 16, blue / 16


@step
def _is_clear(fine: Array, row: int, column: int) -> bool:
    """Whether the three by three pixels round one are all usable. Four of a packed level's squares cover them."""
    if not (0 <= row < fine.shape[0] - 1 and 0 <= column < fine.shape[1] - 1):
        return False
    return min(fine[row, column], fine[row, column + 1], fine[row + 1, column], fine[row + 1, column + 1]) > 0


@step
def _read_colours(colours: Array, fine: Array, node: Record) -> None:
    """Set how the colour at each spot differs from memory: NaN on a glint."""
    x, y, a, b, c, d = node.pose[0], node.pose[1], node.pose[2], node.pose[3], node.pose[4], node.pose[5]
    radius = _RING_PX / np.sqrt(a * d - b * c)
    for spot in range(SPOTS):
        u, v = radius * _RING[spot].real, radius * _RING[spot].imag
        column, row = int(x + a * u + b * v + 0.5), int(y + c * u + d * v + 0.5)
        colour = (np.nan, np.nan, np.nan)
        if _is_clear(fine, row, column):
            red, green, blue = _blurred(colours, row, column)
            grey = int(0.3 * red + 0.59 * green + 0.11 * blue)
            scale = 3 / (red + green + blue + 5 * _DARK_OFFSET_GREY)
            colour = (_LOG[grey], scale * (red - grey), scale * (blue - grey))
        for channel in range(3):
            if node.visible and np.isnan(node.colour[spot, channel]):
                node.colour[spot, channel] = colour[channel]
            node.colour_change[spot, channel] = colour[channel] - node.colour[spot, channel]


@step
def _blend(node: Record, looks: Record, which: Index, rate: float) -> None:
    """Move a look toward the latest, and fill in what it had never seen."""
    for level in range(node.levels_taken):
        for k in range(AREA):
            old, new = looks.patches[which, level, k], looks.patches[LATEST, level, k]
            blended = old + np.float32(rate) * (new - old)
            looks.patches[which, level, k] = new if np.isnan(old) else (old if np.isnan(new) else blended)


@kernel
def locate(scope: Array, instruments: Array, nodes: Array) -> None:
    """Say which nodes lie in the picture, and on an instrument."""
    height, width = scope.shape
    for node in nodes:
        x, y = node.pose[0], node.pose[1]
        node.in_view = node.alive and -0.6 < x < width - 0.4 and -0.6 < y < height - 0.4
        if node.in_view:
            row, column = min(int(y + 0.5), height - 1), min(int(x + 0.5), width - 1)
            node.in_view, node.instrument = scope[row, column] > 0, instruments[row, column]
            node.resting = node.resting and node.instrument < LIKELY
            if node.age == node.frames_seen == 0 and not node.on_tissue:
                node.unmasked, node.on_instrument = node.instrument >= LIKELY, node.instrument >= SURE


@step
def _is_covered(node: Record) -> bool:
    return node.instrument >= LIKELY and not node.unmasked


@kernel
def examine(colours: Array, fine: Array, nodes: Array, looks: Array) -> None:
    """Measure how each node's place differs from what it remembers. A node seen for the first time takes its looks."""
    for i, node in enumerate(nodes):
        if not node.in_view or _is_covered(node):
            node.witness = False
        elif not node.resting:
            if node.frames_seen == 0:
                # What it shows now defines it, so there is nothing to judge.
                node.visible, node.resting, node.frames_seen, node.variance = True, True, 1, 0
                node.confidence = 1
                for which in range(LATEST):
                    _blend(node, looks[i], which, 0.0)
            _read_colours(colours, fine, node)
            node.centre_likeness = _centre_likeness(looks[i])
            node.witness = node.visible and not np.isnan(node.centre_likeness + node.colour_change[0, 0])


@step
def _around(nodes: Array, ties: Record) -> _Around:
    everyone = total = 0.3  # one faint, untroubled neighbour stands in where there is no other
    centre = likeness = total * STRONG
    light = red = blue = 0.0
    for k in range(TIE_COUNT):
        distance2 = ties.u[k] ** 2 + ties.v[k] ** 2
        if ties.support[k] < 0 or distance2 > _FARTHEST_PX**2:
            continue
        other = nodes[ties.support[k]]
        weight = 1 / ((1 + distance2 / _NEAR_PX**2) * (1 + ties.misfit[k] / _STRAY_MISFIT_PX2))
        everyone += weight * other.in_view
        if other.witness:
            total += weight
            centre += weight * other.centre_likeness
            likeness += weight * other.likeness
            light += weight * other.colour_change[0, 0]
            red += weight * other.colour_change[0, 1]
            blue += weight * other.colour_change[0, 2]
    return _Around(total / everyone, centre / total, likeness / total, (light / total, red / total, blue / total))


@step
def _surprise(node: Record, spot: Index, around: _Around) -> float:
    """How far a spot's change of colour departs from the neighbours'. NaN on a glint."""
    change, (light, red, blue) = node.colour_change, around.colour_change
    return abs(change[spot, 0] - light) + _HUE_WEIGHT * (abs(change[spot, 1] - red) + abs(change[spot, 2] - blue))


@step
def _intrusion(node: Record, around: _Around) -> float:
    """The root mean square surprise of all spots, which rises as soon as an instrument enters the patch."""
    total = 0.0
    for spot in range(1 if node.on_instrument else SPOTS):  # what lies round an instrument changes all the time
        surprise = _surprise(node, spot, around)
        total += 0.0 if np.isnan(surprise) else min(surprise, _GREATEST_SURPRISE) ** 2
    return np.sqrt(total / SPOTS)


@step
def _note_cues(node: Record, around: _Around, intrusion: float) -> None:
    """All that bears on whether a node is in sight, each on a scale of about 1."""
    surprise, is_glint = _surprise(node, np.int64(0), around), np.isnan(node.centre_likeness)
    straying_px2 = (node.matched[0] - node.expected[0]) ** 2 + (node.matched[1] - node.expected[1]) ** 2
    cues = (
        np.float64(is_glint),
        0.0 if is_glint else np.float64(node.centre_likeness),
        np.float64(node.likeness),
        np.float64(node.anchor_likeness),
        np.float64(node.trusted),
        around.centre_likeness,
        around.likeness,
        around.share,
        np.float64(np.isnan(surprise)),
        0.0 if np.isnan(surprise) else np.sqrt(min(surprise, 2.0)),
        np.sqrt(intrusion),
        node.instrument / GIVEN * (not node.unmasked),
        np.float64(node.visible),
        np.log(1.0 + min(node.frames_hidden, _LONG_FRAMES)) / 4,
        np.log(0.01 + node.variance) / 4,
        np.log(0.01 + node.drift) / 4,
        np.log(0.03 + min(node.slack, LOST_VARIANCE_PX2)) / 4,
        np.log(0.03 + min(node.expected_variance, LOST_VARIANCE_PX2)) / 4,
        np.log(0.1 + min(straying_px2, LOST_VARIANCE_PX2)) / 4,
        np.log(0.1 + node.information[0] + node.information[2]) / 4,
    )
    for k in range(CUE_COUNT):
        node.cues[k] = cues[k]


@step
def _probabilities(node: Record, model: Model) -> tuple[float, float]:
    """That the node is in sight and within `PLACED_PX` of its true place; and the same within `PRECISE_PX`.

    The first was fitted with a high cost for calling a covered point seen, so only the second is calibrated.
    """
    hidden, answers = model
    placed, precise = answers[0, -1], answers[1, -1]
    for unit in range(len(hidden)):
        total = hidden[unit, -1]
        for k in range(CUE_COUNT):
            total += hidden[unit, k] * node.cues[k]
        placed, precise = placed + answers[0, unit] * max(total, _ZERO), precise + answers[1, unit] * max(total, _ZERO)
    return 1 / (1 + np.exp(-placed)), 1 / (1 + np.exp(-precise))


@step
def _learn_colours(node: Record, around: _Around) -> None:
    """Follow the neighbours' change even while hidden, and a spot's own unless it is sudden."""
    for spot in range(SPOTS):
        surprise = _surprise(node, spot, around)
        for channel in range(3):
            change = around.colour_change[channel]
            if node.visible and not np.isnan(surprise):
                change += (node.colour_change[spot, channel] - change) / (1 + (surprise / _SURPRISE) ** 2)
            node.colour[spot, channel] += _COLOUR_RATE * change


@step
def _bank(node: Record, looks: Record) -> None:
    """Keep the recent look as it is now. The first one kept has drifted least, so it stays."""
    slot = node.banked if node.banked < BANK_SIZE else 1 + node.banked % (BANK_SIZE - 1)
    for level in range(LEVELS):
        for k in range(AREA):
            looks.patches[OLDER + slot, level, k] = looks.patches[RECENT, level, k]
    for k in range(4):
        looks.basis[OLDER + slot, k] = looks.basis[RECENT, k]
    looks.drift[slot] = node.drift
    node.older, node.banked, node.frames_unfamiliar = slot, node.banked + 1, 0


@step
def _learn_looks(node: Record, looks: Record, around: _Around, intrusion: float) -> None:
    """Learn fast where the tissue itself is changing, and hardly at all while something is moving in."""
    calm = 1 / (1 + (intrusion / _WARY_INTRUSION) ** 4)
    shortfall = max(0.0, STRONG - 0.7 * node.likeness - 0.3 * around.likeness)
    haste = min(calm * _HASTE * shortfall, _MOST_HASTE)
    rate = (0.1 + calm) * _LOOK_RATE * (REST_FRAMES if node.anchor_likeness > STRONG else 1) + haste
    node.frames_seen += 1
    if node.frames_seen <= _ANCHOR_FRAMES:
        rate = 1 / node.frames_seen
        _blend(node, looks, ANCHOR, rate)
    node.drift += rate * (node.variance - node.drift + _DRIFT_PX2)
    _blend(node, looks, RECENT, rate)
    is_familiar = max(node.anchor_likeness, node.older_likeness) > GOOD
    node.frames_unfamiliar = 0 if is_familiar else node.frames_unfamiliar + 1
    if node.frames_unfamiliar > _UNFAMILIAR_FRAMES and calm > 0.5 and node.trusted and node.likeness > GOOD:
        _bank(node, looks)


@kernel
def judge(nodes: Array, looks: Array, ties: Array, model: Model) -> None:
    """Decide which of the examined nodes are in sight, and update what they remember."""
    for i, node in enumerate(nodes):
        node.cues[0] = np.nan
        if not node.in_view or _is_covered(node) or node.variance > LOST_VARIANCE_PX2:
            node.visible, node.confidence = False, 0
        elif not node.resting:
            around = _around(nodes, ties[i])
            intrusion = _intrusion(node, around)
            node.calm = 1 / (1 + (intrusion / _ALARMING_INTRUSION) ** 4)
            _note_cues(node, around, intrusion)
            in_sight, node.confidence = _probabilities(node, model)
            # The model gives a deep shadow the benefit of the doubt, but a node needs some evidence of its own.
            is_unlike = node.calm < _COVERED_CALM and node.likeness < FAIR and node.centre_likeness < FAIR
            node.visible = in_sight > _LEAST_PROBABILITY and not is_unlike
            if np.isnan(node.centre_likeness + node.colour_change[0, 0]):  # nothing is to be learnt from a glint
                if node.visible:
                    _blend(node, looks[i], RECENT, 0.0)
                continue
            _learn_colours(node, around)
            if node.visible:
                _learn_looks(node, looks[i], around, intrusion)


@kernel
def statuses(nodes: Array) -> tuple[Array, Array]:
    """Each node's index into `STATUSES`, and its confidence."""
    status, confidence = np.full(len(nodes), LOST, np.int8), np.empty(len(nodes), np.float32)
    for i, node in enumerate(nodes):
        if node.visible:
            status[i] = SEEN
        elif not node.in_view:
            status[i] = OUT_OF_VIEW
        elif node.variance < LOST_VARIANCE_PX2 and (_is_covered(node) or node.calm < 0.5):
            status[i] = COVERED
        confidence[i] = node.confidence * (node.frames_seen > 0)
        if status[i] != SEEN:
            confidence[i] = min(confidence[i], _MOST_HIDDEN_CONFIDENCE)
    return status, confidence
