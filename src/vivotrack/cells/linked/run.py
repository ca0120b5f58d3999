"""From a surveyed video to sightings: detect, link, and report the tracks that are wanted."""

from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import expit

from vivotrack.cells.detect.appearance import matched
from vivotrack.cells.detect.frames import Finder, by_network, detections_in
from vivotrack.cells.detect.network import RADIUS_PX
from vivotrack.cells.detect.selection import likeness, track_means, typicality
from vivotrack.cells.layout import Layout
from vivotrack.cells.learning import Examples
from vivotrack.cells.linked.tracks import linked
from vivotrack.cells.rows import SIGHTING, UNSEEN
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.runs import run_starts
from vivotrack.fields.survey import Survey
from vivotrack.linking import Gaps

_SURE_LOG_ODDS = 2.0


def follow(
    survey: Survey,
    layout: Layout,
    clicks: pd.DataFrame,
    gaps: Gaps,
    find: Finder,
    examples: Examples | None,
    progress: Progress,
) -> tuple[list[Array], tuple[str, ...]]:
    """Each wanted cell's sightings or, with clicks, just theirs; and notes. With masks, all are wanted."""
    has_masks = find is not by_network
    cells = detections_in(survey, survey, find, progress)
    to_tissue = np.linalg.inv(survey.pictures.to_plane(RADIUS_PX))
    clicked = _under_clicks(cells, clicks, survey)
    is_certain = np.isin(np.arange(len(cells)), clicked) | has_masks
    rows, track = linked(cells, is_certain, survey.clock, gaps)
    cells, sightings = cells[rows], np.zeros(len(rows), SIGHTING)
    sightings["frame"], sightings["place"] = cells["frame"], mapped(to_tissue, cells["place"])
    sightings["visible"], sightings["confidence"] = True, expit(cells["log_odds"])
    sightings["radius_px"] = cells["radius"] * np.sqrt(np.linalg.det(to_tissue))
    tracks = np.split(sightings, run_starts(track))[1:]
    if not clicks.empty:
        track_of = dict(zip(rows.tolist(), track.tolist(), strict=True))
        return [tracks[track_of[row]] if row >= 0 else UNSEEN for row in clicked.tolist()], ()
    is_held = track_means(layout.contains(sightings["place"]), track) > 0.5
    if has_masks or not is_held.any():
        return list(compress(tracks, is_held)), ()
    tracks, cells, track = (
        list(compress(tracks, is_held)),
        cells[is_held[track]],
        (is_held.cumsum() - 1)[track[is_held[track]]],
    )
    if examples is not None:
        return examples.chosen(tracks, track_means(likeness(cells, examples.cell_type.weights), track), survey), ()
    is_wanted = typicality(cells, track) > 0
    left_out = np.count_nonzero(~is_wanted & (track_means(cells["log_odds"], track) > _SURE_LOG_ODDS))
    note = (
        f"Left out for being unlike the typical cell in size or brightness: {left_out} of {len(tracks)} tracks. "
        "To say which cells are wanted, give --examples."
    )
    return list(compress(tracks, is_wanted)), (note,) * bool(left_out)


def _under_clicks(cells: Array, clicks: pd.DataFrame, survey: Survey) -> Array:
    """The number of the detection that each click means, or -1. No two clicks share one."""
    clicked, frames = np.full(len(clicks), -1), clicks.frame.to_numpy(int)
    places = mapped(survey.pictures.to_plane(RADIUS_PX), survey.on_tissue(clicks))
    for frame in np.unique(frames):
        mine, there = np.flatnonzero(frames == frame), np.arange(*cells["frame"].searchsorted((frame, frame + 1)))
        meant = matched(places[mine], cells[there])
        clicked[mine[meant >= 0]] = there[meant[meant >= 0]]
    return clicked
