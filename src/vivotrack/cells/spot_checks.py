"""Look for moving cells in a few frames without the tracker, so that the tracks can be held against the video."""

from itertools import cycle

import cv2
import numpy as np

from vivotrack.cells.detect.network import RADIUS_PX, detect, patches_at
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.threads import in_parallel
from vivotrack.fields.survey import Shot, Survey, spread

_PAIRS, _PIXELS = (3, 8), 4e5  # fewer pairs of a large field, and of a larger one each has its own part
_LEAST_PAIRS = 4  # fewer give no picture of what is still
_SURE_LOG_ODDS = 1.0
_FASTEST_DIAMETERS_S, _FURTHEST_PX = 40, 60  # what is gone by the next frame flows freely, and is never tracked
_SAME_LOOK = 0.7  # a correlation
_MOST_CANCELLED = 0.5
_SIDE_PX = int(3 * RADIUS_PX)


def spot_checks(survey: Survey, corners: Array) -> Array:
    """Rows of `frame, x, y, contrast` on the tissue, in the box round the `(N, 2)` corners."""
    if len(survey.samples) < _LEAST_PAIRS:
        return np.empty((0, 4))
    to_plane, size = survey.pictures.to_plane(RADIUS_PX), survey.pictures.plane_size(RADIUS_PX)
    in_plane = mapped(to_plane, corners)
    low, high = np.clip([in_plane.min(axis=0) - _SIDE_PX, in_plane.max(axis=0) + _SIDE_PX], 0, size).astype(int)
    box = np.s_[low[1] : high[1], low[0] : high[0]]
    still = survey.still(RADIUS_PX)[box]
    reach_px = int(min(2 * RADIUS_PX * _FASTEST_DIAMETERS_S * survey.clock.interval_s, _FURTHEST_PX))

    def moving(shot: Shot) -> Array:
        plane = survey.plane(shot, RADIUS_PX)[box]
        return np.asarray(plane * (still.sum() / (plane.sum() or 1)) - still)  # the lamp may flicker

    def checked(turn: tuple[tuple[Shot, Shot], Array]) -> Array:
        (first, second), part = turn
        x, y, contrast = _spots(moving(first), moving(second), still, part, reach_px).T
        places = mapped(np.linalg.inv(to_plane), np.column_stack([x, y]) + low)
        is_shown = _is_well_in_frame(mapped(first[1], places), survey)
        return np.asarray(np.column_stack([np.full(len(x), first[0].number), places, contrast])[is_shown])

    pairs = spread(survey.samples, int(np.clip(_PIXELS / still.size, *_PAIRS)))
    parts = np.array_split(np.arange(len(still)), len(pairs) if still.size > _PIXELS else 1)
    checks = np.concatenate(in_parallel(checked, [*zip(pairs, cycle(parts))]))
    checks[:, 3] /= checks[:, 3].max(initial=0) or 1
    return checks.round(2)


def _spots(moving: Array, following: Array, still: Array, rows: Array, reach_px: int) -> Array:
    """Rows of `x, y, contrast` for the cells in some rows of one frame that the next shows too."""
    places, margin = detect(moving[rows], _SURE_LOG_ODDS)[:, :2], reach_px + _SIDE_PX
    places[:, 1] += rows[0]
    cells, behind, ahead = (
        patches_at(np.pad(plane, margin, "edge"), places + margin, side_px)
        for plane, side_px in ((moving, _SIDE_PX), (still, _SIDE_PX), (following, _SIDE_PX + 2 * reach_px))
    )
    spots = []
    for place, cell, old, near in zip(places, cells, behind, ahead, strict=True):
        cell = cell - cell.mean()
        # Where a cell lay for most of the time, its absence shows as its negative.
        is_trace = np.vdot(cell, old) < -_MOST_CANCELLED * np.vdot(cell, cell)
        if not is_trace and cv2.matchTemplate(near, cell, cv2.TM_CCOEFF_NORMED).max() > _SAME_LOOK:
            spots.append((*place, cell.std()))
    return np.reshape(spots, (-1, 3))


def _is_well_in_frame(pixels: Array, survey: Survey) -> Array:
    size, margin_px = (survey.pictures.video.width, survey.pictures.video.height), 2 * survey.pictures.radius_px
    return np.asarray(((pixels > margin_px) & (pixels < size - margin_px)).all(axis=1))
