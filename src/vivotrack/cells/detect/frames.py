"""Run the detector, or read the masks, over a video's pictures."""

from collections.abc import Callable, Iterable
from contextlib import closing

import numpy as np
import pandas as pd

from vivotrack.cells.detect.appearance import CELL, describe
from vivotrack.cells.detect.masks import Masks
from vivotrack.cells.detect.network import LOG_ODDS, MODEL_FILE, RADIUS, RADIUS_PX, TEACHER_FILE, detect, judge_at
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress, ignore_progress
from vivotrack.core.threads import mapped_ahead
from vivotrack.fields.pictures import Picture, Pictures
from vivotrack.fields.survey import Survey

_LEAST_LOG_ODDS = -2.5  # such a detection may yet fill a gap in a track
_MAY_BE_LOG_ODDS = -1.0
_LARGE_PIXELS = 500**2

Finder = Callable[[int, Array], Array]
"""Gives the detections in a frame, from its number and its plane."""


def by_network(frame: int, plane: Array) -> Array:
    return detect(plane, _LEAST_LOG_ODDS)


def by_best_network(frame: int, plane: Array) -> Array:
    """For a picture on which a whole view depends. In a large one, a missed cell matters little."""
    return detect(plane, _LEAST_LOG_ODDS, TEACHER_FILE if plane.size < _LARGE_PIXELS else MODEL_FILE)


def by_masks(masks: Masks, pictures: Pictures, frame: int, plane: Array) -> Array:
    found, to_plane = masks.cells(frame), pictures.to_plane(RADIUS_PX)
    found[:, :2], found[:, RADIUS] = mapped(to_plane, found[:, :2]), found[:, RADIUS] * np.linalg.det(to_plane) ** 0.5
    return found


def places_in(pictures: Pictures, find: Finder, picture: Picture) -> Array:
    """Where there may be cells in one picture, in the frame's pixels."""
    found = find(picture.number, pictures.on_plane(picture.pixels, RADIUS_PX))
    return mapped(np.linalg.inv(pictures.to_plane(RADIUS_PX)), found[found[:, LOG_ODDS] > _MAY_BE_LOG_ODDS, :2])


def share_on_cells(pictures: Pictures, clicks: pd.DataFrame) -> float:
    """Of the clicks in the frame that has most, the share under which the detector sees a cell."""
    frame = int(clicks.frame.mode()[0])
    places = mapped(pictures.to_plane(RADIUS_PX), clicks.loc[clicks.frame == frame, ["x", "y"]].to_numpy())
    found = judge_at(pictures.on_plane(pictures.read(frame), RADIUS_PX), places)
    return float(np.mean(found[:, LOG_ODDS] > _MAY_BE_LOG_ODDS))


def detections_in(
    survey: Survey, shots: Iterable[tuple[Picture, Array]], find: Finder, progress: Progress = ignore_progress
) -> Array:
    """`CELL` records in order of frame, placed on the tissue in the plane in which a cell's radius is `RADIUS_PX`."""
    pictures = survey.pictures
    to_plane = pictures.to_plane(RADIUS_PX)

    def in_shot(shot: tuple[Picture, Array]) -> tuple[int, Array]:
        picture, pose = shot
        plane = pictures.on_plane(survey.marks.painted_over(picture.pixels), RADIUS_PX)
        cells = describe(plane, find(picture.number, plane), picture.number)
        cells["place"] = mapped(to_plane @ np.linalg.inv(to_plane @ pose), cells["place"])
        return picture.number, cells

    found = [np.empty(0, CELL)]
    with closing(mapped_ahead(in_shot, shots)) as frames:
        for number, cells in frames:
            found.append(cells)
            progress("Detecting", number + 1, len(pictures.video))
    return np.concatenate(found)
