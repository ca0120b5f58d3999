"""Step the tracker through every frame, while other threads decode and register the next ones."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.identities import Claim
from vivotrack.cells.residual.strip import Strip, View
from vivotrack.cells.residual.tracker import Tracker
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.threads import ahead
from vivotrack.fields.pictures import Picture
from vivotrack.fields.survey import Survey, spread

_BACKGROUND_PICTURES, _BACKGROUND_PIXELS = (5, 21), 20e6  # fewer pictures of a large strip, to bound memory
_LARGE_PIXELS = 2e6  # of a strip, past which fewer are made ahead
_SHORTEST_STEP = 0.1  # of the usual interval


class _Step(NamedTuple):
    number: int
    to_frame: Array  # from the plane
    is_repeat: bool
    view: View


def sweep(
    survey: Survey, strip: Strip, has_flow: bool, clicks: pd.DataFrame, progress: Progress
) -> tuple[list[Tracklet], list[Claim]]:
    """All that was followed, and a claim for each click but those that only blank frames follow.

    The clicks are in the order of their frames.
    """
    clock, to_tissue = survey.clock, np.linalg.inv(survey.pictures.to_plane(RADIUS_PX))

    def view(picture: Picture, pose: Array) -> View:
        return strip.view(survey.marks.painted_over(picture.pixels), survey.pictures.to_picture @ pose @ to_tissue)

    def steps() -> Iterator[_Step]:
        last = np.empty(0)
        for picture, pose in survey:
            yield _Step(picture.number, pose @ to_tissue, np.array_equal(picture.pixels, last), view(picture, pose))
            last = picture.pixels

    shots = spread(survey.opening, int(np.clip(_BACKGROUND_PIXELS / np.prod(strip.shape), *_BACKGROUND_PICTURES)))
    tracker = Tracker(strip, Background([view(*shot) for shot in shots], clock), has_flow, clock)
    click_frames, click_places = clicks.frame.to_numpy(), clicks[["x", "y"]].to_numpy()
    claims: list[Claim] = []
    last_time_s = -clock.interval_s
    with closing(ahead(steps(), 4 if np.prod(strip.shape) < _LARGE_PIXELS else 2)) as upcoming:
        for number, to_frame, is_repeat, shown in upcoming:
            due = click_places[len(claims) : np.searchsorted(click_frames, number, "right")]
            if is_repeat and not len(due):
                tracker.note(number)
            else:
                places = [strip.from_plane(mapped(np.linalg.inv(to_frame), at)) for at in due]
                elapsed, last_time_s = (clock.times_s[number] - last_time_s) / clock.interval_s, clock.times_s[number]
                ids = tracker.step(number, max(float(elapsed), _SHORTEST_STEP), shown, places)
                claims += [Claim(cell_id, number, place) for cell_id, place in zip(ids, places, strict=True)]
            progress("Tracking", number + 1, len(clock.times_s))
    return tracker.finish(), claims
