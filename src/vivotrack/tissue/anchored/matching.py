"""Measure each node by its own patch: choose which templates to align on which levels, and combine the results."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.anchored.alignment import NO_INFORMATION, Information, align, weakest, widened
from vivotrack.tissue.anchored.contrast import MASKED
from vivotrack.tissue.anchored.nodes import (
    ANCHOR,
    BROAD,
    COARSE,
    FAIR,
    FINE,
    GIVEN,
    GOOD,
    LIKELY,
    RECENT,
    STRONG,
    SUPPORT_SLOTS,
    Index,
    Record,
)
from vivotrack.tissue.anchored.sampling import Levels, Pose, is_outside, pose_of

# The correlation that a match needs.
_WEAK = 0.35
_ANCHOR_LEAST = 0.5
_VAGUE_PX2 = 50.0
_CHANGE_PX2 = 1.5  # tissue that has changed biases its anchor by this, for each unit of correlation lost
_COARSE_HANDICAP = 0.1  # smooth patches correlate more easily
_BROAD_HANDICAP = 0.15
_BARE_INFORMATION = 0.5  # per square pixel; with less in some direction, the detail leaves the place open
_ANCHOR_CREDIT = 0.3
_SECOND_TRY_CREDIT = 0.03  # for agreeing with the neighbours
_AGREEMENT_PX = 1.75
_RETRY_FRAMES = 3  # between tries for a support that stays hidden


@step
def _combined(first: Pose, f: Information, second: Pose, s: Information) -> tuple[Pose, Information]:
    """Two measurements as one, each weighted by its information."""
    dx, dy = second[0] - first[0], second[1] - first[1]
    xx, xy, yy = f[0] + s[0] + 1e-6, f[1] + s[1], f[2] + s[2] + 1e-6
    px, py = s[0] * dx + s[1] * dy, s[1] * dx + s[2] * dy
    determinant = xx * yy - xy * xy
    x, y = first[0] + (yy * px - xy * py) / determinant, first[1] + (xx * py - xy * px) / determinant
    t = (s[0] + s[2]) / (xx + yy)
    a, b = first[2] + t * (second[2] - first[2]), first[3] + t * (second[3] - first[3])
    c, d = first[4] + t * (second[4] - first[4]), first[5] + t * (second[5] - first[5])
    return (x, y, a, b, c, d), (xx, xy, yy)


@step
def _apart(first: Pose, second: Pose) -> float:
    return np.sqrt((first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2)


@step
def _match_detail(
    levels: Levels, templates: Record, which: Index, start: Pose, least: float, work: Record
) -> tuple[Pose, float, Information]:
    """Align one template on the two finer levels. The coarse one reaches further, and holds where tissue is blurred."""
    coarse, coarse_correlation, coarse_information = align(levels, templates, which, COARSE, start, work)
    fine, correlation, information = align(
        levels, templates, which, FINE, coarse if coarse_correlation > FAIR else start, work
    )
    if correlation < FAIR < coarse_correlation and _apart(coarse, start) > 1:
        other = align(levels, templates, which, FINE, start, work)
        if other[1] > correlation:
            fine, correlation, information = other
    information = information if correlation > least else NO_INFORMATION
    if coarse_correlation < least + _COARSE_HANDICAP or (correlation > FAIR and _apart(fine, coarse) > _AGREEMENT_PX):
        return fine, correlation, information
    pose, information = _combined(fine, information, coarse, coarse_information)
    return pose, max(correlation, coarse_correlation - _COARSE_HANDICAP), information


@step
def _match_template(
    levels: Levels, templates: Record, which: Index, start: Pose, least: float, work: Record
) -> tuple[Pose, float, Information]:
    """Align one template. Where its detail leaves the place open, as on a bare wall, the broad shading is heard too."""
    pose, correlation, information = _match_detail(levels, templates, which, start, least, work)
    if weakest(information) >= _BARE_INFORMATION:
        return pose, correlation, information
    broad, broad_correlation, broad_information = align(levels, templates, which, BROAD, start, work)
    broad_correlation -= _BROAD_HANDICAP
    if broad_correlation < least or (correlation > FAIR and _apart(pose, broad) > 2 * _AGREEMENT_PX):
        return pose, correlation, information
    pose, information = _combined(pose, information, broad, broad_information)
    return pose, max(correlation, broad_correlation), information


@step
def _match(levels: Levels, node: Record, templates: Record, work: Record) -> tuple[Pose, float, float, Information]:
    """A node's pose by both its templates, with the best correlation, the anchor's correlation and the information."""
    start = pose_of(node.start)
    if node.anchor_correlation > STRONG:
        pose, correlation, information = align(levels, templates, ANCHOR, FINE, start, work)
        if correlation > STRONG:
            return pose, correlation, correlation, information
    # The less is known of where a hidden node is, the more likely a fair match is to be chance.
    vagueness = node.expected_variance / (node.expected_variance + _VAGUE_PX2)
    least = _WEAK if node.visible else FAIR + vagueness * (STRONG - FAIR)
    pose, correlation, information = _match_template(levels, templates, RECENT, start, least, work)
    information = widened(information, np.float64(node.drift))
    anchored, anchor_correlation, anchor_information = _match_template(
        levels, templates, ANCHOR, pose if correlation > FAIR else start, max(least, _ANCHOR_LEAST), work
    )
    anchor_information = widened(anchor_information, _CHANGE_PX2 * max(0.0, correlation - anchor_correlation))
    if anchor_correlation > correlation or _apart(pose, anchored) < _AGREEMENT_PX or anchor_correlation > GOOD:
        pose, information = _combined(pose, information, anchored, anchor_information)
    else:
        anchor_correlation = 0.0
    return pose, max(correlation, anchor_correlation), anchor_correlation, information


@step
def _heeds_mask(levels: Levels, instruments: Array, node: Record, templates: Record, work: Record) -> bool:
    """Whether the mask is to be believed here. It is not where it lies on tissue that looks just as it did."""
    if node.on_instrument:
        return False
    column = min(max(int(node.start[0] + 0.5), 0), instruments.shape[1] - 1)
    level = instruments[min(max(int(node.start[1] + 0.5), 0), instruments.shape[0] - 1), column]
    if not LIKELY <= level < GIVEN:
        return True
    work.mask_bit, start = 0, pose_of(node.start)
    pose, correlation, _ = align(levels, templates, RECENT, FINE, start, work)
    return correlation < (FAIR if node.unmasked else GOOD) or _apart(pose, start) > _AGREEMENT_PX


@kernel
def match(levels: Levels, instruments: Array, nodes: Array, templates: Array, works: Array) -> None:
    """Align each node that `needs_match` from its `start`, and keep the best match of this frame."""
    work = works[0]
    for i in range(len(nodes)):
        node = nodes[i]
        if not node.needs_match:
            continue
        node.needs_match = False
        is_waiting = i < SUPPORT_SLOTS and node.frames_hidden >= _RETRY_FRAMES and node.age % _RETRY_FRAMES > 0
        if is_waiting or is_outside(node.start, levels):
            continue
        node.unmasked = not _heeds_mask(levels, instruments, node, templates[i], work)
        work.mask_bit = 0 if node.unmasked else MASKED
        pose, correlation, anchor_correlation, information = _match(levels, node, templates[i], work)
        gain = correlation - node.correlation + _ANCHOR_CREDIT * (anchor_correlation - node.anchor_correlation)
        if node.correlation == 0 or gain + _SECOND_TRY_CREDIT > 0:
            for k in range(6):
                node.matched[k] = pose[k]
            node.information[0], node.information[1], node.information[2] = information
            node.correlation = correlation if information[0] + information[2] > 1e-3 else 0
            node.anchor_correlation = anchor_correlation
