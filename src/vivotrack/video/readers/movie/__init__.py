"""Anything that FFmpeg decodes."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import av
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.video.options import VideoOptions
from vivotrack.video.readers.movie.index import OPENING_FRAMES, FrameIndex, decoded, indexed, opened
from vivotrack.video.readers.movie.interlacing import earlier_field
from vivotrack.video.readers.movie.pixels import Converter, is_look_up_table, one_field
from vivotrack.video.readers.movie.timing import describe_timing
from vivotrack.video.source import RGB, Metadata, Source, choose

_SEEK_COST_FRAMES = 16  # reopening and seeking costs about as much as decoding this many frames
_PAST_BLANK_START = 30  # frames worth decoding to judge the pictures, where there are no key frames to jump to
_GREY_SPREAD = 4 / 255  # what compression may put between the colours of a grey pixel


class Movie(Source):
    def __init__(self, path: Path, options: VideoOptions) -> None:
        with indexed(path) as (index, stream):
            self._path, self._index, first = path, index, index.first
            self._field_order = stream.codec_context.field_order
            self._reorder_depth = stream.codec_context.reorder_depth if index.from_packets else None
            metadata = _metadata(stream, index)
        super().__init__(first.width, first.height, len(self._index.stamps), metadata)
        has_colours = not is_look_up_table(first) if first.format.has_palette else len(first.format.components) > 2
        # A file states its palette once, which a seek would skip.
        self._keys = self._index.keys[: 0 if has_colours and first.format.has_palette else None]
        self._key_by_stamp = {self._index.stamps[key]: key for key in self._keys.tolist()}
        choose("series", options.series, [""])
        colour = choose("channel", options.channel or 0, RGB if has_colours else [""])
        self._colour = colour if has_colours and options.channel is not None else None
        self._may_be_colour = has_colours and self._colour is None
        self._unmarked_field = None if first.interlaced_frame else earlier_field(self._grey_samples())
        if first.interlaced_frame or self._unmarked_field is not None:
            metadata.details["interlacing"] = "the first field of each frame is kept, and the other's lines filled in"

    @cached_property
    def is_colour(self) -> bool:
        """Most codecs store grey footage as colour, so the first, middle and last key frames are looked at."""
        if not self._may_be_colour:
            return False
        converter = Converter(self._index.first, self._field_order)
        for number in [0, *self._later_samples()]:
            (frame,) = self._decoded(range(number, number + 1)) if number else [self._index.first]
            rgb = converter.rgb(frame)[::4, ::4]
            if np.ptp(rgb, axis=2).max() > _GREY_SPREAD * np.iinfo(rgb.dtype).max:
                return True
        return False

    def read(self, numbers: range, grey: bool) -> Iterator[Array]:
        converter = Converter(self._index.first, self._field_order)
        frames = self._decoded(numbers)
        if self._colour is not None:
            pictures: Iterator[Array] = (np.ascontiguousarray(converter.rgb(one)[..., self._colour]) for one in frames)
        else:
            pictures = map(converter.grey if grey or not self.is_colour else converter.rgb, frames)
        field = self._unmarked_field
        return pictures if field is None else (one_field(pixels, field) for pixels in pictures)

    def _later_samples(self) -> list[int]:
        """Frames that are quick to reach, by which to judge a video that may open with a blank or a title."""
        keys = self._keys.tolist()
        return [keys[len(keys) // 2], keys[-1]] if len(keys) > 2 else [min(self.count // 2, _PAST_BLANK_START)]

    def _grey_samples(self) -> Iterator[list[Array]]:
        """A few successive frames from the start, and from each later sample. Damage is named when it is read."""
        grey = Converter(self._index.first, self._field_order).grey
        with suppress(ValueError):
            yield list(map(grey, self._index.opening))
            for number in self._later_samples():
                yield list(map(grey, self._decoded(range(number, self.count)[:OPENING_FRAMES])))

    def _decoded(self, numbers: range) -> Iterator[av.VideoFrame]:
        """Decode through to each wanted frame, or seek where a key frame makes that shorter."""
        while numbers:
            with closing(self._numbered_from(numbers[0])) as frames:
                for number, frame in frames:
                    if self._index.from_packets and (frame.is_corrupt or frame.pts != self._index.stamps[number]):
                        raise self._damaged(number)
                    if number == numbers[0]:
                        yield frame
                        numbers = numbers[1:]
                        if not numbers or (numbers.step > 1 and self._is_worth_seeking(number, numbers[0])):
                            break
                else:
                    raise self._damaged(numbers[0])

    def _is_worth_seeking(self, current: int, wanted: int) -> bool:
        first_worthwhile, past_wanted = np.searchsorted(self._keys, [current + _SEEK_COST_FRAMES, wanted], "right")
        return bool(first_worthwhile < past_wanted)

    def _numbered_from(self, wanted: int) -> Generator[tuple[int, av.VideoFrame]]:
        """Numbered frames from some point at or before the wanted one.

        A seek may land anywhere, so counting starts only at a key frame with a known timestamp. If that comes too
        late, the next try is further back, and the last reads from the start.
        """
        earlier = self._keys[(self._keys > 0) & (self._keys <= wanted)][::-1]
        for key in [*earlier[:2], *earlier[4:5]]:
            with opened(self._path, self._reorder_depth) as stream:
                frames = filter(None, decoded(stream, self._index.stamps[key]))
                try:
                    frame = next(frame for frame in frames if frame.key_frame)
                except av.FFmpegError, StopIteration:
                    continue
                if (number := self._key_by_stamp.get(frame.pts, self.count)) <= wanted:
                    yield number, frame
                    yield from enumerate(frames, number + 1)
                    return
        with opened(self._path, self._reorder_depth) as stream:
            if self._index.damaged:  # so that the damage is hidden as it was when the frames were counted
                stream.codec_context.thread_type = "SLICE"
            yield from enumerate(filter(None, decoded(stream)))

    def _damaged(self, number: int) -> InputError:
        return InputError(
            f"{self._path.name} is damaged at frame {number}: copy it again, or stop before it with --frames 0:{number}"
        )


open_source = Movie


def _metadata(stream: av.VideoStream, index: FrameIndex) -> Metadata:
    container, first, count = stream.container.format, index.first, len(index.stamps)
    codec = stream.codec_context.codec.canonical_name
    metadata = Metadata(f"{container.long_name}, {codec}, {first.format.name}", cut_off=index.cut_off)
    describe_timing(stream, index, metadata)
    if stream.sample_aspect_ratio and (aspect := float(stream.sample_aspect_ratio)) != 1:
        metadata.pixel_aspect = aspect
        metadata.details["pixel aspect ratio"] = f"{aspect:.4g}; frames are read as stored, not stretched"
    if first.rotation:
        metadata.details["rotation"] = f"players turn it by {first.rotation}°; frames are read as stored"
    if index.damaged:
        metadata.notes.append(
            f"The video is damaged near {len(index.damaged)} of its frames, first at frame {index.damaged[0]}; "
            "check the tracks there."
        )
    if stream.frames and stream.frames != count:
        metadata.details["frames in header"] = f"{stream.frames}, but {count} were counted"
    return metadata
