"""Share the rows of tracks out among the vessels of each view."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView, Vessel, View
from vivotrack.core.runs import run_starts
from vivotrack.core.tracks import Tracks
from vivotrack.measures.definitions import CellDefinitions

_WALL_SLACK = 0.05  # of a vessel's width; a cell on the wall is in the vessel
_NO_VESSEL = -1
_AREA_SAMPLES = 120  # along each side of the field


class SiteRows(NamedTuple):
    """What one site has of a video.

    Attributes
    ----------
    field
        With just this vessel, and the views that show it.
    is_left_over
        Whether it is no site, but stands for the tracks that lie beside none of a view's stretches of vessel.
    tissue_um2
        The area in which emigrated cells count, or None if they were not looked for.
    """

    field: FieldOfView | None
    rows: Array
    is_left_over: bool = False
    tissue_um2: float | None = None


def sites_of(tracks: Tracks, pixels: Array, definitions: CellDefinitions) -> Iterator[SiteRows]:
    if (field := tracks.field) is None or not field.views:
        yield SiteRows(field, np.ones(len(pixels), bool))
        return
    frames, ids = tracks.table.frame.to_numpy(), tracks.table.track_id.to_numpy()
    starts = run_starts(ids)
    counts = np.diff(starts, append=len(ids))
    position_of = np.repeat(field.position_in(frames[starts + counts // 2]), counts)
    for index, view in enumerate(field.views):
        if view.returns_to is not None:
            continue
        visits = [view, *(later for later in field.views if later.returns_to == index)]
        stretches = [_stretch(vessel, definitions, tracks.calibration.pixel_size_um) for vessel in view.vessels]
        rows, vessel_of = position_of == index, np.full(len(ids), _NO_VESSEL)
        vessel_of[rows] = _vessel_of(view.vessels, stretches, ids[rows], pixels[rows], frames[rows])
        areas_um2 = _tissue_um2(tracks, field, visits[-1], stretches, definitions.emigrated_within_um)
        for number, (stretch, area_um2) in enumerate(zip(stretches, areas_um2, strict=True)):
            yield SiteRows(_with_only(field, visits, (stretch,)), vessel_of == number, False, area_um2)
        rows &= ~np.isin(ids, ids[vessel_of != _NO_VESSEL])
        if not stretches or rows.any():
            yield SiteRows(_with_only(field, visits, ()), rows, bool(stretches))


def _with_only(field: FieldOfView, visits: list[View], vessels: tuple[Vessel, ...]) -> FieldOfView:
    views = (View(view.start, view.stop, vessels, None if view is visits[0] else 0) for view in visits)
    return replace(field, views=tuple(views))


def wall_slack_px(vessel: Vessel) -> float:
    return float(_WALL_SLACK * np.hypot(*(vessel.walls[1] - vessel.walls[0]).T).mean())


def wall_distances_px(field: FieldOfView, frames: Array, pixels: Array) -> Array:
    """How far outside the nearest vessel each row lies: negative inside it, and NaN if it is beside none."""
    distances_px = np.full(len(frames), np.nan)
    for view in field.views:
        if view.vessels and (rows := (frames >= view.start) & (frames < view.stop)).any():
            distances_px[rows] = -_nearest(view.vessels, view.vessels, pixels[rows], frames[rows])[1]
    return np.where(np.isfinite(distances_px), distances_px, np.nan)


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


def _nearest(
    vessels: Sequence[Vessel], stretches: Sequence[Vessel], pixels: Array, frames: Array
) -> tuple[Array, Array]:
    """The nearest vessel to each place, if that is beside its stretch, and the depth inside it."""
    depths_px = np.array([vessel.depth_px(pixels, frames) for vessel in vessels])
    nearest, depth_px = depths_px.argmax(axis=0), depths_px.max(axis=0)
    for number, (vessel, stretch) in enumerate(zip(vessels, stretches, strict=True)):
        if stretch is not vessel:
            depth_px[nearest == number] = stretch.depth_px(pixels[nearest == number], frames[nearest == number])
    return np.where(np.isfinite(depth_px), nearest, _NO_VESSEL), depth_px


def _vessel_of(
    vessels: Sequence[Vessel], stretches: list[Vessel], ids: Array, pixels: Array, frames: Array
) -> Array | int:
    """For each row, the nearest vessel. A cell that lies in one vessel does not also count as outside the next."""
    if not (vessels and len(ids)):
        return _NO_VESSEL
    nearest, depth_px = _nearest(vessels, stretches, pixels, frames)
    is_in = pd.Series(depth_px > -np.array([*map(wall_slack_px, stretches)])[nearest])
    is_inside = is_in.groupby([ids, nearest]).transform("mean") > 0.5
    return np.where(is_inside | ~is_inside.groupby(ids).transform("any"), nearest, _NO_VESSEL)


def _tissue_um2(
    tracks: Tracks, field: FieldOfView, view: View, stretches: list[Vessel], reach_um: float
) -> list[float | None]:
    """For each stretch, the area that is nearest to it and within reach of its wall as the view ends."""
    if not (stretches and tracks.provenance and tracks.provenance.has_outside):
        return [None] * len(stretches)
    pixel_um2 = math.prod(tracks.calibration.pixel_size_um or (np.nan,))
    middles = np.moveaxis(np.indices((_AREA_SAMPLES,) * 2), 0, -1).reshape(-1, 2) + 0.5
    places = middles * (field.width, field.height) / _AREA_SAMPLES - 0.5
    places = places[field.region.contains(places)] if field.region else places
    nearest, depth_px = _nearest(view.vessels, stretches, places, np.full(len(places), view.stop - 1))
    counts = np.bincount(nearest[(depth_px < 0) & (depth_px > -reach_um / pixel_um2**0.5)], minlength=len(stretches))
    return list(np.nan_to_num(counts * pixel_um2 * field.width * field.height / _AREA_SAMPLES**2).tolist())
