"""Give the tracks of a whole video their depth."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.errors import InputError
from vivotrack.core.progress import Progress
from vivotrack.core.stereo import StereoCalibration
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import IN_SPACE, KEY, Tracks
from vivotrack.core.video import Video
from vivotrack.tissue.stereo.checks import Fit, check_size, fitted, matched_places
from vivotrack.tissue.stereo.depth import Depths, DepthTracker
from vivotrack.tissue.stereo.order import check_order
from vivotrack.tissue.stereo.surfaces import SURFACE
from vivotrack.video.eyes import check_pair, paired_frames

_CHECKED_FRAMES = 3
_OF_VERTICES = (*IN_SPACE, "disparity_px")


def checked_fit(left: Video, right: Video, calibration: StereoCalibration | None, distance_mm: float | None) -> Fit:
    """Hold the calibration against a few frames from all over the recording."""
    check_pair(left, right)
    size = left.width, left.height
    check_size(calibration, size)
    numbers = np.unique(np.linspace(0, len(left) - 1, _CHECKED_FRAMES).astype(int)).tolist()
    found = (matched_places(*(eye.frame(number, grey=True).pixels for eye in (left, right))) for number in numbers)
    if not (places := [one for one in found if one is not None]):
        raise InputError(
            "the two eyes show too little in common to be matched: give the two videos of one recording, "
            "which start together"
        )
    fit = fitted(calibration, size, np.concatenate(places))
    check_order(fit, left, right, distance_mm)
    return fit


def with_depth(tracks: Tracks, left: Video, right: Video, fit: Fit, progress: Progress) -> Tracks:
    """The tracks of the left eye, and the vertices of their outlines, with the columns of stereo."""
    points = _Rows(tracks.table, tracks.table.track_id, len(left))
    vertices = None if tracks.outlines is None else _Rows(tracks.outlines, _vertex_ids(tracks.outlines), len(left))
    tracker, intervals_s = DepthTracker(fit), np.diff(Clock.of(left).times_s, prepend=0)
    with closing(ahead(paired_frames(left, right))) as pairs:
        for number, (one, other) in enumerate(pairs):
            tracker.advance(tracker.measure(tracker.shrunk(one), other))
            for rows in filter(None, (points, vertices)):
                rows.follow(tracker, number, float(intervals_s[number]))
            progress("Measuring depth", number + 1, len(left))
    is_calibrated = fit.rectification.is_calibrated
    return replace(
        tracks,
        table=tracks.table.assign(**points.columns(is_calibrated)),
        outlines=vertices and vertices.table.assign(**_only(vertices.columns(is_calibrated), _OF_VERTICES)),
        notes=(*tracks.notes, *_notes(fit)),
    )


class _Rows:
    """A table of places in the left eye, whose depths are filled in frame by frame."""

    def __init__(self, table: pd.DataFrame, point_ids: pd.Series, frame_count: int) -> None:
        self.table, self._depths = table, Depths.unknown(len(table))
        self._point_of_row, ids = pd.factorize(point_ids)
        self._surfaces = np.zeros(len(ids), SURFACE)
        frames = table.frame.to_numpy()
        self._by_frame = np.argsort(frames, kind="stable")
        self._starts = np.searchsorted(frames[self._by_frame], np.arange(frame_count + 1))
        self._x, self._y = table.x.to_numpy(), table.y.to_numpy()
        self._visible = table.visible.to_numpy(bool) if "visible" in table else np.ones(len(table), bool)

    def follow(self, tracker: DepthTracker, frame: int, interval_s: float) -> None:
        rows = self._by_frame[self._starts[frame] : self._starts[frame + 1]]
        points = self._point_of_row[rows]
        surfaces, places = self._surfaces[points], np.column_stack([self._x[rows], self._y[rows]])
        found = tracker.follow(surfaces, places, self._visible[rows], interval_s)
        self._surfaces[points] = surfaces
        for column, values in zip(self._depths, found, strict=True):
            column[rows] = values

    def columns(self, is_calibrated: bool) -> dict[str, Array]:
        depths = self._depths
        in_space = dict(zip(IN_SPACE, depths.positions_mm.T, strict=True), z_sd_mm=depths.z_sd_mm)
        return (in_space if is_calibrated else {}) | {
            "x_right": depths.positions_right[:, 0],
            "y_right": depths.positions_right[:, 1],
            "visible_right": depths.visible_right,
            "disparity_px": depths.disparities_px,
        }


def _vertex_ids(outlines: pd.DataFrame) -> pd.Series:
    return outlines.groupby([outlines.track_id, outlines.groupby(KEY).cumcount()]).ngroup()


def _only(columns: dict[str, Array], names: tuple[str, ...]) -> dict[str, Array]:
    return {name: values for name, values in columns.items() if name in names}


def _notes(fit: Fit) -> list[str]:
    rows = (
        f"The eyes' rows agree within {fit.corrected_row_error_px:.2f} px in the median "
        f"({fit.row_error_px:.2f} px before they were aligned on the pictures)."
    )
    no_depth = "With no calibration, depth is given as disparity in pixels: give --calibration for millimetres."
    return [rows] if fit.rectification.is_calibrated else [rows, no_depth]
