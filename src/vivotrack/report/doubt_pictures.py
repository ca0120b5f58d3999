"""Pictures of every frame round each doubt. The gravest get whole frames, and the rest close-ups."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.threads import mapped_ahead
from vivotrack.report.preview import CloseUp, Preview, WatchedVideo, jpeg_of

REACHES = (6, 3, 2, 1)  # frames to either side: the longest that fits
WHOLE_BYTES, CLOSE_UP_BYTES = 8_000_000, 2_000_000  # in all; the first includes the evenly spaced pictures
MOST_WHOLE_FRAMES, MOST_CLOSE_UPS = 600, 1200
CLOSE_UP_SIDE_PX = 128  # of the player's picture
SEEK_FRAMES = 60  # a seek in compressed video costs about as much as decoding so many


class _Place(NamedTuple):
    frame: int
    track_id: int
    x: float
    y: float


def with_doubts_pictured(preview: Preview, video: WatchedVideo, doubts: pd.DataFrame, progress: Progress) -> Preview:
    """Read the frames that the preview lacks. `doubts` has the gravest first."""
    used_bytes = sum(map(len, preview.pictures.values()))
    room_bytes = max(WHOLE_BYTES - used_bytes, 0)
    most_whole = min(room_bytes * len(preview.pictures) // used_bytes, MOST_WHOLE_FRAMES)
    for reach in REACHES:
        whole, places = _shared_out(doubts, reach, len(video), set(preview.pictures), most_whole)
        if len(places) <= MOST_CLOSE_UPS:
            break
    places, places_in = places[:MOST_CLOSE_UPS], defaultdict(list)
    for place in places:
        places_in[place.frame].append(place)
    wanted, is_grey = {*whole, *places_in}, video.is_shown_grey

    def read(stretch: Array) -> tuple[dict[int, bytes], list[CloseUp]]:
        pictures, close_ups = {}, []
        for frame in video.source.frames(int(stretch[0]), int(stretch[-1]) + 1, grey=is_grey):
            if frame.number in whole:
                pictures[frame.number] = jpeg_of(video.picture_of(frame), room_bytes // len(whole))
            elif frame.number in wanted:
                picture, most_bytes = video.picture_of(frame), CLOSE_UP_BYTES // len(places)
                close_ups += [_close_up(picture, video, place, most_bytes) for place in places_in[frame.number]]
        return pictures, close_ups

    pictures, close_ups, stretches = dict(preview.pictures), [], _stretches(wanted)
    for done, (more_pictures, more_close_ups) in enumerate(mapped_ahead(read, stretches), 1):
        pictures |= more_pictures
        close_ups += more_close_ups
        progress("Reading the doubtful frames", done, len(stretches))
    return replace(preview, pictures=dict(sorted(pictures.items())), close_ups=tuple(close_ups), doubt_reach=reach)


def _shared_out(
    doubts: pd.DataFrame, reach: int, frame_count: int, pictured: set[int], most_whole: int
) -> tuple[set[int], list[_Place]]:
    """The frames to be pictured whole, and the places that need a close-up."""
    whole: set[int] = set()
    places: dict[tuple[int, int], _Place] = {}
    for track_id, frame, x, y in doubts[["track_id", "frame", "x", "y"]].itertuples(index=False):
        missing = set(range(max(frame - reach, 0), min(frame + reach + 1, frame_count))) - pictured - whole
        if len(whole) + len(missing) <= most_whole:
            whole |= missing
        else:
            places |= {(number, track_id): _Place(number, track_id, x, y) for number in sorted(missing)}
    return whole, [place for place in places.values() if place.frame not in whole]


def _stretches(frames: set[int]) -> list[Array]:
    """Groups of frames that are quicker to read through than to seek."""
    numbers = np.array(sorted(frames))
    return np.split(numbers, 1 + np.flatnonzero(np.diff(numbers) > SEEK_FRAMES)) if frames else []


def _close_up(picture: Array, video: WatchedVideo, place: _Place, most_bytes: int) -> CloseUp:
    size = np.array(picture.shape[1::-1])
    scale, sides = size / (video.width, video.height), np.minimum(size, CLOSE_UP_SIDE_PX)
    left, top = corner = np.clip(scale * (place.x, place.y) - sides / 2, 0, size - sides).astype(int)
    jpeg = jpeg_of(picture[top : top + sides[1], left : left + sides[0]], most_bytes)
    box = np.concatenate([corner / scale - 0.5, sides / scale]).round(1)
    return CloseUp(place.frame, place.track_id, tuple(box.tolist()), jpeg)
