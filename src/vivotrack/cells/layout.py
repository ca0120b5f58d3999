"""What the opening of a view shows of vessels and a flow, and so which tracker suits it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vivotrack.cells.automatic import Automatic
from vivotrack.cells.linked.heading import AGREEING_RADIANS, heading_of_cells
from vivotrack.cells.residual import Residual
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView, Vessel
from vivotrack.core.region import Region
from vivotrack.core.video import Video
from vivotrack.fields.survey import Survey, spread
from vivotrack.vessels.flicker import Flicker, read_flicker
from vivotrack.vessels.glow import glowing_lumens
from vivotrack.vessels.lumen import Lumen
from vivotrack.vessels.walls import RADIUS_PX

_FLICKER_PAIRS, _FLICKER_PIXELS = (6, 16), 12e6  # fewer pairs of a large field, to bound memory
_STILL_PICTURES = 8
_CROWD = 10  # cells that agree on a heading, from which they often pass over each other
_ROLLED_RADII, _LEAST_ROLLERS, _ROLLED_INSIDE = 6.0, 2, 0.8  # what shows a glowing band to be a vessel


@dataclass(frozen=True)
class Layout:
    """The vessels and the flow, of which either may be missing.

    Attributes
    ----------
    lumens
        In the plane in which vessels are looked for.
    to_plane
        The 3x3 map from the tissue to that plane.
    is_in_lumen
        Whether the wanted cells are those in the lumens, and not those in a region or clicked outside.
    cells_roll
        Whether the wanted cells roll past each other at video rate.
    glowing
        Bands that glow without flickering. Only the cells' paths can tell whether they are vessels.
    """

    lumens: list[Lumen]
    to_plane: Array
    flow_angle: float | None = None
    is_in_lumen: bool = False
    cells_roll: bool = False
    glowing: tuple[Lumen, ...] = ()

    def depths(self, places: Array) -> Array:
        """`(lumens, N)`: how many cell radii inside each one's walls the places on the tissue lie."""
        in_plane = mapped(self.to_plane, places)
        return np.array([Vessel(lumen.walls()).depth_px(in_plane) / RADIUS_PX for lumen in self.lumens])

    def contains(self, places: Array, slack_radii: float = 0) -> Array:
        """Which of the `(N, 2)` places on the tissue lie where cells are wanted."""
        return self.depths(places).max(axis=0) > -slack_radii if self.is_in_lumen else np.ones(len(places), bool)

    def with_paths(self, paths: list[Array], is_all_wanted: bool) -> Self:
        """With each glowing band as a vessel, if that is where cells roll. Each path is `(N, 2)` places."""
        far = [
            path
            for path in paths
            if np.hypot(*mapped(self.to_plane, path[[0, -1]]).T @ (-1, 1)) > _ROLLED_RADII * RADIUS_PX
        ]
        if not (self.glowing and far):
            return self
        candidate = replace(self, lumens=list(self.glowing))
        rollers = np.sum([(candidate.depths(path) > 0).mean(axis=1) > _ROLLED_INSIDE for path in far], axis=0)
        lumens = [lumen for lumen, count in zip(self.glowing, rollers, strict=True) if count >= _LEAST_ROLLERS]
        if not lumens or rollers.sum() < _ROLLED_INSIDE * len(far):
            return self
        return replace(self, lumens=lumens, is_in_lumen=is_all_wanted)

    def vessels(self, field: FieldOfView, paths: list[Array]) -> tuple[Vessel, ...]:
        """In tissue pixels, over the length that was analysed, running the way that their cells went, busiest first."""
        ends = np.reshape([path[[0, len(path) // 2, -1]] for path in paths if len(path)], (-1, 3, 2))
        found = []
        for lumen, depths in zip(self.lumens, self.depths(ends[:, 1]), strict=True):
            walls = mapped(np.linalg.inv(self.to_plane), lumen.walls())
            analysed = field.contains(walls.mean(axis=0))
            if field.region is not None:
                analysed &= field.region.contains(walls.mean(axis=0))
            if analysed.sum() >= 2:
                first, last = np.flatnonzero(analysed)[[0, -1]]
                walls, drift = walls[:, first : last + 1], (ends[:, 2] - ends[:, 0])[depths > 0].sum(axis=0)
                is_downstream = (walls[0, -1] - walls[0, 0]) @ drift >= 0
                found.append((np.sum(depths > 0), Vessel(walls if is_downstream else walls[::-1, ::-1])))
        return tuple(vessel for _, vessel in sorted(found, key=lambda counted: -counted[0]))


def lay_out(survey: Survey, region: Region | None, clicks: Array, method: str, plasma: Video | None) -> Layout:
    """From the opening, or from a channel that shows the plasma. The clicks are places on the tissue."""
    to_plane, is_video_rate = survey.pictures.to_plane(RADIUS_PX), survey.clock.is_video_rate

    def look(part: Region | None) -> Flicker:
        within = _within(survey, part)
        return (
            _flicker(survey, within)
            if plasma is None
            else Flicker(glowing_lumens(_still(survey, plasma), within), None)
        )

    lumens, angle = look(None)
    if region is not None:
        lumens = [one for one in lumens if region.contains(mapped(np.linalg.inv(to_plane), one.centreline)).any()]
        lumens, angle = (lumens, angle) if lumens else look(region)  # the user means another vessel, or none
    if lumens:
        layout = Layout(
            lumens, to_plane, float(np.arctan2(*(lumens[0].centreline[-1] - lumens[0].centreline[0])[::-1]))
        )
        inside = layout.depths(clicks).max(axis=0) > -0.5
        cells_roll = is_video_rate and bool(inside.any() or not len(clicks))
        return replace(layout, is_in_lumen=region is None and bool(inside.all()), cells_roll=cells_roll)
    is_video_rate &= survey.pictures.video.times_s is not None  # with no vessel, only the file can say so
    is_asked = method == Residual.name or (method == Automatic.name and is_video_rate)
    heading, votes = heading_of_cells(survey, region) if is_asked else (None, 0)
    # Streaks with no walls are a vessel that fills the field, unless the cells go another way.
    fills_field = angle is not None and (heading is None or abs(np.sin(heading - angle)) < np.sin(AGREEING_RADIANS))
    glowing = tuple(glowing_lumens(_still(survey, None), _within(survey, None)))
    cells_roll = is_video_rate and (fills_field or votes >= _CROWD)
    return Layout([], to_plane, angle if fills_field else heading, False, cells_roll, glowing)


def _within(survey: Survey, region: Region | None) -> Array:
    """Which pixels of the plane lie in the region."""
    within = np.zeros(survey.pictures.plane_size(RADIUS_PX)[::-1], bool)
    within[1:-1, 1:-1] = True
    if region is not None:
        to_tissue = np.linalg.inv(survey.pictures.to_plane(RADIUS_PX))
        within &= region.contains(mapped(to_tissue, np.moveaxis(np.indices(within.shape)[::-1], 0, -1)))
    return within


def _flicker(survey: Survey, within: Array) -> Flicker:
    def plane(i: int) -> Array:
        picture, pose = survey.opening[i]
        return survey.pictures.on_plane(survey.marks.painted_over(picture.pixels), RADIUS_PX, pose)

    pairs = int(np.clip(_FLICKER_PIXELS / within.size, *_FLICKER_PAIRS))
    starts = spread(list(range(len(survey.opening) - 1)), pairs)
    return read_flicker(plane, starts, within) if starts else Flicker([], None)


def _still(survey: Survey, channel: Video | None) -> Array:
    """The mean of the opening on the tissue, or of the same frames of another channel."""
    planes = (
        survey.pictures.on_plane(
            shot.pixels if channel is None else survey.pictures.read(shot.number, channel), RADIUS_PX, pose
        )
        for shot, pose in spread(survey.opening, _STILL_PICTURES)
    )
    return np.asarray(sum(planes), np.float32)
