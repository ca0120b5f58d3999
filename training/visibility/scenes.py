"""Drawn operations with exact truth, in which whatever can go wrong for a tracker sometimes does."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.chance import bump, edge, log_uniform, sometimes
from training.instruments.anatomy import anatomy, mottle
from training.instruments.tools import tool
from vivotrack.core.arrays import Array
from vivotrack.synthetic import Airway, Organ
from vivotrack.synthetic.fields import sample, wander
from vivotrack.synthetic.organ import OrganMotion
from vivotrack.synthetic.surface import organ_surface

SIZE, FRAMES, POINTS = (320, 240), 130, 200
_SHAPE = SIZE[::-1]
_COARSE = 4 * np.stack(np.meshgrid(np.arange(SIZE[0] // 4), np.arange(SIZE[1] // 4)), axis=-1).astype(np.float32) + 1.5
_AIRWAY_SHARE = 0.12


class Clip(NamedTuple):
    """`(T, H, W, 3)` frames, the points' `(T, N, 2)` places, and `(T, N)` whether they are in sight."""

    frames: Array
    places: Array
    visible: Array


def clip(seed: int) -> Clip:
    rng = np.random.default_rng(seed)
    if rng.random() < _AIRWAY_SHARE:
        scene = Airway(seed=seed, size=SIZE, frames=FRAMES, points=POINTS, noise=rng.uniform(0.5, 2))
        truth = scene.truth().sort_values(["frame", "track_id"])
        places, visible = truth[["x", "y"]].to_numpy(), truth.visible.to_numpy()
        return Clip(np.stack(list(scene.frames())), places.reshape(FRAMES, -1, 2), visible.reshape(FRAMES, -1))
    frames, places, visible = map(np.stack, zip(*_Operation(rng, seed).steps(), strict=True))
    return Clip(frames, places[:, visible[0]], visible[:, visible[0]])


