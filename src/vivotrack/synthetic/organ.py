"""An organ's surface as an endoscope sees it.

The tissue deforms under a moving camera. The light stays with the camera and glints slide over the surface, so
neither moves with the tissue.
"""

from collections.abc import Iterator

import cv2
import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.synthetic.fields import bump, pixel_grid, pulse, rotated, sample, soft, texture, wander
from vivotrack.synthetic.scene import Scene, point_truth
from vivotrack.synthetic.surface import organ_surface

# Lengths are in widths of the frame, so that a scene looks alike at every size.
SURFACE_SIDE = 1.6
SHAKE = 0.05  # of the pan
WAVES_PER_MODE = 4
WAVELENGTHS = (1.2, 0.8, 1.8)  # of the heart's squeeze, the heart's recoil, and the breath
INSTRUMENT_RADIUS = 0.045
INSTRUMENT_PORT = np.array([1.6, 1.3])
GLINT_RARITY = 3.4  # the higher, the fewer
GLINT_GREY = 265
SMOKE_GREY = 190

NEWTON_STEPS = 12
NEWTON_TOLERANCE_PX = 1e-4


class Organ(Scene):
    """Colour video of tissue with vessels and fat, which beats and breathes.

    Attributes
    ----------
    points
        How many points the truth follows. They lie at random, not on corners.
    pan, turn_deg, zoom
        The camera's largest excursions: as a share of the width, in degrees, and as the logarithm of scale.
    heart_per_min, breathing_per_min
        The rates, or None for no such motion.
    heart_amplitude, breathing_amplitude
        How far each typically moves the tissue, as a share of the width.
    glints, smoke, instrument
        What gets in the way. The instrument enters after the first frame, and hides the points behind it.
    """

    fps: PositiveFloat = 25.0
    noise: NonNegativeFloat = 2.5
    points: NonNegativeInt = 100
    pan: NonNegativeFloat = 0.03
    turn_deg: NonNegativeFloat = 2.0
    zoom: NonNegativeFloat = 0.03
    heart_per_min: PositiveFloat | None = 78.0
    breathing_per_min: PositiveFloat | None = 20.0
    heart_amplitude: NonNegativeFloat = 0.012
    breathing_amplitude: NonNegativeFloat = 0.015
    glints: bool = True
    smoke: bool = False
    instrument: bool = False

    def truth(self, points: Array | None = None) -> pd.DataFrame:
        """Every point in every frame. `visible` is false outside the frame and behind the instrument.

        `points` are `(N, 2)` places in the first frame to follow instead of the scene's own.
        """
        motion = OrganMotion(self)
        if points is None:
            points = self.random("points").uniform(0.08, 0.92, (self.points, 2)) * self.size
        points = np.asarray(points, np.float64)
        on_surface, places, visible = motion.on_surface(points, 0), [], []
        for frame in range(self.frame_count):
            points = motion.in_image(on_surface, frame, guess=points)
            is_covered = self.instrument and motion.on_instrument(points, frame)[2] >= 0
            places.append(points)
            visible.append((self.inset_px(points) >= 0) & np.logical_not(is_covered))
        return point_truth(places, visible)

    def render(self) -> Iterator[Array]:
        rng, motion, (width, height) = self.random("light"), OrganMotion(self), self.size
        detail_px = max(width / 640, 0.6)
        surface = organ_surface(self.random("surface"), motion.side_px, detail_px)
        ripples, swells = (texture(rng, surface.shape[:2], scale * detail_px) for scale in (2.5, 22))
        relief = ripples + 0.5 * swells
        glint_bias, haze = (texture(rng, (height, width), scale * detail_px) for scale in (25, 45))
        pixels = pixel_grid(width, height)
        from_lamp = (pixels - np.array([0.5 * width, 0.42 * height], np.float32)) / max(self.size)
        lamp = 1.12 - 1.4 * (from_lamp**2).sum(axis=-1)
        exposure = np.exp(0.06 * wander(rng, self.frame_count, self.fps))
        puffs = np.clip(0.6 + 0.5 * wander(rng, self.frame_count, self.fps), 0, 1) * np.minimum(self.times_s, 1)
        for frame in range(self.frame_count):
            x, y = cv2.split(motion.on_surface(pixels, frame))
            image = sample(surface, x, y) * (lamp * np.float32(exposure[frame]))[..., None]
            if self.glints:
                cover(image, GLINT_GREY, soft(sample(relief, x, y) + 0.6 * glint_bias - GLINT_RARITY, 0.25))
            if self.instrument:
                draw_instrument(image, *motion.on_instrument(pixels, frame), width)
            if self.smoke:
                cloud = sample(haze, *cv2.split(pixels + np.array([2.1, 3.3], np.float32) * (frame * detail_px)))
                cover(image, SMOKE_GREY, 0.55 * float(puffs[frame]) * soft(cloud + 0.5, 1.2))
            yield cv2.GaussianBlur(image, (0, 0), 0.6)


