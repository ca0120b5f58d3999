"""Where two tracks met, see whether each went on as the other, or whether they were one cell all along."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vivotrack.cells.residual.pieces import Piece, chained, mean_of, runs, unlikeness
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_TOUCH_PX = 1.6 * RADIUS_PX  # a meeting lasts while the centres are nearer than this
_MEMORY_FRAMES = 25.0
_HABIT_FRAMES = 90
_SPEED_FRAMES = 60
_STILL_PX_PER_FRAME = 0.1
_LOOK_COST, _CONTRAST_COST, _SPEED_COST, _LANE_COST = 25.0, 2.0, 3.0, 2.0
_SWAP_COST, _LEAP_PX = 0.5, 3.0  # a swap is less likely the further apart the two stayed
_UNMATCHED_COST = 5.0
_INSIDE_PX = 0.6 * RADIUS_PX
_LOCKSTEP_SLIP = 0.35  # of the stronger one's own steps
_MOST_ECHOED = 0.5  # of a track's frames


class _Meeting(NamedTuple):
    """The frames over which two tracks touch, and the one in which they are closest."""

    closest: int
    first: int
    last: int
    gap_px: float
    one: int
    other: int


class _Habit(NamedTuple):
    """How a cell looked and moved on one side of a meeting."""

    look: Array
    speed: float
    speed_frames: int
    lane: float


def _meetings(tracks: list[Piece]) -> list[_Meeting]:
    found = []
    for one, other, frames, offsets in _side_by_side(tracks):
        gaps = np.hypot(*offsets.T)
        for start, stop in runs(gaps < _TOUCH_PX):
            closest = int(start + gaps[start:stop].argmin())
            found.append(_Meeting(frames[closest], frames[start], frames[stop - 1], gaps[closest], one, other))
    return sorted(found)


def _side_by_side(tracks: list[Piece]) -> Iterator[tuple[int, int, Array, Array]]:
    """Each pair of tracks that touch, with the frames that they share and their offset in each."""
    spans = np.array([(track.first, track.last + 1) for track in tracks], np.int64).reshape(-1, 2)
    boxes = np.array([(track.path.min(axis=0), track.path.max(axis=0)) for track in tracks]).reshape(-1, 2, 2)
    for one, other in _may_touch(spans, boxes, np.argsort(spans[:, 0], kind="stable")):
        early, late = tracks[one], tracks[other]
        count = min(early.last, late.last) + 1 - late.first
        offsets = early.path[late.first - early.first :][:count] - late.path[:count]
        if np.vecdot(offsets, offsets).min() < _TOUCH_PX**2:
            yield one, other, np.arange(late.first, late.first + count), offsets


@kernel
def _may_touch(spans: Array, boxes: Array, by_start: Array) -> list[tuple[int, int]]:
    """The pairs, earlier first, whose spans of frames overlap and whose bounding boxes come near each other."""
    pairs = []
    for rank, one in enumerate(by_start):
        for other in by_start[rank + 1 :]:
            if spans[other, 0] >= spans[one, 1]:
                break
            apart_x = max(boxes[other, 0, 0] - boxes[one, 1, 0], boxes[one, 0, 0] - boxes[other, 1, 0])
            apart_y = max(boxes[other, 0, 1] - boxes[one, 1, 1], boxes[one, 0, 1] - boxes[other, 1, 1])
            if max(apart_x, apart_y) < _TOUCH_PX:
                pairs.append((one, other))
    return pairs


def unswapped(tracks: list[Piece], has_flow: bool) -> list[Piece]:
    """The tracks, with their futures exchanged at each meeting where look, speed and lane all told agree better so."""
    tracks, holder = list(tracks), list(range(len(tracks)))  # which track now holds each original one's future
    for meeting in _meetings(tracks):
        i, j = holder[meeting.one], holder[meeting.other]
        before = [_habit(tracks[k], meeting, -1) for k in (i, j)]
        after = [_habit(tracks[k], meeting, +1) for k in (i, j)]
        costs = [[_change(then, now, meeting.last - meeting.first, has_flow) for now in after] for then in before]
        kept, swapped = costs[0][0] + costs[1][1], costs[0][1] + costs[1][0]
        if swapped + _SWAP_COST + min(meeting.gap_px / _LEAP_PX, 2) ** 2 < kept:
            (past_i, future_i), (past_j, future_j) = tracks[i].split(meeting.closest), tracks[j].split(meeting.closest)
            tracks[i], tracks[j] = Piece.joined([past_i, future_j]), Piece.joined([past_j, future_i])
            holder[meeting.one], holder[meeting.other] = j, i
    return chained(tracks, [])


def _habit(track: Piece, meeting: _Meeting, side: int) -> _Habit | None:
    """Before the meeting if `side` is -1 and after it if +1. None if the track is not there then."""
    edge = meeting.last if side > 0 else meeting.first
    near, far = meeting.closest + side * 0.25, edge + side * _HABIT_FRAMES
    rows, verdicts = track.between(min(near, far), max(near, far))
    rows = rows[::side]
    if len(rows) < 3 or not len(verdicts):
        return None
    clear = rows[min(int(np.count_nonzero(side * (rows["frame"] - edge) < 0)), len(rows) - 1)]
    last = rows[min(_SPEED_FRAMES, len(rows) - 1)]
    frames = abs(last["frame"] - rows[0]["frame"])
    recency = 1e-6 + np.exp(-np.abs(verdicts["frame"] - edge) / _MEMORY_FRAMES)
    look = mean_of(verdicts["look"], recency * verdicts["trust"])
    return _Habit(look, np.hypot(*(last["place"] - rows[0]["place"])) / frames, frames, clear["place"][1])


def _change(then: _Habit | None, now: _Habit | None, frames_apart: int, has_flow: bool) -> float:
    """The cost of taking two habits for one cell's."""
    if then is None or now is None:
        return 0.0 if then is now else _UNMATCHED_COST
    energies = then.look @ then.look + 1e-30, now.look @ now.look + 1e-30
    speeds = math.log((then.speed + _STILL_PX_PER_FRAME) / (now.speed + _STILL_PX_PER_FRAME))
    speed_trust = min(then.speed_frames, now.speed_frames) / _SPEED_FRAMES
    lanes = (then.lane - now.lane) / min(0.7 + 0.06 * frames_apart, 2.5)
    return (
        _LOOK_COST * math.log1p(4 * unlikeness(then.look, now.look)) / 4
        + _CONTRAST_COST * math.log1p(math.log(energies[0] / energies[1]) ** 2)
        + _SPEED_COST * min(speed_trust, 1) * math.log1p(2 * speeds**2)
        + _LANE_COST * has_flow * math.log1p(lanes**2 / 3)
    )


