"""How the cells of a venule scene arrive, roll and look."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from vivotrack.core.arrays import Array
from vivotrack.synthetic.fields import bump, patch_around, sample, soft, texture, wander
from vivotrack.synthetic.scene import Scene

BEND_PERIOD_UM = 180.0
SPEED_SPREAD = 0.45  # between cells, as the standard deviation of the logarithm
JERKINESS = 0.55  # within a cell, likewise
OPACITY = 0.6  # how much a cell hides of what lies behind it
GRAIN_SHEET_PX = 96
PAINT_REACH = 2.2  # in radii: the halo has faded by here
PLACING_TRIES = 50


class Traffic(Scene):
    """The part of a `Venule`'s recipe that its cells depend on."""

    optics: Literal["transmitted", "fluorescent", "chamber"] = "transmitted"
    cell_diameter_um: PositiveFloat = 7.0
    speed_um_s: PositiveFloat = 10.0
    rolling: NonNegativeInt = 10
    adherent: NonNegativeInt = 2
    dark_share: float = Field(0.4, ge=0, le=1)
    breathing_um: NonNegativeFloat = 2.0


@dataclass(frozen=True, eq=False)
class Course:
    """The line that cells follow through the middle of the view, in canvas pixels. A chamber has no lumen."""

    centre: Array
    view: Array
    angle: float
    bend_px: float
    lumen_px: float | None
    um: float

    @property
    def length_px(self) -> float:
        return float(self.view @ np.abs([np.cos(self.angle), np.sin(self.angle)]))

    @property
    def width_px(self) -> float:
        return self.lumen_px or float(self.view @ np.abs([np.sin(self.angle), np.cos(self.angle)]))

    def place(self, along: Array, across: Array | float) -> Array:
        """Canvas positions, from distances along and across the course."""
        cos, sin, aside = np.cos(self.angle), np.sin(self.angle), across + self._bend(along)
        return np.asarray(np.stack([cos * along - sin * aside, sin * along + cos * aside], axis=-1) + self.centre)

    def coordinates(self, shape: tuple[int, int]) -> tuple[Array, Array]:
        """Every canvas pixel's distance along and across the course."""
        _, along, aside = patch_around(np.empty(shape), self.centre, max(shape), self.angle)
        return along, (aside - self._bend(along)).astype(np.float32)

    def _bend(self, along: Array) -> Array:
        return np.asarray(self.bend_px * np.sin(2 * np.pi * along / (BEND_PERIOD_UM * self.um)))


@dataclass(frozen=True, eq=False)
class Leukocyte:
    """One cell. Each array but `grain` has an entry per frame from `first_frame` on."""

    kind: str
    dark: bool
    first_frame: int
    radius_px: float
    contrast: float
    angle: float
    grain: Array
    along: Array
    path: Array
    focus: Array  # bright above 0, dark below
    stretch: Array

    @classmethod
    def drawn(
        cls, scene: Traffic, rng: np.random.Generator, course: Course, kind: str, first: int, along: Array, lane: float
    ) -> Self:
        """A cell of random looks that covers the distances `along` the course, swaying about its lane."""
        radius, count = scene.cell_diameter_um * course.um / 2, len(along)
        across = lane + radius * (0.3 if kind == "rolling" else 0.03) * wander(rng, count, scene.fps)
        if kind == "rolling":
            across = np.clip(across, -_room_px(scene, course), _room_px(scene, course))
        dark = bool(rng.uniform() < scene.dark_share) and scene.optics == "transmitted"
        return cls(
            kind=kind,
            dark=dark,
            first_frame=first,
            radius_px=radius * rng.uniform(0.85, 1.15),
            contrast=rng.uniform(0.6, 1.15),
            angle=course.angle,
            grain=texture(rng, (GRAIN_SHEET_PX, GRAIN_SHEET_PX), max(0.8, radius / 7)),
            along=along,
            path=course.place(along, across),
            focus=np.clip((-0.85 if dark else 0.8) + 0.2 * wander(rng, count, 1.5 * scene.fps), -1.1, 1.1),
            stretch=1.12 + 0.08 * wander(rng, count, scene.fps / 5),
        )

    def is_near(self, point: Array, frame: int) -> bool:
        age = frame - self.first_frame
        return 0 <= age < len(self.path) and bool(np.hypot(*(self.path[age] - point)) < 2.2 * self.radius_px)

    def paint(self, canvas: Array, frame: int, optics: str) -> None:
        """Draw the cell over whatever the canvas already shows."""
        if not 0 <= (age := frame - self.first_frame) < len(self.path):
            return
        patch, ahead, aside = patch_around(canvas, self.path[age], PAINT_REACH * self.radius_px, self.angle)
        if not patch.size:
            return
        focus, stretch = float(self.focus[age]), float(self.stretch[age]) ** 0.5
        radii = np.hypot(ahead / stretch, aside * stretch) / (self.radius_px * (1 + 0.08 * focus))
        body = soft(1 - radii, 0.1)
        # The granules turn with the cell, and so slide across its face.
        grain = sample(self.grain, ahead - 0.6 * float(self.along[age]), aside + GRAIN_SHEET_PX / 2)
        patch += OPACITY * body * (np.median(patch) - patch)
        patch += self.contrast * _shading(optics, radii, focus, grain * body)


