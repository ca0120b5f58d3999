"""Choose the strip in which cells are tracked: along the vessel, along the flow, or the field as it lies."""

from typing import NamedTuple

import numpy as np

from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.crowd import Crowd
from vivotrack.cells.residual.linking import is_cell
from vivotrack.cells.residual.strip import Strip
from vivotrack.cells.residual.survey import Survey, spread
from vivotrack.cells.residual.vessel import Lumen
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.region import Region

_REHEARSAL_FRAMES, _REHEARSAL_BACKGROUND_FRAMES = 8, 5
_REHEARSAL_SIDE_PX = 360  # of the plane's middle, which holds cells enough to show a flow
_LEAST_MOVE_PX = 0.25 * RADIUS_PX
_SURE_CELLNESS, _VOTER_GAP_PX = 0.8, 4 * RADIUS_PX
_AGREEING_RADIANS = np.radians(20)
_LEAST_VOTES, _LEAST_SHARE = 3, 0.4  # together, more than random headings reach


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
        crowd.step(frame, 1.0, survey.view(strip, *shot))
    paths = np.array(
        [piece.path[[0, -1]] @ (1, 1j) for piece in crowd.finish() if is_cell(piece, _SURE_CELLNESS)]
    ).reshape(-1, 2)
    starts, ends = paths[np.abs(paths[:, 1] - paths[:, 0]) > _LEAST_MOVE_PX].T
    # Parts of one large cell move together, and must not vote twice.
    moves = (ends - starts)[~np.tril(np.abs(starts[:, None] - starts) < _VOTER_GAP_PX, -1).any(axis=1)]
    turns = np.angle(moves / moves[:, None])
    agrees = np.abs(turns) < _AGREEING_RADIANS
    if agrees.sum(axis=1).max(initial=0) < _LEAST_VOTES + _LEAST_SHARE * len(moves):
        return None
    leader = agrees.sum(axis=1).argmax()
    return float(np.angle(moves[leader]) + np.median(turns[leader, agrees[leader]]))
