"""Sample a node's patch from the pictures of contrast, at any pose."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.tissue.anchored.contrast import MASKED
from vivotrack.tissue.anchored.nodes import (
    AREA,
    BROAD,
    FAIR,
    FINE,
    LATEST,
    LEVELS,
    RECENT,
    REST_FRAMES,
    SPACING_PX,
    Index,
    Record,
    U,
    V,
)

Pose = tuple[float, float, float, float, float, float]
Levels = tuple[Array, Array, Array]

_LEAST_STRETCH, _MOST_STRETCH = 0.6, 1.7
_MARGIN_PX = 4
_ZERO = np.float32(0)

_WORK = np.dtype(
    [(name, "f4", AREA) for name in ("across", "down", "sample", "template", "gx", "gy", "usable", "weight", "error")]
    + [("index", "u4", AREA), ("normal", "f8", (6, 7)), ("mask_bit", "u4")],
    align=True,
)


def workspace() -> Array:
    """Scratch memory for the kernels. Fields of one record cannot overlap, which lets their loops vectorise."""
    return np.zeros(1, _WORK)


@step
def pose_of(pose: Array) -> Pose:
    x, y, a, b, c, d = pose[0], pose[1], pose[2], pose[3], pose[4], pose[5]
    return np.float64(x), np.float64(y), np.float64(a), np.float64(b), np.float64(c), np.float64(d)


@step
def is_outside(pose: Array, levels: Levels) -> bool:
    height, width = levels[FINE].shape
    return not (-_MARGIN_PX < pose[0] < width + _MARGIN_PX and -_MARGIN_PX < pose[1] < height + _MARGIN_PX)


@step
def product(a: float, b: float, c: float, d: float, basis: Array) -> tuple[float, float, float, float]:
    """A shape times a basis, both as 2x2 matrices."""
    return (
        a * basis[0] + b * basis[2],
        a * basis[1] + b * basis[3],
        c * basis[0] + d * basis[2],
        c * basis[1] + d * basis[3],
    )


@step
def sample_patch(levels: Levels, level: Index, pose: Pose, basis: Array, work: Record) -> None:
    """Fill `work.sample` with the patch at a pose: NaN on glints, outside the picture, and on `work.mask_bit`."""
    quads = levels[level]
    scale = 1 / (1 << level)
    spacing = scale * SPACING_PX[level]
    x, y = np.float32(pose[0] * scale + 1), np.float32(pose[1] * scale + 1)
    p, q, r, s = product(pose[2], pose[3], pose[4], pose[5], basis)
    a, b, c, d = np.float32(spacing * p), np.float32(spacing * q), np.float32(spacing * r), np.float32(spacing * s)
    (height, width), flat, mask_bit = quads.shape, quads.flat, work.mask_bit
    right, bottom = np.float32(width - 1), np.float32(height - 1)
    for k in range(AREA):
        px, py = x + a * U[k] + b * V[k], y + c * U[k] + d * V[k]
        px, py = px if px > _ZERO else _ZERO, py if py > _ZERO else _ZERO
        px, py = px if px < right else right, py if py < bottom else bottom
        column, row = np.floor(px), np.floor(py)
        work.across[k], work.down[k] = px - column, py - row
        work.index[k] = np.int32(row * np.float32(width) + column)
    for k in range(AREA):  # in a loop of its own, so that those before and after it vectorise
        work.index[k] = flat[work.index[k]]
    for k in range(AREA):
        quad = work.index[k]
        top_left, top_right = np.float32(np.int32(quad & 255)), np.float32(np.int32(quad >> 8 & 255))
        low_left, low_right = np.float32(np.int32(quad >> 16 & 255)), np.float32(np.int32(quad >> 24))
        top = top_left + work.across[k] * (top_right - top_left)
        low = low_left + work.across[k] * (low_right - low_left)
        value = top + work.down[k] * (low - top) - np.float32(128)
        work.sample[k] = value if (quad != 0) & (quad & mask_bit == 0) else np.float32(np.nan)


@step
def _is_distorted(pose: Pose, basis: Array) -> bool:
    """Whether a template is now sampled at a size or shape far from the one that it was taken at."""
    p, q, r, s = product(pose[2], pose[3], pose[4], pose[5], basis)
    size, stretch = np.sqrt((p + s) ** 2 + (q - r) ** 2) / 2, np.sqrt((p - s) ** 2 + (q + r) ** 2) / 2
    return size + stretch > _MOST_STRETCH or size - stretch < _LEAST_STRETCH


@kernel
def take_latest(levels: Levels, nodes: Array, templates: Array, works: Array) -> None:
    """Sample each node's patch at its pose. A recent template that has grown distorted starts afresh from it."""
    work = works[0]
    for i in range(len(nodes)):
        node, template, pose = nodes[i], templates[i], pose_of(nodes[i].pose)
        if not node.alive or node.resting or is_outside(node.pose, levels):
            continue
        basis, work.mask_bit = template.basis[RECENT], 0 if node.unmasked else MASKED
        afresh = node.visible and node.correlation > FAIR and _is_distorted(pose, basis)
        if afresh:
            _, _, a, b, c, d = pose
            inverse = 1 / (a * d - b * c)
            basis[0], basis[1], basis[2], basis[3] = d * inverse, -b * inverse, -c * inverse, a * inverse
        # Broad shading changes slowly, so it is seldom worth taking.
        node.levels_taken = LEVELS if afresh or node.age % REST_FRAMES == 0 or node.frames_seen == 0 else BROAD
        for level in range(node.levels_taken):
            sample_patch(levels, level, pose, basis, work)
            for which in range(RECENT if afresh else LATEST, LATEST + 1):
                for k in range(AREA):
                    template.patches[which, level, k] = work.sample[k]
