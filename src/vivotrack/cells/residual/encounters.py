"""Where the frame-by-frame tracker may have changed cells, and where it may have followed one cell twice."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from vivotrack.cells.residual.tracklets import Tracklet, runs
from vivotrack.cells.residual.whitening import DIAMETER_PX, SAME_CENTRE_PX
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.jit import kernel

_TOUCH_PX, _STILL_PX = 0.8 * DIAMETER_PX, 0.15 * DIAMETER_PX
_ARREST_S = 2.0
_SLIP = 0.025  # of the way that two go together; two real cells never keep step so well


class Doubts(NamedTuple):
    """The frames after which a tracklet may be on another cell, and for each frame whether it duplicates another."""

    cuts: set[int]
    is_duplicate: Array


def doubts_of(tracklets: list[Tracklet], claimed: Collection[int], clock: Clock) -> list[Doubts]:
    """A tracklet is in doubt where it comes closest to another, and where it comes to rest or leaves it."""
    arrests = [_arrested(tracklet.path, clock.frames(_ARREST_S, least=3)) for tracklet in tracklets]
    doubts = [
        Doubts({tracklet.first + end - 1 for run in runs(arrested) for end in run}, np.zeros(len(arrested), bool))
        for tracklet, arrested in zip(tracklets, arrests, strict=True)
    ]
    for pair, frames, offsets in _side_by_side(tracklets):
        weak, strong = sorted(pair, key=lambda i: (tracklets[i].rows["id"][0] in claimed, tracklets[i].energy))
        rows, gaps = {i: frames - tracklets[i].first for i in pair}, np.hypot(*offsets.T)
        cuts = [start + gaps[start:stop].argmin() for start, stop in runs(gaps < _TOUCH_PX)]
        doubled = (gaps < _TOUCH_PX) & _move_as_one(tracklets[strong].path[rows[strong]], offsets, gaps)
        for start, stop in runs((gaps < SAME_CENTRE_PX) & arrests[weak][rows[weak]] & arrests[strong][rows[strong]]):
            doubled[start:stop] = True
            cuts += [start - 1, stop - 1]
        doubts[weak].is_duplicate[rows[weak]] |= doubled & (tracklets[weak].rows["id"][0] not in claimed)
        for i in pair:
            doubts[i].cuts.update((frames[0] + np.array(cuts)).tolist())
    return doubts


def _arrested(path: Array, frames: int) -> Array:
    """Which places belong to a stretch of so many frames that ends where it began."""
    if len(path) <= frames:
        return np.zeros(len(path), bool)
    return np.convolve(np.hypot(*(path[frames:] - path[:-frames]).T) < _STILL_PX, np.ones(frames + 1)) > 0.5


def _move_as_one(path: Array, offsets: Array, gaps: Array) -> bool:
    """Whether one tracklet lies inside the other nearly throughout, or keeps its place on it over a long way."""
    touching = gaps < _TOUCH_PX
    if touching.mean() > 0.9 and np.median(gaps) < SAME_CENTRE_PX:
        return True
    way_px = np.hypot(*np.ptp(path[touching], axis=0))
    slip_px = np.median(np.hypot(*(offsets[touching] - np.median(offsets[touching], axis=0)).T))
    return bool(way_px > DIAMETER_PX and slip_px < min(_SLIP * way_px, _STILL_PX))


def _side_by_side(tracklets: list[Tracklet]) -> Iterator[tuple[tuple[int, int], Array, Array]]:
    """Each pair that touch, with the frames that they share and their offset in each."""
    spans = np.array([(one.first, one.last + 1) for one in tracklets], np.int64).reshape(-1, 2)
    boxes = np.array([(one.path.min(axis=0), one.path.max(axis=0)) for one in tracklets]).reshape(-1, 2, 2)
    for one, other in _may_touch(spans, boxes, np.argsort(spans[:, 0], kind="stable")):
        early, late = tracklets[one], tracklets[other]
        count = min(early.last, late.last) + 1 - late.first
        offsets = early.path[late.first - early.first :][:count] - late.path[:count]
        if np.hypot(*offsets.T).min() < _TOUCH_PX:
            yield (one, other), np.arange(late.first, late.first + count), offsets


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
