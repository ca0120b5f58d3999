"""What the detector should answer at each place of a drawing, and the loss for answering otherwise."""

import numpy as np
import torch
from scipy.special import expit
from torch.nn import functional

from training.cells.shapes import SIDE_PX
from vivotrack.cells.detect.network import RADIUS_PX, RADIUS_RANGE_PX, STRIDE_PX
from vivotrack.core.arrays import Array

_UNSURE_RADII_PX = (2.1, 11.5)  # what lies outside these is no cell at this scale
_CENTRE, _UNSURE, _PLACED = 0.3, 0.5, 0.7  # of the way to the outline: a cell, either answer, an offset to learn
_GRID = np.arange(0, SIDE_PX, STRIDE_PX, dtype=np.float32) + (STRIDE_PX - 1) / 2
_TEACHER_SHARE = 0.7
_NO_CELL = np.array([[-1e3, -1e3, RADIUS_PX, 1, 0, 1, 0]])


def targets(cells: Array) -> Array:
    """Planes of: is it a centre, does that count, does the rest count; then dx, dy, log size and log blur."""
    cells = cells[(cells[:, 2] > _UNSURE_RADII_PX[0]) & (cells[:, 2] < _UNSURE_RADII_PX[1])]
    cells = np.vstack([cells, _NO_CELL]).astype(np.float32)
    x, y, radius, aspect, heading, *_ = cells.T[:, :, None, None]
    dx, dy = x - _GRID, y - _GRID[:, None]
    along, across = dx * np.cos(heading) + dy * np.sin(heading), dy * np.cos(heading) - dx * np.sin(heading)
    # However small or thin a cell is, the nearest answer must be its centre.
    depth = np.minimum(np.sqrt(along**2 / aspect + across**2 * aspect) / radius, np.sqrt(dx**2 + dy**2) / RADIUS_PX)
    depth, (x, y, radius, _, _, blur, is_visible) = depth.min(axis=0), np.moveaxis(cells[depth.argmin(axis=0)], -1, 0)
    is_whole = np.minimum(np.minimum(x, y), SIDE_PX - 1 - np.maximum(x, y)) > 0
    is_centre = (depth < _CENTRE) & (radius > RADIUS_RANGE_PX[0]) & (radius < RADIUS_RANGE_PX[1]) & is_whole
    is_centre &= is_visible > 0
    places = [x - _GRID, y - _GRID[:, None], np.log(radius / RADIUS_PX), np.log(blur / radius)]
    return np.stack([is_centre, is_centre | (depth > _UNSURE), depth < _PLACED, *places]).astype(np.float32)


def taught(wanted: Array, answers: Array) -> Array:
    """The targets moved toward a teacher's answers, which also say how doubtful each place is."""
    is_centre, counts, is_placed, values = wanted[0], wanted[1], wanted[2], wanted[3:]
    said, own = expit(answers[0]), (1 - _TEACHER_SHARE) * counts
    presence = (own * is_centre + _TEACHER_SHARE * said) / (own + _TEACHER_SHARE)
    values = np.where(is_placed * np.isfinite(values), values + _TEACHER_SHARE * (answers[1:] - values), answers[1:])
    return np.stack([presence, own + _TEACHER_SHARE, np.maximum(is_placed, said), *values])


def loss(answers: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Per thousand answers. Plain cross-entropy keeps the log-odds calibrated."""
    is_centre, counts, is_placed, values = wanted[:, 0], wanted[:, 1], wanted[:, 2:3], wanted[:, 3:]
    presence = functional.binary_cross_entropy_with_logits(answers[:, 0], is_centre, counts, reduction="sum")
    weights = is_placed * values.isfinite() * torch.tensor([0.4, 0.4, 1.0, 0.1])[:, None, None]
    misses = functional.smooth_l1_loss(answers[:, 1:], values.nan_to_num(), reduction="none", beta=0.1)
    return 1000 * (presence + (weights * misses).sum()) / is_centre.numel()
