"""The direction in which a view's cells go, from linking a few of its frames."""

from dataclasses import replace

import numpy as np

from vivotrack.cells.detect.frames import detections_in
from vivotrack.cells.detect.network import RADIUS_PX, detect
from vivotrack.cells.linked.tracks import linked
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.region import Region
from vivotrack.fields.survey import Survey
from vivotrack.linking import Gaps

AGREEING_RADIANS = np.radians(20)
_PICTURES, _SPAN_S = 5, 0.15
_SIDE_PX = 256  # of the plane's middle, which holds cells enough to show a flow
_LEAST_MOVE_RADII = 0.25
_LEAST_VOTES, _LEAST_SHARE = 3, 0.4  # together, more than random headings reach


def heading_of_cells(survey: Survey, region: Region | None) -> tuple[float | None, int]:
    """The direction on which the cells in the middle of the field or the region agree, and how many do."""
    size = survey.pictures.plane_size(RADIUS_PX)
    middle = size / 2 if region is None else mapped(survey.pictures.to_plane(RADIUS_PX), np.mean(region.corners, 0))
    left, top = np.clip(middle - _SIDE_PX / 2, 0, np.maximum(size - _SIDE_PX, 0)).astype(int)

    def in_middle(frame: int, plane: Array) -> Array:
        found = detect(plane[top : top + _SIDE_PX, left : left + _SIDE_PX])
        found[:, :2] += (left, top)
        return found

    every = survey.clock.frames(_SPAN_S / (_PICTURES - 1))
    cells = detections_in(survey, survey.opening[::every][:_PICTURES], in_middle)
    clock = replace(survey.clock, interval_s=every * survey.clock.interval_s)
    linking = linked(cells, False, size, clock, Gaps(0, 0))
    moves = linking.moves(cells["place"] @ np.array([1, 1j]))
    moves = moves[np.abs(moves) > _LEAST_MOVE_RADII * RADIUS_PX]
    turns = np.angle(moves / moves[:, None])
    agrees = np.abs(turns) < AGREEING_RADIANS
    if agrees.sum(axis=1).max(initial=0) < _LEAST_VOTES + _LEAST_SHARE * len(moves):
        return None, 0
    leader = agrees.sum(axis=1).argmax()
    return float(np.angle(moves[leader]) + np.median(turns[leader, agrees[leader]])), int(agrees[leader].sum())
