"""What is drawn over the video besides the tracks: the vessel, the region and the line of flux."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.result import Measures
from vivotrack.report import colours

FALLBACK_RADIUS_SHARE = 0.008  # of the field's width, for targets of unknown size


def guides(tracks: Tracks, measures: Measures) -> list[Array]:
    """`(N, 2)` lines in tissue pixels."""
    lines = []
    if tracks.field is not None and tracks.field.vessel is not None:
        lines += list(tracks.field.vessel.walls)
    if not isinstance(measures, CellMeasures):
        return lines
    if tracks.field is not None and (region := tracks.field.region) is not None:
        lines.append(np.array([*region.corners, region.corners[0]]))
    if measures.quantities["rolling_flux_per_min"].value is not None and len(measures.table):
        axis = measures.axis
        lines.append(measures.recording.pixels(axis.place((axis.length + np.array([-1j, 1j]) * axis.width) / 2)))
    return lines


def radii_px(tracks: Tracks, width: float) -> Array:
    """The radius to draw for each row."""
    fallback = FALLBACK_RADIUS_SHARE * width
    if "radius_px" not in tracks.table:
        return np.full(len(tracks.table), fallback)
    return np.asarray(tracks.table.radius_px.where(tracks.table.radius_px > 0, fallback).to_numpy(float))


def colour_of(kind: str | None) -> str:
    return colours.OF_CLASS.get(kind or "", colours.UNCLASSED)
