"""GEFF, the graph exchange file format, which is a zarr folder."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from geff.core_io import read_to_memory, write_arrays
from geff_spec import Axis, GeffMetadata

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import Tracks
from vivotrack.core.units import micrometres, seconds
from vivotrack.formats.tracks.found import Found, stated_calibration
from vivotrack.formats.tracks.graph import is_in_micrometres, spots_and_links, track_ids

_SOURCE = "the GEFF's metadata"
_OFF_GRID = 0.01  # of a frame interval


def read(path: Path) -> Found:
    graph = read_to_memory(next(path.glob("*.geff"), path))  # a zarr store may hold the graph beside its images
    metadata = graph["metadata"]
    columns = {name: _values(prop) for name, prop in graph["node_props"].items() if prop["values"].ndim == 1}
    time, x, y = _axes(metadata)
    spots = pd.DataFrame(index=graph["node_ids"].astype(np.int64))
    spots["frame"], spots["time_s"] = _frames_and_times(time, columns)
    (spots["x"], x_um), (spots["y"], y_um) = (_positions(axis, columns[axis.name]) for axis in (x, y))
    if "confidence" in columns:
        spots["confidence"] = columns["confidence"]
    id_names = [*map((metadata.track_node_props or {}).get, ("tracklet", "lineage")), "track_id"]
    labels = next((columns[name] for name in id_names if name in columns), np.full(len(spots), np.nan))
    spots["track_id"] = track_ids(spots, graph["edge_ids"].astype(np.int64), pd.to_numeric(labels, errors="coerce"))
    size_um = metadata.extra.get("vivotrack", {}).get("pixel_size_um") or (x_um, y_um)
    interval_s = None if seconds(1, time.unit) else seconds(time.scale, time.scaled_unit)
    unit: Any = "um" if micrometres(1, x.unit) else "px"
    return Found(spots, _SOURCE, unit, stated_calibration(size_um, interval_s, _SOURCE))


def write(tracks: Tracks, path: Path) -> None:
    spots, links = spots_and_links(tracks)
    fps, unit = tracks.calibration.fps, "micrometer" if is_in_micrometres(tracks) else "pixel"
    rate: dict[str, Any] = {"scale": 1 / fps, "scaled_unit": "second"} if fps else {}
    metadata = GeffMetadata(
        directed=True,
        axes=[
            Axis(name="t", type="time", unit="frame", **rate),
            *(Axis(name=name, type="space", unit=unit) for name in "yx"),
        ],
        node_props_metadata={},
        edge_props_metadata={},
        track_node_props={"tracklet": "track_id"},
        extra={"vivotrack": {"pixel_size_um": tracks.calibration.pixel_size_um}},
    )
    optional = [name for name in ("time_s", "confidence") if spots[name].notna().any()]
    columns = spots[["frame", "y", "x", "track_id", *optional]].rename(columns={"frame": "t"})
    properties: Any = {name: {"values": column.to_numpy(), "missing": None} for name, column in columns.items()}
    write_arrays(path, np.arange(len(spots), dtype=np.uint64), properties, links.astype(np.uint64), {}, metadata)


def _values(prop: Any) -> Array:
    values, missing = prop["values"], prop["missing"]
    return np.asarray(
        values if missing is None or values.dtype.kind not in "iuf" else np.where(missing, np.nan, values)
    )


def _axes(metadata: GeffMetadata) -> tuple[Axis, Axis, Axis]:
    """Time, x and y. Axes that are named otherwise are taken in image order, with x last."""
    times, space = ([axis for axis in metadata.axes or [] if axis.type == kind] for kind in ("time", "space"))
    if not times or len(space) < 2:
        raise ValueError("it does not declare one axis of time and two of space")
    hints = metadata.display_hints
    named = {axis.name.casefold().rpartition("_")[2]: axis for axis in space} | {axis.name: axis for axis in space}
    x_name, y_name = (hints.display_horizontal, hints.display_vertical) if hints else "xy"
    return times[0], named.get(x_name, space[-1]), named.get(y_name, space[-2])


def _positions(axis: Axis, values: Array) -> tuple[Array, float | None]:
    """Micrometres if the axis is in a unit of length; otherwise pixels, with their size if it has one."""
    if unit_um := micrometres(1, axis.unit):
        return values * (micrometres(axis.scale, axis.scaled_unit or axis.unit) or unit_um), None
    return values, micrometres(axis.scale, axis.scaled_unit)


def _frames_and_times(axis: Axis, columns: dict[str, Array]) -> tuple[Array, Array | float]:
    values, unit_s = columns[axis.name], seconds(1, axis.unit)
    times_s: Array | float = columns.get("time_s", np.nan)
    if unit_s is not None:
        times_s = values * (seconds(axis.scale, axis.scaled_unit or axis.unit) or unit_s)
    if (frames := columns.get("frame", columns.get("FRAME"))) is not None:
        return frames.astype(np.int64), times_s
    distinct, ranks = np.unique(values, return_inverse=True)
    counts_frames = unit_s is None and (values % 1 == 0).all()
    steps = values if counts_frames else values / np.diff(distinct.astype(float)).min(initial=np.inf)
    on_grid = np.abs(steps - np.rint(steps)).max(initial=0) < _OFF_GRID
    return np.rint(steps).astype(np.int64) if on_grid else ranks, times_s