def _shading(optics: str, radii: Array, focus: float, grain: Array) -> Array:
    """Grey levels that a cell adds, by distance from its centre."""
    if optics == "fluorescent":
        return np.asarray((55 + 35 * focus) * soft(0.85 - radii, 0.45 - 0.2 * focus) * (1 + 0.1 * grain))
    if optics == "chamber":
        return np.asarray(
            55 * bump(radii, 0.4) - 45 * bump(radii - 0.8, 0.18) + 30 * bump(radii - 1.25, 0.22) + 4 * grain
        )
    if focus > 0:  # the cell acts as a lens
        shade = 110 * bump(radii, 0.5) - 16 * bump(radii - 1.05, 0.22)
    else:
        shade = -14 * soft(1 - radii, 0.1) - 17 * bump(radii - 0.75, 0.24) + 12 * bump(radii - 1.25, 0.2)
    return np.asarray(abs(focus) * shade - 14 * max(1 - abs(focus), 0.3) * bump(radii - 0.97, 0.08) + 3 * grain)


def populate(scene: Traffic, course: Course) -> list[Leukocyte]:
    """The cells in view at the start, and those that arrive from upstream."""
    rng = scene.random("cells")
    median_step_px = scene.speed_um_s * course.um / scene.fps
    end_px = course.length_px / 2 + (scene.cell_diameter_um + 2 * scene.breathing_um) * course.um
    arrivals = rng.poisson(scene.rolling * median_step_px / course.length_px, scene.frame_count - 1)
    births = [("adherent", 0)] * scene.adherent + [("rolling", 0)] * scene.rolling
    births += [("rolling", int(frame)) for frame in np.repeat(np.arange(1, scene.frame_count), arrivals)]
    cells: list[Leukocyte] = []
    for kind, first in births:
        for _ in range(PLACING_TRIES):
            start = -end_px if first else rng.uniform(-0.5, 0.5) * course.length_px
            # Cells line a tube, so most are seen near its walls.
            lane = _room_px(scene, course) * (
                np.sin(rng.uniform(0, 2 * np.pi)) if course.lumen_px else rng.uniform(-1, 1)
            )
            place = course.place(np.array(start), lane)
            well_in_view = (np.abs(place - course.centre) < course.view / 2 - scene.cell_diameter_um * course.um).all()
            if (first or well_in_view) and not any(cell.is_near(place, first) for cell in cells):
                break
        count = scene.frame_count - first
        step_px = median_step_px * rng.lognormal(0, SPEED_SPREAD) if kind == "rolling" else 0.0
        along = start + step_px * np.cumsum(_stop_and_go(rng, count, scene.fps))
        cells.append(Leukocyte.drawn(scene, rng, course, kind, first, along[: max(1, np.sum(along < end_px))], lane))
    return cells


def _room_px(scene: Traffic, course: Course) -> float:
    """How far from the centreline a cell's centre can lie."""
    return max(course.width_px - 0.9 * scene.cell_diameter_um * course.um, 0) / 2


def _stop_and_go(rng: np.random.Generator, count: int, fps: float) -> Array:
    """Each frame's pace, of mean about 1: jerky, and at rest for a seventh of the time."""
    return np.asarray(np.exp(JERKINESS * wander(rng, count, fps / 12)) * soft(wander(rng, count, fps / 4) + 1.1, 0.15))
