"""The corrections. Cells' outlines follow their rows, and margins on tissue stay as they are."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from vivotrack.core.errors import InputError
from vivotrack.core.status import SEEN, STATUSES
from vivotrack.core.tracks import DEPTH_COLUMNS, KEY, Tracks


def delete_track(tracks: Tracks, track_id: int) -> Tracks:
    """Remove a track."""
    _rows_of(tracks, track_id)
    return _rebuilt(tracks, without=[track_id])


def split_track(tracks: Tracks, track_id: int, frame: int, new_id: int | None = None) -> Tracks:
    """Make a track's rows from `frame` on into a new track, which by default takes the id after the highest."""
    rows, outline = _rows_of(tracks, track_id), _outline_of(tracks, track_id)
    first, last = rows.frame.iloc[[0, -1]]
    if not first < frame <= last:
        raise InputError(
            f"track {track_id} runs from frame {first} to {last}, so frame {frame} does not split it: "
            "choose a frame of the track other than its first"
        )
    later_id = _free_ids(tracks, new_id, 1)[0]
    rows.loc[rows.frame >= frame, ["track_id", "edited"]] = later_id, True
    outline.loc[outline.frame >= frame, "track_id"] = later_id
    return _rebuilt(tracks, [track_id], [rows], [outline])


def join_tracks(tracks: Tracks, one_id: int, other_id: int) -> Tracks:
    """Make two tracks of one target into one, with the id of the one that starts first.

    Where both have a row, a visible one is kept before a hidden one. Frames between the two stay empty.
    """
    if one_id == other_id:
        raise InputError(f"track {one_id} cannot be joined to itself: choose two tracks")
    early, late = sorted((_rows_of(tracks, one) for one in (one_id, other_id)), key=lambda rows: rows.frame.iloc[0])
    if len(both := np.intersect1d(early.frame[early.visible], late.frame[late.visible])):
        raise InputError(
            f"tracks {one_id} and {other_id} are both seen from frame {both[0]} to {both[-1]}: "
            "split off the part that is wrong or doubled, then join"
        )
    kept_id = early.track_id.iloc[0]
    early = early[~early.frame.isin(late.frame[late.visible])]
    late = late[~late.frame.isin(early.frame)].assign(edited=True)
    outlines = [_outline_of(tracks, one_id, other_id).merge(rows[KEY]) for rows in (early, late)]
    return _rebuilt(
        tracks,
        [one_id, other_id],
        [rows.assign(track_id=kept_id) for rows in (early, late)],
        [outline.assign(track_id=kept_id) for outline in outlines],
    )


def move_point(tracks: Tracks, track_id: int, frame: int, x: float, y: float) -> Tracks:
    """Say where a target is seen in one frame. A track that has no row there gains one."""
    rows, outline = _rows_of(tracks, track_id), _outline_of(tracks, track_id)
    if tracks.unit == "px" and tracks.field is not None and not tracks.field.contains(np.array([x, y])):
        raise InputError(f"{x:.0f},{y:.0f} lies outside the frame: choose a place on the picture")
    nearest = rows.iloc[[np.abs(rows.frame - frame).argmin()]]
    outline.loc[outline.frame == frame, ["x", "y"]] += np.array([x, y]) - nearest[["x", "y"]].to_numpy()[0]
    moved = nearest.assign(frame=frame, x=x, y=y, visible=True, confidence=1.0, edited=True)
    stale = {"status": STATUSES[SEEN], "visible_right": False} | dict.fromkeys(DEPTH_COLUMNS, np.nan)
    moved = moved.assign(**{name: value for name, value in stale.items() if name in moved})
    if nearest.frame.iloc[0] != frame:
        moved["time_s"] = frame / (tracks.calibration.fps or np.nan)  # the field's own times, if any, replace this
    return _rebuilt(tracks, [track_id], [rows[rows.frame != frame], moved], [outline])


def add_tracks(tracks: Tracks, missed: Tracks, first_id: int | None = None) -> Tracks:
    """Add tracks made from the same video, numbered from `first_id` or else from after the highest id."""
    ids = dict(zip(missed.table.track_id.unique(), _free_ids(tracks, first_id, len(missed)), strict=True))
    rows, outlines = _marked_copy(missed), _outline_of(missed, *ids)
    rows["track_id"], outlines["track_id"] = rows.track_id.map(ids), outlines.track_id.map(ids)
    return _rebuilt(tracks, [], [rows], [outlines])


def splice_track(tracks: Tracks, track_id: int, frame: int, tracked_again: Tracks) -> Tracks:
    """Replace a track's rows from `frame` on with those of the one track in `tracked_again`."""
    rows, outline = _rows_of(tracks, track_id), _outline_of(tracks, track_id)
    new_rows = _marked_copy(tracked_again)[tracked_again.table.frame >= frame]
    if new_rows.track_id.nunique() != 1:
        raise InputError(f"tracking again did not give one track from frame {frame} on: seed it with one point there")
    new_outline = _outline_of(tracked_again, new_rows.track_id.iloc[0])
    return _rebuilt(
        tracks,
        [track_id],
        [rows[rows.frame < frame], new_rows.assign(track_id=track_id)],
        [outline[outline.frame < frame], new_outline[new_outline.frame >= frame].assign(track_id=track_id)],
    )


def _rows_of(tracks: Tracks, track_id: int) -> pd.DataFrame:
    rows = tracks.table[tracks.table.track_id == track_id]
    if rows.empty:
        raise InputError(f"there is no track {track_id}: choose one from the table")
    return _with_marks(rows)


def _outline_of(tracks: Tracks, *track_ids: int) -> pd.DataFrame:
    if tracks.outlines is None or tracks.margins is not None:
        return tracks.table.loc[[], [*KEY, "x", "y"]]
    return tracks.outlines[tracks.outlines.track_id.isin(track_ids)].astype({"x": "float64", "y": "float64"})


def _with_marks(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(edited=rows.edited.eq(True) if "edited" in rows else False)


def _marked_copy(tracks: Tracks) -> pd.DataFrame:
    """Rows for other tracks to take in, whose own registration will say where they lie in the tissue."""
    return tracks.table.drop(columns=["x_tissue", "y_tissue"], errors="ignore").assign(edited=True)


def _free_ids(tracks: Tracks, first: int | None, count: int) -> range:
    used = tracks.table.track_id
    first = int(used.to_numpy().max(initial=-1)) + 1 if first is None else first
    if len(taken := used[used.between(first, first + count - 1)]):
        raise InputError(f"there is already a track {taken.iloc[0]}: choose another id")
    return range(first, first + count)


def _rebuilt(
    tracks: Tracks, without: list[int], rows: Iterable[pd.DataFrame] = (), outlines: Iterable[pd.DataFrame] = ()
) -> Tracks:
    """The tracks, less those of some ids, with other rows and outlines put in."""
    table = pd.concat([_with_marks(tracks.table[~tracks.table.track_id.isin(without)]), *rows], ignore_index=True)
    if tracks.margins is not None:
        return replace(tracks, table=table)
    kept = [] if tracks.outlines is None else [tracks.outlines[~tracks.outlines.track_id.isin(without)]]
    parts = [part for part in (*kept, *outlines) if len(part)]
    vertices = pd.concat(parts).sort_values(KEY, ignore_index=True) if parts else None
    return replace(tracks, table=table, outlines=vertices)
