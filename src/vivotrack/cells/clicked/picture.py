"""Smoothed grey levels round a cell. Nothing else of a frame is touched, so cost follows the number of cells."""

from dataclasses import dataclass
from functools import cache
from math import ceil
from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.cells.clicked.shifts import Shift
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

Point = tuple[float, float]


class Window(NamedTuple):
    """A smoothed float32 part of a frame. It is read in the frame's coordinates, and its border extends for ever."""

    grey: Array
    left: int
    top: int

    def around(self, centres: Array, offsets: Array) -> Array:
        """Grey levels `(M, K)` at each of the `(2, K)` offsets from each of the `(2, M)` centres, all float32."""
        return _around(*self, centres, offsets)

    def normal_gradient(self, outlines: Array) -> Array:
        """The outward gradient `(N, M)` at the vertices of `(2, N, M)` float32 outlines (Cui et al. 2008, eq. 8)."""
        return _normal_gradient(*self, outlines)

    def gradient_along(self, outline: Array) -> Array:
        """The outward gradient `(N,)` at the vertices of one outline."""
        return self.normal_gradient(np.ascontiguousarray(outline[..., None], np.float32))[:, 0]


@dataclass(frozen=True)
class Picture:
    """A frame as one cell's tracker sees it.

    Attributes
    ----------
    gain
        Brings the grey levels of the cell's first frame to a span of 255, whatever the bit depth.
    shift
        How far the tissue has moved since the frame before, for methods that register frames.
    """

    pixels: Array
    gain: float
    smoothing_px: float
    shift: Shift

    def window(self, points: Array, margin_px: float) -> Window:
        """The part of the frame that holds the `(2, ...)` float32 points and a margin round them."""
        taps = _gaussian(self.smoothing_px)
        left, right, top, bottom = _box(points.reshape(2, -1), margin_px + len(taps) // 2, *self.pixels.shape)
        part = self.pixels[top:bottom, left:right]
        return Window(cv2.sepFilter2D(part, cv2.CV_32F, taps * self.gain, taps), left, top)


def directions(count: int) -> Array:
    """`(2, count)` unit vectors, evenly spaced in the order that an outline's vertices take."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)]).astype(np.float32)


def rays(count: int, radii: Array) -> Array:
    """`(2, count * len(radii))` offsets: each radius along the first direction, then along the second, and so on."""
    return (directions(count)[..., None] * radii).reshape(2, -1).astype(np.float32)


@kernel
def centre_of(outline: Array) -> Point:
    """The centroid of a float32 outline as a wire. Vertices that slide and bunch would drag their own mean along."""
    x = y = length = 0.0
    for i in range(outline.shape[1]):
        side = np.hypot(outline[0, i] - outline[0, i - 1], outline[1, i] - outline[1, i - 1])
        x += side * (outline[0, i] + outline[0, i - 1]) / 2
        y += side * (outline[1, i] + outline[1, i - 1]) / 2
        length += side
    return x / length, y / length


def radius_of(outline: Array) -> float:
    """The mean distance of the vertices from their centre."""
    return float(np.hypot(*(outline - outline.mean(axis=1, keepdims=True))).mean())


@cache
def _gaussian(sigma_px: float) -> Array:
    return cv2.getGaussianKernel(2 * ceil(2.5 * sigma_px) + 1, sigma_px, cv2.CV_32F)


@kernel
def _box(points: Array, margin: float, height: int, width: int) -> tuple[int, int, int, int]:
    return _span(points[0], margin, width) + _span(points[1], margin, height)


@step
def _span(values: Array, margin: float, size: int) -> tuple[int, int]:
    """Slice bounds that cover the values and their margin, and at least one pixel of the frame."""
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    return min(max(int(low - margin), 0), size - 1), min(max(int(high + margin) + 2, 1), size)


@step
def _bilinear(grey: Array, x: np.float32, y: np.float32) -> np.float32:
    last_row, last_column = grey.shape[0] - 1, grey.shape[1] - 1
    x, y = min(max(x, np.float32(0)), np.float32(last_column)), min(max(y, np.float32(0)), np.float32(last_row))
    left, top = np.uint32(x), np.uint32(y)
    right, bottom = np.uint32(min(left + 1, last_column)), np.uint32(min(top + 1, last_row))
    across, down = x - np.float32(left), y - np.float32(top)
    upper = grey[top, left] + across * (grey[top, right] - grey[top, left])
    lower = grey[bottom, left] + across * (grey[bottom, right] - grey[bottom, left])
    return upper + down * (lower - upper)


@kernel
def _around(grey: Array, left: int, top: int, centres: Array, offsets: Array) -> Array:
    levels = np.empty((centres.shape[1], offsets.shape[1]), np.float32)
    for m in range(centres.shape[1]):
        x, y = centres[0, m] - np.float32(left), centres[1, m] - np.float32(top)
        for k in range(offsets.shape[1]):
            levels[m, k] = _bilinear(grey, x + offsets[0, k], y + offsets[1, k])
    return levels


@kernel
def _normal_gradient(grey: Array, left: int, top: int, outlines: Array) -> Array:
    """The difference over one pixel along the normal, which costs less than a gradient image would."""
    _, vertices, count = outlines.shape
    gradient = np.empty((vertices, count), np.float32)
    xs, ys = outlines[0], outlines[1]
    for i in range(vertices):
        before, after = np.uint32((i - 1) % vertices), np.uint32((i + 1) % vertices)
        for m in range(count):
            out_x, out_y = ys[after, m] - ys[before, m], xs[before, m] - xs[after, m]
            half = np.float32(0.5) / np.sqrt(out_x * out_x + out_y * out_y + np.float32(1e-6))
            x, y = xs[i, m] - np.float32(left), ys[i, m] - np.float32(top)
            outside = _bilinear(grey, x + half * out_x, y + half * out_y)
            gradient[i, m] = outside - _bilinear(grey, x - half * out_x, y - half * out_y)
    return gradient
