"""The result of every tracker, and the input of every measure."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.calibration import Calibration
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.core.provenance import Provenance
from vivotrack.core.runs import run_starts, spans

KEY = ["track_id", "frame"]
COLUMN_TYPES = {
    "track_id": "int64",
    "frame": "int64",
    "x": "float64",
    "y": "float64",
    "visible": "bool",
    "confidence": "float64",
}
COMPACT_TYPES = {name: kind.replace("64", "32") for name, kind in COLUMN_TYPES.items()} | {"track_id": "int16"}
"""A table that comes with all of these keeps them, as one of many millions of rows does."""
IN_SPACE = ["x_mm", "y_mm", "z_mm"]
DEPTH_COLUMNS = [*IN_SPACE, "z_sd_mm", "x_right", "y_right", "disparity_px"]
"""What the second eye measured, which no longer holds once a point is moved."""
LABEL = "label_intensity"
"""The column of a cell's brightness in another channel, over that round it."""
_ROWS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """One row per track and frame, with what is known of the recording.

    The table is checked and sorted once, here. `time_s`, and `x_tissue` and `y_tissue` for registered frames, are
    derived from `field`, so `dataclasses.replace(tracks, table=edited)` keeps them true.

    Attributes
    ----------
    table
        `track_id, frame, x, y, visible, confidence, time_s`, then whatever else is known, such as `radius_px`.
        Only the first four need be given. Confidence runs from 0 to 1; unknown values are NaN.
        Points on tissue with over two million rows are held in 32 bits or fewer here; `to_dataframe` always gives 64.
    field
        The frame's size, the frames' times, the tissue's motion and the vessel. None for imported tracks.
    outlines
        `track_id, frame, x, y`: one row per vertex, in order round the cell, from methods that follow an outline.
        Margins drawn on tissue are numbered apart from the tracks, and have a further column `visible`.
    unit
        Of `x` and `y`. Only imported tracks with no scale to be had are in micrometres.
    notes
        Sentences that the user should read beside the result, such as that the cell size was estimated.
    provenance
        What a tracker of cells decided for itself. None for imported tracks and for tissue.
    """

    table: pd.DataFrame
    calibration: Calibration = Calibration()  # noqa: RUF009  (frozen)
    field: FieldOfView | None = None
    outlines: pd.DataFrame | None = None
    unit: Literal["px", "um"] = "px"
    notes: tuple[str, ...] = ()
    provenance: Provenance | None = None

    def __post_init__(self) -> None:
        table = _checked(self.table)
        frames = table.frame.to_numpy()
        if self.field is not None and len(frames) and frames.max() >= self.field.frame_count:
            raise InputError(
                f"the tracks reach frame {frames.max()}, but the video has {self.field.frame_count} frames: "
                "give the video that they were made from"
            )
        if self.field is not None and self.field.times_s is not None:
            table["time_s"] = pd.Series(self.field.times_s.astype(table.x.dtype)[frames], copy=False)
        elif "time_s" not in table or table.time_s.isna().all():
            times_s = np.divide(frames, self.calibration.fps or np.nan, dtype=table.x.dtype)
            table["time_s"] = pd.Series(times_s, copy=False)
        if self.field is not None and self.field.image_to_tissue is not None:
            table["x_tissue"], table["y_tissue"] = self.field.to_tissue(table[["x", "y"]].to_numpy(), frames).T
        first = [*COLUMN_TYPES, "time_s"]
        object.__setattr__(self, "table", table[first + [name for name in table if name not in first]])

    def __len__(self) -> int:
        """The number of tracks."""
        return len(self.bounds) - 1

    def __repr__(self) -> str:
        return f"<Tracks: {len(self)} tracks in {len(self.table)} rows>"

    def _repr_html_(self) -> str:
        return f"<p>{len(self):,} tracks in {len(self.table):,} rows</p>{self.table.to_html(max_rows=8, index=False)}"

    @property
    def margins(self) -> pd.DataFrame | None:
        """The outlines, if they are margins on tissue and so belong to no track."""
        return self.outlines if self.outlines is not None and "visible" in self.outlines else None

    def digest(self) -> str:
        """Changes when a row is moved, hidden, added or deleted, but not when the table is merely saved and opened.

        Stored results hold such digests, so the recipe must never change.
        """
        total = hashlib.sha256()
        for part in self.parts():
            total.update(part[[*KEY, "x", "y", "visible"]].to_numpy("<f8").round(6).tobytes())
        return total.hexdigest()

    def to_dataframe(self) -> pd.DataFrame:
        """A copy of the table, sorted by track and frame."""
        return self._widened(self.table).copy()

    @cached_property
    def bounds(self) -> Array:
        """Each track's first row, then the number of rows."""
        return np.append(run_starts(self.table.track_id.to_numpy()), len(self.table))

    def parts(self) -> Iterator[pd.DataFrame]:
        """The rows of `to_dataframe`, some whole tracks at a time, which takes little memory. There is at least one."""
        starts = np.unique(self.bounds[np.searchsorted(self.bounds, range(0, len(self.table), _ROWS_AT_ONCE))])
        for start, stop in pairwise([0, *starts[(starts > 0) & (starts < len(self.table))], len(self.table)]):
            yield self._widened(self.table.iloc[start:stop])

    def stretches(self, lead_frames: int = 0) -> Iterator[Array]:
        """The numbers of all rows, some whole frames at a time, each stretch with so many frames of the one before."""
        frames = self.table.frame.to_numpy()
        edges = np.linspace(0, int(frames.max(initial=0)) + 1, 2 + len(frames) // _ROWS_AT_ONCE).astype(int)
        for start, stop in pairwise(np.unique(edges).tolist()):
            first, last = (_first_rows_from(frame, frames, self.bounds) for frame in (start - lead_frames, stop))
            yield spans(first, last - first)

    def _widened(self, rows: pd.DataFrame) -> pd.DataFrame:
        if not _is_compact(rows):
            return rows
        rows = rows.astype(COLUMN_TYPES | {"time_s": "float64"})
        if self.field is None or self.field.times_s is None:
            return rows
        return rows.assign(time_s=self.field.times_s[rows.frame.to_numpy()])


def _first_rows_from(frame: int, frames: Array, bounds: Array) -> Array:
    """Each track's first row in or after a frame, or the row after its last, by bisection of all tracks at once."""
    low, high = bounds[:-1], bounds[1:]
    while (is_open := low < high).any():
        middle = (low + high) // 2
        is_early = is_open & (frames.take(middle, mode="clip") < frame)
        low, high = np.where(is_early, middle + 1, low), np.where(is_early, high, middle)
    return low


def _is_compact(table: pd.DataFrame) -> bool:
    return all(table[name].dtype == kind for name, kind in COMPACT_TYPES.items())


def _is_sorted(table: pd.DataFrame) -> bool:
    """Whether the keys rise strictly."""
    ids, frames = (table[name].to_numpy() for name in KEY)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        track_step, frame_step = (np.diff(key[start : start + _ROWS_AT_ONCE + 1]) for key in (ids, frames))
        if not ((track_step > 0) | ((track_step == 0) & (frame_step > 0))).all():
            return False
    return True


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    """A sorted copy with every standard column in its type."""
    if missing := [name for name in (*KEY, "x", "y") if name not in table]:
        raise InputError(f"the tracks have no column {missing[0]}: they need track_id, frame, x and y")
    defaults = {"visible": True, "confidence": np.nan}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    types = COMPACT_TYPES if _is_compact(table) else COLUMN_TYPES
    if wrong := {name: kind for name, kind in types.items() if table[name].dtype != kind}:
        table = table.astype(wrong)
    if not all(np.isfinite(table[axis].to_numpy()).all() for axis in "xy"):
        raise InputError("a track has a row with no position: fill in x and y, or delete the row")
    if table["frame"].to_numpy().min(initial=0) < 0:
        raise InputError("a track has a negative frame: frames count from 0")
    if not _is_sorted(table):
        table = table.sort_values(KEY)
        if len(twice := table.loc[table.duplicated(KEY), KEY]):
            raise InputError("track {} has two rows in frame {}: delete one".format(*twice.iloc[0]))
    return table.reset_index(drop=True)
