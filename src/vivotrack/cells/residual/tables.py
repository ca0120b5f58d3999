"""From pieces in the strip to rows in the frames' own pixels."""

import numpy as np
import pandas as pd

from vivotrack.cells.residual.linking import cellness
from vivotrack.cells.residual.log import Piece
from vivotrack.cells.residual.strip import Strip, mapped
from vivotrack.cells.residual.vessel import Lumen, normals
from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView, Vessel

_COLUMNS = ["track_id", "frame", "x", "y", "visible", "confidence", "radius_px"]
_CROWDING_DOUBT = 0.6  # the share of its confidence that a cell loses on top of another
_LEAST_FIT = 0.1  # a cell that explains less of the picture under it is only guessed at
_HIDDEN_CONFIDENCE = 0.1
_EDGE_RADII = 3.0  # a cell last seen this near the frame's edge, or heading there faster, has left


def rows_of(track_id: int, piece: Piece, strip: Strip, to_tissue: Array, poses: Array, frames: range) -> pd.DataFrame:
    """A row for each of the frames. Between sightings the cell is hidden, on the straight line from one to the next."""
    seen, numbers = piece.rows[piece.rows["seen"]], np.array(frames)
    places = np.column_stack([np.interp(numbers, seen["frame"], axis) for axis in seen["place"].T])
    tissue = mapped(to_tissue, strip.to_plane(places))
    x, y = (np.einsum("nij,nj->ni", poses[numbers, :, :2], tissue) + poses[numbers, :, 2]).T
    fit, overlap = (np.interp(numbers, seen["frame"], seen[name]) for name in ("fit", "overlap"))
    visible = np.isin(numbers, seen["frame"]) & (fit > _LEAST_FIT)
    confidence = np.sqrt(fit * cellness(piece)) * (1 - _CROWDING_DOUBT * overlap)
    verdicts = piece.verdicts
    radius = np.average(verdicts["radius"], weights=verdicts["sittings"] * verdicts["cellness"] ** 2 + 1e-9)
    radius_px = radius * np.sqrt(np.linalg.det(to_tissue))
    values = (
        track_id,
        numbers,
        x,
        y,
        visible,
        np.where(visible, confidence, _HIDDEN_CONFIDENCE * confidence),
        radius_px,
    )
    return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))


def unseen_rows(seed: pd.Series, frame_count: int) -> pd.DataFrame:
    """The rows of a click that only blank frames follow."""
    values = (seed.track_id, np.arange(seed.frame, frame_count), seed.x, seed.y, False, 0.0, np.nan)
    return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))


def until_it_leaves(rows: pd.DataFrame, field: FieldOfView) -> pd.DataFrame:
    """A clicked cell's rows, less the hidden ones at their end if it was last seen on its way out of the field."""
    seen = rows[rows.visible]
    if len(seen) < 2:
        return rows
    places = seen[["x", "y"]].to_numpy()[-5:]
    reach_px = _EDGE_RADII * max(rows.radius_px.iloc[0] / 2, np.hypot(*np.diff(places, axis=0).T).mean())
    has_left = not field.contains(places[-1] + reach_px * np.array([[1, 1], [-1, -1]])).all()
    return rows.loc[: seen.index[-1]] if has_left else rows


def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_COLUMNS, dtype=float)


def vessel_of(lumen: Lumen, to_tissue: Array, field: FieldOfView, drift: Array) -> Vessel | None:
    """The walls in tissue pixels, over the length that was analysed, running the way that the cells drift."""
    offsets = normals(lumen.centreline) * lumen.half_width_px[:, None]
    walls = mapped(to_tissue, np.stack([lumen.centreline - offsets, lumen.centreline + offsets]))
    analysed = field.contains(walls.mean(axis=0))
    if field.region is not None:
        analysed &= field.region.contains(walls.mean(axis=0))
    if analysed.sum() < 2:
        return None
    first, last = np.flatnonzero(analysed)[[0, -1]]
    walls = walls[:, first : last + 1]
    return Vessel(walls if (walls[0, -1] - walls[0, 0]) @ drift >= 0 else walls[::-1, ::-1])
