"""A part of the field that the user has chosen."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError


@dataclass(frozen=True)
class Region:
    """A polygon, as `(x, y)` corners in pixels of the first frame."""

    corners: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        if len(self.corners) < 3 or not np.isfinite(self.corners).all() or self.area_px2 == 0:
            raise InputError("the region encloses no area: give a rectangle, or a polygon of three or more corners")

    @classmethod
    def polygon(cls, corners: Iterable[Iterable[float]]) -> Self:
        """The polygon through these corners, in order."""
        return cls(tuple((float(x), float(y)) for x, y in corners))

    @classmethod
    def rectangle(cls, left: float, top: float, width: float, height: float) -> Self:
        """The rectangle that covers `width` by `height` whole pixels, as ImageJ counts them."""
        if width <= 0 or height <= 0:
            raise InputError(f"a region of {width:g} by {height:g} px is empty: give a positive width and height")
        x, y = left - 0.5, top - 0.5
        return cls.polygon([(x, y), (x + width, y), (x + width, y + height), (x, y + height)])

    @property
    def area_px2(self) -> float:
        x, y = np.transpose(self.corners)
        return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)

    def contains(self, points: Array) -> Array:
        """Which of the `(..., 2)` points lie inside, by the even-odd rule."""
        x, y = points[..., 0], points[..., 1]
        inside = np.zeros(x.shape, bool)
        for (x0, y0), (x1, y1) in zip(self.corners, (*self.corners[1:], self.corners[0]), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside

    def overlaps(self, width: int, height: int) -> bool:
        """Whether the region's bounding box covers any pixel of a frame of this size."""
        low, high = np.min(self.corners, axis=0), np.max(self.corners, axis=0)
        return bool((high > -0.5).all() and (low < (width - 0.5, height - 0.5)).all())
