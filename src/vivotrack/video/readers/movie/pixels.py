"""Turn decoded frames into arrays, keeping their depth and copying them once at most."""

from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from vivotrack.core.arrays import Array

_LIMITED_BLACK, _LIMITED_GAIN = 16, 255 / 219  # television luma runs from 16 to 235
_RAMP_STEP = 8  # levels between neighbours in a palette, on average, below which it is a look-up table
_BOTTOM_FIRST = (3, 5)  # the field orders, BB and BT, for which FFmpeg's decoders show the odd lines first


class Converter:
    """Converts the frames of one pass. It keeps FFmpeg's scaler, which is slow to set up, from frame to frame."""

    def __init__(self, first: av.VideoFrame, field_order: int) -> None:
        self._reformatter = VideoReformatter()
        self._size = first.width, first.height
        self._deep = first.format.components[0].bits > 8
        self._is_indexed = first.format.has_palette and is_look_up_table(first)
        self._first_field = int(field_order in _BOTTOM_FIRST)

    def grey(self, frame: av.VideoFrame) -> Array:
        """Full-range brightness."""
        name = frame.format.name
        if name == "gray" or self._is_indexed:
            pixels = _first_plane(frame, np.uint8)
        elif name in ("gray9le", "gray10le", "gray12le", "gray14le", "gray16le"):
            pixels = _first_plane(frame, np.uint16)
        elif name.startswith(("yuv", "nv")) and frame.format.is_planar and not self._deep:
            pixels = _first_plane(frame, np.uint8)
            if frame.color_range != ColorRange.JPEG and not name.startswith("yuvj"):
                pixels = cv2.addWeighted(pixels, _LIMITED_GAIN, pixels, 0, -_LIMITED_BLACK * _LIMITED_GAIN)
        elif name == "bgr24":
            pixels = cv2.cvtColor(frame.to_ndarray(), cv2.COLOR_BGR2GRAY)
        elif frame.format.is_rgb or frame.format.has_palette:
            pixels = cv2.cvtColor(self._converted(frame, "rgb48le" if self._deep else "rgb24"), cv2.COLOR_RGB2GRAY)
        else:
            pixels = self._converted(frame, "gray16le" if self._deep else "gray")
        return self._finished(pixels, frame)

    def rgb(self, frame: av.VideoFrame) -> Array:
        return self._finished(self._converted(frame, "rgb48le" if self._deep else "rgb24"), frame)

    def _converted(self, frame: av.VideoFrame, pixel_format: str) -> Array:
        return self._reformatter.reformat(frame, format=pixel_format, threads=1).to_ndarray()

    def _finished(self, pixels: Array, frame: av.VideoFrame) -> Array:
        if (frame.width, frame.height) != self._size:
            raise ValueError(f"its frames change size to {frame.width}x{frame.height}")
        return one_field(pixels, self._first_field) if frame.interlaced_frame else np.ascontiguousarray(pixels)


def one_field(pixels: Array, first_line: int) -> Array:
    """Keep every second line from `first_line`, and fill the lines between from their neighbours.

    An interlaced frame's two fields were exposed half a frame apart, so whatever moves has two combed images.
    """
    whole = pixels.copy()
    kept = whole[first_line::2]
    if len(kept) > 1:
        whole[first_line + 1 : -1 : 2] = cv2.addWeighted(kept[:-1], 0.5, kept[1:], 0.5, 0)
        whole[0], whole[-1] = kept[0], kept[-1]
    return whole


def is_look_up_table(frame: av.VideoFrame) -> bool:
    """Whether a frame's palette is a ramp that tints measured values, as ImageJ's are, so that its indices are data."""
    palette = frame.to_ndarray()[1].astype(int)  # alpha, red, green, blue
    used = palette[: np.flatnonzero(palette[:, 1:].any(axis=1)).max(initial=1) + 1, 1:]
    return bool(np.abs(np.diff(used, axis=0)).max(axis=1).mean() < _RAMP_STEP)


def _first_plane(frame: av.VideoFrame, dtype: type) -> Array:
    """A view of the plane, whose rows may be padded, and in an AVI may be stored from the bottom up."""
    plane = frame.planes[0]
    if plane.line_size < 0:
        picture = frame.to_ndarray()
        return picture[0] if isinstance(picture, tuple) else picture
    return np.frombuffer(cast(bytes, plane), dtype).reshape(frame.height, -1)[:, : frame.width]
