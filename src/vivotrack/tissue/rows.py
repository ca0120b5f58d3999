"""A table of tracks that is filled in frame by frame."""

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.limits import MAX_SEEDS
from vivotrack.core.tracks import COLUMN_TYPES, COMPACT_TYPES

_MOST_WIDE_ROWS = 2_000_000


class Rows:
    """Each track's rows from its first frame to the video's last, laid out in order, since sorting would copy them.

    Parameters
    ----------
    ids
        In rising order.
    more_types
        The type of each column beyond the standard ones.
    """

    def __init__(self, ids: Array, first_frames: Array, frame_count: int, **more_types: str) -> None:
        self._ids, counts = ids, frame_count - first_frames
        self._rows_of_frame_0 = np.cumsum(counts) - frame_count
        is_compact = counts.sum() > _MOST_WIDE_ROWS and abs(ids).max() <= MAX_SEEDS
        types = (COMPACT_TYPES if is_compact else COLUMN_TYPES) | more_types
        self._columns = {name: np.empty(counts.sum(), kind) for name, kind in types.items()}
        for track_id, first, row in zip(ids, first_frames, self._rows_of_frame_0, strict=True):
            rows = slice(row + first, row + frame_count)
            self._columns["track_id"][rows], self._columns["frame"][rows] = track_id, np.arange(first, frame_count)

    def put(self, track_id: Array, frame: int | Array, **columns: Array) -> None:
        rows = self._rows_of_frame_0[np.searchsorted(self._ids, track_id)] + frame
        for name, values in columns.items():
            self._columns[name][rows] = values

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._columns, copy=False)
