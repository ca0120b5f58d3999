"""Leukocytes that roll along a breathing venule, or over the floor of a flow chamber."""

from collections.abc import Iterator

import cv2
import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from vivotrack.core.arrays import Array
from vivotrack.synthetic.fields import bump, pulse, rotated, sample, soft, texture, wander
from vivotrack.synthetic.leukocytes import Centreline, Leukocyte, LeukocyteScene, populate

# Grey levels, as in transmitted-light video of a mouse's cremaster muscle.
TISSUE_GREY = 127
LUMEN_GREY = 90
CHAMBER_GREY = 100
RED_CELL_CONTRAST = {"transmitted": 6.0, "fluorescent": 1.5, "chamber": 0.0}

EMIGRATED_CELLS = 4  # lie outside the vessel, and are no part of the truth
MAX_BEND_UM = 6.0
BREATH_STRAIN_PER_UM = 1.6e-3
TRUTH_COLUMNS = ["track_id", "frame", "x", "y", "x_tissue", "y_tissue", "radius_px", "kind", "dark", "whole"]


class Venule(LeukocyteScene):
    """Rolling and adherent leukocytes, which pause, change focus and hide each other.

    Attributes
    ----------
    optics
        Transmitted light, fluorescence, or a flow chamber in phase contrast, which has no vessel.
    flow_deg
        The direction of flow: 0 is to the right and 90 is down.
    diameter_um
        Of the lumen. In a chamber, cells roll over the whole field.
    speed_um_s
        The median over rolling cells.
    rolling, adherent
        About how many cells roll in view at a time, and exactly how many stay put.
    dark_share
        The chance that a cell in transmitted light is darker than the lumen.
    breathing_um
        How far each breath moves the tissue. The tissue drifts by about half as much.
    """

    pixel_size_um: PositiveFloat | tuple[PositiveFloat, PositiveFloat] = 0.25
    flow_deg: float = 15.0
    diameter_um: PositiveFloat = 30.0
    breathing_per_min: PositiveFloat = 100.0

    def truth(self) -> pd.DataFrame:
        """One row per frame for each cell that is at least partly in view.

        `x_tissue, y_tissue` are free of breathing, and equal `x, y` in the first frame. `kind` is "rolling" or
        "adherent", and `whole` says that the frame's edge does not cut the cell.
        """
        preparation = _Preparation(self)
        tables = [preparation.truth_of(cell).assign(track_id=number) for number, cell in enumerate(preparation.cells)]
        return pd.concat(tables, ignore_index=True)[TRUTH_COLUMNS] if tables else pd.DataFrame(columns=TRUTH_COLUMNS)

    def render(self) -> Iterator[Array]:
        return _Preparation(self).render()


