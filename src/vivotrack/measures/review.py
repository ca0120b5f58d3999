"""Rank tracks by how much a second look at them could change the result."""

from itertools import pairwise

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.status import STATUSES as STORED_STATUSES
from vivotrack.core.tracks import COLUMN_TYPES, KEY, Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.result import Measures

STATUSES = SEEN, COVERED, OUT_OF_VIEW, LOST, HIDDEN = (*(name.replace("_", " ") for name in STORED_STATUSES), "hidden")

# The size of each sign at which a track becomes worth checking.
HIDDEN_SHARE = 0.2
LOW_CONFIDENCE = 0.5
JUMP_PX, JUMP_PER_BRISK = 3.0, 2.0  # a brisk change of step is one that 1% of all exceed
EDGE_SHARE = 0.1  # of the field's shorter side, or of the vessel: a cell may come or go this near to the end

_ROWS_AT_ONCE = 1_000_000


def worth_checking(tracks: Tracks, measures: Measures) -> pd.DataFrame:
    """`track_id, frame, x, y, kind, reason` for each doubt, the gravest first. The frame is the one to look at."""
    signs = [pd.concat(map(_unsure, tracks.parts())), _jumps(tracks)]
    if isinstance(measures, CellMeasures):
        unseen = tracks.table[~tracks.table.visible]
        signs += [_often(unseen, tracks.table, HIDDEN), _joined(tracks.table, measures), _cut_short(tracks, measures)]
    else:
        signs += map(pd.concat, zip(*(_unseen_points(part, tracks.field) for part in tracks.parts()), strict=True))
    doubts = pd.concat(signs).query("doubt >= 1").sort_values("doubt", ascending=False, kind="stable")
    return doubts.drop(columns="doubt").reset_index(drop=True)


def statuses(table: pd.DataFrame, field: FieldOfView | None) -> pd.Categorical:
    """Whether each row's point is seen and, if not, why. A column `status` may be stale or absent: `visible` rules."""
    codes = np.zeros(len(table), np.int8)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        unseen = start + np.flatnonzero(~table.visible.iloc[start : start + _ROWS_AT_ONCE].to_numpy(bool))
        codes[unseen] = _why_unseen(table.iloc[unseen], field)
    return pd.Categorical.from_codes(codes, STATUSES)


def _why_unseen(rows: pd.DataFrame, field: FieldOfView | None) -> Array:
    """Indices into `STATUSES`."""
    is_inside = True if field is None else field.contains(rows[["x", "y"]].to_numpy(float))
    by_place = np.where(is_inside, STATUSES.index(HIDDEN), STATUSES.index(OUT_OF_VIEW))
    if "status" not in rows:
        return by_place
    codes, names = pd.factorize(rows.status, use_na_sentinel=False)
    stated = pd.Index(STATUSES).get_indexer([str(name).replace("_", " ") for name in names])[codes]
    return np.where(stated > STATUSES.index(SEEN), stated, by_place)


def _signs(rows: pd.DataFrame, doubt: Array | pd.Series | float, kind: str, reason: str | list[str]) -> pd.DataFrame:
    return rows[["track_id", "frame", "x", "y"]].assign(doubt=np.asarray(doubt, float), kind=kind, reason=reason)


def _often(unseen: pd.DataFrame, table: pd.DataFrame, status: str) -> pd.DataFrame:
    """Targets that have one status in many of their rows, each at the first of these."""
    first = unseen.drop_duplicates("track_id")
    share = (unseen.track_id.value_counts() / table.track_id.value_counts()).loc[first.track_id]
    reasons = [f"{status} in {max(one, 0.01):.0%} of its frames" for one in share]
    return _signs(first, share / HIDDEN_SHARE, status, reasons)


def _unseen_points(table: pd.DataFrame, field: FieldOfView | None) -> list[pd.DataFrame]:
    """Any loss is grave. To leave the frame is no fault of the tracker's, so those points come last."""
    status = statuses(table, field)
    lost, covered, hidden, outside = (
        _often(table[status == name], table, name) for name in (LOST, COVERED, HIDDEN, OUT_OF_VIEW)
    )
    outside["doubt"] = outside.doubt.clip(upper=1)
    return [lost.assign(doubt=lost.doubt + 1 / HIDDEN_SHARE), covered, hidden, outside]


