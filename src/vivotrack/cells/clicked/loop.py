"""One pass over the video that steps every clicked cell."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pandas as pd

from vivotrack.cells.clicked import ClickedMethod
from vivotrack.cells.clicked.gicov import REACH, outline_at
from vivotrack.cells.clicked.picture import Picture
from vivotrack.cells.clicked.presence import Presence
from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Frame, Video
from vivotrack.video import display_range

_RADII_UM = (2.0, 7.0)
_RADII_PX = (4.0, 24.0)  # with no pixel size
_RADII_GIVEN = (0.7, 1.3)  # times the radius that the user gave
_SMALLEST_RADIUS_PX = 2.0
_LEAVING_RADII = 2.0  # a cell last seen this near the edge has left the field


def follow_clicks(method: ClickedMethod, video: Video, seeds: pd.DataFrame, progress: Progress) -> Tracks:
    """Outline each cell in its seed's frame, and follow it until it leaves the field or the video ends."""
    field, radii_px = FieldOfView.of(video), _radii_px(method, video)
    waiting = dict(tuple(seeds.groupby("frame")))
    first = min(waiting)
    cells: list[_Cell] = []
    active: list[_Cell] = []
    with closing(ahead(_with_shifts(video.frames(first, grey=True), method.registers_frames))) as frames:
        for frame, shift in frames:
            active = [cell for cell in active if cell.follow(frame, shift)]
            if frame.number in waiting:
                low, high = display_range(frame.pixels.astype(np.float32))
                picture = Picture(frame.pixels, 255 / (high - low), method.smoothing_px, shift)
                born = [
                    _Cell(method, seed, picture, radii_px, field) for seed in waiting.pop(frame.number).itertuples()
                ]
                cells += born
                active += born
            if not active and not waiting:
                break
            progress("Tracking cells", frame.number - first, len(video) - first)
    progress("Tracking cells", len(video) - first, len(video) - first)
    return _tracks(cells, video, field)


def _radii_px(method: ClickedMethod, video: Video) -> tuple[float, float]:
    """The least and the greatest radius that a cell may have."""
    if method.radius_px is not None:
        radii = np.multiply(_RADII_GIVEN, method.radius_px)
    elif video.calibration.pixel_size_um is not None:
        radii = np.divide(_RADII_UM, np.mean(video.calibration.pixel_size_um))
    else:
        radii = np.array(_RADII_PX)
    smallest, largest = np.maximum(radii, (_SMALLEST_RADIUS_PX, 2 * _SMALLEST_RADIUS_PX))
    return float(smallest), float(largest)


def _with_shifts(frames: Iterator[Frame], register: bool) -> Iterator[tuple[Frame, tuple[float, float]]]:
    for frame in frames:
        yield frame, (0.0, 0.0)


class _Cell:
    """A clicked cell's tracker, and what it has reported so far."""

    def __init__(
        self,
        method: ClickedMethod,
        seed: pd.Series,
        picture: Picture,
        radii_px: tuple[float, float],
        field: FieldOfView,
    ) -> None:
        self.track_id, self.first_frame = seed.track_id, seed.frame
        self._field, self._gain, self._smoothing_px = field, picture.gain, picture.smoothing_px
        click = np.array([seed.x, seed.y], np.float32)
        window = picture.window(click, REACH * radii_px[1])
        outline = outline_at(window, click, radii_px, method.vertices)
        if self._inset_px(outline) <= 0:  # the edge cuts the cell, and the click is the better centre
            outline += (click - outline.mean(axis=1))[:, None]
        self._follower, self._presence = method.follower(outline, window), Presence(outline, window)
        self.outlines, self.visible, self.confidence = [outline], [self._presence.visible], [self._presence.confidence]

    def follow(self, frame: Frame, shift: tuple[float, float]) -> bool:
        """Add the frame's row, and say whether the cell is still in the field."""
        outline, window = self._follower.follow(Picture(frame.pixels, self._gain, self._smoothing_px, shift))
        if self._inset_px(outline) <= 0:
            return False
        was_lost = self._presence.lost
        self._presence.check(outline, window)
        self.outlines.append(outline)
        self.visible.append(self._presence.visible)
        self.confidence.append(self._presence.confidence)
        if self._presence.lost and not was_lost:
            last_seen = np.flatnonzero(self.visible)[-1]
            if self._inset_px(self.outlines[last_seen]) < _LEAVING_RADII * self._presence.radius_px:
                for rows in (self.outlines, self.visible, self.confidence):
                    del rows[last_seen + 1 :]
                return False
        return True

    def _inset_px(self, outline: Array) -> float:
        """How far inside the frame's edge the outline's centre lies."""
        x, y = (sum(values) / len(values) + 0.5 for values in outline.tolist())
        return float(min(x, y, self._field.width - x, self._field.height - y))


def _tracks(cells: list[_Cell], video: Video, field: FieldOfView) -> Tracks:
    cells = sorted(cells, key=lambda cell: cell.track_id)
    outlines = np.concatenate([cell.outlines for cell in cells], dtype=np.float64)
    centres = outlines.mean(axis=2)
    keys = {
        "track_id": np.concatenate([np.full(len(cell.outlines), cell.track_id) for cell in cells]),
        "frame": np.concatenate([cell.first_frame + np.arange(len(cell.outlines)) for cell in cells]),
    }
    rows = {
        "x": centres[:, 0].clip(-0.5, field.width - 0.5),  # a click on the very edge may round to beyond it
        "y": centres[:, 1].clip(-0.5, field.height - 0.5),
        "visible": np.concatenate([cell.visible for cell in cells]),
        "confidence": np.concatenate([cell.confidence for cell in cells]),
        "radius_px": np.linalg.norm(outlines - centres[..., None], axis=1).mean(axis=1),
    }
    vertices = {name: np.repeat(values, outlines.shape[2]) for name, values in keys.items()}
    vertices |= {"x": outlines[:, 0].ravel(), "y": outlines[:, 1].ravel()}
    return Tracks(pd.DataFrame(keys | rows), video.calibration, field, pd.DataFrame(vertices))
