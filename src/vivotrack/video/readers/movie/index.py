"""Find out which frames a movie really holds, since its header may not say, or may be wrong."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from vivotrack.core.arrays import Array
from vivotrack.video.readers.movie.length import is_cut_off
from vivotrack.video.source import check_frame_size

# Where each packet is one frame with a true timestamp, so that frames can be counted without decoding them.
_FRAMED_CONTAINERS = {"mov", "matroska", "avi"}
_FRAMED_CODECS = {"h264", "hevc", "vp9", "av1", "ffv1", "mpeg4", "png"}
_EMPTY_MPEG4_BYTES = 19  # a packet this small may stand for "no new picture"
_PROGRESSIVE_FIELD_ORDERS = (0, 1)  # FFmpeg's "unknown" and "progressive"
_REORDERED_FRAMES = 4  # how far from its place in the file a frame is shown, at most, in usual streams
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would draw a text file as a film of a terminal
# PyAV 18, the last for Python 3.11, refuses a file whose tags are not UTF-8 unless told not to.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


@dataclass(frozen=True)
class FrameIndex:
    """The intact frames of a movie, in the order in which they are shown.

    Attributes
    ----------
    stamps
        The timestamp that the decoder gives each frame, in ticks of the stream's time base, or None.
    keys
        The numbers of the frames from which decoding can start, and which their timestamp identifies.
    from_packets
        Whether the frames were counted without decoding them, so that damage may yet be found.
    damaged
        The frames, other than the first and the last few, at which the decoder had to hide or skip damage.
    """

    stamps: list[int | None]
    keys: Array
    cut_off: bool = False
    from_packets: bool = False
    damaged: tuple[int, ...] = ()


def open_movie(path: Path) -> InputContainer:
    # The prefix keeps FFmpeg from taking a name with a colon for a protocol; playlists may name local files only.
    return av.open(f"file:{path}", container_options={"protocol_whitelist": "file"}, **_LENIENT_TAGS)


def video_stream(container: InputContainer) -> av.VideoStream:
    """The main picture stream, set to decode on every core."""
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or stream.codec_context is None or container.format.name in _TEXT_FORMATS:
        raise ValueError("it holds no pictures that FFmpeg can decode")
    check_frame_size(stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.thread_type = "AUTO"
    return stream


def index_frames(path: Path) -> FrameIndex:
    """Index by packets where that is sound, and by decoding elsewhere."""
    with open_movie(path) as container:
        stream = video_stream(container)
        cut_off = is_cut_off(path, stream)
        index = None if cut_off else _from_packets(container, stream)
    if index is not None:
        return index
    with open_movie(path) as container:
        return _from_decoding(container, video_stream(container), cut_off)


def _from_packets(container: InputContainer, stream: av.VideoStream) -> FrameIndex | None:
    context, kind = stream.codec_context, container.format.name.split(",")[0]
    codec = context.codec
    whole_frames = codec.canonical_name in _FRAMED_CODECS and context.field_order in _PROGRESSIVE_FIELD_ORDERS
    if kind not in _FRAMED_CONTAINERS or not (codec.intra_only or whole_frames):
        return None
    if kind == "avi" and context.has_b_frames:  # AVI stamps packets in the order of decoding
        return None
    smallest = _EMPTY_MPEG4_BYTES if codec.name == "mpeg4" else 0
    stamps, keys = [], set()
    for packet in container.demux(stream):
        if not packet.size or packet.is_discard:
            continue
        if packet.pts is None or packet.is_corrupt or packet.size <= smallest:
            return None
        stamps.append(packet.pts)
        if packet.is_keyframe:
            keys.add(packet.pts)
    shown = sorted(set(stamps))
    if not stamps or len(shown) < len(stamps) or shown[0] not in keys:  # frames before a key frame may not decode
        return None
    return FrameIndex(list(shown), np.searchsorted(shown, sorted(keys)), from_packets=True)


def _from_decoding(container: InputContainer, stream: av.VideoStream, cut_off: bool) -> FrameIndex:
    stream.codec_context.thread_type = "SLICE"  # with a thread per frame, errors come late or not at all
    stamps: list[int | None] = []
    keys, damaged = [], []
    for frame in decoded(container, stream):
        if frame is None or frame.is_corrupt:
            damaged.append(len(stamps))
        if frame is not None:
            if frame.key_frame and frame.pts is not None:
                keys.append(len(stamps))
            stamps.append(frame.pts)
    # The last few frames of a cut-off file may be partial, or lie beyond frames that were to be decoded later.
    doubtful = max(len(stamps) - _REORDERED_FRAMES * stream.codec_context.has_b_frames - 1, 0)
    if cut_off or any(number >= doubtful for number in damaged):
        cut_off, stamps = True, stamps[:doubtful]
    damaged = sorted({number for number in damaged if 0 < number < len(stamps)})  # a capture may start mid-frame
    keys = [key for key in keys if key < len(stamps)]
    can_seek = not damaged and len({stamps[key] for key in keys}) == len(keys)
    return FrameIndex(stamps, np.array(keys if can_seek else [], int), cut_off, damaged=tuple(damaged))


def decoded(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame | None]:
    """The frames from here on, with None for each packet that is damaged."""
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            yield None
        else:
            yield from [None, *frames] if packet.is_corrupt else frames
