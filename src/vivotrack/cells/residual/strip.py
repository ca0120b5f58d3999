"""The part of the tissue in which cells are tracked, straightened so that the flow runs along x."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from vivotrack.cells.detect.network import PATCH_PX
from vivotrack.cells.residual.whitening import RADIUS_PX, whiten_in_view
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.vessels.lumen import Lumen, arc_px, normals, resampled

MARGIN_PX = PATCH_PX // 2 + 2  # no cell lies nearer the strip's edge, so that its patch is always whole
_DRIFT_MARGIN = 0.06  # of the field's longer side, all round, for tissue that drifts into view
_BLOCK_COLUMNS = 512  # resampled together, so that a turned strip reads the picture from the cache
_ACROSS, _DOWN = 4, 5  # rows of the resampling's scratch, after those for the four pixels round a sample


class View(NamedTuple):
    """The strip in one frame: its whitened grey levels, which count only where they are in view.

    Attributes
    ----------
    spans
        For each row, the columns at which the view starts and stops. Up to half of a turned strip lies outside them.
    """

    whitened: Array
    in_view: Array
    spans: Array


@dataclass(frozen=True, eq=False)
class Strip:
    """A grid laid over the plane: column `x` starts at `middle[x]` and runs both ways along `across[x]`.

    Attributes
    ----------
    half_width_px
        Of the lumen, at each column. Infinite where there is no vessel.
    """

    middle: Array
    across: Array
    half_width_px: Array
    height: int

    @classmethod
    def along(cls, lumen: Lumen, plane_size: Array) -> Self:
        middle = resampled(lumen.centreline, 1)
        half_width = np.interp(np.arange(len(middle)), arc_px(lumen.centreline), lumen.half_width_px)
        # In a wide vessel, true normals would cross on the inside of a bend.
        across: Array = normals(middle).astype(np.float32)
        across = cv2.GaussianBlur(
            across, (1, 0), 0, sigmaY=RADIUS_PX + half_width.max(), borderType=cv2.BORDER_REPLICATE
        )
        across = across.astype(float) / np.hypot(*across.T)[:, None]
        half_width /= (across * normals(middle)).sum(axis=1)
        sections = middle + np.linspace(-1, 1, 9)[:, None, None] * half_width[:, None] * across
        margin = _DRIFT_MARGIN * plane_size.max()
        near_field = np.flatnonzero(((sections > -margin) & (sections < plane_size + margin)).all(axis=2).any(axis=0))
        used = np.arange(near_field[0] - MARGIN_PX, near_field[-1] + MARGIN_PX)
        known = np.clip(used, 0, len(middle) - 1)
        middle = middle[known] + (used - known)[:, None] * across[known][:, ::-1] * (1, -1)
        return cls(middle, across[known], half_width[known], 2 * int(half_width[known].max() + MARGIN_PX) + 1)

    @classmethod
    def over(cls, corners: Array, angle: float) -> Self:
        """The straight strip, turned to an angle, that covers the corners."""
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        turned = corners @ axes.T
        low, high = turned.min(axis=0) - MARGIN_PX, turned.max(axis=0) + MARGIN_PX
        steps = np.arange(low[0], high[0])
        middle = np.outer(steps, axes[0]) + axes[1] * (low[1] + high[1]) / 2
        return cls(middle, np.tile(axes[1], (len(steps), 1)), np.full(len(steps), np.inf), int(high[1] - low[1]) | 1)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, len(self.middle)

    def confined(self, points: Array) -> Array:
        """The nearest places at which a cell may lie."""
        return np.minimum(
            np.maximum(points, MARGIN_PX), (len(self.middle) - 1 - MARGIN_PX, self.height - 1 - MARGIN_PX)
        )

    def to_plane(self, points: Array) -> Array:
        """Where `(..., 2)` points of the strip lie in the plane."""
        column = np.clip(points[..., 0].astype(int), 0, len(self.middle) - 2)
        ahead = (points[..., 0] - column)[..., None]
        middle = self.middle[column] + ahead * (self.middle[column + 1] - self.middle[column])
        across = self.across[column] + ahead * (self.across[column + 1] - self.across[column])
        return np.asarray(middle + (points[..., 1:] - self.height // 2) * across)

    def from_plane(self, point: Array) -> Array:
        """Where one point of the plane lies in the strip."""
        offset = point - self.middle
        sideways = (offset * self.across).sum(axis=1)
        ahead = offset[:, 0] * self.across[:, 1] - offset[:, 1] * self.across[:, 0]
        column = np.argmin(np.abs(ahead) + 0.01 * np.abs(sideways))
        return np.array([column + ahead[column], sideways[column] + self.height // 2])

    def lumen(self) -> Array:
        """Which of the strip's pixels lie inside the vessel's walls."""
        return np.asarray(np.abs(np.arange(self.height) - self.height // 2)[:, None] < self.half_width_px)

    def view(self, pixels: Array, plane_to_pixels: Array, spare: View | None = None) -> View:
        """The strip as one float32 picture shows it, in a spare view's memory. Where it is NaN, nothing is in view."""
        view = spare or View(np.empty(self.shape, "f4"), np.empty(self.shape, bool), np.empty((self.height, 2), int))
        values = view.whitened
        if np.isinf(self.half_width_px[0]):  # it is straight, which OpenCV resamples three times as fast
            axes = np.column_stack([self.middle[1] - self.middle[0], self.across[0], self.to_plane(np.zeros(2))])
            to_pixels, flags = (
                plane_to_pixels[:2] @ np.vstack([axes, (0, 0, 1)]),
                cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR,
            )
            cv2.warpAffine(pixels, to_pixels, self.shape[::-1], values, flags, cv2.BORDER_CONSTANT, np.nan)
        else:
            _resample(pixels, self.middle, self.across, plane_to_pixels, values)
        whiten_in_view(*view)
        return view