def _unsure(table: pd.DataFrame) -> pd.DataFrame:
    confidence = (
        table.loc[table.visible & table.confidence.notna(), ["track_id", "confidence"]].groupby("track_id").confidence
    )
    mean = confidence.mean()
    reasons = [f"a mean confidence of {one:.2f}" for one in mean]
    return _signs(table.loc[confidence.idxmin()], (1 - mean) / (1 - LOW_CONFIDENCE), "low confidence", reasons)


def _jumps(tracks: Tracks) -> pd.DataFrame:
    """Sudden changes of step that the other targets of the frame do not share."""
    ids, greatest, brisk = tracks.table.track_id.to_numpy(), [], []

    def greatest_of_each_track(size: pd.Series) -> pd.Series:
        return size[size.groupby(ids[size.index]).idxmax()]

    for rows in tracks.stretches(lead_frames=2):
        size = _changes_of_step(tracks.table[[*KEY, "x", "y", "visible"]].iloc[rows])
        greatest.append(greatest_of_each_track(size))
        brisk.append(size.quantile(0.99))
    size = greatest_of_each_track(pd.concat(greatest))
    usual = min(pd.Series(brisk).median(), size.quantile(0.8))  # or one wild track among few would set the standard
    reasons = [f"jumps by {one:.0f} px in one frame" for one in size]
    rows = tracks.table.iloc[size.index].astype(COLUMN_TYPES)
    return _signs(rows, size / max(JUMP_PX, JUMP_PER_BRISK * usual), "jump", reasons)


def _changes_of_step(table: pd.DataFrame) -> pd.Series:
    """In pixels, less the frame's median, for each row that ends three visible ones in a row."""
    seen = table.visible.to_numpy()
    is_next = (np.diff(table.track_id) == 0) & (np.diff(table.frame) == 1) & seen[1:] & seen[:-1]
    rows = 2 + np.flatnonzero(is_next[1:] & is_next[:-1])
    frames, size = table.frame.to_numpy()[rows], pd.Series(0.0, table.index[rows])
    is_shared = size.groupby(frames).transform("size") >= 3
    for axis in "xy":
        change = pd.Series(np.diff(table[axis], 2)[rows - 2], size.index)
        size = np.hypot(size, change - change.groupby(frames).transform("median") * is_shared)
    return size


def _joined(table: pd.DataFrame, measures: CellMeasures) -> pd.DataFrame:
    before = {later: earlier for ids in measures.members.values() for earlier, later in pairwise(ids)}
    starts = table.drop_duplicates("track_id")
    starts = starts[starts.track_id.isin(before)]
    return _signs(starts, 1.5, "joined", [f"taken to continue track {before[later]}" for later in starts.track_id])


def _cut_short(tracks: Tracks, measures: CellMeasures) -> pd.DataFrame:
    """Cells that vanish in the middle of the field, and of the clip."""
    ends = tracks.table[tracks.table.visible].drop_duplicates("track_id", keep="last")
    ends = ends[ends.track_id.isin([ids[-1] for ids in measures.members.values()])]
    if (field := tracks.field) is None:
        return _signs(ends, 0, "", "")
    pixels = ends[["x", "y"]].to_numpy()
    inset = np.minimum(pixels, (field.width, field.height) - pixels).min(axis=1) / min(field.width, field.height)
    along, last_frame = np.full(len(ends), np.inf), np.full(len(ends), field.frame_count - 1)
    for site in measures.sites:
        own = ends.track_id.isin([ids[-1] for ids in site.members.values()]).to_numpy()
        here = site.axis.coordinates(site.recording.positions(pixels[own])).real / site.axis.length
        along[own] = np.minimum(along[own], here)  # a cell is least far along the last segment that it entered
        last_frame[own] = np.flatnonzero((site.field or field).observed()).max(initial=0)
    is_early = (inset > EDGE_SHARE) & (along < 1 - EDGE_SHARE) & (ends.frame < 0.98 * last_frame)
    return _signs(ends, 2.0 * is_early, "early end", "ends in mid-field")
