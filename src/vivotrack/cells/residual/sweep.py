"""Step the tracker through every frame, while other threads decode and register the next ones."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.identities import Claim
from vivotrack.cells.residual.leaps import Leaps
from vivotrack.cells.residual.strip import Strip, View
from vivotrack.cells.residual.tracker import Tracker
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.cells.residual.views import Views
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.threads import ahead, in_parallel
from vivotrack.fields.survey import Survey, spread

_BACKGROUND_PICTURES, _BACKGROUND_PIXELS = (5, 21), 20e6  # fewer pictures of a large strip, to bound memory
_SHORTEST_STEP = 0.1  # of the usual interval


class _Step(NamedTuple):
    number: int
    to_frame: Array  # from the plane
    is_repeat: bool
    views: list[View]


def sweep(
    survey: Survey, strips: list[Strip], has_flow: bool, clicks: pd.DataFrame, progress: Progress
) -> list[tuple[list[Tracklet], list[Claim]]]:
    """For each strip, all that was followed, and a claim for each click but those that only blank frames follow.

    The clicks are in the order of their frames, and each has the number of its `strip`.
    """
    clock, to_tissue = survey.clock, np.linalg.inv(survey.pictures.to_plane(RADIUS_PX))
    pixel_count = sum(np.prod(strip.shape) for strip in strips)
    views = Views(survey, strips)

    def steps() -> Iterator[_Step]:
        last = np.empty(0)
        for picture, pose in survey:
            shown = views.of((picture, pose))
            yield _Step(picture.number, pose @ to_tissue, np.array_equal(picture.pixels, last), shown)
            last = picture.pixels

    shots = spread(survey.opening, int(np.clip(_BACKGROUND_PIXELS / pixel_count, *_BACKGROUND_PICTURES)))
    backgrounds = [Background(list(shown), clock) for shown in zip(*in_parallel(views.of, shots), strict=True)]
    trackers = [Tracker(strip, behind, has_flow, clock) for strip, behind in zip(strips, backgrounds, strict=True)]
    waiting, last, leaps = deque(clicks.itertuples()), survey.start, Leaps(clock)
    claims: list[list[Claim]] = [[] for _ in strips]
    with closing(ahead(steps(), 3)) as upcoming:
        for number, to_frame, is_repeat, shown in upcoming:
            due = []
            while waiting and waiting[0].frame <= number:
                due.append(waiting.popleft())
            if is_repeat and not due:
                for tracker in trackers:
                    tracker.note(number)
                continue
            if has_flow and clock.is_video_rate:
                leaps.check(last, number, partial(_leap_evidence, trackers, shown))
            elapsed, last = clock.intervals_between(last, number), number
            for index, (strip, tracker) in enumerate(zip(strips, trackers, strict=True)):
                own = [np.array([click.x, click.y]) for click in due if click.strip == index]
                places = [strip.from_plane(mapped(np.linalg.inv(to_frame), at)) for at in own]
                ids = tracker.step(number, max(elapsed, _SHORTEST_STEP), shown[index], places)
                claims[index] += [Claim(cell_id, number, place) for cell_id, place in zip(ids, places, strict=True)]
            views.stepped_to(shown)
            progress("Tracking", number + 1, len(clock.stated_s))
    return [(tracker.finish(), claimed) for tracker, claimed in zip(trackers, claims, strict=True)]


def _leap_evidence(trackers: list[Tracker], views: list[View], intervals: Array) -> Array:
    return np.asarray(sum(one.leap_evidence(view, intervals) for one, view in zip(trackers, views, strict=True)))
