"""Seeds from a table, or from ImageJ."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.formats.columns import numbers, refuse_cell
from vivotrack.formats.rois import ROI_ENDINGS, read_roi_seeds
from vivotrack.formats.tables import read_table
from vivotrack.video import Clip, VideoOptions

_SPELLINGS = {
    "x": ("x_px", "x_pixels", "x", "xm", "x_um"),
    "y": ("y_px", "y_pixels", "y", "ym", "y_um"),
    "frame": ("frame", "slice"),
    "track_id": ("track_id", "track", "id"),
}
_IMAGEJ_MEASURES = {"Slice", "Area", "Mean", "XM", "Counter"}
_ROUNDING = 6e-4  # ImageJ writes three decimals


def read_seeds(path: str | Path, video: Clip | str | Path | None = None, **video_options: Any) -> pd.DataFrame:
    """Read `x, y` in pixels, with `frame` and `track_id` where given, from a table or from ImageJ's ROIs.

    Parameters
    ----------
    path
        A table of `x, y` in pixels or `x_um, y_um`, an ImageJ results table, or a `.roi` or `RoiSet.zip`.
    video
        What the seeds were marked on, opened or as a path with the keywords of `open_video`. It gives the size of a
        pixel, the channels and Z planes that ImageJ counts through, and the frame at which a stretch starts.
    """
    path = Path(path).expanduser()

    def clip() -> Clip | None:  # a plain table needs none
        return Clip(video, VideoOptions(**video_options)) if isinstance(video, str | Path) else video

    if path.suffix.lower() in ROI_ENDINGS:
        marked = clip()
        return _in_stretch(read_roi_seeds(path, marked.stored_planes if marked else (1, 1)), marked, path)
    table = read_table(path, [*(name for names in _SPELLINGS.values() for name in names), "area"])
    found = {ours: next((name for name in names if name in table), None) for ours, names in _SPELLINGS.items()}
    if not (found["x"] and found["y"]):
        raise InputError(f"{path.name} has no columns x and y: put those names above the seeds' positions in pixels")
    seeds = pd.DataFrame({ours: numbers(table, name) for ours, name in found.items() if name})
    for axis in ("x", "y"):
        if seeds[axis].isna().any():
            refuse_cell(table, str(found[axis]), seeds[axis].isna(), "fill it in, or delete the row")
    is_from_imagej, in_um = _is_from_imagej(table), [found["x"] == "x_um", found["y"] == "y_um"]
    marked = clip() if is_from_imagej or any(in_um) else None
    if any(in_um):
        if not (size_um := marked and marked.calibration.pixel_size_um):
            raise InputError(f"{path.name} is in micrometres, and the video has no scale: give --pixel-size")
        seeds[["x", "y"]] /= np.where(in_um, size_um, 1)
    elif is_from_imagej and found["x"] in ("x", "xm") and "x_um" not in table:
        seeds[["x", "y"]] /= _imagej_pixel(table, seeds[["x", "y"]].to_numpy(), marked)
    if is_from_imagej and "frame" in seeds:
        seeds = _in_stretch(seeds.assign(frame=seeds.frame - 1), marked, path)
    return seeds.reset_index(drop=True)


def _is_from_imagej(table: pd.DataFrame) -> bool:
    """ImageJ writes X and Y in capitals, beside its measures or its row numbers from 1, and never a frame 0."""
    if "slice" in table and "frame" not in table:
        return True
    numbered = "column 1" in table and table["column 1"].head(1).tolist() == [1]
    header = set(table.attrs["header"])
    has_its_look = any(name.startswith("X") for name in header) and bool(numbered or header & _IMAGEJ_MEASURES)
    return has_its_look and ("frame" not in table or ("Frame" in header and numbers(table, "frame").min() >= 1))


def _imagej_pixel(table: pd.DataFrame, places: Array, video: Clip | None) -> Array:
    """A pixel's sides in the table's unit, which is the image's but is not stated.

    Only the right unit puts every place in the frame, and makes whole pixels of the areas or else of the places.
    """
    areas = numbers(table, "area").fillna(0).to_numpy() if "area" in table else np.zeros(1)

    def is_whole(sides: Array) -> bool:
        values, step = (areas, sides.prod()) if areas.any() else (places, sides)
        return bool((np.abs(values - step * np.rint(values / step)) < np.minimum(_ROUNDING, step / 8)).all())

    pixels, remedy = np.ones(2), "rename X and Y to x_px and y_px or to x_um and y_um, or save the ROIs instead"
    sizes_um = {video.stored_pixel_size_um, video.calibration.pixel_size_um} - {None, (1, 1)} if video else ()
    if video is None or not sizes_um or not len(places):
        if areas.any() and not is_whole(pixels):
            raise InputError(f"{table.attrs['file']} has areas that are not in pixels: give --pixel-size")
        return pixels
    units, field = [pixels, *map(np.array, sizes_um)], FieldOfView.of(video)
    fitting = [sides for sides in units if field.contains(places / sides).all()]
    if len(fitting) > 1:
        fitting = list(filter(is_whole, fitting))
    if len(fitting) != 1:
        raise InputError(f"{table.attrs['file']} does not show whether ImageJ measured in pixels or in µm: {remedy}")
    return fitting[0]


def _in_stretch(seeds: pd.DataFrame, video: Clip | None, path: Path) -> pd.DataFrame:
    """ImageJ counts the file's frames, of which the video may be a stretch. A seed with no frame is in its first."""
    first = video.first_frame if video else 0
    if first and len(early := seeds.frame[seeds.frame < first]):
        raise InputError(
            f"{path.name} has a mark in the file's frame {early.iloc[0]:g}, before the stretch that starts at {first}: "
            "start earlier, or mark the targets within the stretch"
        )
    return seeds.assign(frame=(seeds.frame - first).fillna(0))
