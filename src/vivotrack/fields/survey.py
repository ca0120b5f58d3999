"""What the first seconds of a video tell of how its tissue moves, and the pose of every frame from then on."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import cv2
import numpy as np
import pandas as pd

from vivotrack.core.affine import each_mapped, inverses, mapped
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.progress import Progress
from vivotrack.fields.jolts import Jolts
from vivotrack.fields.marks import find_marks
from vivotrack.fields.pictures import Picture, Pictures
from vivotrack.fields.registration import Registration

_OPENING_S, _OPENING_BYTES, _OPENING_PICTURES = 5.0, 200e6, (8, 30, 300)  # the fewest ever, the fewest wanted, the most
_REFERENCE_PICTURES = 9
_DIMMEST = 0.25  # of the usual contrast; a fainter frame is blank
_TEXTURED_SHARE = 0.27  # the median of the local contrast over its highest
_CELL_REACH_RADII = (1.7, 6.0)  # of a cell's body, and of its halo and branches over a bare floor
_LEAST_JOLTED_CELLS = 3  # fewer may leap together by chance
_MOST_UNMATCHED = 0.05  # of the frames, before the user is told

Item = TypeVar("Item")


def spread(items: list[Item], count: int) -> list[Item]:
    """At most `count` of the items, evenly spaced from the first to the last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


class Survey:
    """Reads the opening of a video and keeps it, so that no frame is decoded twice.

    A pose is the 3x3 map from tissue coordinates to a frame's pixels.

    Parameters
    ----------
    stream
        The pictures, as they come.
    cells_in
        Gives the `(N, 2)` places of whatever may be a cell, in the frame's pixels, so that their motion is not taken
        for the tissue's. With None, the frames are not registered.

    Attributes
    ----------
    opening
        The first pictures that are not blank, each with its pose.
    """

    def __init__(
        self, pictures: Pictures, stream: Iterator[Picture], cells_in: Callable[[Picture], Array] | None
    ) -> None:
        self.pictures, self.clock, self._stream = pictures, Clock.of(pictures.video), stream
        self._to_frame = np.linalg.inv(pictures.to_thumbnail)
        first = [next(stream)]
        cells = None if cells_in is None else cells_in(first[0])
        fewest, wanted, most = _OPENING_PICTURES
        count = min(self.clock.frames(_OPENING_S, wanted), most, max(fewest, _OPENING_BYTES // first[0].pixels.nbytes))
        first += [picture for _, picture in zip(range(int(count) - 1), stream, strict=False)]
        self._least_contrast = _DIMMEST * np.quantile([picture.contrast for picture in first], 0.75)
        if cells_in is not None and first[0].contrast < self._least_contrast:
            cells = cells_in(next(picture for picture in first if picture.contrast >= self._least_contrast))
        first = [picture for picture in first if picture.contrast >= self._least_contrast]
        self._follower = None if cells is None else self._follower_of(first, cells)
        self._poses = np.full((len(pictures.video), 2, 3), np.nan)
        self.opening = [(picture, self._pose(picture)) for picture in first]
        shots = spread(self.opening, _REFERENCE_PICTURES)
        middle = np.array([pictures.video.width, pictures.video.height]) / 2
        motion_px = np.hypot(*np.ptp([mapped(pictures.to_picture @ pose, middle) for _, pose in shots], axis=0))
        self.marks = find_marks([picture.pixels for picture, _ in shots], float(motion_px))

    def __iter__(self) -> Iterator[tuple[Picture, Array]]:
        """Every picture of the video that is not blank, with its pose. It can be gone through once."""
        yield from self.opening
        self.opening = []
        for picture in self._stream:
            if picture.contrast >= self._least_contrast:
                yield picture, self._pose(picture)

    def finish(self, progress: Progress) -> None:
        """Register the rest of the pictures, for a tracker that reads the video itself."""
        for picture, _ in self if self._follower else ():
            progress("Registering", picture.number + 1, len(self._poses))

    def poses(self) -> Array:
        """The `(T, 2, 3)` poses so far. A frame that has none takes them from those round it."""
        frames = np.arange(len(self._poses))
        known = ~np.isnan(self._poses[:, 0, 0])
        terms = [np.interp(frames, frames[known], term) for term in self._poses[known].reshape(-1, 6).T]
        return np.column_stack(terms).reshape(-1, 2, 3)

    def on_tissue(self, points: pd.DataFrame) -> Array:
        """Where rows of `x, y, frame` lie on the tissue, by the poses so far."""
        return each_mapped(inverses(self.poses()[points.frame.to_numpy(int)]), points[["x", "y"]].to_numpy())

    def notes(self) -> tuple[str, ...]:
        """What the user should be told of the frames so far."""
        unmatched = self._follower.unmatched if isinstance(self._follower, Registration) else 0
        if unmatched <= _MOST_UNMATCHED * len(self._poses):
            return ()
        return (
            f"{unmatched} frames did not show the tissue of the first seconds, so their motion "
            "could not be taken out. If the stage was moved, track each view on its own with --frames.",
        )

    def _follower_of(self, first: list[Picture], cells: Array) -> Registration | Jolts | None:
        samples = [picture.thumbnail for picture in spread(first, _REFERENCE_PICTURES)]
        to_thumbnail = self.pictures.to_thumbnail
        radius_px = float((self.pictures.radius_px * np.diag(to_thumbnail)[:2]).max())
        registration = Registration(
            samples, _near_cells(samples[0], mapped(to_thumbnail, cells), radius_px), self.clock
        )
        if registration.has_landmarks:
            return registration
        return Jolts() if len(cells) >= _LEAST_JOLTED_CELLS else None

    def _pose(self, picture: Picture) -> Array:
        pose = np.eye(3)
        if self._follower is not None:
            pose[:2] = self._follower.follow(picture.thumbnail)
            pose = self._to_frame @ pose @ self.pictures.to_thumbnail
        self._poses[picture.number] = pose[:2]
        return pose


def _near_cells(thumbnail: Array, centres: Array, radius_px: float) -> Array:
    """Which pixels a cell could colour. On a bare floor even a halo's fringe would outvote all else."""
    clear = np.ones(thumbnail.shape, np.uint8)
    columns, rows = np.clip(centres.round().astype(int), 0, np.array(thumbnail.shape[::-1]) - 1).T
    clear[rows, columns] = 0
    distance_px = cv2.distanceTransform(clear, cv2.DIST_L2, 3)
    usual, busiest = np.quantile(cv2.blur(np.abs(thumbnail), (7, 7))[::3, ::3], (0.5, 0.98))
    wanted_px = 0 if usual > _TEXTURED_SHARE * busiest else np.quantile(distance_px[::3, ::3], 0.6)
    return np.asarray(distance_px < np.clip(wanted_px, *(radius_px * np.array(_CELL_REACH_RADII) + 3)))
