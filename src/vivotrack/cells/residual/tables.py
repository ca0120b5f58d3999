"""From tracks in the strip to rows in the frames' own pixels."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.cells.residual.pieces import Piece, mean_of
from vivotrack.cells.residual.placement import smoothed_places
from vivotrack.cells.residual.strip import Strip
from vivotrack.cells.residual.vessel import Lumen, normals
from vivotrack.core.affine import each_mapped, mapped
from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView, Vessel

_ROW = np.dtype(
    [
        ("track_id", "i8"),
        ("frame", "i8"),
        ("x", "f8"),
        ("y", "f8"),
        ("visible", "?"),
        ("confidence", "f8"),
        ("radius_px", "f8"),
    ]
)
_CROWDING_DOUBT = 0.6  # the share of its confidence that a cell loses on top of another
_LEAST_FIT = 0.1  # a cell that explains less of the picture under it is only guessed at
_HIDDEN_CONFIDENCE = 0.1
_LEAVING_RADII, _LEAVING_STEPS = 1.5, 3  # a cell last seen this near the frame's edge has left


class Placing(NamedTuple):
    """The way from the strip to each frame: `poses` are `(T, 2, 3)` maps from the tissue."""

    strip: Strip
    plane_to_tissue: Array
    poses: Array

    def rows(self, track_id: int, track: Piece, frames: Array | None = None) -> Array:
        """A row for each frame. Between sightings the cell is hidden, on the straight line from one to the next."""
        seen = track.sightings
        frames = np.arange(seen["frame"][0], seen["frame"][-1] + 1) if frames is None else frames
        x, y, fit, overlap = (
            np.interp(frames, seen["frame"], values)
            for values in (*smoothed_places(track).T, seen["fit"], seen["overlap"])
        )
        tissue = mapped(self.plane_to_tissue, self.strip.to_plane(np.column_stack([x, y])))
        rows = np.empty(len(frames), _ROW)
        rows["track_id"], rows["frame"] = track_id, frames
        rows["x"], rows["y"] = each_mapped(self.poses[frames], tissue).T
        rows["visible"] = False
        rows["visible"][seen["frame"] - frames[0]] = seen["fit"] > _LEAST_FIT
        confidence = np.sqrt(fit * track.cellness) * (1 - _CROWDING_DOUBT * overlap)
        rows["confidence"] = confidence * np.where(rows["visible"], 1, _HIDDEN_CONFIDENCE)
        radius = mean_of(track.verdicts["radius"], track.verdicts["sittings"] * track.verdicts["cellness"] ** 2 + 1e-9)
        rows["radius_px"] = radius * np.sqrt(np.linalg.det(self.plane_to_tissue))
        return rows

    def clicked_rows(self, track_id: int, track: Piece, clicked_frame: int, field: FieldOfView) -> Array:
        """Rows from the click at the latest to the video's end, unless the cell was last seen on its way out."""
        first, last = track.sightings["frame"][[0, -1]]
        rows = self.rows(track_id, track, np.arange(min(clicked_frame, first), field.frame_count))
        followed = rows[rows["frame"] <= last]
        places = np.column_stack([followed["x"], followed["y"]])[-5:]
        step_px = np.hypot(*(places[-1] - places[0])) / max(len(places) - 1, 1)
        reach_px = max(_LEAVING_RADII * rows["radius_px"][0], _LEAVING_STEPS * step_px)
        return rows if field.contains(places[-1] + reach_px * np.array([[1, 1], [-1, -1]])).all() else followed


def unseen(clicks: pd.DataFrame, field: FieldOfView) -> list[Array]:
    """The rows of clicks that only blank frames follow."""
    return [
        np.array([(c.track_id, frame, c.x, c.y, False, 0, np.nan) for frame in range(c.frame, field.frame_count)], _ROW)
        for c in clicks.itertuples()
    ]


def joined(rows: list[Array]) -> pd.DataFrame:
    return pd.DataFrame(np.concatenate([np.empty(0, _ROW), *rows], dtype=_ROW))


def in_region(table: pd.DataFrame, field: FieldOfView) -> pd.DataFrame:
    """The rows that lie in the user's region, which moves with the tissue."""
    if field.region is None:
        return table
    table = table[field.region.contains(field.to_tissue(table[["x", "y"]].to_numpy(), table.frame.to_numpy()))]
    return table.assign(track_id=pd.factorize(table.track_id)[0])


def vessel_of(lumen: Lumen, plane_to_tissue: Array, field: FieldOfView, table: pd.DataFrame) -> Vessel | None:
    """The walls in tissue pixels, over the length that was analysed, running the way that the cells went."""
    offsets = normals(lumen.centreline) * lumen.half_width_px[:, None]
    walls = mapped(plane_to_tissue, np.stack([lumen.centreline - offsets, lumen.centreline + offsets]))
    analysed = field.contains(walls.mean(axis=0))
    if field.region is not None:
        analysed &= field.region.contains(walls.mean(axis=0))
    if analysed.sum() < 2:
        return None
    first, last = np.flatnonzero(analysed)[[0, -1]]
    walls, is_step = walls[:, first : last + 1], np.diff(table["track_id"].to_numpy()) == 0
    drift = [np.diff(table[axis].to_numpy()) @ is_step for axis in "xy"]
    return Vessel(walls if (walls[0, -1] - walls[0, 0]) @ drift >= 0 else walls[::-1, ::-1])
