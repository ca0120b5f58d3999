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
GRANULE_SHEET_PX = 96
DRAWN_RADII = 2.2  # the halo has faded by here
PLACING_TRIES = 50


class LeukocyteScene(Scene):
    """The part of a `Venule`'s recipe that its cells depend on."""

    optics: Literal["transmitted", "fluorescent", "chamber"] = "transmitted"
    cell_diameter_um: PositiveFloat = 7.0
    speed_um_s: PositiveFloat = 10.0
    rolling: NonNegativeInt = 10
    adherent: NonNegativeInt = 2
    dark_share: float = Field(0.4, ge=0, le=1)
    breathing_um: NonNegativeFloat = 2.0


@dataclass(frozen=True, eq=False)
class Centreline:
    """The line that cells follow through the middle of the view, in canvas pixels. A chamber has no diameter."""

    centre: Array
    view_px: Array
    angle: float
    bend_px: float
    diameter_px: float | None
    px_per_um: float

    @property
    def length_px(self) -> float:
        return float(self.view_px @ np.abs([np.cos(self.angle), np.sin(self.angle)]))

    @property
    def width_px(self) -> float:
        return self.diameter_px or float(self.view_px @ np.abs([np.sin(self.angle), np.cos(self.angle)]))

    def place(self, along: Array, across: Array | float) -> Array:
        """Canvas positions, from distances along and across the centreline."""
        cos, sin, aside = np.cos(self.angle), np.sin(self.angle), across + self._bend(along)
        return np.asarray(np.stack([cos * along - sin * aside, sin * along + cos * aside], axis=-1) + self.centre)

    def coordinates(self, shape: tuple[int, int]) -> tuple[Array, Array]:
        """Every canvas pixel's distance along and across the centreline."""
        _, along, aside = patch_around(np.empty(shape), self.centre, max(shape), self.angle)
        return along, (aside - self._bend(along)).astype(np.float32)

    def _bend(self, along: Array) -> Array:
        return np.asarray(self.bend_px * np.sin(2 * np.pi * along / (BEND_PERIOD_UM * self.px_per_um)))


@dataclass(frozen=True, eq=False)
class Leukocyte:
    """One cell. Each array but `granules` has an entry per frame from `first_frame` on."""

    kind: str
    dark: bool
    first_frame: int
    radius_px: float
    contrast: float
    angle: float
    granules: Array
    travelled_px: Array
    path: Array
    focus: Array  # bright above 0, dark below
    stretch: Array

    @classmethod
    def random(
        cls,
        scene: LeukocyteScene,
        rng: np.random.Generator,
        centreline: Centreline,
        kind: str,
        first: int,
        along: Array,
        lane_px: float,
    ) -> Self:
        """A cell of random appearance that covers the distances `along` the centreline, swaying about its lane."""
        radius_px, count = scene.cell_diameter_um * centreline.px_per_um / 2, len(along)
        across = lane_px + radius_px * (0.3 if kind == "rolling" else 0.03) * wander(rng, count, scene.fps)
        if kind == "rolling":
            across = np.clip(across, -_room_px(scene, centreline), _room_px(scene, centreline))
        dark = bool(rng.uniform() < scene.dark_share) and scene.optics == "transmitted"
        return cls(
            kind=kind,
            dark=dark,
            first_frame=first,
            radius_px=radius_px * rng.uniform(0.85, 1.15),
            contrast=rng.uniform(0.6, 1.15),
            angle=centreline.angle,
            granules=texture(rng, (GRANULE_SHEET_PX, GRANULE_SHEET_PX), max(0.8, radius_px / 7)),
            travelled_px=along,
            path=centreline.place(along, across),
            focus=np.clip((-0.85 if dark else 0.8) + 0.2 * wander(rng, count, 1.5 * scene.fps), -1.1, 1.1),
            stretch=1.12 + 0.08 * wander(rng, count, scene.fps / 5),
        )

    def is_near(self, point: Array, frame: int) -> bool:
        age = frame - self.first_frame
        return 0 <= age < len(self.path) and bool(np.hypot(*(self.path[age] - point)) < 2.2 * self.radius_px)

    def draw(self, canvas: Array, frame: int, optics: str) -> None:
        """Draw the cell over whatever the canvas already shows."""
        if not 0 <= (age := frame - self.first_frame) < len(self.path):
            return
        patch, along, across = patch_around(canvas, self.path[age], DRAWN_RADII * self.radius_px, self.angle)
        if not patch.size:
            return
        focus, stretch = float(self.focus[age]), float(self.stretch[age]) ** 0.5
        radii = np.hypot(along / stretch, across * stretch) / (self.radius_px * (1 + 0.08 * focus))
        body = soft(1 - radii, 0.1)
        # The granules turn with the cell, and so slide across its face.
        granules = sample(self.granules, along - 0.6 * float(self.travelled_px[age]), across + GRANULE_SHEET_PX / 2)
        patch += OPACITY * body * (np.median(patch) - patch)
        patch += self.contrast * _shading(optics, radii, focus, granules * body)


