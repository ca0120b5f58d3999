"""Steps that work on whole pictures, and that several trackers share."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_RUN = 256  # so many pixels of each plane stay in the processor's nearest cache
_RGB = 3


def shrunk(pixels: Array, across: int, down: int | None = None) -> Array:
    """Averaged over blocks of whole pixels, square unless `down` is given. This is fast and does not alias."""
    down = down or across
    if across == down == 1:
        return pixels
    height, width = max(pixels.shape[0] // down, 1), max(pixels.shape[1] // across, 1)
    small = np.empty((height, width, *pixels.shape[2:]), pixels.dtype)
    if across == down == 2:
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (_RGB,) or min(pixels.shape) < 2:
            return cv2.resize(pixels[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        _halve_rgb(pixels.reshape(len(pixels), -1), small.reshape(height, -1))
        return small
    block = min(across, pixels.shape[1]), min(down, pixels.shape[0])
    rounding = 0.0 if pixels.dtype.kind == "f" else 0.5
    _average_blocks(pixels.reshape(len(pixels), -1), *block, small[0, 0].size, rounding, small.reshape(height, -1))
    return small


@kernel
def _halve_rgb(lines: Array, small: Array) -> None:
    """The commonest case, in 16-bit sums. It gives what OpenCV does, in half the time."""
    means = np.empty(lines.shape[1], np.uint8)
    for row in range(len(small)):
        upper, lower, halved = lines[2 * row], lines[2 * row + 1], small[row]
        for at in range(len(means) - _RGB):
            means[at] = np.uint16(upper[at] + lower[at] + upper[at + _RGB] + lower[at + _RGB] + 2) >> 2
        for x in range(len(halved) // _RGB):
            for channel in range(_RGB):
                halved[_RGB * x + channel] = means[2 * _RGB * x + channel]


@kernel
def _average_blocks(lines: Array, across: int, down: int, channels: int, rounding: float, small: Array) -> None:
    """Sums are made at every pixel of a row, in loops that vectorise, and those that start a block are kept."""
    columns = np.empty(lines.shape[1], np.float32)
    blocks = np.empty(len(columns) - (across - 1) * channels, np.float32)
    share = np.float32(1 / (across * down))
    for row in range(len(small)):
        columns[:], blocks[:] = 0, 0
        for y in range(row * down, (row + 1) * down):
            for at in range(len(columns)):
                columns[at] += np.float32(lines[np.uint64(y), at])
        for x in range(across):
            for at in range(len(blocks)):
                blocks[at] += columns[np.uint64(at + x * channels)]
        for channel in range(channels):
            for x in range(small.shape[1] // channels):
                mean = share * blocks[np.uint64(x * across * channels + channel)] + np.float32(rounding)
                small[row, np.uint64(x * channels + channel)] = mean


def outline_pixels(mask: Array) -> Array:
    """`(N, 2)` x and y of every pixel on the outlines of a mask that is not empty, and of its holes."""
    return np.concatenate(cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])[:, 0]


def sorted_by_pixel(planes: ArrayLike) -> Array:
    """A few float32 pictures as `numpy.sort(planes, axis=0)` would give them, in a tenth of its time."""
    stack = np.array(planes, np.float32)
    _sort(stack.reshape(len(stack), -1))
    return stack


@kernel
def _sort(planes: Array) -> None:
    """Odd-even transposition, which makes the same comparisons for every pixel and so vectorises."""
    count, pixels = planes.shape
    for start in range(0, pixels, _RUN):
        for turn in range(count):
            for lower in range(turn % 2, count - 1, 2):
                for at in range(np.uint64(start), np.uint64(min(start + _RUN, pixels))):
                    one, other = planes[lower, at], planes[lower + 1, at]
                    planes[lower, at], planes[lower + 1, at] = (one, other) if one < other else (other, one)
