"""Frames of any depth and size, brought near the scale at which cells are tracked."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.core.affine import scaling
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel
from vivotrack.core.planes import shrunk
from vivotrack.core.video import Frame, Video
from vivotrack.fields.borders import Padding, clear_of_border, lit_area
from vivotrack.fields.registration import band_pass

_KEPT_RADIUS_PX = 6.0  # frames are shrunk by whole factors until a cell's radius is about this
_THUMBNAIL_SIDE_PX = 400  # at most; registration gains nothing from more
_NOISE_PEAK = 6.0  # standard deviations that plain noise does not reach
_ROUNDING = 1.0  # grey levels that a codec leaves in an even picture
_NOISE_PASSED = 0.2  # the share of white noise's amplitude that `band_pass` lets through


class Picture(NamedTuple):
    """A frame shrunk for tracking, and its band-passed thumbnail for registration."""

    number: int
    pixels: Array
    thumbnail: Array
    contrast: float


def is_blank(pixels: Array) -> bool:
    """Whether a frame holds nothing but an even grey and pixel noise."""
    detail, noise = _detail_and_noise(cooled(pixels, hot_pixels(pixels)))
    inner = detail[2:-2, 2:-2] if min(detail.shape) > 4 else detail  # the filter passes more noise at the rim
    return bool(inner.max() <= _NOISE_PEAK * noise + _ROUNDING * (pixels.dtype == np.uint8))


def is_textured(pixels: Array) -> bool:
    """Whether most of a frame holds more than noise."""
    detail, noise = _detail_and_noise(pixels)
    return bool(np.median(detail[::3, ::3]) > noise)


def _detail_and_noise(pixels: Array) -> tuple[Array, float]:
    picture = shrunk(pixels, 1 + min(pixels.shape) // _THUMBNAIL_SIDE_PX).astype(np.float32)
    rounding = 2e-6 * float(np.abs(picture).max())
    return np.abs(band_pass(picture)), _NOISE_PASSED * pixel_noise(picture) + rounding


def pixel_noise(pixels: Array) -> float:
    """Its standard deviation, in a picture with little fine detail."""
    return (
        float(np.abs(np.diff(pixels[::4].astype(np.float32), axis=1)).mean() * np.sqrt(np.pi) / 2)
        if pixels.shape[1] > 1
        else 0
    )


def hot_pixels(pixels: Array) -> tuple[Array, ...]:
    """Rows and columns of lone pixels that stand out by more than the whole picture's range."""
    smooth = cv2.medianBlur(pixels, 3)
    return np.nonzero(cv2.absdiff(pixels, smooth) > 0.75 * (float(smooth.max()) - float(smooth.min())))


class Cleaner:
    """Takes padding and hot pixels out of a video's frames, since either would set the range that cells are judged by.

    Padding is looked for in each frame, because it moves in a registered stack. Zeros that the first frame already
    shows are judged once, so that a close call cannot make them flicker.
    """

    def __init__(self, first: Array) -> None:
        padding = Padding.of(first)
        self._is_padded = None if padding is None else padding.is_plain
        self._hot = hot_pixels(padding.filled(first) if padding and padding.is_plain else first)

    def cleaned(self, pixels: Array, own: Array | None = None) -> Array:
        """Another channel needs the video's `own` frame, since a dyed vessel on black looks like a padded picture."""
        padding = None if self._is_padded is False else Padding.of(pixels if own is None else own)
        if padding and (self._is_padded or padding.is_plain):
            pixels = padding.filled(pixels)
        return cooled(pixels, self._hot)


class Pictures:
    """A video from its first frame that is not blank, as `Picture`s.

    Parameters
    ----------
    first, rest
        The first frame that is not blank, and the grey frames that follow it.
    radius_px
        A cell's `(x, y)` radius in the frames' pixels.

    Attributes
    ----------
    to_picture, to_thumbnail
        3x3 maps from a frame's pixels.
    lit
        The part of the frame within a black border, if it has one.
    """

    def __init__(self, video: Video, first: Frame, rest: Iterator[Frame], radius_px: Array) -> None:
        self.video, self._frames, self._cleaner = video, chain([first], rest), Cleaner(first.pixels)
        size = np.array([video.width, video.height])
        shrink = np.clip(radius_px / _KEPT_RADIUS_PX + 0.3, 1, np.maximum(size // 16, 1)).astype(int)
        picture_size = size // shrink
        further = 1 if picture_size.min() < 64 else max(2, int(np.ceil(picture_size.max() / _THUMBNAIL_SIDE_PX)))
        self._shrink, self._further = shrink.tolist(), further
        self.to_picture = scaling(1 / shrink)
        self.to_thumbnail = scaling(1 / (shrink * further))
        self.radius_px, self.lit = radius_px, lit_area(first.pixels)
        self._is_lit = (
            None if self.lit is None else clear_of_border(self.lit, self.to_thumbnail, picture_size // further)
        )

    def __iter__(self) -> Iterator[Picture]:
        for frame in self._frames:
            pixels = self._pixels(frame.pixels)
            thumbnail = band_pass(shrunk(pixels, self._further).astype(np.float32))
            if self._is_lit is not None:  # a border's edge stays put, and would hold the tissue back
                thumbnail *= self._is_lit
            yield Picture(frame.number, pixels, thumbnail, _contrast(thumbnail))

    def read(self, number: int, channel: Video | None = None) -> Array:
        """The pixels of one picture, out of turn, or of the same frame in another channel."""
        own = self.video.frame(number, grey=True).pixels
        return self._pixels(own if channel is None else channel.frame(number, grey=True).pixels, own)

    def _pixels(self, pixels: Array, own: Array | None = None) -> Array:
        return shrunk(self._cleaner.cleaned(pixels, own), *self._shrink)

    def to_plane(self, radius_px: float) -> Array:
        """The 3x3 map from a frame's pixels to a plane of square pixels, in which a cell has this radius."""
        return scaling(radius_px / self.radius_px)

    def plane_size(self, radius_px: float) -> Array:
        """The field's width and height in that plane."""
        size = np.array([self.video.width, self.video.height]) * radius_px / self.radius_px
        return np.asarray(np.maximum(size, 2).round().astype(int))

    def on_plane(self, pixels: Array, radius_px: float, pose: Array | None = None) -> Array:
        """A picture's pixels in that plane. Given the 3x3 map from tissue to frame, it is the tissue's plane."""
        to_picture = self.to_picture @ (np.eye(3) if pose is None else pose) @ np.linalg.inv(self.to_plane(radius_px))
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if to_picture[0, 0] < 2 / 3 else cv2.INTER_LINEAR)
        size, values = self.plane_size(radius_px).tolist(), pixels.astype(np.float32, copy=False)
        return cv2.warpAffine(values, to_picture[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


@kernel
def _contrast(thumbnail: Array) -> float:
    """The squared mean of square roots: the contrast of the area, which burnt-in text barely moves."""
    roots = np.float32(0)
    for row in range(thumbnail.shape[0]):
        for column in range(thumbnail.shape[1]):
            roots += np.sqrt(abs(thumbnail[row, column]))
    return float(roots / thumbnail.size) ** 2


def cooled(pixels: Array, hot: tuple[Array, ...]) -> Array:
    """With each hot pixel replaced by its neighbour."""
    rows, columns = hot
    if not len(rows):
        return pixels
    mended = pixels.copy()
    mended[rows, columns] = pixels[rows, np.abs(columns - 1) % pixels.shape[1]]
    return mended