@kernel
def _resample(pixels: Array, middle: Array, across: Array, to_pixels: Array, values: Array) -> None:
    """Bilinear samples, which are NaN past the picture's edge."""
    height, width = values.shape
    work, corners = np.empty((6, _BLOCK_COLUMNS), np.float32), np.empty(_BLOCK_COLUMNS, np.uint32)
    for first in range(0, width, _BLOCK_COLUMNS):
        last = min(first + _BLOCK_COLUMNS, width)
        columns = _columns(middle[first:last], across[first:last], to_pixels, height)
        for row in range(height):
            _locate(pixels.shape, columns, row, corners, work)
            _interpolate(pixels, corners, work, values[row, first:last])


@step
def _columns(middle: Array, across: Array, to_pixels: Array, height: int) -> Array:
    """For x and for y in the picture: where each of the strip's columns starts, and its step from row to row."""
    columns = np.empty((2, 2, len(middle)), np.float32)
    for axis in range(2):
        by_x, by_y, shift = to_pixels[axis, 0], to_pixels[axis, 1], to_pixels[axis, 2]
        for i in range(len(middle)):
            down = by_x * across[i, 0] + by_y * across[i, 1]
            columns[axis, 0, i] = by_x * middle[i, 0] + by_y * middle[i, 1] + shift - height // 2 * down
            columns[axis, 1, i] = down
    return columns


@step
def _locate(shape: tuple[int, int], columns: Array, row: int, corners: Array, work: Array) -> None:
    """The pixel above and left of each of a row's samples, and how far on the sample lies."""
    right, bottom = np.float32(shape[1] - 1), np.float32(shape[0] - 1)
    for i in range(columns.shape[2]):
        x = columns[0, 0, i] + np.float32(row) * columns[0, 1, i]
        y = columns[1, 0, i] + np.float32(row) * columns[1, 1, i]
        inside = (x >= 0) & (x < right) & (y >= 0) & (y < bottom)
        x, y = x if inside else np.float32(0), y if inside else np.float32(0)
        work[_ACROSS, i], work[_DOWN, i] = x - np.floor(x) if inside else np.float32(np.nan), y - np.floor(y)
        corners[i] = np.int32(y) * np.int32(shape[1]) + np.int32(x)


@step
def _interpolate(pixels: Array, corners: Array, work: Array, values: Array) -> None:
    flat, one, pitch = pixels.flat, np.uint64(1), np.uint64(pixels.shape[1])
    for i in range(len(values)):  # in a loop of its own, so that the next vectorises
        upper_left, lower_left = np.uint64(corners[i]), np.uint64(corners[i]) + pitch
        work[0, i], work[1, i] = flat[upper_left], flat[upper_left + one]
        work[2, i], work[3, i] = flat[lower_left], flat[lower_left + one]
    for i in range(len(values)):
        upper = work[0, i] + work[_ACROSS, i] * (work[1, i] - work[0, i])
        lower = work[2, i] + work[_ACROSS, i] * (work[3, i] - work[2, i])
        values[i] = upper + work[_DOWN, i] * (lower - upper)