class _Preparation:
    """The tissue, drawn in square pixels on a canvas with room for breathing, and the camera that looks at it."""

    def __init__(self, scene: Venule) -> None:
        self.scene = scene
        pixel_um = np.broadcast_to(scene.pixel_size_um, 2)
        self.px_per_um = 1 / float(pixel_um[0])  # on the canvas
        self.squeeze = pixel_um[0] / pixel_um
        view = np.divide(scene.size, self.squeeze)
        self.shifts, self.strains = self._breathing()
        margin_px = np.abs(self.shifts).max() + np.abs(self.strains).max() * view.max() + 4
        self.shape = (int(view[1] + 2 * margin_px), int(view[0] + 2 * margin_px))
        in_chamber = scene.optics == "chamber"
        self.centreline = Centreline(
            centre=np.array(self.shape[::-1]) / 2,
            view_px=view,
            angle=float(np.radians(scene.flow_deg)),
            bend_px=0.0 if in_chamber else scene.random("bend").uniform(-1, 1) * MAX_BEND_UM * self.px_per_um,
            diameter_px=None if in_chamber else scene.diameter_um * self.px_per_um,
            px_per_um=self.px_per_um,
        )
        self.cameras = self._cameras()
        self.cells = populate(scene, self.centreline)

    def _breathing(self) -> tuple[Array, Array]:
        """The tissue's `(T, 2)` shift and `(T, 2, 2)` strain since the first frame."""
        scene, rng = self.scene, self.scene.random("breathing")
        breath = pulse(scene.times_s, scene.breathing_per_min, phase=0, sharpness=3)
        heading = rng.uniform(0, 2 * np.pi)
        strain = rng.normal(0, BREATH_STRAIN_PER_UM * scene.breathing_um, (2, 2))
        drift = np.stack([wander(rng, scene.frame_count, 3 * scene.fps) for _ in "xy"], axis=-1)
        path = breath[:, None] * [np.cos(heading), np.sin(heading)] + 0.5 * (drift - drift[0])
        return scene.breathing_um * self.px_per_um * path, breath[:, None, None] * strain

    def _cameras(self) -> Array:
        """`(T, 2, 3)` maps from the canvas to each frame."""
        linear = np.eye(2) + self.strains
        offset = self.centreline.view_px / 2 + self.shifts - linear @ self.centreline.centre
        return np.asarray(self.squeeze[:, None] * np.concatenate([linear, offset[..., None]], axis=-1))

    def truth_of(self, cell: Leukocyte) -> pd.DataFrame:
        frames = cell.first_frame + np.arange(len(cell.path))
        path = np.column_stack([cell.path, np.ones(len(frames))])
        seen, at_rest = np.einsum("tij,tj->ti", self.cameras[frames], path), path @ self.cameras[0].T
        inset = self.scene.inset_px(seen)
        table = pd.DataFrame(np.hstack([seen, at_rest]), columns=["x", "y", "x_tissue", "y_tissue"])
        table = table.assign(frame=frames, radius_px=cell.radius_px, kind=cell.kind, dark=cell.dark)
        return table.assign(whole=inset >= cell.radius_px)[inset >= -cell.radius_px]

    def render(self) -> Iterator[Array]:
        scene, rng, px_per_um = self.scene, self.scene.random("light"), self.px_per_um
        along, across = self.centreline.coordinates(self.shape)
        lumen = soft(scene.diameter_um * px_per_um / 2 - np.abs(across), 1.5)
        backdrop = self._chamber_floor() if scene.optics == "chamber" else self._tissue(along, across, lumen)
        red_cells = texture(rng, (512, 1024), 7 * px_per_um, 0.6 * px_per_um) + 0.6 * texture(
            rng, (512, 1024), 15 * px_per_um, 1.8 * px_per_um
        )
        flow = RED_CELL_CONTRAST[scene.optics] * lumen
        y, x = np.ogrid[0 : 1 : scene.size[1] * 1j, 0 : 1 : scene.size[0] * 1j]
        vignette = (1 - 0.25 * ((x - 0.45) ** 2 + (y - 0.55) ** 2)).astype(np.float32)
        flicker = 1 + 0.015 * wander(rng, scene.frame_count, 2)
        blur_px = 0.5 + 0.12 * px_per_um * np.abs(wander(rng, scene.frame_count, 2 * scene.fps))
        for frame, camera in enumerate(self.cameras):
            # Red cells cross the field within a frame, so each frame shows other streaks.
            skip_along, skip_across = rng.uniform(0, 512, 2).astype(np.float32)
            canvas = backdrop + flow * sample(red_cells, along + skip_along, across + skip_across)
            for cell in self.cells:
                cell.draw(canvas, frame, scene.optics)
            view = cv2.warpAffine(canvas, camera, scene.size, borderMode=cv2.BORDER_REFLECT)
            yield cv2.GaussianBlur(view, (0, 0), blur_px[frame]) * vignette * np.float32(flicker[frame])

    def _chamber_floor(self) -> Array:
        rng = self.scene.random("tissue")
        specks = np.clip(texture(rng, self.shape, 1.5) - 3.1, 0, None)
        return np.asarray(
            CHAMBER_GREY + 3 * texture(rng, self.shape, 40) + 2 * texture(rng, self.shape, 4) - 70 * specks
        )

    def _tissue(self, along: Array, across: Array, lumen: Array) -> Array:
        """Muscle fibres, the vessel's wall, and cells that have left the vessel."""
        scene, rng, px_per_um = self.scene, self.scene.random("tissue"), self.px_per_um
        side_px = int(np.hypot(*self.shape)) + 1

        def streaks(length_um: float, width_um: float, angle: float = 0.0) -> Array:
            x, y = rotated(along, across, np.cos(angle), np.sin(angle))
            sheet = texture(rng, (side_px, side_px), length_um * px_per_um, width_um * px_per_um)
            return sample(sheet, x + side_px / 2, y + side_px / 2)

        fibres = 14 * streaks(18, 1.8) + 9 * streaks(6, 0.4) * soft(streaks(22, 5), 0.7)
        tissue = TISSUE_GREY + fibres + 10 * texture(rng, self.shape, 6 * px_per_um) + 2.5 * texture(rng, self.shape, 2)
        past_wall_um = np.abs(across) / px_per_um - scene.diameter_um / 2 + 0.4 * streaks(5, 15)
        wall = (75 + 30 * streaks(8, 15)) * bump(past_wall_um - 0.5, 0.55) - 55 * bump(past_wall_um - 2, 0.5)
        overlying = streaks(38, 1.2, angle=rng.uniform(0.9, 2.2))
        overlying = 17 * overlying * soft(np.abs(overlying) - 0.9, 0.4) * (1 - 0.45 * lumen)
        image = tissue * (1 - lumen) + (LUMEN_GREY + 6 * streaks(11, 2.2)) * lumen + wall + overlying
        if scene.optics == "fluorescent":
            image = 18 + 0.12 * image + 12 * lumen
        for _ in range(EMIGRATED_CELLS):
            lane_um = rng.choice([-1, 1]) * (scene.diameter_um / 2 + rng.uniform(1, 3.5) * scene.cell_diameter_um)
            place = rng.uniform(-0.4, 0.4, 1) * self.centreline.length_px
            Leukocyte.random(scene, rng, self.centreline, "emigrated", 0, place, lane_um * px_per_um).draw(
                image, 0, scene.optics
            )
        return np.asarray(image, np.float32)
