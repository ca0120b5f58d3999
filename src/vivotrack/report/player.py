"""The data of the report's player, cut down to a size that does not depend on the clip or the number of tracks."""

from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import KEY, Tracks
from vivotrack.measures.result import Measures
from vivotrack.report import marks
from vivotrack.report.page import data_uri
from vivotrack.report.preview import Preview, sampled_frames

MOST_ROWS = 300_000  # of 10 bytes
MOST_VERTICES = 200_000  # of 4 bytes
MOST_TRACKS = 10_000
STEPS = 16_000  # positions are stored as 16-bit steps of the field's longer side, which leaves room to stray outside


def player_data(tracks: Tracks, measures: Measures, preview: Preview | None, needed: pd.Series) -> dict[str, Any]:
    """What player.js draws. If not every track fits, the `needed` ones come first, then the longest."""
    table, field = tracks.table, tracks.field
    if field is None:
        frames = np.unique(table.frame)
        frames = frames[sampled_frames(len(frames))]
        low, high = table[["x", "y"]].min().to_numpy(), table[["x", "y"]].max().to_numpy()
        size = np.maximum(high - low, max(0.4 * (high - low).max(), 1)) * 1.1 if len(table) else np.array([4.0, 3.0])
        origin = np.nan_to_num(low + high - size) / 2
    else:
        frames = np.array(sampled_frames(field.frame_count))
        origin, size = np.array([-0.5, -0.5]), np.array([field.width, field.height])
    per_px = STEPS / size.max()

    is_pictured = table.frame.isin(frames).to_numpy()
    rows = table[is_pictured].assign(radius_px=marks.radii_px(tracks, size[0])[is_pictured])
    lengths = rows.groupby("track_id").size().sort_values(ascending=False, kind="stable")
    lengths = lengths.iloc[np.argsort(~lengths.index.isin(needed), kind="stable")]
    shown = lengths[lengths.cumsum() <= MOST_ROWS].head(MOST_TRACKS).sort_index()
    rows = rows[rows.track_id.isin(shown.index)]
    vertex_counts, vertices = _outlines(tracks, rows)
    classes, maps = measures.class_of_track, None if field is None else field.image_to_tissue
    return {
        "origin": origin.tolist(),
        "size": size.tolist(),
        "stepsPerPixel": per_px,
        "pixelWidthUm": None if measures.recording.no_scale else measures.recording.pixel[0],
        "frames": frames.tolist(),
        "times": _times(tracks, measures, frames),
        "pictures": [data_uri(jpeg, "image/jpeg") for jpeg in preview.pictures.values()] if preview else [],
        "imageToTissue": None if maps is None else maps[frames].round(5).reshape(-1, 6).tolist(),
        "guides": [
            guide._asdict() | {"line": guide.line[:: 1 + len(guide.line) // 500].round(1).tolist()}
            for guide in marks.guides(tracks, measures)
        ],
        "tracks": [[str(one), int(count), marks.colour_of(classes.get(one))] for one, count in shown.items()],
        "leftOut": len(lengths) - len(shown),
        "picture": _packed(np.searchsorted(frames, rows.frame)),
        "centre": _packed((rows[["x", "y"]].to_numpy() - origin) * per_px),
        "radius": _packed(np.where(rows.visible, 1, -1) * np.maximum(rows.radius_px * per_px, 1)),  # negative if hidden
        "vertexCount": _packed(vertex_counts),
        "vertices": _packed((vertices - origin) * per_px),
    }


def _times(tracks: Tracks, measures: Measures, frames: Array) -> list[float] | None:
    if measures.recording.no_rate:
        return None
    if tracks.field is None:
        times = tracks.table.groupby("frame").time_s.first()[frames].to_numpy()
    else:
        times = frames * measures.recording.interval if tracks.field.times_s is None else tracks.field.times_s[frames]
    return list(times.round(4).tolist())


def _outlines(tracks: Tracks, rows: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's number of vertices, and the vertices. If there are too many, circles are drawn instead."""
    if tracks.outlines is not None:
        vertices = rows[KEY].assign(row=np.arange(len(rows))).merge(tracks.outlines, on=KEY)
        if len(vertices) <= MOST_VERTICES:
            return np.bincount(vertices.row, minlength=len(rows)), vertices[["x", "y"]].to_numpy(float)
    return np.zeros(len(rows)), np.empty((0, 2))


def _packed(values: Array) -> str:
    return b64encode(np.rint(np.asarray(values)).clip(-32_000, 32_000).astype("<i2").tobytes()).decode()
