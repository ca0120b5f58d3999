"""Leukocytes that crawl in a venule, cross its wall and move off through the tissue, over a quarter of an hour."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from vivotrack.core.arrays import Array
from vivotrack.synthetic.fields import lobed, patch_around, soft, texture, wander
from vivotrack.synthetic.scene import Scene

CELL_RADIUS_UM = 4.0
HARMONICS = np.array([2, 3, 4])  # of the outline's lobes
TURNING_PER_ROOT_S, SHAPE_MEMORY_S, CROSSING_S = 0.1, 25.0, 150.0
TISSUE_LANES_UM = (10.0, 36.0)  # past the wall, between which emigrated cells keep
PLACING_TRIES = 200
KINDS = ("arrested", "crawling", "transmigrating", "emigrated")


class _Cell(NamedTuple):
    kind: str
    path_um: Array  # complex, along and across the vessel from the middle of the field
    is_labelled: bool


class TimeLapse(Scene):
    """Amoeboid cells in green, a dye in the plasma in red, and a label on some of the cells in blue.

    Attributes
    ----------
    arrested, crawling, transmigrating, emigrated
        How many cells stay put in the lumen, crawl in it, crawl to the wall and cross it, and lie outside throughout.
    drift_um, bleaching
        How far the tissue has drifted by the end, and the share of the light that has been lost.
    """

    frame_count: PositiveInt = Field(60, alias="frames")
    size: tuple[PositiveInt, PositiveInt] = (400, 280)
    fps: PositiveFloat = 1 / 15
    pixel_size_um: PositiveFloat = 0.5
    flow_deg: float = 6.0
    diameter_um: PositiveFloat = 36.0
    arrested: NonNegativeInt = 3
    crawling: NonNegativeInt = 4
    transmigrating: NonNegativeInt = 2
    emigrated: NonNegativeInt = 3
    speed_um_min: PositiveFloat = 8.0
    labelled_share: float = Field(0.5, ge=0, le=1)
    drift_um: NonNegativeFloat = 8.0
    bleaching: float = Field(0.5, ge=0, lt=1)

    def truth(self) -> pd.DataFrame:
        """Every cell in every frame, with its `kind`, whether it is `labelled`, and its `wall_distance_um`."""
        tables = []
        for number, cell in enumerate(self._cells()):
            at_rest = self._pixels(cell.path_um)
            seen = at_rest + self._drift_px()
            table = {"track_id": number, "frame": np.arange(self.frame_count), "x": seen.real, "y": seen.imag}
            table |= {"x_tissue": at_rest.real, "y_tissue": at_rest.imag, "kind": cell.kind}
            table |= {"labelled": cell.is_labelled, "wall_distance_um": abs(cell.path_um.imag) - self.diameter_um / 2}
            tables.append(pd.DataFrame(table))
        return pd.concat(tables, ignore_index=True)

    def render(self) -> Iterator[Array]:
        rng, cells, px_per_um = self.random("looks"), self._cells(), 1 / self.pixel_size_um
        margin_px = int(self.drift_um * px_per_um) + 2
        shape = self.size[1] + 2 * margin_px, self.size[0] + 2 * margin_px
        _, _, from_axis_px = patch_around(
            np.empty(shape), np.array(shape[::-1]) / 2, max(shape), np.radians(self.flow_deg)
        )
        lumen = soft(self.diameter_um * px_per_um / 2 - np.abs(from_axis_px), 1.5)
        fibres = 4 * texture(rng, shape, 12 * px_per_um, 1.5 * px_per_um) + 2 * texture(rng, shape, 1.2 * px_per_um)
        channels = 15 + 130 * lumen + fibres, 25 + 6 * lumen + fibres * (1 - lumen), np.full_like(lumen, 12)
        tissue = np.dstack(channels).astype(np.float32)
        brightness, memory = rng.uniform(70, 150, (len(cells), 2)), SHAPE_MEMORY_S * self.fps
        lobes = np.array(
            [
                [wander(rng, self.frame_count, memory) + 1j * wander(rng, self.frame_count, memory) for _ in HARMONICS]
                for _ in cells
            ]
        )
        paths_px = [self._pixels(cell.path_um) for cell in cells]
        steps_px = [np.gradient(path_px) for path_px in paths_px]
        for frame, drift in enumerate(self._drift_px()):
            shift = np.array([[1, 0, drift.real - margin_px], [0, 1, drift.imag - margin_px]])
            image = cv2.warpAffine(tissue, shift, self.size)
            for number, cell in enumerate(cells):
                green, blue = brightness[number]
                place, step = paths_px[number][frame] + drift, steps_px[number][frame]
                centre, stretch = np.array([place.real, place.imag]), 1.0 if cell.kind == "arrested" else 1.25
                for channel, grey in ((1, green), (2, blue * cell.is_labelled), (0, -25)):
                    patch, along, across = patch_around(
                        image[..., channel], centre, 2.5 * CELL_RADIUS_UM * px_per_um, np.angle(step)
                    )
                    offsets = (along / stretch + 1j * across * stretch) / (CELL_RADIUS_UM * px_per_um)
                    edge = 1 + 0.08 * lobed(np.angle(offsets), HARMONICS, lobes[number, :, frame])
                    patch += grey * soft(1 - abs(offsets) / edge, 0.2)
            yield cv2.GaussianBlur(image, (0, 0), 0.8) * np.float32((1 - self.bleaching) ** (frame / self.frame_count))

    def _pixels(self, path_um: Array) -> Array:
        flow = np.exp(1j * np.radians(self.flow_deg))
        return np.asarray(path_um * flow / self.pixel_size_um + complex(*self.size) / 2)

    def _drift_px(self) -> Array:
        heading = np.exp(2j * np.pi * self.random("drift").random())
        return np.asarray(heading * np.linspace(0, self.drift_um / self.pixel_size_um, self.frame_count))

    def _cells(self) -> list[_Cell]:
        """Cells may touch, but do not pass through each other if there is room."""
        rng, cells = self.random("cells"), list[_Cell]()
        for kind in np.repeat(KINDS, [self.arrested, self.crawling, self.transmigrating, self.emigrated]).tolist():
            for _ in range(PLACING_TRIES):
                path_um = self._path_um(rng, kind)
                if all(abs(path_um - other.path_um).min() > 1.8 * CELL_RADIUS_UM for other in cells):
                    break
            cells.append(_Cell(kind, path_um, bool(rng.random() < self.labelled_share)))
        return cells

    def _path_um(self, rng: np.random.Generator, kind: str) -> Array:
        """A persistent walk that turns back at the walls, and before the field's ends."""
        wall_um = self.diameter_um / 2
        end_um = self.size[0] * self.pixel_size_um / 2 - self.drift_um - 3 * CELL_RADIUS_UM
        step_um = (kind != "arrested") * self.speed_um_min / 60 / self.fps * rng.lognormal(0, 0.15)
        turns = rng.normal(0, TURNING_PER_ROOT_S / np.sqrt(self.fps), self.frame_count)
        headings = rng.uniform(0, 7) + np.cumsum(turns)
        walk = np.cumsum(step_um * np.exp(1j * headings)) + complex(*rng.uniform(0, 999, 2))
        inside, side = _folded(walk.imag, CELL_RADIUS_UM - wall_um, wall_um - CELL_RADIUS_UM), rng.choice([-1, 1])
        outside = side * (wall_um + _folded(walk.imag, *TISSUE_LANES_UM))
        leaves_s = rng.uniform(0.15, 0.6) * self.times_s[-1]
        crossed: Array | bool = kind == "emigrated"
        if kind == "transmigrating":
            crossed = ((self.times_s - leaves_s) / CROSSING_S).clip(0, 1)
            side = np.sign(np.interp(leaves_s, self.times_s, inside))
            inside = np.where(crossed > 0, np.interp(leaves_s, self.times_s, inside), inside)
            gone = np.interp(leaves_s + CROSSING_S, self.times_s, walk.imag)
            past_wall_um = _folded(TISSUE_LANES_UM[0] + (walk.imag - gone) * (crossed == 1), *TISSUE_LANES_UM)
            outside = side * (wall_um + past_wall_um)
        return np.asarray(_folded(walk.real, -end_um, end_um) + 1j * (inside + crossed * (outside - inside)))


def _folded(values: Array, low: float, high: float) -> Array:
    """Mirrored at both bounds, as often as it takes."""
    return np.asarray(high - abs((values - low) % (2 * (high - low)) - (high - low)))
