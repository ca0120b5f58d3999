"""The targets that the user has clicked."""

from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.core.limits import MAX_SEEDS, MAX_WHOLE_NUMBER

_COLUMNS = ["track_id", "frame", "x", "y"]


def checked_seeds(seeds: Any, field: FieldOfView, noun: str = "seed") -> pd.DataFrame:
    """Turn a table, or rows of `(x, y[, frame])`, into a table of `track_id, frame, x, y` that lies in the video.

    Seeds with no frame are in the first. Given ids are kept; the rest are numbered on from the highest.
    """
    track_ids, frames, x, y = as_numbers(seeds, noun).T
    if len(x) > MAX_SEEDS:
        raise InputError(f"{len(x):,} {noun}s are past the limit of {MAX_SEEDS:,}: split them over several runs")
    frames[np.isnan(frames)] = 0
    unnamed = np.isnan(track_ids)
    track_ids[unnamed] = np.arange(unnamed.sum()) + (0 if unnamed.all() else np.nanmax(track_ids) + 1)
    for name, values in {"track_id": track_ids, "frame": frames}.items():
        if (np.abs(values) > MAX_WHOLE_NUMBER).any() or (values % 1 != 0).any():
            raise InputError(f"one {noun}'s {name} is not a whole number of at most 15 digits: correct it")
    if len(late := frames[(frames < 0) | (frames >= field.frame_count)]):
        raise InputError(f"one {noun} is in frame {late[0]:g}: give a frame from 0 to {field.frame_count - 1}")
    if len(twice := track_ids[pd.Index(track_ids).duplicated()]):
        raise InputError(f"track_id {twice[0]:.0f} is seeded twice: give each seed its own id")
    field.check_inside(np.column_stack([x, y]), f"{noun} at")
    return pd.DataFrame({"track_id": track_ids.astype(np.int64), "frame": frames.astype(np.int64), "x": x, "y": y})


def as_numbers(seeds: Any, noun: str) -> Array:
    """A new array of `_COLUMNS`, with NaN for what is not given."""
    advice = "give a table of numbers with the columns x and y, or rows of (x, y) or (x, y, frame)"
    try:
        table = pd.DataFrame(seeds)
        is_unnamed = list(table.columns) in ([], [0, 1], [0, 1, 2])
        names = ["x", "y", "frame"][: table.shape[1]] if is_unnamed else [str(name).strip().lower() for name in table]
        numbers = table.set_axis(names, axis="columns").reindex(columns=_COLUMNS).to_numpy(float, True, np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {noun}s cannot be read: {advice}") from error
    if np.isnan(numbers[:, 2:]).any():
        raise InputError(f"one {noun} has no x or no y: {advice}")
    return np.asarray(numbers)
