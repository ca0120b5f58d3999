"""What is drawn over the video, and in which colours. The player, the overlay and the viewer all follow it."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import View
from vivotrack.core.limits import MAX_WHOLE_NUMBER
from vivotrack.core.runs import run_starts
from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.result import Measures
from vivotrack.measures.review import statuses
from vivotrack.report import colours

FALLBACK_RADIUS_SHARE = 0.008  # of the field's width, for targets of unknown size


class Guide(NamedTuple):
    """An `(N, 2)` line in tissue pixels, shown from one frame up to another, with a label at its middle."""

    line: Array
    frames: tuple[int, int]
    label: str = ""
    vessel: int | None = None


def guides(tracks: Tracks, measures: Measures) -> list[Guide]:
    if not isinstance(measures, CellMeasures):
        return []
    always, found = (0, MAX_WHOLE_NUMBER), []
    if tracks.field is not None and (region := tracks.field.region) is not None:
        found.append(Guide(np.array([*region.corners, region.corners[0]]), always, "region"))
    for number, site in enumerate(measures.sites, 1):
        views, axis = (site.field and site.field.views) or (View(*always),), site.axis
        for frames, (near, far) in chain.from_iterable(map(_walls_over_time, views)):
            found += [Guide(near, frames, f"vessel {number}", number), Guide(far, frames, "", number)]
        if site.quantities["rolling_flux_per_min"].value is not None and len(measures.table):
            line = site.recording.pixels(axis.place(site.counting_line + np.array([-0.5j, 0.5j]) * axis.width))
            found += [Guide(line, (view.start, view.stop), "", number) for view in views]
    return found


def _walls_over_time(view: View) -> Iterator[tuple[tuple[int, int], Array]]:
    """Those of a vessel that dilates are drawn anew whenever they have moved by a pixel."""
    for vessel in view.vessels:
        frames = np.arange(view.start, view.stop)
        starts = frames[run_starts(vessel.moves_px(frames).round().T @ (1, 1j))].tolist()
        for start, stop in pairwise([*starts, view.stop]):
            yield (start, stop), vessel.walls_in(start)


def radii_px(table: pd.DataFrame, width: float) -> Array:
    """The radius to draw for each row."""
    fallback = FALLBACK_RADIUS_SHARE * width
    if "radius_px" not in table:
        return np.full(len(table), fallback)
    return np.asarray(table.radius_px.where(table.radius_px > 0, fallback).to_numpy(float))


def colour_of(kind: str | None) -> str:
    return colours.OF_CLASS.get(kind or "", colours.UNCLASSED)


def tints(tracks: Tracks, measures: Measures) -> pd.Categorical:
    """The colour of each row: a cell's is that of its class, and a point's that of its status."""
    if not isinstance(measures, CellMeasures):
        return statuses(tracks.table, tracks.field).rename_categories(colours.OF_STATUS)
    classes, ids = measures.class_of_track, tracks.table.track_id
    return pd.Categorical(ids.map({one: colour_of(classes.get(one)) for one in ids.unique()}))


def legend(tracks: Tracks, measures: Measures) -> dict[str, str]:
    """The classes or statuses that occur, with their colours."""
    if isinstance(measures, CellMeasures):
        palette, present = colours.OF_CLASS, set(measures.class_of_track.values())
    else:
        palette, present = colours.OF_STATUS, set(statuses(tracks.table, tracks.field).unique())
    return {name: colour for name, colour in palette.items() if name in present}


def outlines_and_margins(tracks: Tracks) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A cell's outline belongs to its track. On tissue an outline is a margin, which belongs to no point."""
    none = pd.DataFrame(columns=["track_id", "frame", "x", "y", "visible"], dtype=int)
    if tracks.margins is not None:
        return none, tracks.margins
    return none if tracks.outlines is None else tracks.outlines, none


def margin_edges(margins: pd.DataFrame) -> tuple[Array, Array]:
    """Of one frame's margins: the `(N, 2, 2)` ends of each edge, and whether both are seen."""
    rows = np.arange(len(margins))
    by_margin = pd.Series(rows).groupby(margins.track_id.to_numpy())
    pairs = np.column_stack([rows, by_margin.shift(-1).fillna(by_margin.transform("first")).astype(int)])
    return margins[["x", "y"]].to_numpy(float)[pairs], margins.visible.to_numpy(bool)[pairs].all(axis=1)
