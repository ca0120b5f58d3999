"""What is drawn over one frame, as markers and line segments. It needs no Qt, and no more rows than that frame's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgb

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.editing.draft import Draft, Track
from vivotrack.napari.session import Session
from vivotrack.report import colours

PALETTE = [to_rgb(colour) for colour in (colours.SKY, colours.ORANGE, colours.GREEN, colours.YELLOW, colours.PINK)]
SELECTED, SEED, REGION, VESSEL = (1.0, 1.0, 1.0), (0.3, 1.0, 0.3), (1.0, 1.0, 0.2), (0.2, 0.9, 1.0)
TRAIL_FRAMES = 30
MOST_TRAIL_SEGMENTS = 2000  # in all; with many tracks, each trail skips frames
MOST_LABELS = 60  # more would hide the picture
MOST_WALL_SEGMENTS = 100


class Marker(NamedTuple):
    x: float
    y: float
    symbol: str
    colour: tuple[float, ...]
    label: str = ""


def tracks_in(draft: Draft, frame: int) -> list[tuple[int, Track, int]]:
    """The id, the track and the position of its row, for each track that has a row in the frame."""
    return [(one, track, row) for one, track in draft.by_id.items() if (row := track.row_at(frame)) is not None]


def markers(session: Session, frame: int) -> list[Marker]:
    """A ring on each target that is seen, a cross on each that is hidden, and the user's clicks."""
    present = tracks_in(session.state.draft, frame)
    found = [
        Marker(
            track.x[row],
            track.y[row],
            "ring" if track.visible[row] else "x",
            _colour(one, session),
            str(one) if len(present) <= MOST_LABELS or one == session.selected else "",
        )
        for one, track, row in present
    ]
    seeds = [Marker(x, y, "cross", SEED) for x, y, clicked_in in session.state.seeds if clicked_in == frame]
    examples = [Marker(x, y, "diamond", SEED) for x, y, marked_in in session.state.examples if marked_in == frame]
    return found + seeds + examples + [Marker(x, y, "square", REGION) for x, y in session.sketch]


def segments(session: Session, frame: int) -> tuple[Array, Array]:
    """Trails, outlines, the vessel and the region: `(N, 2, 2)` pairs of ends, and their `(N, 3)` colours."""
    lines = [(line, colour) for line, colour in _lines(session, frame) if len(line) > 1]
    if not lines:
        return np.empty((0, 2, 2)), np.empty((0, 3))
    starts, ends = (np.concatenate([line[part] for line, _ in lines]) for part in (np.s_[:-1], np.s_[1:]))
    shades = np.repeat([colour for _, colour in lines], [len(line) - 1 for line, _ in lines], axis=0)
    return np.stack([starts, ends], axis=1), shades


def _colour(track_id: int, session: Session) -> tuple[float, ...]:
    return SELECTED if track_id == session.selected else PALETTE[track_id % len(PALETTE)]


def _lines(session: Session, frame: int) -> Iterator[tuple[Array, tuple[float, ...]]]:
    state, field = session.state, session.field
    for vessel in field.vessels_in(frame):
        for wall in vessel.walls:
            yield field.to_image(wall[_thinned(0, len(wall) - 1, MOST_WALL_SEGMENTS)], frame), VESSEL
    for drawn in filter(None, (state.region, *state.vessel_outlines)):
        yield field.to_image(_closed(np.array(drawn.corners)), frame), REGION
    yield np.array(session.sketch), REGION
    present = tracks_in(state.draft, frame)
    most = max(MOST_TRAIL_SEGMENTS // max(len(present), 1), 1)
    trails = {
        one: _thinned(int(track.frames.searchsorted(frame - TRAIL_FRAMES)), row, most) for one, track, row in present
    }
    if session.selected is not None:
        trails[session.selected] = _thinned(0, len(state.draft.by_id[session.selected].frames) - 1, MOST_TRAIL_SEGMENTS)
    for one, trail in zip(trails, _carried(state.draft, trails, field, frame), strict=False):
        yield trail, _colour(one, session)
    for one, track, _ in present:
        if track.outline is not None:
            yield _closed(track.outline_at(frame)), _colour(one, session)


def _carried(draft: Draft, rows_by_id: dict[int, Array], field: FieldOfView, frame: int) -> list[Array]:
    """Where the tissue under the given rows of each track lies in one frame, so that trails do not show breathing."""
    parts = [(draft.by_id[one], rows) for one, rows in rows_by_id.items()]
    if not parts:
        return []
    x, y, frames = (
        np.concatenate([getattr(track, name)[rows] for track, rows in parts]) for name in ("x", "y", "frames")
    )
    points = field.to_image(field.to_tissue(np.column_stack([x, y]), frames), frame)
    return np.split(points, np.cumsum([len(rows) for _, rows in parts[:-1]], dtype=int))


def _thinned(first: int, last: int, most_steps: int) -> Array:
    """Evenly spread whole numbers from `first` to `last`, both included."""
    steps = min(last - first, most_steps)
    return first + np.arange(steps + 1) * (last - first) // max(steps, 1)


def _closed(corners: Array) -> Array:
    return np.concatenate([corners, corners[:1]])
