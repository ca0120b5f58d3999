"""Decide which nodes are visible, and let those learn how they look now.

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
from vivotrack.tissue.anchored.appearance import blend, centre_correlation, learn_templates
from vivotrack.tissue.anchored.colours import Colour, colour_residual, learn_colours, read_colours, rms_residual
from vivotrack.tissue.anchored.nodes import (
    CUE_COUNT,
    FAIR,
    GIVEN,
    LATEST,
    LIKELY,
    LOST_VARIANCE_PX2,
    NEIGHBOUR_COUNT,
    RECENT,
    STRONG,
    SURE,
    Record,
)

MODEL_FILE = Path(__file__).with_name("visibility.json")
PLACED_PX, PRECISE_PX = 6.0, 1.0  # the errors within which the model's two answers hold

_LEAST_PROBABILITY = 0.25  # under a half, since the model was fitted to be wary
_COVERED_STEADINESS = 0.2  # with less, something has moved in
_MOST_HIDDEN_CONFIDENCE = 1 / 3


_NEAR_PX = 20.0
_FARTHEST_PX = 50.0
_STRAY_MISFIT_PX2 = 20.0
_LONG_FRAMES = 100
_ALARMING_RING_RESIDUAL = 0.22  # at which `steadiness` is a half

_ZERO = np.float32(0)


Model = tuple[Array, Array]
"""The weights of a hidden layer and of the two answers, each row ending in its bias."""


@cache
def shipped_model() -> Model:
    """`python -m training visibility` fits it, on drawn scenes."""
    hidden, answers = (np.array(layer, np.float32) for layer in json.loads(MODEL_FILE.read_bytes()).values())
    return hidden, answers


class _Neighbourhood(NamedTuple):
    """The share of a node's near neighbours that are visible, and their means."""

    share: float
    centre_correlation: float
    correlation: float
    colour_change: Colour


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
def examine(colours: Array, fine: Array, nodes: Array, templates: Array) -> None:
    """Measure how each node's place differs from what it remembers. A new node takes its templates."""
    for i, node in enumerate(nodes):
        if not node.in_view or _is_covered(node):
            node.comparable = False
        elif not node.resting:
            if node.frames_seen == 0:
                # What it shows now defines it, so there is nothing to judge.
                node.visible, node.resting, node.frames_seen, node.variance = True, True, 1, 0
                node.confidence = 1
                for which in range(LATEST):
                    blend(node, templates[i], which, 0.0)
            read_colours(colours, fine, node)
            node.centre_correlation = centre_correlation(templates[i])
            node.comparable = node.visible and not np.isnan(node.centre_correlation + node.colour_change[0, 0])


@step
def _around(nodes: Array, edges: Record) -> _Neighbourhood:
    everyone = total = 0.3  # one faint, untroubled neighbour stands in where there is no other
    centre = correlation = total * STRONG
    light = red = blue = 0.0
    for k in range(NEIGHBOUR_COUNT):
        distance2 = edges.u[k] ** 2 + edges.v[k] ** 2
        if edges.support[k] < 0 or distance2 > _FARTHEST_PX**2:
            continue
        other = nodes[edges.support[k]]
        weight = 1 / ((1 + distance2 / _NEAR_PX**2) * (1 + edges.misfit[k] / _STRAY_MISFIT_PX2))
        everyone += weight * other.in_view
        if other.comparable:
            total += weight
            centre += weight * other.centre_correlation
            correlation += weight * other.correlation
            light += weight * other.colour_change[0, 0]
            red += weight * other.colour_change[0, 1]
            blue += weight * other.colour_change[0, 2]
    return _Neighbourhood(
        total / everyone, centre / total, correlation / total, (light / total, red / total, blue / total)
    )


@step
def _note_cues(node: Record, around: _Neighbourhood, ring_residual: float) -> None:
    """All that bears on whether a node is visible, each on a scale of about 1."""
    residual, is_glint = colour_residual(node, np.int64(0), around.colour_change), np.isnan(node.centre_correlation)
    straying_px2 = (node.matched[0] - node.expected[0]) ** 2 + (node.matched[1] - node.expected[1]) ** 2
    cues = (
        np.float64(is_glint),
        0.0 if is_glint else np.float64(node.centre_correlation),
        np.float64(node.correlation),
        np.float64(node.anchor_correlation),
        np.float64(node.trusted),
        around.centre_correlation,
        around.correlation,
        around.share,
        np.float64(np.isnan(residual)),
        0.0 if np.isnan(residual) else np.sqrt(min(residual, 2.0)),
        np.sqrt(ring_residual),
        node.instrument / GIVEN * (not node.unmasked),
        np.float64(node.visible),
        np.log(1.0 + min(node.frames_hidden, _LONG_FRAMES)) / 4,
        np.log(0.01 + node.variance) / 4,
        np.log(0.01 + node.drift) / 4,
        np.log(0.03 + min(node.offset_variance, LOST_VARIANCE_PX2)) / 4,
        np.log(0.03 + min(node.expected_variance, LOST_VARIANCE_PX2)) / 4,
        np.log(0.1 + min(straying_px2, LOST_VARIANCE_PX2)) / 4,
        np.log(0.1 + node.information[0] + node.information[2]) / 4,
    )
    for k in range(CUE_COUNT):
        node.cues[k] = cues[k]


@step
def _probabilities(node: Record, model: Model) -> tuple[float, float]:
    """That the node is visible and within `PLACED_PX` of its true place; and the same within `PRECISE_PX`.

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


@kernel
def classify(nodes: Array, templates: Array, edges: Array, model: Model) -> None:
    """Decide which of the examined nodes are visible, and update what they remember."""
    for i, node in enumerate(nodes):
        node.cues[0] = np.nan
        if not node.in_view or _is_covered(node) or node.variance > LOST_VARIANCE_PX2:
            node.visible, node.confidence = False, 0
        elif not node.resting:
            around = _around(nodes, edges[i])
            ring_residual = rms_residual(node, around.colour_change)
            node.steadiness = 1 / (1 + (ring_residual / _ALARMING_RING_RESIDUAL) ** 4)
            _note_cues(node, around, ring_residual)
            visibility, node.confidence = _probabilities(node, model)
            # The model gives a deep shadow the benefit of the doubt, but a node needs some evidence of its own.
            is_unlike = (
                node.steadiness < _COVERED_STEADINESS and node.correlation < FAIR and node.centre_correlation < FAIR
            )
            node.visible = visibility > _LEAST_PROBABILITY and not is_unlike
            if np.isnan(node.centre_correlation + node.colour_change[0, 0]):  # nothing is to be learnt from a glint
                if node.visible:
                    blend(node, templates[i], RECENT, 0.0)
                continue
            learn_colours(node, around.colour_change)
            if node.visible:
                learn_templates(node, templates[i], around.correlation, ring_residual)


@kernel
def statuses(nodes: Array) -> tuple[Array, Array]:
    """Each node's index into `STATUSES`, and its confidence."""
    status, confidence = np.full(len(nodes), LOST, np.int8), np.empty(len(nodes), np.float32)
    for i, node in enumerate(nodes):
        if node.visible:
            status[i] = SEEN
        elif not node.in_view:
            status[i] = OUT_OF_VIEW
        elif node.variance < LOST_VARIANCE_PX2 and (_is_covered(node) or node.steadiness < 0.5):
            status[i] = COVERED
        confidence[i] = node.confidence * (node.frames_seen > 0)
        if status[i] != SEEN:
            confidence[i] = min(confidence[i], _MOST_HIDDEN_CONFIDENCE)
    return status, confidence
