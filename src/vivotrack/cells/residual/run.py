"""One pass through a video, from frames to tracks."""

from contextlib import closing
from dataclasses import replace

import pandas as pd

from vivotrack.cells.residual import Residual, tables
from vivotrack.cells.residual.course import choose_course
from vivotrack.cells.residual.linking import convincing, holders, linked
from vivotrack.cells.residual.pictures import Pictures, is_blank
from vivotrack.cells.residual.size import cell_radius_px
from vivotrack.cells.residual.survey import Survey
from vivotrack.cells.residual.sweep import Sweep, sweep
from vivotrack.cells.residual.wander import follow_wanderers
from vivotrack.core.affine import inverses, mapped
from vivotrack.core.errors import blank_video
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.region import Region
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video

_MOST_UNMATCHED = 0.05  # of the frames, before the user is told


def track(
    settings: Residual, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress
) -> Tracks:
    field = replace(FieldOfView.of(video), region=region)
    clicks = pd.DataFrame(columns=["track_id", "frame", "x", "y"], dtype=float) if seeds is None else seeds
    clicks = clicks.sort_values("frame", kind="stable")
    progress("Surveying", 0, len(video))
    frames = video.frames(grey=True)
    if (first := next((frame for frame in frames if not is_blank(frame.pixels)), None)) is None:
        if seeds is None:
            raise blank_video(video.name)
        return Tracks(tables.joined(tables.unseen(clicks, field)), video.calibration, field)
    radius_px, notes = cell_radius_px(settings, video, first)
    pictures = Pictures(video, first, frames, radius_px)
    with closing(ahead(pictures)) as stream:
        survey = Survey(pictures, stream)
        course = choose_course(survey, region, mapped(pictures.to_plane, clicks[["x", "y"]].to_numpy()))
        if seeds is None or course.has_flow:
            swept = sweep(survey, course, clicks, progress)
            placing = tables.Placing(course.strip, survey.plane_to_tissue, survey.poses())
            field = replace(field, image_to_tissue=inverses(placing.poses))
            table = _table(swept, course.has_flow, clicks, placing, field)
        else:
            table = follow_wanderers(video, seeds, float(radius_px.mean()), progress)
            for picture, _ in survey if survey.registration.has_landmarks else ():
                progress("Registering", picture.number + 1, len(video))
            field = replace(field, image_to_tissue=inverses(survey.poses()))
    if course.lumen is not None:
        field = replace(field, vessel=tables.vessel_of(course.lumen, survey.plane_to_tissue, field, table))
    if survey.registration.unmatched > _MOST_UNMATCHED * len(video):
        notes += (
            f"{survey.registration.unmatched} frames did not show the tissue of the first seconds, so their motion "
            "could not be taken out. If the stage was moved, track each view on its own with --frames.",
        )
    return Tracks(table, video.calibration, field, notes=notes)


def _table(
    swept: Sweep, has_flow: bool, clicks: pd.DataFrame, placing: tables.Placing, field: FieldOfView
) -> pd.DataFrame:
    """Every cell's rows or, with clicks, just theirs: the others were tracked only so that they could be subtracted."""
    tracks = linked(swept.pieces, has_flow, {claim.cell_id for claim in swept.claims})
    if clicks.empty:
        found = convincing(tracks, field.frame_count)
        return tables.in_region(tables.joined([placing.rows(i, piece) for i, piece in enumerate(found)]), field)
    followed = [
        placing.clicked_rows(click.track_id, track, click.frame, field)
        for click, track in zip(clicks.itertuples(), holders(tracks, swept.claims), strict=False)
    ]
    return tables.joined(followed + tables.unseen(clicks.iloc[len(swept.claims) :], field))
