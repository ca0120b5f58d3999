"""Cut a video into its views. The first seconds of each tell how its tissue moves, and every frame then gets a pose."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.core.affine import each_mapped, inverses, mapped
from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.planes import sorted_by_pixel
from vivotrack.core.progress import Progress
from vivotrack.core.threads import in_parallel
from vivotrack.fields.cuts import is_cut
from vivotrack.fields.jolts import Jolts
from vivotrack.fields.marks import find_marks
from vivotrack.fields.near_cells import near_cells
from vivotrack.fields.observed import Lapses
from vivotrack.fields.pictures import Picture, Pictures
from vivotrack.fields.position import StagePosition
from vivotrack.fields.registration import Registration

_OPENING_S, _OPENING_BYTES, _OPENING_PICTURES = 5.0, 200e6, (8, 30, 300)  # the fewest ever, the fewest wanted, the most
_REFERENCE_PICTURES, _FEWEST_REFERENCE_PICTURES = 9, 5
_SAMPLES, _SAMPLE_BYTES = (6, 14), 100e6
_SORTED_PIXELS = 50_000  # of each plane at once, since sorting makes a copy
_SETTLING_S, _SETTLING_PICTURES = 1.0, 2  # of sharp pictures that do not match, after which the stage has moved
_LEAST_JOLTED_CELLS = 3  # fewer may leap together by chance
_MOST_UNMATCHED = 0.05  # of the frames, before the user is told

Shot = tuple[Picture, Array]
"""A picture with its pose."""
CellFinder = Callable[[Picture], Array]
"""Gives the `(N, 2)` places of whatever may be a cell, in the frame's pixels."""