class _Layer:
    """An organ whose fine detail slowly turns into other detail, as wet tissue's does."""

    def __init__(self, rng: Generator, side_px: int) -> None:
        if rng.random() < 0.4:
            sheet = organ_surface(rng, side_px, rng.uniform(0.5, 0.9)) / 255
        else:
            sheet = cv2.resize(anatomy(rng, (2 * side_px // 3,) * 2), (side_px, side_px)).clip(0, 0.8)
            sheet *= 1 + rng.uniform(0.01, 0.04) * mottle(rng, sheet.shape[:2], log_uniform(rng, 0.6, 2))[..., None]
        sheet = cv2.GaussianBlur(sheet * (0.45 / sheet.mean()), (0, 0), 0.3 + sometimes(rng, 0.35, 0.5, 2.5))
        self._broad = cv2.GaussianBlur(sheet, (0, 0), rng.uniform(3, 8))
        self._detail = sheet - self._broad
        self._other = np.roll(self._detail / (self._broad + 0.05), (side_px // 2,) * 2, (0, 1)) * (self._broad + 0.05)
        self._ageing = sometimes(rng, 0.65, 0.2, 2.2) / FRAMES
        self._sheet = sheet

    def turned(self) -> _Layer:
        turned = copy(self)
        for name in ("_broad", "_detail", "_other", "_sheet"):
            setattr(turned, name, np.rot90(getattr(self, name)).copy())
        return turned

    def seen(self, on_sheet: Array, frame: int) -> Array:
        if self._ageing and frame % 2 == 0:
            turn = self._ageing * frame
            self._sheet = self._broad + cv2.addWeighted(self._detail, np.cos(turn), self._other, np.sin(turn), 0)
        return sample(self._sheet, on_sheet[..., 0], on_sheet[..., 1])


class _Operation(OrganMotion):
    """One organ that is pulled at, another that slides or is shoved over it, instruments, smoke and glints."""

    def __init__(self, rng: Generator, seed: int) -> None:
        self.rng, pace = rng, log_uniform(rng, 0.8, 5)
        camera = {"pan": rng.uniform(0, 0.3), "turn_deg": sometimes(rng, 0.6, 0, 30), "zoom": rng.uniform(0, 0.35)}
        tissue = {"heart_amplitude": sometimes(rng, 0.4, 0, 0.012), "breathing_amplitude": rng.uniform(0, 0.04)}
        super().__init__(
            Organ(seed=seed, size=SIZE, frames=FRAMES, fps=25 / pace, heart_per_min=70 / pace, **camera, **tissue)
        )
        self.pans += sometimes(rng, 0.2, 5, 25) * (np.arange(FRAMES) > rng.integers(FRAMES))[:, None]  # a jolt
        self.grip, self.pulls = rng.uniform(0.2, 0.8, 2) * SIZE, sometimes(rng, 0.5, 3, 14) * self._path(10)
        self.slides = log_uniform(rng, 8, 70) * self._path(log_uniform(rng, 6, 25))
        self.back, self.front = (_Layer(rng, self.side_px) for _ in range(2))
        if rng.random() < 0.5:  # a fold of the same organ, which only its detail and its shadow give away
            self.front = self.back.turned()
        lobes = mottle(rng, (self.side_px,) * 2, rng.uniform(30, 60))
        self.inside_front = 50 * (lobes - (rng.uniform(-0.1, 0.7) if rng.random() < 0.8 else 9))
        self.tools = [
            (tool(rng), (0.5 + 0.45 * self._path(log_uniform(rng, 8, 50), False)) * SIZE, log_uniform(rng, 8, 32))
            for _ in range(rng.choice(3, p=(0.3, 0.45, 0.25)))
        ]
        self.ports = [1.5 * SIZE[0] * np.exp(2j * np.pi * rng.random()) + complex(*self.centre) for _ in self.tools]

    def _path(self, memory_frames: float, from_zero: bool = True) -> Array:
        path = np.column_stack([wander(self.rng, FRAMES, memory_frames) for _ in "xy"])
        return np.asarray(np.tanh(0.7 * (path - from_zero * path[0])))

    def on_surface(self, points: Array, frame: int) -> Array:
        pull = bump(np.linalg.norm(points - self.grip, axis=-1), 35)[..., None] * self.pulls[frame]
        return np.asarray(super().on_surface(points, frame) + pull, points.dtype)

    def steps(self) -> Iterator[tuple[Array, Array, Array]]:
        """Each frame, the points' places, and which of them are in sight."""
        rng, places = self.rng, self.rng.uniform(0.04, 0.96, (POINTS, 2)) * SIZE
        homes, shadow, camera = self.on_surface(places, 0), rng.uniform(0, 0.6), _Camera(rng, self.side_px)
        in_front = self._is_front(homes, 0)
        for frame in range(FRAMES):
            on_back = cv2.resize(self.on_surface(_COARSE, frame), SIZE, interpolation=cv2.INTER_LINEAR)
            on_front = on_back + self.slides[frame].astype(np.float32)
            picture, inside = self.back.seen(on_back, frame), sample(self.inside_front, *cv2.split(on_front))
            if inside.max() > -15:
                picture *= (1 - shadow * bump(inside, 4))[..., None]
                picture += edge(inside, 0.8)[..., None] * (self.front.seen(on_front, frame) - picture)
            camera.wet(picture, on_back)
            covered = np.zeros(_SHAPE, np.float32)
            for (drawn, tips, radius_px), port in zip(self.tools, self.ports, strict=True):
                angle = float(np.angle(port - complex(*tips[frame])))
                covered += drawn.paint(picture, tips[frame], angle, radius_px, 0.02, shadow)
            now = homes - in_front[:, None] * self.slides[frame]
            places = self.in_image(now, frame, places)
            visible = ((places >= 0) & (places <= np.subtract(SIZE, 1))).all(axis=1)
            visible &= (sample(covered, *places.T[:, None])[0] < 0.5) & (in_front | ~self._is_front(now, frame))
            yield camera.filmed(picture, frame), places, visible

    def _is_front(self, on_back: Array, frame: int) -> Array:
        return np.asarray(sample(self.inside_front, *(on_back + self.slides[frame]).T[:, None])[0] > 0)


class _Camera:
    """Glints, the lamp, smoke, exposure, focus, noise and compression."""

    def __init__(self, rng: Generator, side_px: int) -> None:
        self._rng, self._noise, self._quality = rng, log_uniform(rng, 0.5, 3), int(rng.integers(70, 98))
        self._relief = mottle(rng, (side_px,) * 2, rng.uniform(1, 2.5)) + mottle(rng, (side_px,) * 2, 12)
        self._mirror = mottle(rng, _SHAPE, 12) - rng.uniform(3, 5)
        self._lamp = np.exp(rng.uniform(0.05, 0.3) * mottle(rng, _SHAPE, 60))[..., None]
        self._haze = mottle(rng, (SIZE[1] + 2 * FRAMES, SIZE[0] + FRAMES), 22)
        self._smoke = sometimes(rng, 0.3, 0.2, 0.7) * wander(rng, FRAMES, 20).clip(0, 1)
        self._gain = np.exp(rng.uniform(0, 0.25) * wander(rng, FRAMES, log_uniform(rng, 3, 25)))
        self._blur_px = 0.3 + rng.uniform(0, 0.8) * abs(wander(rng, FRAMES, 8))

    def wet(self, picture: Array, on_sheet: Array) -> None:
        picture += 1.5 * edge(sample(self._relief, *cv2.split(on_sheet)) + self._mirror, 0.25)[..., None]

    def filmed(self, picture: Array, frame: int) -> Array:
        picture = picture * self._lamp * float(self._gain[frame])
        if self._smoke[frame]:
            cloud = edge(self._haze[2 * frame :, frame:][: SIZE[1], : SIZE[0]] + 0.5, 1.2)
            picture += (float(self._smoke[frame]) * cloud)[..., None] * (0.72 - picture)
        grain = self._noise * self._rng.standard_normal((*_SHAPE, 1), np.float32)
        pixels = (255 * cv2.GaussianBlur(picture, (0, 0), self._blur_px[frame]) + grain).clip(0, 255).astype(np.uint8)
        return cv2.imdecode(
            cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, self._quality))[1], cv2.IMREAD_COLOR
        )
