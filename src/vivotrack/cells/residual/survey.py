"""What the first seconds of a video tell: how its tissue moves, and where its vessel lies."""

from collections.abc import Iterator
from typing import TypeVar

import cv2
import numpy as np

from vivotrack.cells.residual.cellness import find_cells
from vivotrack.cells.residual.marks import find_marks
from vivotrack.cells.residual.pictures import Picture, Pictures
from vivotrack.cells.residual.strip import Strip, View
from vivotrack.cells.residual.vessel import FLICKER_ZOOM, Flicker, read_flicker
from vivotrack.cells.residual.whitening import RADIUS_PX, whiten
from vivotrack.core.affine import mapped, scaling
from vivotrack.core.arrays import Array
from vivotrack.core.region import Region
from vivotrack.stabilise.registration import Registration

_MOST_FRAMES, _MOST_BYTES = 150, 200e6
_REFERENCE_FRAMES = 9
_FLICKER_PAIRS, _FLICKER_PIXELS = (6, 16), 12e6  # fewer pairs of a large field, to bound memory
_TEXTURED_SHARE = 0.27  # the median of the local contrast over its highest
_DIMMEST = 0.25  # of the usual contrast; a fainter frame is blank
_CELL_MASK_RADII = 1.7


Item = TypeVar("Item")


def spread(items: list[Item], count: int) -> list[Item]:
    """At most `count` of the items, evenly spaced from the first to the last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


class Survey:
    """Reads the opening of a video and keeps it, so that no frame is decoded twice.

    A pose is the 3x3 map from tissue coordinates to a frame's pixels.

    Attributes
    ----------
    opening
        The first pictures that are not blank, each with its pose.
    """

    def __init__(self, pictures: Pictures, stream: Iterator[Picture]) -> None:
        self.pictures, self._stream = pictures, stream
        self._to_frame, self.plane_to_tissue = np.linalg.inv(pictures.to_thumbnail), np.linalg.inv(pictures.to_plane)
        first: list[Picture] = []
        for picture in stream:
            first.append(picture)
            if len(first) >= min(_MOST_FRAMES, max(8, _MOST_BYTES / picture.pixels.nbytes)):
                break
        self._least_contrast = _DIMMEST * np.quantile([picture.contrast for picture in first], 0.75)
        first = [picture for picture in first if picture.contrast >= self._least_contrast]
        samples = [picture.thumbnail for picture in spread(first, _REFERENCE_FRAMES)]
        self.registration = Registration(samples, self._on_cells(first[0]))
        self._poses = np.full((len(pictures.video), 2, 3), np.nan)
        self.opening = [(picture, self._pose(picture)) for picture in first]
        shots = spread(self.opening, _REFERENCE_FRAMES)
        middles = [
            mapped(pictures.to_picture @ pose, np.array([pictures.video.width, pictures.video.height]) / 2)
            for _, pose in shots
        ]
        self._marks = find_marks([picture.pixels for picture, _ in shots], float(np.hypot(*np.ptp(middles, axis=0))))

    def __iter__(self) -> Iterator[tuple[Picture, Array]]:
        """Every picture of the video that is not blank, with its pose. It can be gone through once."""
        yield from self.opening
        self.opening = []
        for picture in self._stream:
            if picture.contrast >= self._least_contrast:
                yield picture, self._pose(picture)

    def poses(self) -> Array:
        """The `(T, 2, 3)` poses so far. A frame that has none takes them from those round it."""
        frames = np.arange(len(self._poses))
        known = ~np.isnan(self._poses[:, 0, 0])
        terms = [np.interp(frames, frames[known], term) for term in self._poses[known].reshape(-1, 6).T]
        return np.column_stack(terms).reshape(-1, 2, 3)

    def view(self, strip: Strip, picture: Picture, pose: Array) -> View:
        """The strip as one picture shows it."""
        return strip.view(
            self._marks.painted_over(picture.pixels), self.pictures.to_picture @ pose @ self.plane_to_tissue
        )

    def flicker(self, region: Region | None) -> Flicker:
        """The vessel and the axis of its streaks, from what lies within the region."""

        def plane(i: int) -> Array:
            return self.pictures.on_plane(*self.opening[i], zoom=FLICKER_ZOOM)

        if len(self.opening) < 2:
            return Flicker(None, None)
        to_tissue = np.linalg.inv(scaling(FLICKER_ZOOM) @ self.pictures.to_plane)
        within = np.zeros(self.pictures.plane_shape(FLICKER_ZOOM), bool)
        within[1:-1, 1:-1] = True
        if region is not None:
            within &= region.contains(mapped(to_tissue, np.moveaxis(np.indices(within.shape)[::-1], 0, -1)))
        pairs = int(np.clip(_FLICKER_PIXELS / within.size, *_FLICKER_PAIRS))
        return read_flicker(plane, spread(list(range(len(self.opening) - 1)), pairs), within)

    def _pose(self, picture: Picture) -> Array:
        pose = np.vstack([self.registration.follow(picture.thumbnail), [0, 0, 1]])
        pose = self._to_frame @ pose @ self.pictures.to_thumbnail
        self._poses[picture.number] = pose[:2]
        return pose

    def _on_cells(self, picture: Picture) -> Array:
        """Which pixels of the picture's thumbnail a cell could colour, where that matters."""
        mask = np.zeros(picture.thumbnail.shape, np.uint8)
        usual, busiest = np.quantile(cv2.blur(np.abs(picture.thumbnail), (7, 7))[::3, ::3], (0.5, 0.98))
        if usual > _TEXTURED_SHARE * busiest:  # tissue all over the field outvotes any cells
            return mask.view(bool)
        cells = find_cells(whiten(self.pictures.on_plane(picture, np.eye(3))), least_cellness=0.3)
        to_thumbnail = self.pictures.to_thumbnail @ self.plane_to_tissue
        reach_px = round(_CELL_MASK_RADII * RADIUS_PX * to_thumbnail[0, 0] + 3)
        for centre in mapped(to_thumbnail, cells[:, :2]).round().astype(int).tolist():
            cv2.circle(mask, centre, reach_px, (1,), cv2.FILLED)
        return mask.view(bool)