def spread[Item](items: list[Item], count: int) -> list[Item]:
    """At most `count` of the items, evenly spaced from the first to the last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


class Surveying(NamedTuple):
    """What the views of one video share.

    Attributes
    ----------
    cells_in
        So that the cells' motion is not taken for the tissue's. With None, the frames are not registered.
    """

    pictures: Pictures
    clock: Clock
    lapses: Lapses
    cells_in: CellFinder | None

    def views(self, stream: Iterator[Picture]) -> Iterator[Survey]:
        """Each has to be gone through before the next is asked for."""
        held, visited = list(islice(stream, 1)), list[StagePosition]()
        while held:
            survey = Survey(self, held, stream, visited)
            yield survey
            held, visited = survey.left_over, [*dict.fromkeys([*visited, survey.position])]


class Survey:
    """Reads the opening of one view and keeps it, so that no frame is decoded twice.

    A pose is the 3x3 map from tissue coordinates to a frame's pixels.

    Attributes
    ----------
    position
        Of the stage. It is that of an earlier view if the stage has come back.
    opening
        The first pictures, each with its pose.
    samples
        Pairs of successive pictures with their poses, spread evenly over those gone through.
    start, left_over
        The view's first frame, and the pictures that were read past its end.
    """

    def __init__(
        self, whole: Surveying, held: list[Picture], stream: Iterator[Picture], visited: list[StagePosition]
    ) -> None:
        self.pictures, self.clock, self.lapses, self._whole = whole.pictures, whole.clock, whole.lapses, whole
        self._to_frame = np.linalg.inv(self.pictures.to_thumbnail)
        self._poses = np.full((len(self.pictures.video), 2, 3), np.nan)
        self.left_over: list[Picture] = []
        self.samples: list[tuple[Shot, Shot]] = []
        fewest, wanted, most = _OPENING_PICTURES
        count = int(
            min(self.clock.frames(_OPENING_S, wanted), most, max(fewest, _OPENING_BYTES // held[0].pixels.nbytes))
        )
        cells = None if whole.cells_in is None else whole.cells_in(held[0])
        first = held + list(islice(stream, max(count - len(held), 0)))
        follower = None if cells is None else self._follower_of(first, cells)
        if visited and not isinstance(follower, Registration):
            first, follower = self._once_settled(first) or (first, follower)
        new = StagePosition(follower, self.clock, float(np.median([picture.contrast for picture in first])))
        self.position = next((position for position in visited if position.recognises(first[0])), new)
        self.start, self._unread = first[0].number, iter(first)
        self._posed = self._with_poses(chain(self._unread, stream))
        self.opening = list(islice(self._posed, len(first)))
        shots = spread(self.opening, _REFERENCE_PICTURES)
        middle = np.array([self.pictures.video.width, self.pictures.video.height]) / 2
        motion_px = np.hypot(*np.ptp([mapped(self.pictures.to_picture @ pose, middle) for _, pose in shots], axis=0))
        self.marks = find_marks([picture.pixels for picture, _ in shots], float(motion_px))

    def __iter__(self) -> Iterator[Shot]:
        """Every picture of the view, with its pose. It can be gone through once."""
        shots, self.opening = chain(self.opening, self._posed), []
        every, before = 1, None
        for count, shot in enumerate(shots):
            if before is not None and (count - 1) % every == 0:
                self.samples.append((before, shot))
                if len(self.samples) > np.clip(_SAMPLE_BYTES // (2 * shot[0].pixels.nbytes), *_SAMPLES):
                    self.samples, every = self.samples[::2], 2 * every
            yield (before := shot)

    def plane(self, shot: Shot, radius_px: float) -> Array:
        """A picture without its burnt-in marks, in the plane of the tissue in which a cell has this radius."""
        return self.pictures.on_plane(self.marks.painted_over(shot[0].pixels), radius_px, shot[1])

    def still(self, radius_px: float) -> Array:
        """That plane without whatever moves, once the view has been gone through."""
        planes = in_parallel(lambda pair: self.plane(pair[0], radius_px), self.samples)
        bands = zip(*(np.array_split(plane, 1 + plane.size // _SORTED_PIXELS) for plane in planes), strict=True)
        return np.concatenate(in_parallel(lambda band: sorted_by_pixel(band)[len(band) // 2].copy(), [*bands]))

    @property
    def stop(self) -> int:
        """The frame after the view's last, once it has been gone through."""
        return self.left_over[0].number if self.left_over else len(self._poses)

    def finish(self, progress: Progress) -> None:
        """Register the rest of the pictures, for a tracker that reads the video itself."""
        for picture, _ in self:
            progress("Registering", picture.number + 1, len(self._poses))

    def poses(self) -> Array:
        """The `(T, 2, 3)` poses so far. A frame that has none takes them from those round it."""
        frames = np.arange(len(self._poses))
        known = ~np.isnan(self._poses[:, 0, 0])
        terms = [np.interp(frames, frames[known], term) for term in self._poses[known].reshape(-1, 6).T]
        return np.column_stack(terms).reshape(-1, 2, 3)

    def shown_poses(self, count: int) -> dict[int, Array]:
        """The 3x3 poses of so many frames, spread over those that showed this view."""
        frames = spread(np.flatnonzero(~np.isnan(self._poses[:, 0, 0])).tolist(), count)
        return {frame: np.vstack([self._poses[frame], [0, 0, 1]]) for frame in frames}

    def on_tissue(self, points: pd.DataFrame) -> Array:
        """Where rows of `x, y, frame` lie on the tissue, by the poses so far."""
        return each_mapped(inverses(self.poses()[points.frame.to_numpy(int)]), points[["x", "y"]].to_numpy())

    def are_near_marks(self, places: Array) -> Array:
        """At which of the `(N, 2)` places on the tissue a cell would be partly under a burnt-in mark."""
        reach_px = 3 * float((self.pictures.radius_px * np.diag(self.pictures.to_picture)[:2]).max())
        return self.marks.are_near(mapped(self.pictures.to_picture, places), reach_px)

    def notes(self) -> tuple[str, ...]:
        """What the user should be told of the frames so far."""
        count = self.position.unmatched
        note = f"In {count} of the frames the tissue had changed too much to be aligned, so drift there was left in."
        return (note,) * (count > _MOST_UNMATCHED * len(self._poses))

    def _follower_of(self, first: list[Picture], cells: Array) -> Registration | Jolts | None:
        to_thumbnail = self.pictures.to_thumbnail
        radius_px = float((self.pictures.radius_px * np.diag(to_thumbnail)[:2]).max())
        on_cells = near_cells(first[0].thumbnail, mapped(to_thumbnail, cells), radius_px)

        def registered(some: list[Picture]) -> Registration | None:
            samples = [picture.thumbnail for picture in spread(some, _REFERENCE_PICTURES)]
            return registration if (registration := Registration(samples, on_cells, self.clock)).has_landmarks else None

        if (registration := registered(first)) is None and len(early := self._before_any_move(first)) < len(first):
            registration = registered(early)
        return registration or (Jolts() if len(cells) >= _LEAST_JOLTED_CELLS else None)

    def _before_any_move(self, first: list[Picture]) -> list[Picture]:
        """Within the opening the stage may have moved on or, in time-lapse, the tissue changed past recognition."""
        if self.clock.is_known_video_rate:
            return first[: self.clock.frames(_SETTLING_S)]
        thumbnails = [picture.thumbnail for picture in first]
        cuts = (count for count in range(2, len(first)) if is_cut(thumbnails[:count], thumbnails[count]))
        return first[: next(cuts, max(len(first) // 2, _FEWEST_REFERENCE_PICTURES))]

    def _once_settled(self, first: list[Picture]) -> tuple[list[Picture], Registration] | None:
        """The opening from where the stage came to rest. Over a bare field that cannot be told."""
        if self._whole.cells_in is None or not self.clock.is_video_rate:
            return None
        step = self.clock.frames(_SETTLING_S / 2)
        for start in range(step, len(first) - step, step):
            follower = self._follower_of(first[start:], self._whole.cells_in(first[start]))
            if isinstance(follower, Registration):
                self.lapses.add((picture.number for picture in first[:start]), "moving")
                return first[start:], follower
        return None

    def _with_poses(self, pictures: Iterator[Picture]) -> Iterator[Shot]:
        """Ends when the stage has moved on."""
        elsewhere: list[Picture] = []
        # With no rate, each picture may be minutes of a time-lapse.
        most_elsewhere = self.clock.frames(_SETTLING_S * self.clock.is_known, _SETTLING_PICTURES)
        for picture in pictures:
            if isinstance(found := self.position.follow(picture), str):
                if found == "blurred":
                    self.lapses.add([picture.number], found)
                elif len(elsewhere := [*elsewhere, picture]) > most_elsewhere:
                    self.left_over = [*elsewhere, *self._unread]
                    return
                continue
            self.lapses.add((picture.number for picture in elsewhere), "moving")
            elsewhere, pose = [], self._to_frame @ np.vstack([found, [0, 0, 1]]) @ self.pictures.to_thumbnail
            self._poses[picture.number] = pose[:2]
            yield picture, pose
        self.lapses.add((picture.number for picture in elsewhere), "moving")
