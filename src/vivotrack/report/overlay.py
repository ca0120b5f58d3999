"""An MP4 of the video with the tracks and outlines drawn on it."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video
from vivotrack.measures.result import Measures
from vivotrack.report import colours, marks
from vivotrack.report.preview import for_showing
from vivotrack.video import write_video

TRAIL_FRAMES = 20
MOST_LABELS = 60  # in one frame; more would hide the picture
PLAYBACK_FPS = (5.0, 60.0)  # a time lapse is sped up, and a high-speed clip slowed down
_SHIFT = 4  # OpenCV takes coordinates in sixteenths of a pixel
Colour = tuple[int, ...]


def write_overlay(video: Video, tracks: Tracks, measures: Measures, path: Path, progress: Progress) -> None:
    """Draw each target in the player's colour, with its trail and id. A hidden target is a small cross."""
    fps = float(np.clip(video.calibration.fps or 0, *PLAYBACK_FPS))
    with closing(ahead(_frames(video, _Painter(tracks, measures, video), progress))) as frames:
        write_video(path, frames, fps)


def _frames(video: Video, painter: _Painter, progress: Progress) -> Iterator[Array]:
    shown = for_showing(video)
    for frame in video.frames():
        pixels = shown(frame.pixels)
        picture = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels.copy()
        painter.paint(picture, frame.number)
        progress("Writing the overlay", frame.number + 1, len(video))
        yield picture


def _fixed_point(pixels: Array) -> Array:
    return np.rint(np.clip(pixels, -1e6, 1e6) * 2**_SHIFT).astype(np.int32)


def _rgb(colour: str) -> Colour:
    return tuple(bytes.fromhex(colour[1:]))


class _Painter:
    def __init__(self, tracks: Tracks, measures: Measures, video: Video) -> None:
        table, tints = tracks.table, marks.tints(tracks, measures)
        self._field, self._guides = tracks.field or FieldOfView.of(video), marks.guides(tracks, measures)
        self._ids, self._visible = table.track_id.to_numpy(), table.visible.to_numpy()
        self._first_row = np.searchsorted(self._ids, self._ids)
        self._centres, self._radii = table[["x", "y"]].to_numpy(), marks.radii_px(table, video.width)
        self._on_tissue = self._field.to_tissue(self._centres, table.frame.to_numpy())
        self._rows = table.groupby("frame").indices
        outlines, self._margins = marks.outlines_and_margins(tracks)
        self._vertices = _fixed_point(outlines[["x", "y"]].to_numpy(float))
        self._outlines = outlines.groupby(["track_id", "frame"]).indices
        self._margin_rows = self._margins.groupby("frame").indices
        self._shades, self._palette = tints.codes, [_rgb(colour) for colour in tints.categories]
        self._thickness = max(1, round(video.width / 800))

    def paint(self, picture: Array, frame: int) -> None:
        guides = [guide.line for guide in self._guides if frame in range(*guide.frames)]
        self._lines(picture, guides, frame, _rgb(colours.GUIDE))
        if frame in self._margin_rows:
            self._margin(picture, frame)
        rows = self._rows.get(frame, np.empty(0, int))
        seen = rows[self._visible[rows]]
        trails = np.maximum(seen[:, None] - np.arange(TRAIL_FRAMES + 1), self._first_row[seen, None])
        for shade, colour in enumerate(self._palette):
            self._lines(picture, [self._on_tissue[trails[self._shades[seen] == shade]]], frame, colour)
        centres, radii = _fixed_point(self._centres[rows]).tolist(), _fixed_point(self._radii[rows]).tolist()
        for row, centre, radius in zip(rows.tolist(), centres, radii, strict=True):
            self._target(picture, row, frame, centre, radius)
            if len(rows) <= MOST_LABELS:
                self._label(picture, row)

    def _lines(self, picture: Array, groups: list[Array], frame: int, colour: Colour) -> None:
        """Each group is one `(N, 2)` line on the tissue, or a stack of them."""
        for group in groups:
            lines = _fixed_point(self._field.to_image(group, frame)).reshape(-1, *group.shape[-2:])
            cv2.polylines(picture, list(lines), False, colour, self._thickness, cv2.LINE_AA, _SHIFT)

    def _margin(self, picture: Array, frame: int) -> None:
        """Where a margin is hidden, it has the colour of a hidden point."""
        edges, is_seen = marks.margin_edges(self._margins.iloc[self._margin_rows[frame]])
        for which, colour in ((is_seen, colours.MARGIN), (~is_seen, colours.OF_STATUS["hidden"])):
            lines = list(_fixed_point(edges[which]))
            cv2.polylines(picture, lines, False, _rgb(colour), 2 * self._thickness, cv2.LINE_AA, _SHIFT)

    def _target(self, picture: Array, row: int, frame: int, centre: list[int], radius: int) -> None:
        colour, style = self._palette[self._shades[row]], (self._thickness, cv2.LINE_AA, _SHIFT)
        if not self._visible[row]:
            whole = [along >> _SHIFT for along in centre]
            cv2.drawMarker(picture, whole, colour, cv2.MARKER_TILTED_CROSS, 6 * self._thickness)
        elif (outline := self._outlines.get((self._ids[row], frame))) is not None:
            cv2.polylines(picture, [self._vertices[outline]], True, colour, *style)
        else:
            cv2.circle(picture, centre, radius, colour, *style)

    def _label(self, picture: Array, row: int) -> None:
        corner = _fixed_point(self._centres[row] + np.array([0.8, -0.8]) * self._radii[row] + (2, -2)) >> _SHIFT
        font, colour = (cv2.FONT_HERSHEY_SIMPLEX, 0.4 * self._thickness), self._palette[self._shades[row]]
        (width, height), _ = cv2.getTextSize(text := str(self._ids[row]), *font, self._thickness)
        if self._field.contains(self._centres[row]):  # a cut number would read as another
            corner = corner.clip((1, height + 1), (picture.shape[1] - width - 1, picture.shape[0] - 2))
            cv2.putText(picture, text, corner.tolist(), *font, colour, self._thickness, cv2.LINE_AA)
