"""What is drawn over the video besides the tracks: the vessel, the region and the line of flux."""

from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.limits import MAX_WHOLE_NUMBER
from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.result import Measures
from vivotrack.report import colours

FALLBACK_RADIUS_SHARE = 0.008  # of the field's width, for targets of unknown size


class Guide(NamedTuple):
    """An `(N, 2)` line in tissue pixels, shown from one frame up to another, with a label at its first point."""

    line: Array
    frames: tuple[int, int]
    label: str = ""


def guides(tracks: Tracks, measures: Measures) -> list[Guide]:
    if not isinstance(measures, CellMeasures):
        return []
    always, found = (0, MAX_WHOLE_NUMBER), []
    if tracks.field is not None and (region := tracks.field.region) is not None:
        found.append(Guide(np.array([*region.corners, region.corners[0]]), always))
    for number, site in enumerate(measures.sites, 1):
        frames, axis = site.frames or always, site.axis
        if site.field is not None and site.field.vessel is not None:
            found += [Guide(wall, frames) for wall in site.field.vessel.walls]
        if site.quantities["rolling_flux_per_min"].value is not None and len(measures.table):
            line = site.recording.pixels(axis.place(site.counting_line + np.array([-0.5j, 0.5j]) * axis.width))
            found.append(Guide(line, frames, f"vessel {number}" * (len(measures.sites) > 1)))
    return found


def radii_px(tracks: Tracks, width: float) -> Array:
    """The radius to draw for each row."""
    fallback = FALLBACK_RADIUS_SHARE * width
    if "radius_px" not in tracks.table:
        return np.full(len(tracks.table), fallback)
    return np.asarray(tracks.table.radius_px.where(tracks.table.radius_px > 0, fallback).to_numpy(float))


def colour_of(kind: str | None) -> str:
    return colours.OF_CLASS.get(kind or "", colours.UNCLASSED)
