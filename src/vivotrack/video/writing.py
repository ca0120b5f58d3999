"""Write frames as an MP4 that browsers, slides and players all show."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.atomic import written_whole
from vivotrack.core.errors import InputError

# Near lossless to the eye. x264's output depends on its number of threads, so that is fixed.
_H264 = {"crf": "16", "preset": "veryfast", "g": "30", "threads": "2"}
_BT601 = 6  # FFmpeg's number for the matrix that its RGB conversion uses; players guess another if none is stated


def write_video(path: str | Path, frames: Iterable[Array], fps: float) -> None:
    """Write uint8 frames, `(H, W)` or RGB `(H, W, 3)`, as H.264. The file appears only once it is whole.

    Players need even sides, so an odd one gains a copy of its last row or column.
    """
    import av

    frames = iter(frames)
    if (first := next(frames, None)) is None:
        raise InputError(f"there are no frames to write to {path}")
    padding = [(0, first.shape[0] % 2), (0, first.shape[1] % 2), (0, 0)]
    with written_whole(Path(path)) as draft, av.open(draft, "w", "mp4", {"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(10_000), _H264)
        stream.codec_context.height, stream.codec_context.width = (side + side % 2 for side in first.shape[:2])
        stream.codec_context.pix_fmt, stream.codec_context.colorspace = "yuv420p", _BT601
        stream.codec_context.thread_type = "FRAME"
        for pixels in chain([first], frames):
            even = np.pad(pixels, padding[: pixels.ndim], "edge") if np.any(padding) else pixels
            frame = av.VideoFrame.from_ndarray(even, "gray" if even.ndim == 2 else "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
