"""Find out which frames a movie really holds, since its header may not say, or may be wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer

from vivotrack.core.arrays import Array
from vivotrack.core.errors import UnsupportedFileError
from vivotrack.core.threads import core_count
from vivotrack.video.readers.movie.length import container_kind, is_cut_off
from vivotrack.video.source import check_frame_size

OPENING_FRAMES = 3

# Where each packet is one frame with a true timestamp, so that frames can be counted without decoding them.
# Transport streams are left out: they state no length, and captures often have glitches that only decoding finds.
_FRAMED_CONTAINERS = {"mov", "matroska", "avi"}
_FRAMED_CODECS = {"h264", "hevc", "vp9", "av1", "ffv1", "mpeg4", "png"}
_EMPTY_MPEG4_BYTES = 19  # a packet this small may stand for "no new picture"
_PROGRESSIVE_FIELD_ORDERS = (0, 1)  # FFmpeg's "unknown" and "progressive"
_REORDERED_FRAMES = 4  # how far from its place in the file a frame is shown, at most, in usual streams
_THREADS_PER_CORE, _MOST_THREADS = 2, 16  # a frame's thread often waits for the frames that it is predicted from
_LOCAL_ONLY = {"protocol_whitelist": "file"}
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw a text file as a film of a terminal
# PyAV 18 refuses a file whose tags are not UTF-8 unless told not to.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


@dataclass(frozen=True)
class FrameIndex:
    """The intact frames of a movie, in the order in which they are shown.

    Attributes
    ----------
    opening
        The first few of them, decoded.
    stamps
        The timestamp that the decoder gives each frame, in ticks of the stream's time base, or None.
    keys
        The numbers of the frames from which decoding can start, and which their timestamp identifies.
    from_packets
        Whether the frames were counted without decoding them, so that damage may yet be found.
    damaged
        The frames, other than the first and the last few, at which the decoder had to hide or skip damage.
    """

    opening: list[av.VideoFrame]
    stamps: list[int | None]
    keys: Array
    cut_off: bool = False
    from_packets: bool = False
    damaged: tuple[int, ...] = ()

    @property
    def first(self) -> av.VideoFrame:
        return self.opening[0]


@contextmanager
def opened(path: Path, reorder_depth: int | None = None) -> Iterator[av.VideoStream]:
    """The main picture stream, set to decode on every core.

    On opening, FFmpeg decodes a frame or more to learn how far frames are reordered. If that is given, this probe is
    told to skip every frame; the stream's own decoder is not.
    """
    options = {} if reorder_depth is None else {"skip_frame": "all"}
    # The prefix keeps FFmpeg from taking a name with a colon for a protocol; playlists may name local files only.
    with av.open(f"file:{path}", options=options, container_options=_LOCAL_ONLY, **_LENIENT_TAGS) as container:
        stream = container.streams.best("video")
        has_pictures = isinstance(stream, av.VideoStream) and stream.codec_context is not None
        if not has_pictures or container.format.name in _TEXT_FORMATS:
            raise UnsupportedFileError(
                f"{path.name} holds no pictures in a codec that vivotrack reads: save the video as MP4, AVI or TIFF"
            )
        context = cast(av.VideoStream, stream).codec_context
        check_frame_size(context.width, context.height)
        context.thread_type, context.thread_count = "AUTO", min(_THREADS_PER_CORE * core_count(), _MOST_THREADS)
        if reorder_depth is not None:
            context.reorder_depth = reorder_depth
        yield cast(av.VideoStream, stream)


@contextmanager
def indexed(path: Path) -> Iterator[tuple[FrameIndex, av.VideoStream]]:
    """The index, made from packets where that is sound and by decoding elsewhere, and the stream that was read."""
    with opened(path) as stream:
        stream.codec_context.thread_type = "SLICE"  # with a thread per frame, errors come late or not at all
        cut_off = is_cut_off(path, stream)
        if not cut_off and _has_a_frame_per_packet(stream) and (index := _from_packets(stream)):
            yield index, stream
            return
    with opened(path) as stream:
        stream.codec_context.thread_type = "SLICE"
        yield _from_decoding(stream, cut_off), stream


def _has_a_frame_per_packet(stream: av.VideoStream) -> bool:
    context, kind = stream.codec_context, container_kind(stream)
    codec, is_progressive = context.codec, context.field_order in _PROGRESSIVE_FIELD_ORDERS
    if kind == "avi" and context.has_b_frames:  # AVI stamps packets in the order of decoding
        return False
    return kind in _FRAMED_CONTAINERS and (
        codec.intra_only or (codec.canonical_name in _FRAMED_CODECS and is_progressive)
    )


def _from_packets(stream: av.VideoStream) -> FrameIndex | None:
    """None if the packets give any cause for doubt."""
    smallest = _EMPTY_MPEG4_BYTES if stream.codec_context.codec.name == "mpeg4" else 0
    stamps: list[int] = []
    keys, opening = [], []
    for packet in filter(lambda packet: packet.size, _packets(stream)):
        if len(stamps) < OPENING_FRAMES + _REORDERED_FRAMES:
            opening.append(packet)
        if packet.is_discard:
            continue
        if packet.pts is None or packet.is_corrupt or packet.size <= smallest:
            return None
        if packet.is_keyframe:
            keys.append(packet.pts)
        stamps.append(packet.pts)
    shown = sorted(set(stamps))
    if not keys or len(shown) < len(stamps) or not shown[0] == stamps[0] == keys[0]:  # earlier frames may not decode
        return None
    if not (frames := _opening_frames(stream, opening)):
        return None
    return FrameIndex(frames, list(shown), np.searchsorted(shown, sorted(keys)), from_packets=True)


def _opening_frames(stream: av.VideoStream, packets: list[av.Packet]) -> list[av.VideoFrame]:
    """The first frames that these packets decode to, or none if they are damaged."""
    try:
        frames = list(islice((frame for packet in [*packets, None] for frame in stream.decode(packet)), OPENING_FRAMES))
    except av.FFmpegError:
        return []
    return [] if any(frame.is_corrupt for frame in frames) else frames


def _from_decoding(stream: av.VideoStream, cut_off: bool) -> FrameIndex:
    stamps: list[int | None] = []
    opening: list[av.VideoFrame] = []
    keys, damaged = [], []
    for frame in decoded(stream):
        if frame is None or frame.is_corrupt:
            damaged.append(len(stamps))
        if frame is not None:
            if frame.key_frame and frame.pts is not None:
                keys.append(len(stamps))
            stamps.append(frame.pts)
            if len(opening) < OPENING_FRAMES:
                opening.append(frame)
    # The last few frames of a cut-off file may be partial, or lie beyond frames that were to be decoded later.
    doubtful = max(len(stamps) - _REORDERED_FRAMES * stream.codec_context.has_b_frames - 1, 0)
    if cut_off or any(number >= doubtful for number in damaged):
        cut_off, stamps = True, stamps[:doubtful]
    if not stamps:
        raise ValueError("no frame of it decodes")
    damaged = sorted({number for number in damaged if 0 < number < len(stamps)})  # a capture may start mid-frame
    keys = [key for key in keys if key < len(stamps)]
    can_seek = not damaged and len({stamps[key] for key in keys}) == len(keys)
    return FrameIndex(opening, stamps, np.array(keys if can_seek else [], int), cut_off, damaged=tuple(damaged))


def decoded(stream: av.VideoStream, near_stamp: int | None = None) -> Iterator[av.VideoFrame | None]:
    """The frames, with None for each packet that is damaged. Given a stamp, they start at a key frame near it."""
    packets = _packets(stream)
    if near_stamp is not None:
        cast(InputContainer, stream.container).seek(near_stamp, stream=stream)
        packets = dropwhile(lambda packet: not packet.is_keyframe, packets)
    for packet in packets:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            yield None
        else:
            yield from [None, *frames] if packet.is_corrupt else frames


def _packets(stream: av.VideoStream) -> Iterator[av.Packet]:
    return cast(InputContainer, stream.container).demux(stream)