class OrganMotion:
    """Which place on the flat surface each image position shows, in closed form, so that the truth is exact."""

    def __init__(self, scene: Organ) -> None:
        rng, width, times_s = scene.random("motion"), scene.size[0], scene.times_s
        self.width_px, self.centre = width, np.divide(scene.size, 2)
        self.side_px = int(SURFACE_SIDE * max(scene.size))

        def excursion(memory_s: float) -> Array:
            """A smooth path from 0 that keeps within 1 of it."""
            path = wander(rng, scene.frame_count, memory_s * scene.fps)
            return np.asarray((path - path[0]) / max(np.abs(path - path[0]).max(), 1))

        self.pans = scene.pan * width * np.stack([excursion(1.5) + SHAKE * excursion(0.1) for _ in "xy"], axis=-1)
        self.turns, self.zooms = np.radians(scene.turn_deg) * excursion(1.5), np.exp(scene.zoom * excursion(1.5))
        heart_px = width * scene.heart_amplitude * bool(scene.heart_per_min)
        breath_px = width * scene.breathing_amplitude * bool(scene.breathing_per_min)
        self.amplitudes_px = np.column_stack(
            [
                heart_px * pulse(times_s, scene.heart_per_min or 0, phase=0, sharpness=2),
                heart_px / 2 * pulse(times_s, scene.heart_per_min or 0, phase=-0.2, sharpness=3),
                breath_px * pulse(times_s, scene.breathing_per_min or 0, phase=0, sharpness=1.3),
            ]
        ).repeat(WAVES_PER_MODE, axis=1)
        # Each mode of deformation is a sum of plane waves.
        wavelengths_px = width * np.repeat(WAVELENGTHS, WAVES_PER_MODE)
        bearings, self.phases, pushes = rng.uniform(0, 2 * np.pi, (3, len(wavelengths_px)))
        self.waves = 2 * np.pi / wavelengths_px * np.array([np.cos(bearings), np.sin(bearings)])
        self.pushes = np.column_stack([np.cos(pushes), np.sin(pushes)]) * np.sqrt(2 / WAVES_PER_MODE)
        sweep = np.sin(times_s[:, None] * rng.uniform(0.8, 1.6, 2) + rng.uniform(0, 2 * np.pi, 2))
        entered = 1 - np.exp(-times_s / 0.4)[:, None]
        self.tips = scene.size * (entered * (0.45 + 0.3 * sweep) + (1 - entered) * 1.15)

    def on_surface(self, points: Array, frame: int) -> Array:
        """Surface positions of `(..., 2)` image points, in the points' own precision."""
        cos, sin = np.array([np.cos(self.turns[frame]), np.sin(self.turns[frame])]) / self.zooms[frame]
        camera = np.array([[cos, sin], [-sin, cos]])
        offset = self.pans[frame] + self.side_px / 2 - self.centre @ camera
        pushes = self.amplitudes_px[frame][:, None] * self.pushes
        camera, offset, waves, phases, pushes = (
            array.astype(points.dtype) for array in (camera, offset, self.waves, self.phases, pushes)
        )
        # A picture is multiplied row by row: as one matrix it wakes BLAS's threads, which cost more than they give.
        flat = points @ camera + offset
        return np.asarray(flat + np.sin(flat @ waves + phases) @ pushes)

    def in_image(self, on_surface: Array, frame: int, guess: Array) -> Array:
        """The image points that show `(N, 2)` surface positions, by Newton's method."""
        for _ in range(NEWTON_STEPS):
            shown = self.on_surface(guess, frame)
            if (np.abs(on_surface - shown) < NEWTON_TOLERANCE_PX).all():
                return guess
            slopes = np.stack([self.on_surface(guess + step, frame) - shown for step in np.eye(2)], axis=-1)
            guess = guess + np.linalg.solve(slopes, (on_surface - shown)[..., None])[..., 0]
        raise InputError(f"the tissue folds over in frame {frame}: lower heart_amplitude or breathing_amplitude")

    def on_instrument(self, points: Array, frame: int) -> tuple[Array, Array, Array]:
        """Each point's distance up the shaft from the tip, across the shaft, and inside its outline."""
        shaft = INSTRUMENT_PORT * 2 * self.centre - self.tips[frame]
        cos, sin = (shaft / np.linalg.norm(shaft)).tolist()
        x, y = points[..., 0] - float(self.tips[frame, 0]), points[..., 1] - float(self.tips[frame, 1])
        along, across = rotated(x, y, cos, sin)
        radius = INSTRUMENT_RADIUS * self.width_px + 0.03 * np.maximum(along, 0)
        return along, across, radius - np.hypot(np.minimum(along, 0), across)


def cover(image: Array, grey: float | Array, opacity: Array) -> None:
    """Blend the colour image toward a grey, in place."""
    image += opacity[..., None] * (grey - image)


def draw_instrument(image: Array, along: Array, across: Array, inside: Array, width: int) -> None:
    """A dark shaft with a sheen and ridged steel jaws, and its shadow."""
    sheen = 110 * bump(across + 0.012 * width, 0.011 * width)
    jaws = 70 * soft(0.11 * width - along, 2) * (1 + 0.5 * np.sin(along / (0.005 * width)))
    cover(image, 0, 0.45 * soft(inside + 0.02 * width, 0.014 * width))
    cover(image, (55 + sheen + jaws)[..., None], soft(inside, 1.0))
