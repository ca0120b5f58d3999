"""Seeds from a table, or from ImageJ."""

from pathlib import Path
from typing import Any

import pandas as pd

from vivotrack.core.errors import InputError
from vivotrack.formats.columns import numbers, refuse_cell
from vivotrack.formats.rois import ROI_ENDINGS, read_roi_seeds
from vivotrack.formats.tables import read_table
from vivotrack.video import Clip, VideoOptions

_SPELLINGS = {
    "x": ("x", "x_px", "x_pixels", "xm"),
    "y": ("y", "y_px", "y_pixels", "ym"),
    "frame": ("frame", "slice"),
    "track_id": ("track_id", "track", "id"),
}
_IMAGEJ_MEASURES = {"Slice", "Area", "Mean", "XM", "Counter"}


def read_seeds(path: str | Path, video: Clip | Path | None = None, **video_options: Any) -> pd.DataFrame:
    """Read `x, y` in pixels, with `frame` and `track_id` where given, from a table or from ImageJ's ROIs.

    An ImageJ results table is known by its other columns, and its slices count from 1.

    Parameters
    ----------
    video
        What ROIs were drawn on, opened or as a path with the keywords of `open_video`. ImageJ counts through channels
        and Z planes as well as frames, so without it the video is taken to have one of each.
    """
    path = Path(path)
    if path.suffix.lower() in ROI_ENDINGS:
        if isinstance(video, Path):
            video = Clip(video, VideoOptions(**video_options))
        return read_roi_seeds(path, (1, 1) if video is None else video.stored_planes)
    table = read_table(path, [name for names in _SPELLINGS.values() for name in names])
    found = {ours: next((name for name in names if name in table), None) for ours, names in _SPELLINGS.items()}
    if not (found["x"] and found["y"]):
        raise InputError(f"{path.name} has no columns x and y: put those names above the seeds' positions in pixels")
    seeds = pd.DataFrame({ours: numbers(table, name) for ours, name in found.items() if name})
    for axis in ("x", "y"):
        if seeds[axis].isna().any():
            refuse_cell(table, str(found[axis]), seeds[axis].isna(), "fill it in, or delete the row")
    if "frame" in seeds and _is_from_imagej(table):
        seeds["frame"] -= 1
    return seeds.reset_index(drop=True)


def _is_from_imagej(table: pd.DataFrame) -> bool:
    """ImageJ writes X and Y in capitals, beside its measures or its row numbers from 1, and never a frame 0."""
    if "frame" not in table:  # but a slice
        return True
    numbered = "column 1" in table and table["column 1"].head(1).tolist() == [1]
    header = set(table.attrs["header"])
    has_its_look = "Frame" in header and header & {"X", "XM"} and (numbered or header & _IMAGEJ_MEASURES)
    return bool(has_its_look and numbers(table, "frame").min() >= 1)