def _shading(optics: str, radii: Array, focus: float, granules: Array) -> Array:
    """Grey levels that a cell adds, by distance from its centre."""
    if optics == "fluorescent":
        return np.asarray((55 + 35 * focus) * soft(0.85 - radii, 0.45 - 0.2 * focus) * (1 + 0.1 * granules))
    if optics == "chamber":
        return np.asarray(
            55 * bump(radii, 0.4) - 45 * bump(radii - 0.8, 0.18) + 30 * bump(radii - 1.25, 0.22) + 4 * granules
        )
    if focus > 0:  # the cell acts as a lens
        shade = 110 * bump(radii, 0.5) - 16 * bump(radii - 1.05, 0.22)
    else:
        shade = -14 * soft(1 - radii, 0.1) - 17 * bump(radii - 0.75, 0.24) + 12 * bump(radii - 1.25, 0.2)
    return np.asarray(abs(focus) * shade - 14 * max(1 - abs(focus), 0.3) * bump(radii - 0.97, 0.08) + 3 * granules)


def populate(scene: LeukocyteScene, centreline: Centreline) -> list[Leukocyte]:
    """The cells in view at the start, and those that arrive from upstream."""
    rng = scene.random("cells")
    median_step_px = scene.speed_um_s * centreline.px_per_um / scene.fps
    end_px = centreline.length_px / 2 + (scene.cell_diameter_um + 2 * scene.breathing_um) * centreline.px_per_um
    inner_px = centreline.view_px / 2 - scene.cell_diameter_um * centreline.px_per_um
    arrivals = rng.poisson(scene.rolling * median_step_px / centreline.length_px, scene.frame_count - 1)
    births = [("adherent", 0)] * scene.adherent + [("rolling", 0)] * scene.rolling
    births += [("rolling", int(frame)) for frame in np.repeat(np.arange(1, scene.frame_count), arrivals)]
    cells: list[Leukocyte] = []
    for kind, first in births:
        for _ in range(PLACING_TRIES):
            start_px = -end_px if first else rng.uniform(-0.5, 0.5) * centreline.length_px
            # Cells line a tube, so most are seen near its walls.
            share = np.sin(rng.uniform(0, 2 * np.pi)) if centreline.diameter_px else rng.uniform(-1, 1)
            lane_px = _room_px(scene, centreline) * share
            place = centreline.place(np.array(start_px), lane_px)
            well_in_view = (np.abs(place - centreline.centre) < inner_px).all()
            if (first or well_in_view) and not any(cell.is_near(place, first) for cell in cells):
                break
        count = scene.frame_count - first
        step_px = median_step_px * rng.lognormal(0, SPEED_SPREAD) if kind == "rolling" else 0.0
        along = start_px + step_px * np.cumsum(_stop_and_go(rng, count, scene.fps))
        along = along[: max(1, np.sum(along < end_px))]
        cells.append(Leukocyte.random(scene, rng, centreline, kind, first, along, lane_px))
    return cells


def _room_px(scene: LeukocyteScene, centreline: Centreline) -> float:
    """How far from the centreline a cell's centre can lie."""
    return max(centreline.width_px - 0.9 * scene.cell_diameter_um * centreline.px_per_um, 0) / 2


def _stop_and_go(rng: np.random.Generator, count: int, fps: float) -> Array:
    """Each frame's pace, of mean about 1: jerky, and at rest for a seventh of the time."""
    return np.asarray(np.exp(JERKINESS * wander(rng, count, fps / 12)) * soft(wander(rng, count, fps / 4) + 1.1, 0.15))
