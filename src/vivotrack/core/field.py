"""Where and when tracks were recorded."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, NamedTuple, Self

import numpy as np

from vivotrack.core.affine import each_mapped, inverses, mapped
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.errors import InputError
from vivotrack.core.region import Region
from vivotrack.core.video import Video

LapseReason = Literal["blank", "frozen", "blurred", "moving"]


@dataclass(frozen=True, eq=False)
class Vessel:
    """A vessel's two walls, `(2, N, 2)` in tissue pixels, over the length that was analysed.

    Points with the same index face each other across the lumen. They run downstream, if cells showed which way that is.

    Attributes
    ----------
    is_closed
        For each end, whether what lies past it belongs to no vessel or to another, as at a junction.
    stream_px_per_frame
        The red cells' speed, if they could be followed.
    dilation_px
        Rows of a frame and how far outward each wall then lay, if they moved. Between rows they move steadily.
    """

    walls: Array
    is_closed: tuple[bool, bool] = (False, False)
    stream_px_per_frame: float | None = None
    dilation_px: tuple[tuple[float, float, float], ...] = ()

    @property
    def centreline(self) -> Array:
        return np.asarray(self.walls.mean(axis=0))

    def moves_px(self, frames: Array | int) -> Array:
        """`(2, ...)`: how far outward each wall lies in these frames."""
        known, *moves_px = np.transpose(self.dilation_px or [(0, 0, 0)])
        return np.array([np.interp(frames, known, of_wall) for of_wall in moves_px])

    def walls_in(self, frame: int) -> Array:
        across = self.walls[1] - self.walls[0]
        outward = np.multiply.outer(self.moves_px(frame) * (-1, 1), across / np.hypot(*across.T)[:, None])
        return np.asarray(self.walls + outward)

    def reversed(self) -> Self:
        """Running the other way."""
        dilation_px = tuple((frame, other, one) for frame, one, other in self.dilation_px)
        return replace(self, walls=self.walls[::-1, ::-1], is_closed=self.is_closed[::-1], dilation_px=dilation_px)

    def depth_px(self, points: Array, frames: Array | int | None = None) -> Array:
        """How far inside the walls `(N, 2)` points lie in their frames. Past an open end the walls run straight on."""
        from scipy.spatial import KDTree

        line = self.centreline
        nearest = KDTree(line).query(points)[1]
        across, offsets = (self.walls[1] - self.walls[0])[nearest], points - line[nearest]
        width_px = np.hypot(*across.T)
        aside_px = np.vecdot(offsets, across) / width_px
        one_px, other_px = self.moves_px(frames) if self.dilation_px and frames is not None else (0, 0)
        depth_px = width_px / 2 + np.minimum(one_px + aside_px, other_px - aside_px)
        for end, inner in compress([(0, 1), (len(line) - 1, -2)], self.is_closed):
            depth_px[(nearest == end) & (offsets @ (line[end] - line[inner]) > 0)] = -np.inf
        return np.asarray(depth_px)


class View(NamedTuple):
    """The frames, up to but not including `stop`, in which the stage stayed on one field; and its vessels.

    Attributes
    ----------
    returns_to
        If the stage has been here before, the index of the first view of this field. They share their vessels and
        their tissue coordinates.
    """

    start: int
    stop: int
    vessels: tuple[Vessel, ...] = ()
    returns_to: int | None = None


class Lapse(NamedTuple):
    """Frames, up to but not including `stop`, that show no live view and so count as no time observed."""

    start: int
    stop: int
    reason: LapseReason


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """What a tracker saw besides its targets.

    Tissue coordinates are the pixels of each field's first frame, carried along as the tissue breathes and drifts.

    Attributes
    ----------
    times_s
        Each frame's time since the first, if known.
    image_to_tissue
        `(T, 2, 3)` affine maps from each frame's pixels to tissue coordinates, if the frames were registered.
    views
        In order of time, each with its vessels, the one with the most cells first. Empty if none were looked for.
    region
        The part of the field that the user chose, if any.
    lapses
        The stretches that were left out.
    spot_checks
        Rows of `frame, x, y, contrast`: whatever moved and looked like a cell in a few frames, on the tissue, found
        without regard to the tracks. None if no such check was made.
    dropped
        Pairs of a frame and how many the file lacks before it, as estimated from the cells. `times_s` includes them.
    """

    width: int
    height: int
    frame_count: int
    times_s: Array | None = None
    image_to_tissue: Array | None = None
    views: tuple[View, ...] = ()
    region: Region | None = None
    lapses: tuple[Lapse, ...] = ()
    spot_checks: Array | None = None
    dropped: tuple[tuple[int, int], ...] = ()

    @classmethod
    def of(cls, video: Video) -> Self:
        return cls(video.width, video.height, len(video), video.times_s)

    def timed(self, stated_s: Array | None) -> Self:
        """With these times of the file's frames, and those that it lacks put in between."""
        if stated_s is None or not self.dropped:
            return replace(self, times_s=stated_s)
        return replace(self, times_s=Clock.stating(stated_s, dict(self.dropped)).times_s)

    @property
    def vessel(self) -> Vessel | None:
        """The first vessel, if one was found."""
        return next((vessel for view in self.views for vessel in view.vessels), None)

    @property
    def searched_corners(self) -> Array:
        """`(N, 2)`, of the region or else of the frame, none of them past its edge."""
        region = self.region or Region.rectangle(0, 0, self.width, self.height)
        return np.asarray(np.clip(region.corners, -0.5, (self.width - 0.5, self.height - 0.5)))

    @property
    def area_px2(self) -> float:
        """Of the part in which targets were looked for."""
        return self.region.area_within_px2(self.width, self.height) if self.region else self.width * self.height

    def vessels_in(self, frame: int) -> tuple[Vessel, ...]:
        return next((view.vessels for view in self.views if view.start <= frame < view.stop), ())

    def position_in(self, frames: Array) -> Array:
        """For each frame, the index of the first view of the field that the stage was last on."""
        firsts = [index if view.returns_to is None else view.returns_to for index, view in enumerate(self.views)]
        latest = np.searchsorted([view.start for view in self.views], frames, "right") - 1
        return np.asarray(np.take(firsts or [0], latest, mode="clip"))

    def observed(self) -> Array:
        """Which frames belong to a view and to no lapse."""
        is_observed = np.full(self.frame_count, not self.views)
        for stretches, value in ((self.views, True), (self.lapses, False)):
            for start, stop, *_ in stretches:
                is_observed[start:stop] = value
        return is_observed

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
