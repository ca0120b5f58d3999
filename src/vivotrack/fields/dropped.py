"""Frames that a file lacks without saying so, over a bare field.

Each cell then leaps along its own course, by as many of its own steps as the others, and a stuck one stays. A move of
the stage would shift them all alike, or bring other cells.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.clock import LONGEST_DROP_S, Clock
from vivotrack.fields.cuts import spots
from vivotrack.fields.pictures import Picture

_COURSE_PICTURES = 3, 10  # the fewest and the most from which a spot's velocity is taken
_PATCH_PX, _STEP_PX, _REACH_PX = 4, 6, 40  # of a thumbnail, to each side: a spot, its step in a frame, and its leap
_MOST_SPOTS, _FAINTEST = 40, 0.2  # the second is a share of the strongest
_SAME_SPOT = 0.7  # a correlation
_PACES = np.linspace(0.5, 1.5, 21)  # as shares of its last one, since rolling is jerky
_LEAST_LEAPING, _LEAST_ON_COURSE = 3, 0.75  # the first is a number of spots, and the second a share of them


class _Seen(NamedTuple):
    number: int
    thumbnail: Array


class DroppedFrames:
    """Tells the clock of them before they can be taken for a jolt or for another field."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._recent = clock, deque[_Seen](maxlen=_COURSE_PICTURES[1])

    def remember(self, picture: Picture) -> None:
        self._recent.append(_Seen(picture.number, picture.thumbnail))

    def explain(self, picture: Picture) -> bool:
        """Whether frames are missing before the next picture. It is too slow to ask of every one."""
        if picture.number in self._clock.dropped:
            return True
        if not self._clock.is_video_rate or len(self._recent) < _COURSE_PICTURES[0]:
            return False
        if count := _missing_count(list(self._recent), picture, self._clock.frames(LONGEST_DROP_S)):
            self._clock.dropped[picture.number] = count
            self._recent.clear()
        return bool(count)


def dropped_notes(dropped: Sequence[tuple[int, int]]) -> tuple[str, ...]:
    """What the user is told of the frames after which the cells leapt, each with the number that are missing."""
    if not dropped:
        return ()
    where = f"frame {dropped[0][0]}" + f" and {len(dropped) - 1} more" * (len(dropped) > 1)
    return (
        f"The moving cells all leap ahead at {where}, as if about {sum(count for _, count in dropped)} frames were "
        "dropped. Times in seconds include those, and so run ahead of the file's.",
    )


def _missing_count(earlier: list[_Seen], after: Picture, most: int) -> int:
    last = earlier[-1]
    if len(places := _places_of_spots(last.thumbnail)) < _LEAST_LEAPING:
        return 0
    velocities = np.array([_velocity(earlier, place) for place in places])
    matches = np.array([_matches(last.thumbnail, place, after.thumbnail, _REACH_PX) for place in places])
    is_near = np.array([cv2.dilate(one, np.ones((3, 3))) for one in matches]) > _SAME_SPOT  # a course is a pixel unsure

    # Indexed by the number of missing frames, the pace, the spot and its axis.
    elapsed = after.number - last.number + np.arange(most + 1)
    leaps = np.multiply.outer(np.outer(elapsed, _PACES), velocities).round().astype(int)
    at = np.arange(len(places)), *np.moveaxis(leaps.clip(-_REACH_PX, _REACH_PX) + _REACH_PX, -1, 0)
    middle = len(_PACES) // 2
    is_on_course, ends = is_near[at].any(axis=1), places + leaps[:, middle]
    count = int((is_on_course + matches[at][:, middle]).sum(axis=1).argmax())
    is_in_field = ((ends[count] >= 0) & (ends[count] < after.thumbnail.shape)).all(axis=1)
    on_course = np.count_nonzero(is_on_course[count])
    is_explained = (
        on_course >= _LEAST_ON_COURSE * np.count_nonzero(is_in_field)
        and on_course >= np.count_nonzero(matches[at][0, middle] > _SAME_SPOT) + _LEAST_LEAPING
        and on_course > (matches > _SAME_SPOT).sum(axis=0).max()  # or a jolt explains as much
    )
    return count if is_explained else 0


def _places_of_spots(picture: Array) -> Array:
    """`(N, 2)` rows and columns of the strongest. Those of the other sign are their halos."""
    sizes = spots(picture)
    sizes *= np.sign(sizes.max() + sizes.min())
    is_peak = (sizes > _FAINTEST * sizes.max()) & (sizes == cv2.dilate(sizes, np.ones((2 * _PATCH_PX + 1,) * 2)))
    return np.asarray(np.argwhere(is_peak)[np.argsort(-sizes[is_peak])[:_MOST_SPOTS]])


def _velocity(pictures: list[_Seen], place: Array) -> Array:
    """In pixels a frame, of the spot that is at this place in the last picture."""
    last, was_at, since = pictures[-1], place, pictures[-1].number
    for picture in pictures[-2::-1]:
        _, best, _, at = cv2.minMaxLoc(_matches(last.thumbnail, place, picture.thumbnail, _STEP_PX, was_at))
        if best < _SAME_SPOT:
            break
        was_at, since = was_at + at[::-1] - _STEP_PX, picture.number
    return np.asarray((place - was_at) / max(last.number - since, 1))


def _matches(one: Array, place: Array, other: Array, reach_px: int, around: Array | None = None) -> Array:
    """The correlation of the spot at a place in one picture with the other picture, at each shift within reach."""
    searched = _patch(other, place if around is None else around, reach_px + _PATCH_PX)
    return cv2.matchTemplate(searched, _patch(one, place, _PATCH_PX), cv2.TM_CCORR_NORMED)


def _patch(picture: Array, place: Array, reach_px: int) -> Array:
    return cv2.getRectSubPix(picture, (2 * reach_px + 1,) * 2, place[::-1].tolist())
