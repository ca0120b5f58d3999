"""Step the crowd through every frame, while other threads decode and register the next ones."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.course import Course
from vivotrack.cells.residual.crowd import Crowd
from vivotrack.cells.residual.linking import Claim
from vivotrack.cells.residual.pieces import Piece
from vivotrack.cells.residual.strip import Strip, View
from vivotrack.cells.residual.survey import Survey, spread
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.threads import ahead
from vivotrack.core.video import Video

_BACKGROUND_FRAMES, _BACKGROUND_PIXELS = (5, 21), 20e6  # fewer frames of a large strip, to bound memory
_LARGE_PIXELS = 2e6  # of a strip, past which fewer are made ahead
_SHORTEST_STEP_FRAMES = 0.1


class Sweep(NamedTuple):
    """Every piece of track, and a claim for each click but those that only blank frames follow."""

    pieces: list[Piece]
    claims: list[Claim]


class _Step(NamedTuple):
    number: int
    pose: Array
    is_repeat: bool
    view: View


def sweep(survey: Survey, course: Course, clicks: pd.DataFrame, progress: Progress) -> Sweep:
    """Track every cell. The clicks are in the order of their frames."""
    strip, video = course.strip, survey.pictures.video
    shots = spread(survey.opening, int(np.clip(_BACKGROUND_PIXELS / np.prod(strip.shape), *_BACKGROUND_FRAMES)))
    background = Background([survey.view(strip, *shot) for shot in shots])
    crowd = Crowd(strip, background, course.has_flow)
    clock = _clock_in_frames(video)
    click_frames, click_places = clicks.frame.to_numpy(), clicks[["x", "y"]].to_numpy()
    claims: list[Claim] = []
    last_time = clock[0] - 1
    with closing(ahead(_steps(survey, strip), 4 if np.prod(strip.shape) < _LARGE_PIXELS else 2)) as steps:
        for number, pose, is_repeat, view in steps:
            due = click_places[len(claims) : np.searchsorted(click_frames, number, "right")]
            if is_repeat and not len(due):
                crowd.note(number)
            else:
                places = [strip.from_plane(mapped(np.linalg.inv(pose @ survey.plane_to_tissue), at)) for at in due]
                elapsed, last_time = max(clock[number] - last_time, _SHORTEST_STEP_FRAMES), clock[number]
                ids = crowd.step(number, float(elapsed), view, places)
                claims += [Claim(cell_id, number, place) for cell_id, place in zip(ids, places, strict=True)]
            progress("Tracking", number + 1, len(video))
    return Sweep(crowd.finish(), claims)


def _steps(survey: Survey, strip: Strip) -> Iterator[_Step]:
    last = np.empty(0)
    for picture, pose in survey:
        yield _Step(picture.number, pose, np.array_equal(picture.pixels, last), survey.view(strip, picture, pose))
        last = picture.pixels


def _clock_in_frames(video: Video) -> Array:
    """Each frame's time in typical intervals, so that dropped frames and a changing rate are allowed for."""
    if video.times_s is None or len(video) < 2:
        return np.arange(len(video))
    return np.asarray(video.times_s / np.median(np.diff(video.times_s)))
