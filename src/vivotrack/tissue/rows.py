"""A table of tracks that is filled in frame by frame."""

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import COLUMN_TYPES, KEY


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
        self._ids, self._counts = ids, frame_count - first_frames
        self._rows_of_frame_0 = np.cumsum(self._counts) - frame_count
        types = {name: kind for name, kind in (COLUMN_TYPES | more_types).items() if name not in KEY}
        self._columns = {name: np.empty(self._counts.sum(), kind) for name, kind in types.items()}

    def put(self, track_id: Array, frame: int | Array, **columns: Array) -> None:
        rows = self._rows_of_frame_0[np.searchsorted(self._ids, track_id)] + frame
        for name, values in columns.items():
            self._columns[name][rows] = values

    def table(self) -> pd.DataFrame:
        frames = np.arange(self._counts.sum()) - np.repeat(self._rows_of_frame_0, self._counts)
        keys = {"track_id": np.repeat(self._ids, self._counts), "frame": frames}
        return pd.DataFrame(keys | self._columns, copy=False)
