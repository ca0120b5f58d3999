"""Tracks as a table: ours, trackpy's, ImageJ Manual Tracking's and TrackMate's spots."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.core.errors import InputError
from vivotrack.core.tracks import Tracks
from vivotrack.core.units import micrometres, seconds
from vivotrack.formats.columns import numbers, refuse_cell, truths, whole_numbers
from vivotrack.formats.csv_writing import write_table
from vivotrack.formats.tables import read_table
from vivotrack.formats.tracks.found import Found


class Layout(NamedTuple):
    """A program's names for the four columns that tracks need, and the function that reads its tables."""

    track_id: str
    frame: str
    x: str
    y: str
    read: Callable[[pd.DataFrame, Layout], Found]
    first_frame: int = 0


def read(path: Path) -> Found:
    if path.is_dir():
        raise InputError(f"{path} holds no tracks.csv: give a results folder, or a file of tracks")
    table = read_table(path, [*(name for layout in LAYOUTS for name in layout[:4]), *_OPTIONAL])
    layout = max(LAYOUTS, key=lambda layout: sum(name in table for name in layout[:4]))
    if missing := [name for name in layout[:4] if name not in table]:
        raise InputError(
            f"{path.name} has no column {missing[0]}: give a table of track_id, frame, x and y, "
            "or one from Manual Tracking, TrackMate or trackpy"
        )
    return layout.read(table, layout)


def write(tracks: Tracks, path: Path) -> None:
    names = {"x": "x_um", "y": "y_um"} if tracks.unit == "um" else {}
    write_table(tracks.table.rename(columns=names), path, tracks.parts())


def _positions(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    positions = pd.DataFrame(
        {
            "track_id": whole_numbers(table, layout.track_id),
            "frame": whole_numbers(table, layout.frame) - layout.first_frame,
            "x": numbers(table, layout.x),
            "y": numbers(table, layout.y),
        }
    )
    for name, values in ((layout.x, positions.x), (layout.y, positions.y)):
        if not np.isfinite(values).all():
            refuse_cell(table, name, ~np.isfinite(values), "give a position, or delete the row")
    if (positions.frame < 0).any():
        refuse_cell(table, layout.frame, positions.frame < 0, f"count from {layout.first_frame}")
    return positions


def _with_every_column(table: pd.DataFrame, layout: Layout) -> Found:
    if "visible" in table:  # some programs give a hidden target a row with no position
        table = table[truths(table, "visible") | numbers(table, layout.x).notna()]
    table = _in_tracks(table, layout)
    rows = _positions(table, layout)
    for name in table.columns.drop([*layout[:4], *rows.columns, "column 1"], errors="ignore"):
        if name == "visible":
            rows[name] = truths(table, name)
        elif name in _OPTIONAL:
            rows[name] = numbers(table, name)
        else:
            rows[name] = _best_typed(table, name)
    return Found(rows, table.attrs["file"], "um" if layout.x == "x_um" else "px")


def _best_typed(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of unknown meaning as numbers, or else as true and false, or else as it is."""
    if table[name].dtype.kind != "O":
        return table[name]
    with suppress(InputError):
        numbers(table.head(100), name)  # spares a long column of words the full attempt
        return numbers(table, name)
    with suppress(InputError):
        return truths(table, name).where(table[name].notna())
    return table[name]


def _positions_only(table: pd.DataFrame, layout: Layout) -> Found:
    """Manual Tracking's own distances and velocities ignore gaps, so they are left behind."""
    return Found(_positions(table, layout), table.attrs["file"])


def _in_tracks(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """TrackMate lists the spots that are in no track too."""
    return table[numbers(table, layout.track_id).notna()] if "position_t" in table or "position_x" in table else table


def _trackmate_spots(table: pd.DataFrame, layout: Layout) -> Found:
    """From version 7, three more header rows follow the first, and the last of them has the units in brackets."""
    top = table.head(3)
    headers = top[~top[layout.x].astype(str).str.contains(r"\d") & ~top[layout.frame].astype(str).str.contains(r"\d")]
    units = {
        name: cell.strip("() ") for name in headers for cell in headers[name].dropna().astype(str) if cell[0] == "("
    }
    table = table.drop(headers.index)
    table = _in_tracks(table, layout)
    found = Found(_positions(table, layout), table.attrs["file"])
    if not units and "position_t" in table and not np.allclose(numbers(table, "position_t"), found.table.frame):
        units = {layout.x: "micron"}  # its times may be seconds or minutes, and are left out
        found.caveats.append(f"{found.source} states no units. It is calibrated, so its positions are taken as µm.")
    if not units:
        raise InputError(
            f"{found.source} does not say whether TrackMate measured in pixels or in µm: give the session's XML, or "
            "rename POSITION_X and POSITION_Y to X_PX and Y_PX or to X_UM and Y_UM, and give --fps"
        )
    if unit_um := micrometres(1, units.get(layout.x)):
        found.table[["x", "y"]] *= unit_um
        found.unit = "um"
    if unit_s := seconds(1, units.get("position_t")):
        found.table["time_s"] = numbers(table, "position_t") * unit_s
    return found


_OPTIONAL = ("visible", "confidence", "time_s", "position_t")
LAYOUTS = (
    Layout("track_id", "frame", "x", "y", _with_every_column),
    Layout("track_id", "frame", "x_um", "y_um", _with_every_column),
    Layout("track_id", "frame", "x_px", "y_px", _with_every_column),
    Layout("particle", "frame", "x", "y", _with_every_column),
    Layout("track_n", "slice_n", "x", "y", _positions_only, first_frame=1),
    Layout("track_id", "frame", "position_x", "position_y", _trackmate_spots),
)
