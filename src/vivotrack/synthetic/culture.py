"""Crowded cells that crawl over a dish, in phase contrast."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from vivotrack.core.arrays import Array
from vivotrack.synthetic.fields import bump, lobed, patch_around, sample, soft, texture, wander
from vivotrack.synthetic.scene import Scene

DISH_GREY = 115
CYTOPLASM_GREY = 82
HALO_CONTRAST = 60
SETTLING_STEPS = 40  # of pushing apart, before the first frame
STIFFNESS = 0.25  # the share of an overlap that each of two cells gives up in a frame
HARMONICS = np.array([3, 4, 5])  # of the outline's lobes
MEMORY_FRAMES = 20  # how long a cell keeps its heading and its shape


class _Cells(NamedTuple):
    """Each array is indexed by frame, then by cell."""

    centres: Array
    angles: Array
    elongations: Array
    lobes: Array  # complex: the size and phase of each of the `HARMONICS`


class Culture(Scene):
    """Elongated cells with halos and inner texture, which touch, wander any way, turn and slowly change shape.

    Attributes
    ----------
    cells
        How many there are. All stay in view.
    cell_diameter_px
        Of a round cell of the same area.
    elongation
        A typical cell's length over its width.
    step_px
        How far a cell typically crawls between frames.
    """

    fps: PositiveFloat = 10.0
    pixel_size_um: PositiveFloat = 0.65
    cells: NonNegativeInt = 30
    cell_diameter_px: PositiveFloat = 30.0
    elongation: PositiveFloat = 1.8
    step_px: NonNegativeFloat = 1.0

    def truth(self) -> pd.DataFrame:
        """Every cell's centre in every frame. `whole` says that the frame's edge does not cut the cell."""
        cells = self._crawl()
        centres = cells.centres.swapaxes(0, 1).reshape(-1, 2)
        track_id, frame = np.divmod(np.arange(len(centres)), self.frame_count)
        whole = self.inset_px(centres) >= self.cell_diameter_px / 2 * np.sqrt(cells.elongations.T.ravel())
        return pd.DataFrame(
            {"track_id": track_id, "frame": frame, "x": centres[:, 0], "y": centres[:, 1], "whole": whole}
        )

    def render(self) -> Iterator[Array]:
        rng, shape, radius_px = self.random("looks"), self.size[::-1], self.cell_diameter_px / 2
        dish = DISH_GREY + 3 * texture(rng, shape, 50) + 1.5 * texture(rng, shape, 2)
        side_px = int(6 * radius_px)
        organelles = [
            texture(rng, (side_px, side_px), max(0.8, radius_px / 12)) + texture(rng, (side_px, side_px), radius_px / 4)
            for _ in range(self.cells)
        ]
        for poses in zip(*self._crawl(), strict=True):
            image = dish.copy()
            for inside, centre, angle, elongation, lobes in zip(organelles, *poses, strict=True):
                stretch = float(elongation) ** 0.5
                patch, along, across = patch_around(image, centre, 1.8 * radius_px * max(stretch, 1 / stretch), angle)
                along, across = along / stretch, across * stretch
                edge = 1 + lobed(np.arctan2(across, along), HARMONICS, lobes)
                radii = np.hypot(along, across) / (radius_px * edge)
                cytoplasm = CYTOPLASM_GREY + 9 * sample(inside, along + side_px / 2, across + side_px / 2)
                patch += HALO_CONTRAST * bump(radii - 1.1, 0.16) * np.clip((220 - patch) / (220 - DISH_GREY), 0, 1)
                patch += soft(1 - radii, 0.07) * (cytoplasm - 18 * soft(0.4 - radii, 0.08) - patch)
            yield cv2.GaussianBlur(image, (0, 0), 0.7)

    def _crawl(self) -> _Cells:
        rng = self.random("cells")

        def signals(*shape: int) -> Array:
            """Slowly changing values of unit variance, `(frames, cells, *shape)`."""
            rows = [wander(rng, self.frame_count, MEMORY_FRAMES) for _ in np.ndindex(self.cells, *shape)]
            return np.reshape(np.transpose(rows), (self.frame_count, self.cells, *shape))

        angles = rng.uniform(0, np.pi, self.cells) + 0.5 * signals()
        elongations = self.elongation ** (1 + 0.25 * signals())
        lobes = 0.03 * (signals(len(HARMONICS)) + 1j * signals(len(HARMONICS)))
        steps = self.step_px * signals(2) / np.sqrt(2)
        places = rng.uniform(0, self.size, (self.cells, 2))
        for _ in range(SETTLING_STEPS):
            places = self._pushed_apart(places, angles[0], elongations[0])
        centres = np.empty_like(steps)
        for frame, step in enumerate(steps):
            centres[frame] = places = self._pushed_apart(places + step, angles[frame], elongations[frame])
        return _Cells(centres, angles, elongations, lobes)

    def _pushed_apart(self, places: Array, angles: Array, elongations: Array) -> Array:
        """Cells that overlap give way to each other, and the field's edge holds them in."""
        radius_px = self.cell_diameter_px / 2
        offsets = places[:, None] - places
        distances = np.linalg.norm(offsets, axis=-1) + np.diag(np.full(len(places), np.inf))
        bearings = np.arctan2(offsets[..., 1], offsets[..., 0]) - angles[:, None]
        stretch = np.sqrt(elongations)[:, None]
        reach = radius_px / np.hypot(np.cos(bearings) / stretch, np.sin(bearings) * stretch)
        overlaps = np.maximum(reach + reach.T - distances, 0)
        pushes = (offsets * (overlaps / np.maximum(distances, 1))[..., None]).sum(axis=1)
        return np.asarray(np.clip(places + STIFFNESS * pushes, radius_px, np.subtract(self.size, 1 + radius_px)))