def without_echoes(tracks: list[Piece], clicked: set[int]) -> list[Piece]:
    """Drop each track that mostly lies inside a stronger one, or moves in lockstep with it: it is the same cell."""
    echoed = [np.zeros(len(track.path), bool) for track in tracks]
    for one, other, frames, offsets in _side_by_side(tracks):
        touching = np.hypot(*offsets.T) < _TOUCH_PX
        if (touching[2:] & touching[:-2]).any():
            weak, strong = (one, other) if tracks[one].energy <= tracks[other].energy else (other, one)
            if _is_echo(tracks[strong].path[frames - tracks[strong].first], offsets, touching):
                echoed[weak][frames[touching] - tracks[weak].first] = True
    return [
        track
        for track, echo in zip(tracks, echoed, strict=True)
        if echo.mean() < _MOST_ECHOED or track.holds_any(clicked)
    ]


def _is_echo(path: Array, offsets: Array, touching: Array) -> bool:
    if touching.mean() > 0.9 and np.median(np.hypot(*offsets.T)) < _INSIDE_PX:
        return True
    throughout = touching[2:] & touching[:-2]  # steps of two frames stand clearer of the jitter
    own, relative = (np.median(np.hypot(*(places[2:] - places[:-2])[throughout].T)) for places in (path, offsets))
    return bool(relative < _LOCKSTEP_SLIP * own)
