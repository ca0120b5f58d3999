"""An MP4 of the video with the tracks and outlines drawn on it."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video
from vivotrack.measures.result import Measures
from vivotrack.report import marks
from vivotrack.report.preview import for_showing
from vivotrack.video import write_video

TRAIL_FRAMES = 20
MOST_LABELS = 60  # in one frame; more would hide the picture
PLAYBACK_FPS = (5.0, 60.0)  # a time lapse is sped up, and a high-speed clip slowed down
_SHIFT = 4  # OpenCV takes coordinates in sixteenths of a pixel
_GUIDE = (235, 235, 235)


def write_overlay(video: Video, tracks: Tracks, measures: Measures, path: Path, progress: Progress) -> None:
    """Draw each target in its class's colour, with its trail and id. A hidden target is a small cross."""
    fps = float(np.clip(video.calibration.fps or 0, *PLAYBACK_FPS))
    with closing(ahead(_frames(video, _Painter(tracks, measures, video), progress))) as frames:
        write_video(path, frames, fps)


def _frames(video: Video, painter: "_Painter", progress: Progress) -> Iterator[Array]:
    shown = for_showing(video)
    for frame in video.frames():
        pixels = shown(frame.pixels)
        picture = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels.copy()
        painter.paint(picture, frame.number)
        progress("Writing the overlay", frame.number + 1, len(video))
        yield picture


def _fixed_point(pixels: Array) -> Array:
    return np.rint(np.clip(pixels, -1e6, 1e6) * 2**_SHIFT).astype(np.int32)


class _Painter:
    def __init__(self, tracks: Tracks, measures: Measures, video: Video) -> None:
        table, classes = tracks.table, measures.class_of_track
        self._field, self._guides = tracks.field or FieldOfView.of(video), marks.guides(tracks, measures)
        self._ids, self._visible = table.track_id.to_numpy(), table.visible.to_numpy()
        self._first_row = np.searchsorted(self._ids, self._ids)
        self._centres, self._radii = table[["x", "y"]].to_numpy(), marks.radii_px(tracks, video.width)
        self._on_tissue = self._field.to_tissue(self._centres, table.frame.to_numpy())
        self._rows = table.groupby("frame").indices
        outlines = pd.DataFrame(columns=["track_id", "frame", "x", "y"]) if tracks.outlines is None else tracks.outlines
        self._vertices = _fixed_point(outlines[["x", "y"]].to_numpy(float))
        self._outlines = outlines.groupby(["track_id", "frame"]).indices
        self._colours = {one: tuple(bytes.fromhex(marks.colour_of(classes.get(one))[1:])) for one in set(self._ids)}
        self._thickness = max(1, round(video.width / 800))

    def paint(self, picture: Array, frame: int) -> None:
        def line(on_tissue: Array, colour: tuple[int, ...]) -> None:
            points = _fixed_point(self._field.to_image(on_tissue, frame))
            cv2.polylines(picture, [points], False, colour, self._thickness, cv2.LINE_AA, _SHIFT)

        for guide in self._guides:
            line(guide, _GUIDE)
        rows = self._rows.get(frame, ())
        for row in rows:
            colour = self._colours[self._ids[row]]
            if self._visible[row]:
                line(self._on_tissue[max(self._first_row[row], row - TRAIL_FRAMES) : row + 1], colour)
            self._target(picture, row, frame, colour)
            if len(rows) <= MOST_LABELS:
                corner = _fixed_point(self._centres[row] + np.array([0.8, -0.8]) * self._radii[row] + (2, -2)) >> _SHIFT
                size = 0.4 * self._thickness
                cv2.putText(
                    picture,
                    str(self._ids[row]),
                    corner.tolist(),
                    cv2.FONT_HERSHEY_SIMPLEX,
                    size,
                    colour,
                    self._thickness,
                    cv2.LINE_AA,
                )

    def _target(self, picture: Array, row: int, frame: int, colour: tuple[int, ...]) -> None:
        centre, style = _fixed_point(self._centres[row]), (self._thickness, cv2.LINE_AA, _SHIFT)
        if not self._visible[row]:
            cv2.drawMarker(picture, (centre >> _SHIFT).tolist(), colour, cv2.MARKER_TILTED_CROSS, 6 * self._thickness)
        elif (outline := self._outlines.get((self._ids[row], frame))) is not None:
            cv2.polylines(picture, [self._vertices[outline]], True, colour, *style)
        else:
            cv2.circle(picture, centre.tolist(), int(_fixed_point(self._radii[row])), colour, *style)
