"""The data of the report's player, cut down to a size that does not depend on the clip or the number of tracks."""

import zlib
from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import KEY, Tracks
from vivotrack.measures.result import Measures
from vivotrack.measures.review import HIDDEN, STATUSES, statuses
from vivotrack.report import colours, marks
from vivotrack.report.doubt_pictures import MOST_WHOLE_FRAMES, REACHES
from vivotrack.report.page import data_uri
from vivotrack.report.preview import CloseUp, sampled_frames
from vivotrack.report.subject import Subject

MOST_ROWS = 300_000  # of at most about 6 bytes, once compressed
MOST_VERTICES = 120_000  # of 4 bytes
MOST_TRACKS = 10_000
MOST_GUIDE_POINTS = 200
STEPS = 16_000  # positions are stored as 16-bit steps of the field's longer side, which leaves room to stray outside


def player_data(subject: Subject) -> dict[str, Any]:
    """What data.js unpacks. A picture is one of `frames`: either whole, or nothing but close-ups."""
    tracks, measures, preview = subject.tracks, subject.measures, subject.preview
    close_ups = preview.close_ups if preview else ()
    whole = np.array(list(preview.pictures)) if preview else _frames_without_video(tracks, subject.doubts)
    frames = np.union1d(whole, [close_up.frame for close_up in close_ups]).astype(int)
    origin, size = _extent(tracks)
    per_px = STEPS / size.max()

    rows, left_out = _rows_to_draw(tracks, whole, close_ups, subject.doubts.track_id)
    tints, status = marks.tints(tracks, measures)[rows.index], statuses(rows, tracks.field).codes
    outlines, margins = marks.outlines_and_margins(tracks)
    vertex_counts, vertices = _outlines(outlines, rows)
    margins = _thinned(margins[margins.frame.isin(frames)])
    cell_of = {one: cell for cell, ids in getattr(measures, "members", {}).items() for one in ids}
    maps = None if tracks.field is None else tracks.field.image_to_tissue
    return {
        "origin": origin.tolist(),
        "size": size.tolist(),
        "stepsPerPixel": per_px,
        "pixelWidthUm": measures.recording.pixel[0] if measures.recording.length_unit == "um" else None,
        "frames": frames.tolist(),
        "firstFrame": subject.first_frame,
        "times": _times(tracks, measures, frames),
        "reach": preview.doubt_reach if preview else REACHES[0],
        "pictures": {str(frame): _uri(jpeg) for frame, jpeg in preview.pictures.items()} if preview else None,
        "closeUps": [
            {
                "frame": one.frame,
                "id": str(cell_of.get(one.track_id, one.track_id)),
                "box": one.box,
                "uri": _uri(one.jpeg),
            }
            for one in close_ups
        ],
        "imageToTissue": None if maps is None else maps[frames].round(5).reshape(-1, 6).tolist(),
        "guides": [
            guide._asdict() | {"line": guide.line[:: 1 + len(guide.line) // MOST_GUIDE_POINTS].round(1).tolist()}
            for guide in marks.guides(tracks, measures)
        ],
        "tracks": [
            [str(one), str(cell_of.get(one, one)), int(count)] for one, count in rows.groupby("track_id").size().items()
        ],
        "leftOut": left_out,
        "palette": list(tints.categories),
        "marginColours": [colours.OF_STATUS[HIDDEN], colours.MARGIN],
        "statuses": STATUSES,
        "rows": {
            "picture": _packed(np.searchsorted(frames, rows.frame)),
            "centre": _packed((rows[["x", "y"]].to_numpy() - origin) * per_px),
            "radius": _packed(np.maximum(marks.radii_px(rows, size[0]) * per_px, 1)),
            "tint": _packed(tints.codes),
            "status": _packed(status),
            "vertexCount": _packed(vertex_counts),
            "vertices": _packed((vertices - origin) * per_px),
        },
        "margins": {
            "picture": _packed(np.searchsorted(frames, margins.frame)),
            "number": _packed(pd.factorize(margins.track_id)[0]),
            "vertices": _packed((margins[["x", "y"]].to_numpy(float) - origin) * per_px),
            "isSeen": _packed(margins.visible.to_numpy(int)),
        },
    }


def _frames_without_video(tracks: Tracks, doubts: pd.DataFrame) -> Array:
    frames = np.unique(tracks.table.frame) if tracks.field is None else np.arange(tracks.field.frame_count)
    around = pd.unique(np.add.outer(doubts.frame.to_numpy(int), np.arange(-REACHES[0], REACHES[0] + 1)).ravel())
    return np.union1d(frames[sampled_frames(len(frames))], np.intersect1d(around[: 5 * MOST_WHOLE_FRAMES], frames))


def _extent(tracks: Tracks) -> tuple[Array, Array]:
    """The top left corner and the size of what is shown, in pixels."""
    if (field := tracks.field) is not None:
        return np.array([-0.5, -0.5]), np.array([field.width, field.height])
    places = tracks.table[["x", "y"]]
    low, high = places.min().to_numpy(), places.max().to_numpy()
    size = np.maximum(high - low, max(0.4 * (high - low).max(), 1)) * 1.1 if len(places) else np.array([4.0, 3.0])
    return np.nan_to_num(low + high - size) / 2, size


def _rows_to_draw(
    tracks: Tracks, whole: Array, close_ups: tuple[CloseUp, ...], needed: pd.Series
) -> tuple[pd.DataFrame, int]:
    """The rows in the pictures, and how many tracks did not fit. The `needed` come first, then the longest."""
    frames = np.union1d(whole, [close_up.frame for close_up in close_ups]).astype(int)
    table = pd.concat(part[part.frame.isin(frames)] for part in tracks.parts())
    is_pictured = table.frame.isin(whole).to_numpy(copy=True)
    rows_in, places = table.groupby("frame").indices if close_ups else {}, table[["x", "y"]].to_numpy()
    for frame, track_id, (left, top, width, height), _ in close_ups:
        rows = rows_in.get(frame, np.empty(0, int))
        is_inside = ((places[rows] >= (left, top)) & (places[rows] <= (left + width, top + height))).all(axis=1)
        is_pictured[rows[is_inside | (table.track_id.to_numpy()[rows] == track_id)]] = True
    pictured = table[is_pictured]
    lengths = pictured.groupby("track_id").size().sort_values(ascending=False, kind="stable")
    lengths = lengths.iloc[np.argsort(~lengths.index.isin(needed), kind="stable")]
    shown = lengths[lengths.cumsum() <= MOST_ROWS].head(MOST_TRACKS)
    return pictured[pictured.track_id.isin(shown.index)], len(lengths) - len(shown)


def _times(tracks: Tracks, measures: Measures, frames: Array) -> list[float] | None:
    if measures.recording.no_rate:
        return None
    if tracks.field is None:
        times = tracks.table.groupby("frame").time_s.first()[frames].to_numpy()
    else:
        times = frames * measures.recording.interval if tracks.field.times_s is None else tracks.field.times_s[frames]
    return list(times.round(4).tolist())


def _outlines(outlines: pd.DataFrame, rows: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's number of vertices, and the vertices. If there are too many, circles are drawn instead."""
    vertices = rows[KEY].assign(row=np.arange(len(rows))).merge(outlines, on=KEY)
    vertices = vertices.head(0) if len(vertices) > MOST_VERTICES else vertices
    return np.bincount(vertices.row, minlength=len(rows)), vertices[["x", "y"]].to_numpy(float)


def _thinned(margins: pd.DataFrame) -> pd.DataFrame:
    return margins[margins.groupby(KEY).cumcount() % (1 + len(margins) // MOST_VERTICES) == 0]


def _uri(jpeg: bytes) -> str:
    return data_uri(jpeg, "image/jpeg")


def _packed(values: Array) -> str:
    whole = np.rint(np.asarray(values, float)).clip(-32_000, 32_000).astype("<i2")
    return b64encode(zlib.compress(whole.tobytes(), level=1)).decode()
