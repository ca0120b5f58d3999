"""Which frames show no live view, and so count as no time observed."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.field import Lapse, LapseReason
from vivotrack.core.runs import run_starts
from vivotrack.core.video import Frame
from vivotrack.fields.pictures import Picture, is_blank, is_textured, pixel_noise

_LONGEST_REPEAT_S = 0.5  # a camera may repeat a frame for this long, or for twice as long as it did the last time
_SAME_SHARE = 0.1  # of the usual change from frame to frame; a codec does not repeat a frame exactly
_NOISE_PEAK = 6.0  # times the usual change; anything that moves changes some pixel by more
_USUAL_PICTURES = 15
_DIMMEST = 0.25  # of the usual contrast or noise; a fainter frame is black
_SAMPLE = np.s_[::6, ::6]


class Lapses:
    """Collects the frames that are left out, each with the reason."""

    def __init__(self, frame_count: int) -> None:
        self._reasons = np.full(frame_count, "", object)

    def add(self, frames: Iterable[int], reason: LapseReason) -> None:
        self._reasons[list(frames)] = reason

    def longest_s(self, clock: Clock) -> float:
        return max((stop - start for start, stop, _ in self.stretches()), default=0) * clock.interval_s

    def stretches(self) -> tuple[Lapse, ...]:
        starts = run_starts(self._reasons).tolist()
        runs = zip(starts, [*starts[1:], len(self._reasons)], strict=True)
        return tuple(Lapse(start, stop, self._reasons[start]) for start, stop in runs if self._reasons[start])


def from_first_shown(frames: Iterator[Frame], clock: Clock, lapses: Lapses) -> Iterator[Frame]:
    """The frames from the first that is neither blank nor a title.

    Blank ones were observed if they have its noise and it shows nothing but cells: the field was empty.
    """
    noises: dict[int, float] = {}
    for first in frames:
        if is_blank(first.pixels):
            noises[first.number] = pixel_noise(first.pixels)
            continue
        repeats, following = _repeats_of(first, frames)
        if len(repeats) > clock.frames(_LONGEST_REPEAT_S) and following and _is_all_new(first, following[0]):
            lapses.add([*noises, first.number, *repeats], "frozen")
            return from_first_shown(chain(following, frames), clock, lapses)
        least_noise = np.inf if is_textured(first.pixels) else _DIMMEST * pixel_noise(first.pixels)
        lapses.add((number for number, noise in noises.items() if noise < least_noise), "blank")
        return chain([first], (first._replace(number=number) for number in repeats), following, frames)
    return iter(())


def _repeats_of(first: Frame, frames: Iterator[Frame]) -> tuple[list[int], list[Frame]]:
    """The numbers of the frames that repeat it, and the frame after them if there is one."""
    repeats: list[int] = []
    for frame in frames:
        if not np.array_equal(frame.pixels, first.pixels):
            return repeats, [frame]
        repeats.append(frame.number)
    return repeats, []


def _is_all_new(before: Frame, after: Frame) -> bool:
    return _typical(cv2.absdiff(before.pixels, after.pixels)) > 0


def live(pictures: Iterable[Picture], clock: Clock, lapses: Lapses) -> Iterator[Picture]:
    """The pictures that are neither black nor frozen."""
    return _unfrozen(_lit(pictures, lapses), clock, lapses)


def _lit(pictures: Iterable[Picture], lapses: Lapses) -> Iterator[Picture]:
    """Where only the cells have any contrast, a dark frame is an empty field, which was observed."""
    usual: deque[Picture] = deque(maxlen=_USUAL_PICTURES)
    for picture in pictures:
        typical = sorted(usual, key=lambda one: one.contrast)[len(usual) // 2] if usual else picture
        if picture.contrast >= _DIMMEST * typical.contrast:
            usual.append(picture)
            yield picture
        elif _typical(np.abs(typical.thumbnail)) > _DIMMEST * typical.contrast:
            lapses.add([picture.number], "blank")


def _unfrozen(pictures: Iterable[Picture], clock: Clock, lapses: Lapses) -> Iterator[Picture]:
    """The pictures, less those in which the capture hung.

    Only a video whose noise changes most pixels can be known to hang. In another, a still picture is a still scene.
    """
    changes: deque[float] = deque(maxlen=_USUAL_PICTURES)
    calmest = np.inf  # of the usual changes; beside those of a moving stage, a live view would pass for frozen
    shown: Picture | None = None
    repeats: list[int] = []
    longest = clock.frames(_LONGEST_REPEAT_S)

    def ended(last: Picture) -> Iterator[Picture]:
        nonlocal longest
        if len(repeats) <= longest:
            yield from (last._replace(number=number) for number in repeats)
        else:
            lapses.add(repeats, "frozen")
        longest = max(clock.frames(_LONGEST_REPEAT_S), 2 * len(repeats))
        repeats.clear()

    for picture in pictures:
        if shown is not None:
            usual = min(sorted(changes or [0])[len(changes) // 2], calmest)
            calmest = usual if usual and len(changes) == _USUAL_PICTURES else calmest
            typical = _typical(change := cv2.absdiff(picture.thumbnail, shown.thumbnail))
            if typical < _SAME_SHARE * usual and change.max() < _NOISE_PEAK * usual:
                repeats.append(picture.number)
                continue
            changes.append(typical)
            yield from ended(shown)
        yield (shown := picture)
    if shown is not None:
        yield from ended(shown)


def _typical(change: Array) -> float:
    values = change[_SAMPLE].ravel()
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
