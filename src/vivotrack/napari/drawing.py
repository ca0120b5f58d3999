"""What is drawn over one frame, as markers and line segments. It needs no Qt, and no more rows than that frame's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.editing.draft import Draft, Track
from vivotrack.measures.review import COVERED, HIDDEN, LOST, OUT_OF_VIEW, SEEN, statuses
from vivotrack.napari.session import Session
from vivotrack.report import colours, marks

SELECTED, SEED, REGION = (1.0, 1.0, 1.0), (0.3, 1.0, 0.3), (1.0, 1.0, 0.2)
VESSEL, MAIN_VESSEL, UNSEEN = (0.45, 0.45, 0.55), (0.75, 0.75, 1.0), (0.0, 0.0, 0.0, 0.0)
SYMBOLS = {SEEN: "ring", COVERED: "star", OUT_OF_VIEW: "square", LOST: "x", HIDDEN: "x"}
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
    """A symbol on each target by whether it is seen, the vessels' numbers, and the user's clicks."""
    present = tracks_in(session.state.draft, frame)
    found = [
        Marker(
            track.x[row],
            track.y[row],
            SYMBOLS[status],
            _colour(one, session, status),
            str(one) if len(present) <= MOST_LABELS or one == session.selected else "",
        )
        for (one, track, row), status in zip(present, _statuses(present, session), strict=True)
    ]
    for guide in session.appearance.guides:
        if guide.label and frame in range(*guide.frames):
            x, y = session.field.to_image(guide.line[(len(guide.line) - 1) // 2], frame)
            found.append(Marker(x, y, "disc", UNSEEN, guide.label))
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


def _statuses(present: list[tuple[int, Track, int]], session: Session) -> list[str]:
    if session.state.run.job == "cells":
        return [SEEN if track.visible[row] else HIDDEN for _, track, row in present]
    rows = [
        (track.x[row], track.y[row], track.visible[row], None if track.visible[row] else _stated(track, row))
        for _, track, row in present
    ]
    return list(statuses(pd.DataFrame(rows, columns=["x", "y", "visible", "status"]), session.field))


def _stated(track: Track, row: int) -> str | None:
    return track.rows["status"].iat[row] if "status" in track.rows else None


def _colour(track_id: int, session: Session, status: str = SEEN) -> tuple[float, ...]:
    """As in the report: a cell's is that of its class, and a point's that of its status."""
    if track_id == session.selected:
        return SELECTED
    if session.state.run.job == "cells":
        return to_rgb(marks.colour_of(session.appearance.classes.get(track_id)))
    return to_rgb(colours.OF_STATUS[status])


def _margins(session: Session, frame: int) -> Iterator[tuple[Array, tuple[float, ...]]]:
    """Those that are drawn lie in the first frame, and those that were followed in every one."""
    state = session.state
    for drawn in state.outlines if frame == 0 else ():
        yield _closed(np.array(drawn.corners)), REGION
    if (margins := state.draft.blank.margins) is not None:
        for edge, is_seen in zip(*marks.margin_edges(margins[margins.frame == frame]), strict=True):
            yield edge, to_rgb(colours.MARGIN if is_seen else colours.OF_STATUS[HIDDEN])


def _lines(session: Session, frame: int) -> Iterator[tuple[Array, tuple[float, ...]]]:
    state, field, appearance = session.state, session.field, session.appearance
    for line, frames, _, vessel in appearance.guides:
        if frame in range(*frames):
            colour = MAIN_VESSEL if vessel == appearance.main_vessel else VESSEL
            yield field.to_image(line[_thinned(0, len(line) - 1, MOST_WALL_SEGMENTS)], frame), colour
    yield from _margins(session, frame)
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
