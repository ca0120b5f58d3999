"""From a surveyed video to sightings: lay the strip, sweep it, link, and report the tracks that are wanted."""

from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from vivotrack.cells.layout import Layout
from vivotrack.cells.residual.checks import DOUBTFUL
from vivotrack.cells.residual.identities import Claim, linked
from vivotrack.cells.residual.junctions import through_junctions
from vivotrack.cells.residual.placement import smoothed_places
from vivotrack.cells.residual.plausibility import is_plausible
from vivotrack.cells.residual.strip import Strip
from vivotrack.cells.residual.sweep import sweep
from vivotrack.cells.residual.templates import lopsidedness
from vivotrack.cells.residual.tracklets import Tracklet, mean_of
from vivotrack.cells.residual.whitening import DIAMETER_PX, RADIUS_PX
from vivotrack.cells.rows import SIGHTING, UNSEEN
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.region import Region
from vivotrack.fields.survey import Survey
from vivotrack.linking import Gaps

_FAINT_SHARES = (0.01, 0.03, 0.25, 0.5)  # by energy, of the upper quartile
_FAINT_PROBABILITIES = (0.9, 0.75, 0.65, 0.5)
_LOPSIDED, _CLICK_ERROR_PX = 0.05, 0.25 * RADIUS_PX
_CROWDING_DOUBT = 0.6  # the share of its confidence that a cell loses on top of another


def follow(
    survey: Survey, layout: Layout, region: Region | None, clicks: pd.DataFrame, gaps: Gaps, progress: Progress
) -> list[Array]:
    """Each cell's sightings or, with clicks, just theirs: the others are tracked only to be subtracted."""
    strips, has_flow = _strips(survey, layout, region if clicks.empty else None), layout.flow_angle is not None
    strip_of = layout.depths(survey.on_tissue(clicks)).argmax(axis=0) if len(strips) > 1 else np.zeros(len(clicks), int)
    swept = sweep(survey, strips, has_flow, clicks.assign(strip=strip_of), progress)
    to_tissue = np.linalg.inv(survey.pictures.to_plane(RADIUS_PX))
    gaps, by_strip = gaps.across(survey.lapses.longest_s(survey.clock)), []

    def is_covered(strip: Strip, places: Array) -> Array:
        return survey.are_near_marks(mapped(to_tissue, strip.to_plane(places)))

    for strip, (followed, claims) in zip(strips, swept, strict=True):
        tracks = linked(followed, claims, survey.clock, has_flow, gaps, partial(is_covered, strip))
        wanted = _claimed(tracks, claims)
        if clicks.empty or len(strips) > 1:  # a clicked cell may go on as one of these in the next segment
            held = {claim.cell_id for claim in claims}
            wanted += _convincing([track for track in tracks if held.isdisjoint(np.unique(track.rows["id"]))])
        by_strip.append([_sightings(track, strip, to_tissue) for track in wanted])
    wholes = through_junctions(by_strip, layout, survey, gaps)
    if clicks.empty:
        return list({id(seen): seen for seen in chain(*wholes) if len(seen)}.values())
    claimed = [iter(tracks[: len(claims)]) for tracks, (_, claims) in zip(wholes, swept, strict=True)]
    return [next(claimed[strip], UNSEEN) for strip in strip_of]


def _strips(survey: Survey, layout: Layout, region: Region | None) -> list[Strip]:
    """Along each vessel if only those are wanted, and otherwise over the region or the field, turned to the flow."""
    size = survey.pictures.plane_size(RADIUS_PX)
    if layout.is_in_lumen:
        return [Strip.along(lumen, size) for lumen in layout.lumens_at(RADIUS_PX)]
    corners = size * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    if region is not None:
        corners = np.clip(mapped(survey.pictures.to_plane(RADIUS_PX), np.array(region.corners)), 0, size)
    return [Strip.over(corners, layout.flow_angle or 0.0)]


def _convincing(tracks: list[Tracklet]) -> list[Tracklet]:
    """One that is far fainter than the rest must look all the more like a cell, or be followed a long way."""
    if not tracks:
        return []
    energies = np.array([track.energy for track in tracks])
    bars = np.interp(energies / (np.quantile(energies, 0.75) + 1e-30), _FAINT_SHARES, _FAINT_PROBABILITIES)
    ways = np.array([np.hypot(*(track.path[-1] - track.path[0])) for track in tracks]) / DIAMETER_PX
    doubts = np.array([1 - track.probability for track in tracks]) / np.sqrt(1 + ways)
    return [track for track, is_sure in zip(tracks, doubts < 1 - bars, strict=True) if is_sure and is_plausible(track)]


def _claimed(tracks: list[Tracklet], claims: list[Claim]) -> list[Tracklet]:
    """The track of each clicked cell."""
    holder_of = {}
    for frame in {claim.frame for claim in claims}:
        for track in tracks:
            if track.first <= frame <= track.last:
                row = track.rows[track.rows["frame"].searchsorted(frame)]
                holder_of[row["id"], row["frame"]] = track, row["place"]
    return [_nudged(*holder_of[claim.cell_id, claim.frame], claim.place) for claim in claims]


def _nudged(track: Tracklet, found: Array, clicked: Array) -> Tracklet:
    """A cell with a bright spot to one side has no plain centre, so there a click well off the one found has a say."""
    if lopsidedness(mean_of(track.checks["coefficients"], track.checks["trust"])) < _LOPSIDED:
        return track
    moved, offset = track.rows.copy(), clicked - found
    moved["place"] += offset * max(0, 1 - _CLICK_ERROR_PX / (np.hypot(*offset) + 1e-9))
    return Tracklet(moved, track.checks)


def _sightings(track: Tracklet, strip: Strip, to_tissue: Array) -> Array:
    seen, checks = track.sightings, track.checks
    rows = np.zeros(len(seen), SIGHTING)
    rows["frame"], rows["place"] = seen["frame"], mapped(to_tissue, strip.to_plane(smoothed_places(track)))
    rows["visible"] = seen["fit"] > DOUBTFUL
    rows["confidence"] = np.sqrt(seen["fit"] * track.probability) * (1 - _CROWDING_DOUBT * seen["overlap"])
    radius_px = mean_of(checks["radius"], checks["frame_count"] * checks["probability"] ** 2 + 1e-9)
    rows["radius_px"] = radius_px * np.sqrt(np.linalg.det(to_tissue))
    return rows
