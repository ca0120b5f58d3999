"""From a surveyed video to sightings: detect, link, and report the tracks that are wanted."""

from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import expit

from vivotrack.cells.detect.appearance import matched
from vivotrack.cells.detect.frames import Finder, by_network, detections_in
from vivotrack.cells.detect.network import RADIUS_PX
from vivotrack.cells.detect.selection import track_means, typicality, wanted_log_odds
from vivotrack.cells.layout import Layout
from vivotrack.cells.learning import Examples
from vivotrack.cells.linked.tracks import SURE_LOG_ODDS, linked
from vivotrack.cells.rows import SIGHTING, UNSEEN, Followed
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.runs import run_starts
from vivotrack.fields.survey import Survey
from vivotrack.linking import Gaps

_WALL_SLACK_RADII = 0.5


def follow(
    survey: Survey,
    layout: Layout,
    clicks: pd.DataFrame,
    gaps: Gaps,
    find: Finder,
    examples: Examples | None,
    progress: Progress,
) -> Followed:
    """Each wanted cell's sightings or, with clicks, just theirs. With masks, all are wanted."""
    has_masks = find is not by_network
    cells = detections_in(survey, survey, find, progress)
    to_tissue = np.linalg.inv(survey.pictures.to_plane(RADIUS_PX))
    if clicks.empty:
        cells = cells[layout.contains(mapped(to_tissue, cells["place"]), _WALL_SLACK_RADII)]
    clicked = _under_clicks(cells, clicks, survey)
    is_certain = np.isin(np.arange(len(cells)), clicked) | has_masks
    size_px, gaps = survey.pictures.plane_size(RADIUS_PX), gaps.across(survey.lapses.longest_s(survey.clock))
    linking = linked(cells, is_certain, size_px, survey.clock, gaps, layout.lumens_at(RADIUS_PX))
    unlinked_share = linking.unlinked_share(cells)
    cells, track = cells[linking.rows], linking.track
    tracks = np.split(_sightings(cells, to_tissue), run_starts(track))[1:]
    if not clicks.empty:
        track_of = dict(zip(linking.rows.tolist(), track.tolist(), strict=True))
        return Followed([tracks[track_of[row]] if row >= 0 else UNSEEN for row in clicked.tolist()])
    if has_masks or not tracks:
        return Followed(tracks, (), unlinked_share)
    if examples is not None:
        log_odds = track_means(wanted_log_odds(cells, examples.cell_type.weights), track)
        return Followed(examples.chosen(tracks, log_odds, survey), (), unlinked_share)
    is_wanted = typicality(cells, track) > 0
    left_out = np.count_nonzero(~is_wanted & (track_means(cells["log_odds"], track) > SURE_LOG_ODDS))
    note = (
        f"Left out for being unlike the typical cell in size or brightness: {left_out} of {len(tracks)} tracks. "
        "To say which cells are wanted, give --examples."
    )
    return Followed(list(compress(tracks, is_wanted)), (note,) * bool(left_out), unlinked_share)


def _sightings(cells: Array, to_tissue: Array) -> Array:
    sightings = np.zeros(len(cells), SIGHTING)
    sightings["frame"], sightings["place"] = cells["frame"], mapped(to_tissue, cells["place"])
    sightings["visible"], sightings["confidence"] = True, expit(cells["log_odds"])
    sightings["radius_px"] = cells["radius"] * np.sqrt(np.linalg.det(to_tissue))
    return sightings


def _under_clicks(cells: Array, clicks: pd.DataFrame, survey: Survey) -> Array:
    """The number of the detection that each click means, or -1. No two clicks share one."""
    clicked, frames = np.full(len(clicks), -1), clicks.frame.to_numpy(int)
    places = mapped(survey.pictures.to_plane(RADIUS_PX), survey.on_tissue(clicks))
    for frame in np.unique(frames):
        mine, there = np.flatnonzero(frames == frame), np.arange(*cells["frame"].searchsorted((frame, frame + 1)))
        meant = matched(places[mine], cells[there])
        clicked[mine[meant >= 0]] = there[meant[meant >= 0]]
    return clicked
