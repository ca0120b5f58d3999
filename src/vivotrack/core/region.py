"""A part of the field that the user has chosen."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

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
        return float(self._shape.area)

    def area_within_px2(self, width: int, height: int) -> float:
        """Of the part that lies in a frame of this size."""
        return float(self._shape.intersection(self.rectangle(0, 0, width, height)._shape).area)

    def overlaps(self, width: int, height: int) -> bool:
        """Whether any of it lies in a frame of this size."""
        return self.area_within_px2(width, height) > 0

    def contains(self, points: Array) -> Array:
        """Which of the `(..., 2)` points lie inside, or on the outline."""
        from shapely import intersects_xy

        return np.asarray(intersects_xy(self._shape, points[..., 0], points[..., 1]))

    @cached_property
    def _shape(self) -> Any:
        """A freehand outline may cross itself."""
        import shapely

        shapely.prepare(shape := shapely.make_valid(shapely.Polygon(self.corners), method="structure"))
        return shape
