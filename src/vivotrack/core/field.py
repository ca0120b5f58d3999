"""Where and when tracks were recorded."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vivotrack.core.affine import each_mapped, inverses, mapped
from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.region import Region
from vivotrack.core.video import Video


@dataclass(frozen=True, eq=False)
class Vessel:
    """A vessel's two walls, `(2, N, 2)` in tissue pixels, over the length that was analysed.

    Points with the same index face each other across the lumen. They run downstream, if cells showed which way that is.
    """

    walls: Array

    @property
    def centreline(self) -> Array:
        return np.asarray(self.walls.mean(axis=0))


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """What a tracker saw besides its targets.

    Tissue coordinates are the first frame's pixel coordinates, carried along as the tissue breathes and drifts.

    Attributes
    ----------
    times_s
        Each frame's time since the first, if known.
    image_to_tissue
        `(T, 2, 3)` affine maps from each frame's pixels to tissue coordinates, if the frames were registered.
    vessel
        The vessel, if one was found.
    region
        The part of the field that the user chose, if any.
    """

    width: int
    height: int
    frame_count: int
    times_s: Array | None = None
    image_to_tissue: Array | None = None
    vessel: Vessel | None = None
    region: Region | None = None

    @classmethod
    def of(cls, video: Video) -> Self:
        return cls(video.width, video.height, len(video), video.times_s)

    def contains(self, points: Array) -> Array:
        """Which of the `(..., 2)` points lie on a pixel of the frame."""
        return np.asarray(((points >= -0.5) & (points <= (self.width - 0.5, self.height - 0.5))).all(axis=-1))

    def check_inside(self, points: Array, noun: str) -> None:
        """Refuse the first of the user's `(N, 2)` points that lies outside the frame."""
        if len(outside := points[~self.contains(points)]):
            raise InputError(
                f"the {noun} {outside[0, 0]:g},{outside[0, 1]:g} lies outside the frame: "
                f"give x from 0 to {self.width - 1} and y from 0 to {self.height - 1}"
            )

    def to_tissue(self, points: Array, frames: Array) -> Array:
        """Tissue coordinates of `(N, 2)` image points, each in its own frame."""
        return points if self.image_to_tissue is None else each_mapped(self.image_to_tissue[frames], points)

    def to_image(self, points: Array, frame: int) -> Array:
        """Where `(..., 2)` tissue points lie in one frame."""
        return points if self.image_to_tissue is None else mapped(inverses(self.image_to_tissue[frame]), points)
