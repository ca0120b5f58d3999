"""Keep each node's templates up to date, and compare their middles with the latest patch."""

import numpy as np

from vivotrack.core.jit import step
from vivotrack.tissue.anchored.nodes import (
    ANCHOR,
    AREA,
    FINE,
    LATEST,
    RECENT,
    REST_FRAMES,
    STRONG,
    Index,
    Record,
    U,
    V,
)

_TEMPLATE_RATE = 0.03  # per frame
_EXTRA_RATE = 0.75  # more for each unit of correlation short of STRONG
_MOST_EXTRA_RATE = 0.6
_DRIFT_PX2 = 0.02
_ANCHOR_FRAMES = 3  # averaged into the anchor, to quieten its noise
_WARY_RING_RESIDUAL = 0.15  # the change of colour on the ring at which templates are learnt at half the rate
_FLAT_VARIANCE = 60.0  # of contrast; patches with less are alike by being flat
_CENTRE = np.exp(-(U**2 + V**2) / (2 * 2.5**2)).astype(np.float32)
_LEAST_CENTRE = 0.4 * float(_CENTRE.sum())
_ZERO = np.float32(0)


@step
def centre_correlation(templates: Record) -> float:
    """How alike the latest and the recent template are at the node itself, as in SSIM. NaN if either is unseen."""
    total = olds = news = squares = products = _ZERO
    for k in range(AREA):
        old, new = templates.patches[RECENT, FINE, k], templates.patches[LATEST, FINE, k]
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
def blend(node: Record, templates: Record, which: Index, rate: float) -> None:
    """Move a template toward the latest, and fill in what it had never seen."""
    for level in range(node.levels_taken):
        for k in range(AREA):
            old, new = templates.patches[which, level, k], templates.patches[LATEST, level, k]
            blended = old + np.float32(rate) * (new - old)
            templates.patches[which, level, k] = new if np.isnan(old) else (old if np.isnan(new) else blended)


@step
def learn_templates(node: Record, templates: Record, correlation_around: float, ring_residual: float) -> None:
    """Learn fast where the tissue itself is changing, and hardly at all while something is moving in."""
    steadiness = 1 / (1 + (ring_residual / _WARY_RING_RESIDUAL) ** 4)
    shortfall = max(0.0, STRONG - 0.7 * node.correlation - 0.3 * correlation_around)
    extra = min(steadiness * _EXTRA_RATE * shortfall, _MOST_EXTRA_RATE)
    rate = (0.1 + steadiness) * _TEMPLATE_RATE * (REST_FRAMES if node.anchor_correlation > STRONG else 1) + extra
    node.frames_seen += 1
    if node.frames_seen <= _ANCHOR_FRAMES:
        rate = 1 / node.frames_seen
        blend(node, templates, ANCHOR, rate)
    node.drift += rate * (node.variance - node.drift + _DRIFT_PX2)
    blend(node, templates, RECENT, rate)
