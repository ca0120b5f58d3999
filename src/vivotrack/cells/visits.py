"""Put the views together. A field that the stage comes back to keeps its vessels, and its cells their tracks."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from vivotrack.cells.layout import Layout
from vivotrack.cells.learning import Examples
from vivotrack.cells.rows import Followed
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.field import FieldOfView, View
from vivotrack.fields.position import StagePosition
from vivotrack.linking.tracklets import STILL_DIAMETERS_S

_PACE_S, _PACE_STEPS = 3.0, 3  # over which a cell's pace is taken, whichever is longer
_UNSEEN_S, _UNSEEN_FRAMES = 1.0, 3  # for which a cell may be missed as the stage leaves or arrives


class Visit(NamedTuple):
    """What was found in one view. `wall_profiles` are by frame."""

    start: int
    stop: int
    position: StagePosition
    layout: Layout
    method: str
    followed: Followed
    poses: Array
    wall_profiles: dict[int, Array]
    examples: Examples | None
    spot_checks: Array | None


def gathered(
    visits: list[Visit], field: FieldOfView, clock: Clock, diameter_px: float, is_clicked: bool
) -> tuple[tuple[View, ...], list[Array]]:
    """A view for each visit, and each track's sightings. Those of clicked cells stay in the clicks' order."""
    views, whole = dict[int, View](), []
    for position in dict.fromkeys(visit.position for visit in visits):
        here = {index: visit for index, visit in enumerate(visits) if visit.position is position}
        first, last = min(here), max(here)
        tracks = here[first].followed.tracks
        for earlier, later in pairwise(here.values()):
            tracks = _rejoined(tracks, later.followed.tracks, (earlier.stop, later.start), clock, diameter_px)
        profiles = {frame: each for visit in here.values() for frame, each in visit.wall_profiles.items()}
        vessels = here[last].layout.vessels(field, [seen["place"] for seen in tracks], profiles)
        views |= {i: View(one.start, one.stop, vessels, None if i == first else first) for i, one in here.items()}
        whole += tracks
    apart = [seen for visit in visits for seen in visit.followed.tracks]
    return tuple(views[index] for index in sorted(views)), apart if is_clicked else whole


def poses_of(visits: list[Visit]) -> Array:
    """`(T, 2, 3)`, for the whole video."""
    poses = visits[0].poses.copy()
    for visit in visits[1:]:
        poses[visit.start :] = visit.poses[visit.start :]
    return poses


def _rejoined(
    before: list[Array], after: list[Array], absence: tuple[int, int], clock: Clock, diameter_px: float
) -> list[Array]:
    """The sightings of the tracks before and after the stage was away, from one frame up to another."""
    slack = clock.frames(_UNSEEN_S, _UNSEEN_FRAMES)
    ends = [i for i, seen in enumerate(before) if len(seen) and seen["frame"][-1] >= absence[0] - slack]
    starts = [i for i, seen in enumerate(after) if len(seen) and seen["frame"][0] < absence[1] + slack]
    if not (ends and starts):
        return [*before, *after]
    span, times_s = clock.frames(_PACE_S, _PACE_STEPS) + 1, clock.times_s
    last, first = [before[i][-span:] for i in ends], [after[i][:span] for i in starts]
    pace_px_s = np.maximum.outer(*([_pace_px_s(seen, times_s) for seen in some] for some in (last, first)))
    gaps_px = cdist([seen["place"][-1] for seen in last], [seen["place"][0] for seen in first])
    reach_px = diameter_px + pace_px_s * (times_s[absence[1]] - times_s[absence[0] - 1])
    may_be_one = (pace_px_s < STILL_DIAMETERS_S * diameter_px) & (gaps_px < reach_px)
    pairs = np.transpose(linear_sum_assignment(np.where(may_be_one, (gaps_px / reach_px) ** 2, 1)))
    sequels = {ends[end]: starts[start] for end, start in pairs if may_be_one[end, start]}
    joined = [np.concatenate([seen, after[sequels[i]]]) if i in sequels else seen for i, seen in enumerate(before)]
    return [*joined, *(seen for i, seen in enumerate(after) if i not in sequels.values())]


def _pace_px_s(seen: Array, times_s: Array) -> float:
    elapsed_s = np.ptp(times_s[seen["frame"]])
    return float(np.hypot(*(seen["place"][-1] - seen["place"][0])) / elapsed_s) if elapsed_s else np.inf
