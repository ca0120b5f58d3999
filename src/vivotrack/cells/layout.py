"""What the opening shows of a vessel and a flow, and so which tracker suits the video."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vivotrack.cells.automatic import Automatic
from vivotrack.cells.detect.frames import detections_in
from vivotrack.cells.detect.network import RADIUS_PX, detect
from vivotrack.cells.linked.tracks import linked
from vivotrack.cells.residual import Residual
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView, Vessel
from vivotrack.core.region import Region
from vivotrack.core.runs import run_starts
from vivotrack.fields.survey import Survey, spread
from vivotrack.linking import Gaps
from vivotrack.vessels import flicker
from vivotrack.vessels.lumen import Lumen

_SLOWEST_VIDEO_FPS = 4
_FLICKER_PAIRS, _FLICKER_PIXELS = (6, 16), 12e6  # fewer pairs of a large field, to bound memory
_REHEARSAL_PICTURES = 5
_REHEARSAL_SIDE_PX = 256  # of the plane's middle, which holds cells enough to show a flow
_LEAST_MOVE_RADII, _AGREEING_RADIANS = 0.25, np.radians(20)
_LEAST_VOTES, _LEAST_SHARE = 3, 0.4  # together, more than random headings reach
_CROWD = 10  # cells in the rehearsal, from which they often pass over each other


@dataclass(frozen=True)
class Layout:
    """The vessel and the flow, of which either may be missing.

    Attributes
    ----------
    lumen
        In the plane in which vessels are looked for.
    to_plane
        The 3x3 map from the tissue to that plane.
    is_in_lumen
        Whether the wanted cells are those in the lumen, and not those in a region or clicked outside it.
    cells_roll
        Whether the wanted cells roll past each other at video rate.
    """

    lumen: Lumen | None
    to_plane: Array
    flow_angle: float | None = None
    is_in_lumen: bool = False
    cells_roll: bool = False

    def contains(self, places: Array) -> Array:
        """Which of the `(N, 2)` places on the tissue lie where cells are wanted."""
        if self.lumen is None or not self.is_in_lumen:
            return np.ones(len(places), bool)
        return self.lumen.depth_px(mapped(self.to_plane, places)) > 0

    def vessel(self, field: FieldOfView, table: pd.DataFrame) -> Vessel | None:
        """The walls in tissue pixels, over the length that was analysed, running the way that the cells went."""
        if self.lumen is None:
            return None
        walls = mapped(np.linalg.inv(self.to_plane), self.lumen.walls())
        analysed = field.contains(walls.mean(axis=0))
        if field.region is not None:
            analysed &= field.region.contains(walls.mean(axis=0))
        if analysed.sum() < 2:
            return None
        first, last = np.flatnonzero(analysed)[[0, -1]]
        walls, is_step = walls[:, first : last + 1], np.diff(table["track_id"].to_numpy()) == 0
        drift = [np.diff(table[axis].to_numpy()) @ is_step for axis in "xy"]
        return Vessel(walls if (walls[0, -1] - walls[0, 0]) @ drift >= 0 else walls[::-1, ::-1])


def lay_out(survey: Survey, region: Region | None, clicks: Array, method: str) -> Layout:
    """Streaks with no walls are a vessel that fills the field, unless the cells go another way."""
    to_plane = survey.pictures.to_plane(flicker.RADIUS_PX)
    is_video_rate = survey.clock.interval_s < 1.01 / _SLOWEST_VIDEO_FPS
    lumen, angle = _flicker(survey, None)
    if region is not None and (
        lumen is None or not region.contains(mapped(np.linalg.inv(to_plane), lumen.centreline)).any()
    ):  # the user means another vessel, or none
        lumen, angle = _flicker(survey, region)
    if lumen is not None:
        angle = float(np.arctan2(*(lumen.centreline[-1] - lumen.centreline[0])[::-1]))
        inside = lumen.depth_px(mapped(to_plane, clicks)) > -flicker.RADIUS_PX / 2
        cells_roll = is_video_rate and (inside.any() or not len(clicks))
        return Layout(lumen, to_plane, angle, region is None and bool(inside.all()), bool(cells_roll))
    is_video_rate &= survey.pictures.video.times_s is not None  # with no vessel, only the file can say so
    is_asked = method == Residual.name or (method == Automatic.name and is_video_rate)
    heading, votes = _heading_of_cells(survey, region) if is_asked else (None, 0)
    fills_field = angle is not None and (heading is None or abs(np.sin(heading - angle)) < np.sin(_AGREEING_RADIANS))
    cells_roll = is_video_rate and (fills_field or votes >= _CROWD)
    return Layout(None, to_plane, angle if fills_field else heading, cells_roll=cells_roll)


def _flicker(survey: Survey, region: Region | None) -> flicker.Flicker:
    """The vessel and the axis of its streaks, from what lies within the region."""
    pictures, opening = survey.pictures, survey.opening
    if len(opening) < 2:
        return flicker.Flicker(None, None)
    within = np.zeros(pictures.plane_size(flicker.RADIUS_PX)[::-1], bool)
    within[1:-1, 1:-1] = True
    if region is not None:
        to_tissue = np.linalg.inv(pictures.to_plane(flicker.RADIUS_PX))
        within &= region.contains(mapped(to_tissue, np.moveaxis(np.indices(within.shape)[::-1], 0, -1)))
    starts = spread(list(range(len(opening) - 1)), int(np.clip(_FLICKER_PIXELS / within.size, *_FLICKER_PAIRS)))
    return flicker.read_flicker(
        lambda i: pictures.on_plane(opening[i][0].pixels, flicker.RADIUS_PX, opening[i][1]), starts, within
    )


def _heading_of_cells(survey: Survey, region: Region | None) -> tuple[float | None, int]:
    """The direction on which the cells agree over a few frames, in the middle of the field, and how many do."""
    size = survey.pictures.plane_size(RADIUS_PX)
    middle = size / 2 if region is None else mapped(survey.pictures.to_plane(RADIUS_PX), np.mean(region.corners, 0))
    left, top = np.clip(middle - _REHEARSAL_SIDE_PX / 2, 0, np.maximum(size - _REHEARSAL_SIDE_PX, 0)).astype(int)

    def in_middle(frame: int, plane: Array) -> Array:
        found = detect(plane[top : top + _REHEARSAL_SIDE_PX, left : left + _REHEARSAL_SIDE_PX])
        found[:, :2] += (left, top)
        return found

    cells = detections_in(survey, survey.opening[:_REHEARSAL_PICTURES], in_middle)
    rows, track = linked(cells, False, survey.clock, Gaps(0, 0))
    places, starts = cells["place"][rows] @ np.array([1, 1j]), run_starts(track)
    moves = places[np.append(starts[1:], len(rows))[: len(starts)] - 1] - places[starts]
    moves = moves[np.abs(moves) > _LEAST_MOVE_RADII * RADIUS_PX]
    turns = np.angle(moves / moves[:, None])
    agrees = np.abs(turns) < _AGREEING_RADIANS
    if agrees.sum(axis=1).max(initial=0) < _LEAST_VOTES + _LEAST_SHARE * len(moves):
        return None, 0
    leader = agrees.sum(axis=1).argmax()
    return float(np.angle(moves[leader]) + np.median(turns[leader, agrees[leader]])), int(agrees[leader].sum())
