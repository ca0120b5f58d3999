"""The part of the tissue in which cells are tracked, straightened so that the flow runs along x."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from vivotrack.cells.residual.cellness import PATCH_REACH_PX
from vivotrack.cells.residual.vessel import Lumen, normals
from vivotrack.cells.residual.whitening import RADIUS_PX, whiten
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

MARGIN_PX = PATCH_REACH_PX + 2  # no cell lies nearer the strip's edge, so that its patch is always whole
_DRIFT_MARGIN = 0.06  # of the field's longer side, all round, for tissue that drifts into view


def mapped(matrix: Array, points: Array) -> Array:
    """`(..., 2)` points under an affine map."""
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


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
        distance = np.r_[0, np.cumsum(np.hypot(*np.diff(lumen.centreline, axis=0).T))]
        steps = np.arange(distance[-1])
        middle = np.column_stack([np.interp(steps, distance, axis) for axis in lumen.centreline.T])
        half_width = np.interp(steps, distance, lumen.half_width_px)
        # In a wide vessel, true normals would cross on the inside of a bend.
        across: Array = normals(middle).astype(np.float32)
        across = cv2.GaussianBlur(
            across, (1, 0), 0, sigmaY=RADIUS_PX + half_width.max(), borderType=cv2.BORDER_REPLICATE
        )
        across = across / np.hypot(*across.T)[:, None]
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

    def depth_px(self, points: Array) -> Array:
        """How far inside the vessel's walls `(..., 2)` points of the strip lie."""
        column = np.clip(points[..., 0].round().astype(int), 0, len(self.middle) - 1)
        return np.asarray(self.half_width_px[column] - np.abs(points[..., 1] - self.height // 2))

    def view(self, pixels: Array, plane_to_pixels: Array) -> tuple[Array, Array]:
        """The strip as one float32 picture shows it, whitened, and 1 where it is in view and 0 where not."""
        down = self.across @ plane_to_pixels[:2, :2].T
        top = mapped(plane_to_pixels, self.middle) - self.height // 2 * down
        values, in_view = np.empty(self.shape, np.float32), np.empty(self.shape, np.float32)
        _resample(pixels, np.vstack([top.T, down.T]).astype(np.float32, order="C"), values, in_view)
        whitened = whiten(values)
        whitened *= in_view
        return whitened, in_view


@kernel
def _resample(pixels: Array, columns: Array, values: Array, in_view: Array) -> None:
    """Bilinear samples. Past the picture's edge each row repeats its last value, which whitening then ignores."""
    right, bottom = np.float32(pixels.shape[1] - 1), np.float32(pixels.shape[0] - 1)
    for row in range(values.shape[0]):
        last, first_in_view = np.float32(0), -1
        for column in range(values.shape[1]):
            x = columns[0, column] + np.float32(row) * columns[2, column]
            y = columns[1, column] + np.float32(row) * columns[3, column]
            inside = 0 <= x < right and 0 <= y < bottom
            if inside:
                i, j = np.uint32(y), np.uint32(x)
                below, beside = i + np.uint32(1), j + np.uint32(1)
                upper = pixels[i, j] + (x - np.float32(j)) * (pixels[i, beside] - pixels[i, j])
                lower = pixels[below, j] + (x - np.float32(j)) * (pixels[below, beside] - pixels[below, j])
                last = upper + (y - np.float32(i)) * (lower - upper)
                if first_in_view < 0:
                    first_in_view = column
            values[row, column] = last
            in_view[row, column] = inside
        for column in range(first_in_view):
            values[row, column] = values[row, first_in_view]
