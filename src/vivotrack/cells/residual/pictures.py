"""Frames of any depth and size, brought near the scale at which cells are tracked."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.affine import scaling
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel
from vivotrack.core.planes import shrunk
from vivotrack.core.video import Frame, Video
from vivotrack.stabilise.registration import band_pass

_THUMBNAIL_SIDE_PX = 400  # at most; registration gains nothing from more
_NOISE_PEAK = 6.0  # standard deviations that plain noise does not reach
_NOISE_PASSED = 0.2  # the share of white noise's amplitude that `band_pass` lets through


class Picture(NamedTuple):
    """A frame shrunk for tracking, and its band-passed thumbnail for registration."""

    number: int
    pixels: Array
    thumbnail: Array
    contrast: float


def is_blank(pixels: Array) -> bool:
    """Whether a frame holds nothing but an even grey and pixel noise."""
    picture = shrunk(pixels, 1 + min(pixels.shape) // _THUMBNAIL_SIDE_PX).astype(np.float32)
    noise = np.abs(np.diff(picture[::4], axis=1)).mean() * np.sqrt(np.pi) / 2 if picture.shape[1] > 1 else 0
    return bool(np.abs(band_pass(picture)).max() <= _NOISE_PEAK * _NOISE_PASSED * noise + 1e-5 * np.abs(picture).max())


def hot_pixels(pixels: Array) -> tuple[Array, ...]:
    """Rows and columns of lone pixels that stand out by more than the whole picture's range."""
    smooth = cv2.medianBlur(pixels, 3)
    return np.nonzero(cv2.absdiff(pixels, smooth) > 0.75 * (float(smooth.max()) - float(smooth.min())))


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
    to_picture, to_thumbnail, to_plane
        3x3 maps from a frame's pixels. In the plane, pixels are square and a cell's radius is `RADIUS_PX`.
    """

    def __init__(self, video: Video, first: Frame, rest: Iterator[Frame], radius_px: Array) -> None:
        self.video, self._frames, self._hot = video, chain([first], rest), hot_pixels(first.pixels)
        size = np.array([video.width, video.height])
        shrink = np.clip(radius_px / RADIUS_PX + 0.3, 1, np.maximum(size // 16, 1)).astype(int)
        picture_size = size // shrink
        further = 1 if picture_size.min() < 64 else max(2, int(np.ceil(picture_size.max() / _THUMBNAIL_SIDE_PX)))
        self._shrink, self._further = shrink.tolist(), further
        self.to_picture = scaling(1 / shrink)
        self.to_thumbnail = scaling(1 / (shrink * further))
        self.to_plane = scaling(RADIUS_PX / radius_px)
        self.plane_size = np.maximum(size * RADIUS_PX / radius_px, 2).round().astype(int)

    def __iter__(self) -> Iterator[Picture]:
        for frame in self._frames:
            pixels = shrunk(cooled(frame.pixels, self._hot), *self._shrink)
            thumbnail = band_pass(shrunk(pixels, self._further).astype(np.float32))
            yield Picture(frame.number, pixels, thumbnail, _contrast(thumbnail))

    def plane_shape(self, zoom: float) -> list[int]:
        return list(np.maximum(self.plane_size[::-1] * zoom, 2).astype(int).tolist())

    def on_plane(self, picture: Picture, pose: Array, zoom: float = 1.0) -> Array:
        """The picture in the tissue's plane, given the 3x3 map from tissue to frame."""
        to_picture = self.to_picture @ pose @ np.linalg.inv(scaling(zoom) @ self.to_plane)
        height, width = self.plane_shape(zoom)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = picture.pixels.astype(np.float32)
        return cv2.warpAffine(pixels, to_picture[:2], (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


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
