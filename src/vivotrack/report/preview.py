"""Small copies of some frames, gathered while a tracker reads the video, so that they need not be decoded again."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.video import Frame, Video
from vivotrack.video import display_range_of, to_uint8

MOST_PICTURES = 300
PICTURE_SIDE_PX = 640
PICTURES_BYTES = 6_500_000  # in all; as text in the page they take a third more
JPEG_QUALITIES = (72, 50, 30)
MOST_THUMBNAILS = 600
THUMBNAIL_SIDE_PX = 200
KYMOGRAPH_FRAMES = 1800  # in a longer stretch the cells' lines would run together
DIM_LEVEL, BRIGHT_SHARE = 128, 1e-3  # a frame is dim unless this share of its pixels is above the level
MOST_GAIN = 4


class CloseUp(NamedTuple):
    """The part of one frame round a doubtful target. Its box is `left, top, width, height` in the frame's pixels."""

    frame: int
    track_id: int
    box: tuple[float, ...]
    jpeg: bytes


@dataclass(frozen=True)
class Preview:
    """JPEG pictures from the whole clip, and closely spaced grey thumbnails from its start, each by frame number.

    Each doubt is pictured, whole or in a close-up, in every frame within `doubt_reach` of its own.
    """

    pictures: dict[int, bytes]
    thumbnails: dict[int, Array]
    close_ups: tuple[CloseUp, ...] = ()
    doubt_reach: int = 0

    def smaller_by(self, excess_bytes: int) -> Self:
        """The same frames, with coarser whole pictures."""
        share = max(1 - excess_bytes / sum(map(len, self.pictures.values())), 0)

        def coarser(jpeg: bytes) -> bytes:
            picture = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_UNCHANGED))
            return jpeg_of(picture, int(share * len(jpeg)))

        return replace(self, pictures={frame: coarser(jpeg) for frame, jpeg in self.pictures.items()})


def sampled_frames(count: int, most: int = MOST_PICTURES) -> range:
    """At most so many evenly spaced frames."""
    return range(0, count, max(1, math.ceil(count / most)))


class WatchedVideo:
    """A `Video` that keeps a preview of the frames that are read from it, in any order and on any thread."""

    def __init__(self, source: Video, for_kymograph: bool) -> None:
        self.source = source
        self.name, self.width, self.height = source.name, source.width, source.height
        self.calibration, self.times_s = source.calibration, source.times_s
        self.first_frame, self.stored_count = source.first_frame, source.stored_count
        self._pictured = sampled_frames(len(source))
        self._thumbnailed = sampled_frames(min(len(source), KYMOGRAPH_FRAMES) * for_kymograph, MOST_THUMBNAILS)
        self._grey: dict[int, bytes] = {}
        self._colour: dict[int, bytes] = {}
        self._thumbnails: dict[int, Array] = {}
        self._shown = for_showing(source)

    def __len__(self) -> int:
        return len(self.source)

    @property
    def is_colour(self) -> bool:
        return self.source.is_colour

    def frames(self, start: int = 0, stop: int | None = None, step: int = 1, *, grey: bool = False) -> Iterator[Frame]:
        for frame in self.source.frames(start, stop, step, grey=grey):
            yield self._keep(frame)

    def frame(self, number: int, *, grey: bool = False) -> Frame:
        return self._keep(self.source.frame(number, grey=grey))

    def other_channel(self, channel: int | str) -> Video:
        return self.source.other_channel(channel)

    @property
    def is_shown_grey(self) -> bool:
        """A short colour clip is worth decoding again, if the tracker asked for grey."""
        return (len(self._grey) > len(self._colour) and len(self) > MOST_PICTURES) or not self.is_colour

    def picture_of(self, frame: Frame) -> Array:
        """At the player's size, and with OpenCV's order of colours."""
        picture = self._shrunk(frame.pixels, PICTURE_SIDE_PX)
        return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if picture.ndim == 3 else picture

    def preview(self, progress: Progress) -> Preview:
        """The preview, after reading whatever frames of it the tracker skipped."""
        in_grey = self.is_shown_grey
        pictures = self._grey if in_grey else self._colour
        missing = sorted({*self._pictured} - {*pictures} | {*self._thumbnailed} - {*self._thumbnails})
        if missing:
            step = math.gcd(*np.diff(missing).tolist()) or 1
            for frame in self.frames(missing[0], missing[-1] + 1, step, grey=in_grey):
                progress("Reading the video", frame.number + 1, missing[-1] + 1)
        return Preview(dict(sorted(pictures.items())), dict(sorted(self._thumbnails.items())))

    def _keep(self, frame: Frame) -> Frame:
        is_colour = frame.pixels.ndim == 3
        pictures = self._colour if is_colour else self._grey
        if frame.number in self._pictured and frame.number not in pictures:
            pictures[frame.number] = jpeg_of(self.picture_of(frame), PICTURES_BYTES // len(self._pictured))
        if frame.number in self._thumbnailed and frame.number not in self._thumbnails:
            small = cv2.GaussianBlur(self._shrunk(frame.pixels, THUMBNAIL_SIDE_PX), (3, 3), 0)
            self._thumbnails[frame.number] = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY) if is_colour else small
        return frame

    def _shrunk(self, pixels: Array, side: int) -> Array:
        scale = min(1, side / max(self.width, self.height))
        size = math.ceil(self.width * scale), math.ceil(self.height * scale)
        while max(pixels.shape) > 2 * side:  # in one step it would alias, and averaging is quick only by halves
            pixels = cv2.resize(pixels, [(length + 1) // 2 for length in pixels.shape[1::-1]])
        return self._shown(cv2.resize(pixels, size))


def jpeg_of(picture: Array, most_bytes: int) -> bytes:
    """The best picture that fits its share of the report."""
    for quality in JPEG_QUALITIES:
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        if len(jpeg) <= most_bytes:
            break
    fits = len(jpeg) <= most_bytes or max(picture.shape[:2]) == 1
    return jpeg.tobytes() if fits else jpeg_of(cv2.pyrDown(picture), most_bytes)


def for_showing(video: Video) -> Callable[[Array], Array]:
    """How to bring the video's pixels to the screen. 8-bit ones stay as they are, unless they are too dim to see."""
    first = video.frame(0).pixels
    if first.dtype != np.uint8:
        return partial(to_uint8, value_range=display_range_of(video))
    if np.mean(first > DIM_LEVEL) > BRIGHT_SHARE:
        return np.asarray
    sample = np.stack([first, video.frame(len(video) // 2).pixels])  # the first frame may be blank
    white = max(float(np.quantile(sample, 1 - BRIGHT_SHARE)), 255 / MOST_GAIN)
    return partial(cv2.convertScaleAbs, alpha=255 / white)
