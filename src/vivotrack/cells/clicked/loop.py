"""One pass over the video that steps every clicked cell."""

from contextlib import closing
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells.clicked import ClickedMethod
from vivotrack.cells.clicked.gicov import REACH, outline_at
from vivotrack.cells.clicked.picture import Picture, centre_of, radius_of
from vivotrack.cells.clicked.presence import Presence
from vivotrack.cells.clicked.shifts import NO_SHIFT, Shift, with_shifts
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.provenance import Provenance
from vivotrack.core.threads import ahead, in_parallel
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Frame, Video
from vivotrack.video import display_range

_RADII_UM = (2.0, 7.0)
_RADII_PX = (4.0, 24.0)  # with no pixel size
_RADII_GIVEN = (0.7, 1.3)  # times the radius that the user gave
_SMALLEST_RADIUS_PX = 2.0
_LARGE_RADIUS_PX = 16  # a smaller cell's step is mostly Python, which threads cannot share
_LEAVING_RADII = 2.0  # a cell last seen this near the edge has left the field


def follow_clicks(method: ClickedMethod, video: Video, seeds: pd.DataFrame, progress: Progress) -> Tracks:
    """Outline each cell in its seed's frame, and follow it until it leaves the field or the video ends."""
    field, radii_px = FieldOfView.of(video), _radii_px(method, video)
    waiting = dict(tuple(seeds.groupby("frame")))
    first, are_large = min(waiting), radii_px[0] > _LARGE_RADIUS_PX
    cells: list[_Cell] = []
    active: list[_Cell] = []
    decoded = video.frames(first, grey=True)
    shifted = with_shifts(decoded) if method.registers_frames else ((frame, NO_SHIFT) for frame in decoded)
    with closing(ahead(shifted)) as frames:
        for frame, shift in frames:
            follow = partial(_Cell.follow, frame=frame, shift=shift)
            active = list(compress(active, in_parallel(follow, active) if are_large else map(follow, active)))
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
    return _tracks(cells, video, field, Provenance(method=method.name, is_clicked=True))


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


class _Row(NamedTuple):
    x: float
    y: float
    visible: bool
    confidence: float


class _Cell:
    """A clicked cell's tracker, and a row and an outline for each frame so far."""

    def __init__(
        self, method: ClickedMethod, seed: Any, picture: Picture, radii_px: tuple[float, float], field: FieldOfView
    ) -> None:
        self.track_id, self.first_frame = seed.track_id, seed.frame
        self._field, self._gain, self._smoothing_px = field, picture.gain, picture.smoothing_px
        click = np.array([seed.x, seed.y], np.float32)
        window = picture.window(click, REACH * radii_px[1])
        outline = outline_at(window, click, radii_px, method.vertices)
        centre, self._radius_px = centre_of(outline), radius_of(outline)
        if self._inset_px(*centre) < 0:  # the edge cuts the cell, and the click is the better centre
            outline += (click - centre)[:, None]
            centre = seed.x, seed.y
        self._follower, self._presence = method.follower(outline, window), Presence(centre, self._radius_px, window)
        self.rows, self.outlines = [_Row(*centre, self._presence.visible, self._presence.confidence)], [outline]

    def follow(self, frame: Frame, shift: Shift) -> bool:
        """Add the frame's row, and say whether the cell is still in the field."""
        outline, window = self._follower.follow(Picture(frame.pixels, self._gain, self._smoothing_px, shift))
        centre, was_lost = centre_of(outline), self._presence.lost
        if self._inset_px(*centre) < 0:
            return False
        self._presence.check(centre, window)
        self.rows.append(_Row(*centre, self._presence.visible, self._presence.confidence))
        self.outlines.append(outline)
        if self._presence.lost and not was_lost:
            seen = max(index for index, row in enumerate(self.rows) if row.visible)
            if self._inset_px(self.rows[seen].x, self.rows[seen].y) < _LEAVING_RADII * self._radius_px:
                del self.rows[seen + 1 :], self.outlines[seen + 1 :]
                return False
        return True

    def _inset_px(self, x: float, y: float) -> float:
        """How far inside the frame's edge a point lies."""
        return min(x + 0.5, y + 0.5, self._field.width - 0.5 - x, self._field.height - 0.5 - y)


def _tracks(cells: list[_Cell], video: Video, field: FieldOfView, provenance: Provenance) -> Tracks:
    cells = sorted(cells, key=lambda cell: cell.track_id)
    keys = {
        "track_id": np.concatenate([np.full(len(cell.rows), cell.track_id) for cell in cells]),
        "frame": np.concatenate([cell.first_frame + np.arange(len(cell.rows)) for cell in cells]),
    }
    rows = dict(zip(_Row._fields, np.concatenate([cell.rows for cell in cells]).T, strict=True))
    x, y = np.concatenate([cell.outlines for cell in cells], dtype=np.float64).swapaxes(0, 1)
    rows["radius_px"] = np.hypot(x - rows["x"][:, None], y - rows["y"][:, None]).mean(axis=1)
    vertices = {name: np.repeat(values, x.shape[1]) for name, values in keys.items()} | {"x": x.ravel(), "y": y.ravel()}
    return Tracks(pd.DataFrame(keys | rows), video.calibration, field, pd.DataFrame(vertices), provenance=provenance)
