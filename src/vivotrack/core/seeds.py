"""The targets that the user has clicked."""

from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.core.limits import MAX_SEEDS

_GREATEST_EXACT = 2**53  # whole number that a float holds


def checked_seeds(seeds: Any, field: FieldOfView) -> pd.DataFrame:
    """Turn a table, or rows of `(x, y[, frame])`, into a table of `track_id, frame, x, y` that lies in the video.

    Seeds with no frame are in the first. Given ids are kept; the rest are numbered on from the highest.
    """
    table = _as_numbers(seeds)
    if len(table) > MAX_SEEDS:
        raise InputError(f"{len(table):,} seeds are past the limit of {MAX_SEEDS:,}: split them over several runs")
    table = table.fillna({"frame": 0})
    unnamed = table.track_id.isna()
    table.loc[unnamed, "track_id"] = np.arange(unnamed.sum()) + (0 if unnamed.all() else table.track_id.max() + 1)
    for name in ("track_id", "frame"):
        if (table[name] % 1 != 0).any() or (table[name].abs() > _GREATEST_EXACT).any():
            raise InputError(f"a seed's {name} is not a whole number of at most 15 digits: correct it")
    if len(late := table.frame[~table.frame.between(0, field.frame_count - 1)]):
        raise InputError(f"a seed is in frame {late.iloc[0]:g}: give a frame from 0 to {field.frame_count - 1}")
    table = table.astype({"track_id": "int64", "frame": "int64"})
    if len(twice := table.track_id[table.track_id.duplicated()]):
        raise InputError(f"track_id {twice.iloc[0]} is seeded twice: give each seed its own id")
    if len(outside := table[~field.contains(table[["x", "y"]].to_numpy())]):
        x, y = outside[["x", "y"]].iloc[0]
        raise InputError(
            f"the seed at {x:g},{y:g} lies outside the frame: "
            f"give x from 0 to {field.width - 1} and y from 0 to {field.height - 1}"
        )
    return table


def _as_numbers(seeds: Any) -> pd.DataFrame:
    advice = "give a table of numbers with the columns x and y, or rows of (x, y) or (x, y, frame)"
    try:
        table = pd.DataFrame(seeds)
        if list(table.columns) in ([], [0, 1], [0, 1, 2]):
            table = table.reindex(columns=[0, 1, 2]).set_axis(["x", "y", "frame"], axis="columns")
        table = table.rename(columns=lambda name: str(name).strip().lower())
        table = table.reindex(columns=["track_id", "frame", "x", "y"]).astype("float64")
    except (TypeError, ValueError) as error:
        raise InputError(f"the seeds cannot be read: {advice}") from error
    if table[["x", "y"]].isna().any(axis=None):
        raise InputError(f"a seed has no x or no y: {advice}")
    return table.reset_index(drop=True)
