"""Choose the strip in which cells are tracked: along the vessel, along the flow, or the field as it lies."""

from typing import NamedTuple

import numpy as np

from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.crowd import Crowd
from vivotrack.cells.residual.linking import is_cell
from vivotrack.cells.residual.strip import Strip, mapped
from vivotrack.cells.residual.survey import Survey, spread
from vivotrack.cells.residual.vessel import Lumen
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.region import Region

_REHEARSAL_FRAMES, _REHEARSAL_BACKGROUND_FRAMES = 8, 5
_REHEARSAL_SIDE_PX = 360  # of the plane's middle, which holds cells enough to show a flow
_LEAST_MOVE_PX = 0.25 * RADIUS_PX
_LEAST_AGREEMENT = 0.7  # length of the mean of the cells' unit headings
_RAYLEIGH_LIMIT = 4.0  # count times squared agreement, which random headings pass 2% of the time


class Course(NamedTuple):
    """Where cells are tracked, and whether they keep to lanes there."""

    strip: Strip
    has_flow: bool
    lumen: Lumen | None


def choose_course(survey: Survey, region: Region | None, clicks: Array) -> Course:
    """The course that covers the region, or else the vessel and every one of the clicks, given in the plane."""
    lumen, angle = survey.flicker(None)
    if region is not None and not _runs_through(lumen, region, survey):  # the user means another vessel, or none
        lumen, angle = survey.flicker(region)
    size = survey.pictures.plane_size
    if lumen is not None:
        strip = Strip.along(lumen, size)
        angle = float(np.arctan2(*(lumen.centreline[-1] - lumen.centreline[0])[::-1]))
        if region is None and all(strip.depth_px(strip.from_plane(click)) > -RADIUS_PX / 2 for click in clicks):
            return Course(strip, True, lumen)
    corners = _box(np.zeros(2), size)
    if region is not None and not len(clicks):
        corners = np.clip(mapped(survey.pictures.to_plane, np.array(region.corners)), 0, size)
    if angle is None:
        angle = _heading_of_cells(survey, corners)
    return Course(Strip.over(corners, angle or 0.0), angle is not None, lumen)


def _runs_through(lumen: Lumen | None, region: Region, survey: Survey) -> bool:
    return lumen is not None and bool(region.contains(mapped(survey.plane_to_tissue, lumen.centreline)).any())


def _box(low: Array, high: Array) -> Array:
    return np.array([low, (high[0], low[1]), high, (low[0], high[1])])


def _heading_of_cells(survey: Survey, corners: Array) -> float | None:
    """Track a few frames with no notion of flow, and see whether the cells agree on one."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    spare = np.maximum(high - low - _REHEARSAL_SIDE_PX, 0) / 2
    strip = Strip.over(_box(low + spare, high - spare), 0.0)
    background = Background(
        [survey.view(strip, *shot) for shot in spread(survey.opening, _REHEARSAL_BACKGROUND_FRAMES)]
    )
    crowd = Crowd(strip, background, has_flow=False)
    for frame, shot in enumerate(survey.opening[:_REHEARSAL_FRAMES]):
        crowd.step(frame, 1.0, *survey.view(strip, *shot))
    paths = [piece.rows["place"] for piece in crowd.finish() if is_cell(piece)]
    moves = np.array([complex(*(path[-1] - path[0])) for path in paths])
    moves = moves[np.abs(moves) > _LEAST_MOVE_PX]
    if not len(moves):
        return None
    common = np.mean(moves / np.abs(moves))
    if abs(common) < _LEAST_AGREEMENT or len(moves) * abs(common) ** 2 < _RAYLEIGH_LIMIT:
        return None
    return float(np.angle(common) + np.median(np.angle(moves / common)))
