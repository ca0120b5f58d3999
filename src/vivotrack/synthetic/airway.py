"""An airway as a bronchoscope sees it: a bare wall, the shading of its rings, and two openings ahead.

Lengths are in radii of the airway, which runs along z to a fork at z = 0.
"""

from collections.abc import Iterator

import cv2
import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.spatial.transform import Rotation

from vivotrack.core.arrays import Array
from vivotrack.synthetic.fields import pixel_grid, sample, soft, texture, wander
from vivotrack.synthetic.scene import Scene, point_truth

MUCOSA_RGB = np.array([205, 128, 112], np.float32)
FOCAL_LENGTH_WIDTHS = 0.62  # of the frame
START_RADII = 3.6  # from the fork
RING_RADII = 0.55  # from one ring of cartilage to the next
SHEET_PX, SHEET_PX_PER_RADIUS = 256, 30


class Airway(Scene):
    """Colour video from a scope that advances, sways and jumps while its exposure swings.

    Attributes
    ----------
    points
        How many points the truth follows, at random in the middle of the first frame.
    advance
        The share of the way to the fork that the scope covers.
    jumps_per_s, jump_deg
        How often the tip jumps aside between two frames, and typically how far.
    exposure
        The standard deviation of the logarithm of the gain.
    """

    size: tuple[PositiveInt, PositiveInt] = (400, 400)
    fps: PositiveFloat = 25.0
    noise: NonNegativeFloat = 2.5
    points: NonNegativeInt = 60
    advance: NonNegativeFloat = 0.55
    jumps_per_s: NonNegativeFloat = 1.0
    jump_deg: NonNegativeFloat = 5.0
    exposure: NonNegativeFloat = 0.25

    def truth(self, points: Array | None = None) -> pd.DataFrame:
        """Every point in every frame. `visible` is false once it has left the view."""
        if points is None:
            points = self.random("points").uniform(0.2, 0.8, (self.points, 2)) * self.size
        places, rotations = self._path()
        on_wall = self._hits(np.asarray(points, float), places[0], rotations[0])[0]
        ahead = (on_wall - places[:, None]) @ rotations
        scaled_px = FOCAL_LENGTH_WIDTHS * self.size[0] * ahead[..., :2]
        pixels = np.divide(self.size, 2) + scaled_px / ahead[..., 2:].clip(0.05)
        return point_truth(list(pixels), [self.inset_px(some) >= 0 for some in pixels])

    def render(self) -> Iterator[Array]:
        rng, (width, height) = self.random("wall"), self.size
        flush, wobble = (texture(rng, (SHEET_PX, SHEET_PX), size_px) for size_px in (6, 14))
        fork = np.exp(1j * rng.uniform(0, np.pi))
        gains = np.exp(self.exposure * wander(rng, self.frame_count, 0.15 * self.fps))
        # The wall has no fine detail, so it is drawn at half the size.
        pixels = 2 * pixel_grid(width // 2, height // 2) + 0.5
        for gain, place, rotation in zip(gains, *self._path(), strict=True):
            hits, distance = self._hits(pixels, place, rotation)
            across, depth = hits[..., 0] + 1j * hits[..., 1], -hits[..., 2]
            on_sheet = SHEET_PX_PER_RADIUS * across * (1 + depth) + SHEET_PX * (0.5 + 0.5j)
            tint, bend = (sample(sheet, on_sheet.real, on_sheet.imag) for sheet in (flush, wobble))
            rings = 0.09 * np.sin(2 * np.pi * depth / RING_RADII + 0.7 * bend) * soft(depth - 0.3, 0.2)
            from_openings = np.minimum(abs(across - 0.5 * fork), 1.15 * abs(across + 0.5 * fork)) + 0.03 * bend
            light = (1 + rings) * (0.2 + 0.8 * soft(from_openings - 0.36, 0.11)) * (distance / distance.mean()) ** -0.7
            colour = MUCOSA_RGB * np.exp(-0.04 * tint[..., None] * (0.4, 1, 1)) * (0.7 * gain * light)[..., None]
            yield cv2.resize(colour.astype(np.float32), self.size)

    def _path(self) -> tuple[Array, Array]:
        """The scope's `(T, 3)` places, and the `(T, 3, 3)` rotations from its own axes to the airway's."""
        rng, count = self.random("path"), self.frame_count
        sways = np.column_stack([wander(rng, count, 0.6 * self.fps) for _ in range(5)])
        jumps_deg = (rng.random((count, 1)) < self.jumps_per_s / self.fps) * rng.normal(0, self.jump_deg, (count, 3))
        aside_deg = np.zeros((count, 3))
        for frame in range(1, count):  # the operator steers back within a second
            aside_deg[frame] = aside_deg[frame - 1] * (1 - 1 / self.fps) + jumps_deg[frame]
        depths = START_RADII * (1 - self.advance * np.linspace(0, 1, count))
        rotations = Rotation.from_rotvec(aside_deg + sways[:, 2:] * (3, 3, 8), degrees=True).as_matrix()
        return np.column_stack([0.5 * np.tanh(0.3 * sways[:, :2]), -depths]), rotations

    def _hits(self, pixels: Array, place: Array, rotation: Array) -> tuple[Array, Array]:
        """Where the rays of `(..., 2)` pixels meet the wall or the fork, and how far off that is."""
        sideways = (pixels - np.divide(self.size, 2)) / (FOCAL_LENGTH_WIDTHS * self.size[0])
        rays = sideways @ rotation[:, :2].T + rotation[:, 2]
        square, half_slope = np.vecdot(rays[..., :2], rays[..., :2]) + 1e-12, rays[..., :2] @ place[:2]
        to_wall = (np.sqrt(half_slope**2 + square * (1 - place[:2] @ place[:2])) - half_slope) / square
        reach = np.minimum(to_wall, -place[2] / rays[..., 2].clip(1e-6))
        return place + reach[..., None] * rays, reach * np.linalg.norm(rays, axis=-1)
