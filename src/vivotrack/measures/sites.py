"""Share the rows of tracks out among the vessels of each view."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView, Vessel
from vivotrack.core.tracks import Tracks
from vivotrack.measures.definitions import CellDefinitions

_WALL_SLACK = 0.05  # of a vessel's width; a cell on the wall is in the vessel
_NO_VESSEL = -1


def sites_of(
    tracks: Tracks, pixels: Array, definitions: CellDefinitions
) -> Iterator[tuple[FieldOfView | None, Array | slice, bool]]:
    """Each site's own field and rows, and whether it stands for the tracks that enter none of a view's vessels."""
    if (field := tracks.field) is None or not field.views:
        yield field, slice(None), False
        return
    frames, ids = tracks.table.frame.to_numpy(), tracks.table.track_id.to_numpy()
    middles = pd.Series(frames).groupby(ids).transform("median").to_numpy()
    view_of = np.maximum(np.searchsorted([view.start for view in field.views], middles, "right") - 1, 0)
    for index, view in enumerate(field.views):
        vessels = [_stretch(vessel, definitions, tracks.calibration.pixel_size_um) for vessel in view.vessels]
        rows, vessel_of = view_of == index, np.full(len(ids), _NO_VESSEL)
        vessel_of[rows] = _vessel_of(vessels, ids[rows], pixels[rows])
        for number, vessel in enumerate(vessels):
            yield replace(field, views=(view._replace(vessels=(vessel,)),)), vessel_of == number, False
        rows &= ~np.isin(ids, ids[vessel_of != _NO_VESSEL])
        if not vessels or rows.any():
            yield replace(field, views=(view._replace(vessels=()),)), rows, bool(vessels)


def _stretch(vessel: Vessel, definitions: CellDefinitions, pixel_size_um: tuple[float, float] | None) -> Vessel:
    """The part of the vessel that is to be analysed, as far as it is that long."""
    wanted_um, start_um = definitions.stretch_um, definitions.stretch_start_um
    if pixel_size_um is None or (wanted_um is None and start_um is None):
        return vessel
    along_um = np.r_[0, np.cumsum(np.hypot(*np.diff(vessel.centreline * pixel_size_um, axis=0).T))]
    spare_um = max(along_um[-1] - (wanted_um or 0), 0)
    start_um = spare_um / 2 if start_um is None else min(start_um, spare_um * (1 - 1e-3 * (wanted_um is None)))
    stop_um = min(start_um + (wanted_um or np.inf), along_um[-1])
    stations = np.interp(np.linspace(start_um, stop_um, len(along_um)), along_um, np.arange(len(along_um)))
    walls = np.apply_along_axis(lambda values: np.interp(stations, np.arange(len(values)), values), 1, vessel.walls)
    is_closed = vessel.is_closed[0] or bool(start_um > 0), vessel.is_closed[1] or bool(stop_um < along_um[-1])
    return replace(vessel, walls=walls, is_closed=is_closed)


def _vessel_of(vessels: list[Vessel], ids: Array, pixels: Array) -> Array | int:
    """For each row, the nearest vessel, if its track mostly lies within the walls while it is beside that one."""
    if not (vessels and len(ids)):
        return _NO_VESSEL
    slack_px = [_WALL_SLACK * np.hypot(*(vessel.walls[1] - vessel.walls[0]).T).mean() for vessel in vessels]
    depths_px = np.transpose([vessel.depth_px(pixels) for vessel in vessels]) + slack_px
    depth_px = depths_px.max(axis=1)
    nearest = np.where(np.isfinite(depth_px), depths_px.argmax(axis=1), _NO_VESSEL)
    is_inside = pd.Series(depth_px > 0).groupby([ids, nearest]).transform("mean").to_numpy() > 0.5
    return np.where(is_inside, nearest, _NO_VESSEL)
