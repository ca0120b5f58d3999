"""Step the tracker through every frame, while other threads decode and register the next ones."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.identities import Claim
from vivotrack.cells.residual.leaps import Leaps
from vivotrack.cells.residual.strip import Strip, View
from vivotrack.cells.residual.tracker import Tracker
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.threads import ahead, in_parallel
from vivotrack.fields.borders import clear_of_border
from vivotrack.fields.light import Light
from vivotrack.fields.pictures import Picture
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

    first, lit = survey.opening[0][0].pixels, survey.pictures.lit
    light = Light(first)
    border = (
        None if lit is None else clear_of_border(lit, survey.pictures.to_picture, np.array(first.shape[::-1]), 1) == 0
    )

    spares: deque[list[View]] = deque()  # fresh memory for a large strip costs as much as resampling it

    def views(picture: Picture, pose: Array, spare: Sequence[View] = ()) -> list[View]:
        pixels = light.evened(survey.marks.painted_over(picture.pixels))
        if border is not None:  # or a cell that leaves would stick to its edge
            pixels[border] = np.nan
        to_pixels = survey.pictures.to_picture @ pose @ to_tissue
        return [strip.view(pixels, to_pixels, old) for strip, old in zip_longest(strips, spare)]

    def steps() -> Iterator[_Step]:
        last = np.empty(0)
        for picture, pose in survey:
            shown = views(picture, pose, spares.pop() if spares else ())
            yield _Step(picture.number, pose @ to_tissue, np.array_equal(picture.pixels, last), shown)
            last = picture.pixels

    shots = spread(survey.opening, int(np.clip(_BACKGROUND_PIXELS / pixel_count, *_BACKGROUND_PICTURES)))
    backgrounds = [
        Background(list(shown), clock) for shown in zip(*in_parallel(lambda shot: views(*shot), shots), strict=True)
    ]
    trackers = [Tracker(strip, behind, has_flow, clock) for strip, behind in zip(strips, backgrounds, strict=True)]
    waiting, last, leaps = deque(clicks.itertuples()), survey.start, Leaps(clock)
    claims: list[list[Claim]] = [[] for _ in strips]
    done: list[list[View]] = []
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
            spares += done
            done = [shown]  # a tracker holds on to its last view
            progress("Tracking", number + 1, len(clock.stated_s))
    return [(tracker.finish(), claimed) for tracker, claimed in zip(trackers, claims, strict=True)]


def _leap_evidence(trackers: list[Tracker], views: list[View], intervals: Array) -> Array:
    return np.asarray(sum(one.leap_evidence(view, intervals) for one, view in zip(trackers, views, strict=True)))
