"""From sightings on the tissue to a row for every frame of each track, in the frames' own pixels."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.core.affine import each_mapped, inverses
from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.runs import spans

SIGHTING = np.dtype(
    [
        ("track_id", "i8"),
        ("frame", "i8"),
        ("place", "f8", 2),  # on the tissue
        ("visible", "?"),
        ("confidence", "f4"),
        ("radius_px", "f4"),
    ]
)
UNSEEN = np.empty(0, SIGHTING)
_HIDDEN_CONFIDENCE = 0.1  # of that at the sightings round it
_LEAVING_RADII, _LEAVING_STEPS = 1.5, 3  # a cell last seen this near the frame's edge has left


class Followed(NamedTuple):
    """What a tracker makes of one view: each track's sightings, notes for the user, and how well it could link."""

    tracks: list[Array]
    notes: tuple[str, ...] = ()
    unlinked_share: float | None = None


def table(tracks: list[Array], clicks: pd.DataFrame, field: FieldOfView) -> pd.DataFrame:
    """From each track's sightings: the clicked cells under their ids, or else every cell while it is in the region."""
    if not clicks.empty:
        return _filled(_of_clicks(clicks, tracks, field), field)
    if field.region is not None:
        tracks = [inside for seen in tracks if len(inside := seen[field.region.contains(seen["place"])])]
    sightings = np.concatenate([UNSEEN, *tracks])
    sightings["track_id"] = np.repeat(np.arange(len(tracks)), [*map(len, tracks)])
    rows = _filled(sightings, field)
    if any(view.returns_to is not None for view in field.views):  # a cell has no place while the stage is away
        positions = pd.Series(field.position_in(rows.frame.to_numpy()))
        rows = rows[positions == positions.groupby(rows.track_id).transform("first")].reset_index(drop=True)
    return rows


def _filled(sightings: Array, field: FieldOfView) -> pd.DataFrame:
    """The sightings stand track by track. Between two, a cell is hidden, on the straight line from one to the next."""
    ids, frames = sightings["track_id"], sightings["frame"]
    counts = np.append(np.where(np.diff(ids) == 0, np.diff(frames), 1), 1)[: len(ids)]  # of the rows from each on
    frames, at = spans(frames, counts), np.cumsum(counts) - counts

    def between(values: Array) -> Array:
        return np.interp(np.arange(len(frames)), at, values) if len(at) else np.empty(0)

    places, visible = np.column_stack([between(axis) for axis in sightings["place"].T]), np.zeros(len(frames), bool)
    if field.image_to_tissue is not None:
        places = each_mapped(inverses(field.image_to_tissue)[frames], places)
    visible[at] = sightings["visible"]
    return pd.DataFrame(
        {
            "track_id": np.repeat(ids, counts),
            "frame": frames,
            "x": places[:, 0],
            "y": places[:, 1],
            "visible": visible,
            "confidence": between(sightings["confidence"]) * np.where(visible, 1, _HIDDEN_CONFIDENCE),
            "radius_px": between(sightings["radius_px"]),
        }
    )


def _of_clicks(clicks: pd.DataFrame, followed: list[Array], field: FieldOfView) -> Array:
    """Each click's sightings under its id, from its frame at the latest to its view's end, unless its cell left.

    A click whose cell was never seen has none, and stays hidden where it was made.
    """
    tracks = []
    for click, seen in zip(clicks.itertuples(), followed, strict=True):
        if not len(seen):
            place = field.to_tissue(np.array([[click.x, click.y]]), np.array([click.frame]))[0]
            seen = np.array([(0, click.frame, place, False, 0, np.nan)], SIGHTING)
        track = np.concatenate([seen[:1], seen, seen[-1:]])
        track["track_id"], track["visible"][[0, -1]] = click.track_id, False
        last_frame = next((view.stop for view in field.views if view.stop > click.frame), field.frame_count) - 1
        track["frame"][[0, -1]] = click.frame, last_frame
        is_lost = seen["frame"][-1] < last_frame and not _has_left(seen, field)
        tracks.append(track[int(click.frame >= seen["frame"][0]) : None if is_lost else -1])
    return np.concatenate(tracks)


def _has_left(seen: Array, field: FieldOfView) -> bool:
    earlier, last = seen[-5:][[0, -1]]
    step_px = np.hypot(*(last["place"] - earlier["place"])) / max(last["frame"] - earlier["frame"], 1)
    reach_px = max(_LEAVING_RADII * last["radius_px"], _LEAVING_STEPS * step_px)
    corners = field.to_image(last["place"], last["frame"]) + reach_px * np.array([[1, 1], [-1, -1]])
    return bool(np.isfinite(last["radius_px"]) and not field.contains(corners).all())
