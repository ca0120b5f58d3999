"""The colour of an organ's surface: mottled flesh, lobes of fat and branching vessels."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.synthetic.fields import soft, texture, wander

FLESH_RGB = np.array([196, 112, 104], np.float32)
FAT_RGB = np.array([226, 180, 120], np.float32)
BLOOD_ABSORBANCE = np.array([0.3, 1.05, 0.85], np.float32)  # of red, green and blue

# Lengths are in units of `detail_px`.
AREA_PER_TREE = 125**2
TRUNK_WIDTH = 6.0
CAPILLARY_WIDTH = 0.9
BRANCH_STEP = 5.0
BRANCH_STEPS = 12
SUBPIXEL_BITS = 4


def organ_surface(rng: np.random.Generator, side_px: int, detail_px: float) -> Array:
    """A square float32 RGB picture whose finest features are about `detail_px` wide."""

    def mottle(scale: float) -> Array:
        return texture(rng, (side_px, side_px), scale * detail_px)

    fat = soft(mottle(55) + 0.25 * mottle(9) - 0.9, 0.3)
    lobules = 0.16 * np.minimum(np.abs(mottle(6)), 1) - 0.1
    colour = FLESH_RGB + fat[..., None] * (FAT_RGB - FLESH_RGB)
    flush = 0.1 * mottle(35) + 0.05 * mottle(7) + 0.045 * mottle(1.6)
    near, deep = (vessel_trees(rng, side_px, detail_px) for _ in range(2))
    near, deep = cv2.GaussianBlur(near, (0, 0), 0.8 * detail_px), cv2.GaussianBlur(deep, (0, 0), 3 * detail_px)
    vessels = 0.8 * near + 0.4 * deep
    blood = (flush + vessels) * (1 - 0.55 * fat)
    folds = 1 + 0.07 * mottle(45) + 0.015 * mottle(2.5) + fat * lobules
    return np.asarray(colour * np.exp(-blood[..., None] * BLOOD_ABSORBANCE) * folds[..., None], np.float32)


def vessel_trees(rng: np.random.Generator, side_px: int, detail_px: float) -> Array:
    """The depth of blood, from 0 to 1, in trees that wind and fork until they are capillaries."""
    depth = np.zeros((side_px, side_px), np.uint8)
    trees = max(2, round((side_px / detail_px) ** 2 / AREA_PER_TREE))
    growing = [
        (rng.uniform(0, side_px, 2), rng.uniform(0, 2 * np.pi), TRUNK_WIDTH * rng.uniform(0.3, 1)) for _ in range(trees)
    ]
    branches = []
    while growing:
        start, heading, width = growing.pop()
        headings = heading + np.cumsum(0.13 * wander(rng, BRANCH_STEPS, 1))
        steps = BRANCH_STEP * detail_px * rng.uniform(0.5, 1.3) * np.column_stack([np.cos(headings), np.sin(headings)])
        path = np.vstack([start, start + np.cumsum(steps, axis=0)])
        branches.append((width, path))
        if width > CAPILLARY_WIDTH:
            fork = rng.choice([-1, 1]) * rng.uniform(0.5, 1.1)
            growing += [
                (path[-1], headings[-1] - 0.2 * fork, 0.78 * width),
                (path[-1], headings[-1] + fork, 0.5 * width),
            ]
    for width, path in sorted(branches, key=lambda branch: branch[0]):
        corners = np.round(path * 2**SUBPIXEL_BITS).astype(np.int32)
        strength = 255 * min(1, (width / TRUNK_WIDTH) ** 0.6)
        cv2.polylines(depth, [corners], False, strength, max(1, round(width * detail_px)), cv2.LINE_AA, SUBPIXEL_BITS)
    return np.asarray(depth / np.float32(255))
