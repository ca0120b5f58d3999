"""When a movie's frames were taken, as far as the file shows. Its own clock says only how fast they are played."""

import re

import av
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.video.readers.movie.index import FrameIndex
from vivotrack.video.source import Metadata

_ANIMATIONS = ("gif", "apng")
# Programs that save stored frames at whatever speed is asked for. Bio-Formats and old ImageJ sign "FileAVI write".
_EXPORTERS = re.compile(
    r"(?i)\b(?:ImageJ|FileAVI write|Bio-Formats|Imaris|NIS-Elements|MetaMorph|Volocity|napari|matplotlib)\b"
)
_CAPTURE_RATE_TAG = "com.android.capture.fps"
_SAME_RATE = 1.5  # a ratio; a phone in poor light falls somewhat behind the rate that it was set to
_OWN_CLOCK = "the movie's own clock; give --fps if it plays faster or slower than life"


def describe_timing(stream: av.VideoStream, index: FrameIndex, metadata: Metadata) -> None:
    container, context, rate = stream.container.format, stream.codec_context, stream.guessed_rate
    tags = stream.container.metadata | stream.metadata
    playback = f"{float(rate or 0):.4g} frames/s, which is not the camera's rate"
    capture_fps = float(tags.get(_CAPTURE_RATE_TAG, 0))
    is_bare = av.format.Flags.no_timestamps in av.format.Flags(container.flags)
    if capture_fps > 0 and rate and not 1 / _SAME_RATE < capture_fps / rate < _SAME_RATE:  # slow motion or time-lapse
        metadata.details["playback"] = playback
        metadata.offer_interval(1 / capture_fps, "the rate of capture that the camera stored")
    elif container.name in _ANIMATIONS or any(map(_EXPORTERS.search, tags.values())):
        metadata.details["playback"] = playback
    elif is_bare or container.name.endswith(("_pipe", "image2")):  # FFmpeg makes up 25 frames/s for these
        stated = None if context.codec.intra_only or len(index.stamps) == 1 else context.framerate
        metadata.offer_interval(1 / float(stated) if stated else None, _OWN_CLOCK)
    else:
        metadata.times_s, metadata.times_source = _times_s(stream, index), _OWN_CLOCK
        metadata.offer_interval(1 / float(rate) if rate else None, _OWN_CLOCK)


def _times_s(stream: av.VideoStream, index: FrameIndex) -> Array | None:
    """The frames' times, freed of the container's rounding where they fit a steady rate."""
    ticks = np.array(index.stamps, float)
    known = np.flatnonzero(~np.isnan(ticks))
    if len(known) < 2 or stream.time_base is None:
        return None
    if stream.container.format.name == "avi":
        ticks[known] = np.sort(ticks[known])
    tick_s, rate = float(stream.time_base), float(stream.guessed_rate or 0)
    times_s = ticks * tick_s
    if rate and np.ptp(times_s[known] - known / rate) <= min(tick_s * 1.001, 0.4 / rate):
        return np.arange(len(ticks)) / rate
    return np.asarray(np.interp(np.arange(len(ticks)), known, times_s[known]))
