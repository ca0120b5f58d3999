"""One pass through a video, from frames to tracks."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd

from vivotrack.cells.residual import Residual, tables
from vivotrack.cells.residual.background import Background
from vivotrack.cells.residual.course import Course, choose_course
from vivotrack.cells.residual.crowd import Crowd
from vivotrack.cells.residual.linking import convincing, linked
from vivotrack.cells.residual.log import Piece
from vivotrack.cells.residual.pictures import Pictures, first_sight
from vivotrack.cells.residual.size import cell_radius_px
from vivotrack.cells.residual.strip import mapped
from vivotrack.cells.residual.survey import Survey, spread
from vivotrack.cells.residual.wander import follow_wanderers
from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.region import Region
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video

_BACKGROUND_FRAMES = 21
_MOST_UNMATCHED = 0.05  # of the frames, before the user is told


def track(
    settings: Residual, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress
) -> Tracks:
    field = replace(FieldOfView.of(video), region=region)
    clicks = pd.DataFrame(columns=["track_id", "frame", "x", "y"], dtype=float) if seeds is None else seeds
    progress("Surveying", 0, len(video))
    first = first_sight(video)
    if first is None:
        table = tables.joined([tables.unseen_rows(seed, len(video)) for _, seed in clicks.iterrows()])
        return Tracks(table, video.calibration, field, notes=("Every frame is blank.",))
    radius_px, notes = cell_radius_px(settings, video, first)
    pictures = Pictures(video, first, radius_px)
    with closing(ahead(pictures)) as stream:
        survey = Survey(pictures, stream)
        course = choose_course(survey, region, mapped(pictures.to_plane, clicks[["x", "y"]].to_numpy()))
        if seeds is None or course.has_flow:
            table = _follow_crowd(survey, course, clicks, field, progress)
        else:
            table = follow_wanderers(video, seeds, float(radius_px.mean()), progress)
            for picture, _ in survey if survey.registration.has_landmarks else ():
                progress("Registering", picture.number + 1, len(video))
    to_frames = np.concatenate([survey.poses(), np.broadcast_to([0, 0, 1], (len(video), 1, 3))], axis=1)
    field = replace(field, image_to_tissue=np.linalg.inv(to_frames)[:, :2])
    if course.lumen is not None:
        vessel = tables.vessel_of(course.lumen, np.linalg.inv(pictures.to_plane), field, _drift(table))
        field = replace(field, vessel=vessel)
    if survey.registration.unmatched > _MOST_UNMATCHED * len(video):
        notes += (
            f"{survey.registration.unmatched} frames did not show the tissue of the first seconds, so their motion "
            "could not be taken out. If the stage was moved, track each view on its own with --frames.",
        )
    return Tracks(table, video.calibration, field, notes=notes)


def _drift(table: pd.DataFrame) -> Array:
    """The way that the cells went, all told."""
    ends = table.groupby("track_id")[["x", "y"]]
    return np.asarray((ends.last() - ends.first()).to_numpy().sum(axis=0))


def _follow_crowd(
    survey: Survey, course: Course, clicks: pd.DataFrame, field: FieldOfView, progress: Progress
) -> pd.DataFrame:
    """Track every cell. With clicks, the others are tracked only so that they can be subtracted."""
    strip, to_plane = course.strip, survey.pictures.to_plane
    background = Background([survey.view(strip, *shot) for shot in spread(survey.opening, _BACKGROUND_FRAMES)])
    crowd = Crowd(strip, background, course.has_flow)
    clock = _clock_in_frames(field)
    waiting = clicks.sort_values("frame", kind="stable")
    due_frames, claims, last = waiting.frame.to_numpy(), [], None
    with closing(ahead(_views(survey, course))) as views:
        for number, pose, whitened, in_view in views:
            due = (
                waiting.iloc[len(claims) : np.searchsorted(due_frames, number, "right")]
                if len(claims) < len(waiting)
                else ()
            )
            places = mapped(to_plane @ np.linalg.inv(pose), due[["x", "y"]].to_numpy()) if len(due) else ()
            elapsed = 1.0 if last is None else max(clock[number] - clock[last], 0.1)
            ids = crowd.step(number, elapsed, whitened, in_view, [strip.from_plane(place) for place in places])
            claims += [(cell_id, number) for cell_id in ids]
            last = number
            progress("Tracking", number + 1, field.frame_count)
    pieces = crowd.finish()
    pieces = linked(pieces, course.has_flow, {cell_id for cell_id, _ in claims})
    to_tissue, poses = np.linalg.inv(to_plane), survey.poses()

    def rows_of(track_id: int, piece: Piece, start: int, stop: int) -> pd.DataFrame:
        frames = range(min(start, piece.rows["frame"][0]), max(stop, piece.rows["frame"][-1] + 1))
        return tables.rows_of(track_id, piece, strip, to_tissue, poses, frames)

    if clicks.empty:
        found = [rows_of(i, piece, field.frame_count, 0) for i, piece in enumerate(convincing(pieces, len(poses)))]
        return _within(tables.joined(found), field, poses)
    followed = [
        tables.until_it_leaves(rows_of(seed.track_id, _holder(pieces, *claim), seed.frame, field.frame_count), field)
        for seed, claim in zip(waiting.itertuples(), claims, strict=False)
    ]
    unseen = [tables.unseen_rows(seed, field.frame_count) for _, seed in waiting.iloc[len(claims) :].iterrows()]
    return tables.joined(followed + unseen)


def _views(survey: Survey, course: Course) -> Iterator[tuple[int, Array, Array, Array]]:
    for picture, pose in survey:
        yield picture.number, pose, *survey.view(course.strip, picture, pose)


def _clock_in_frames(field: FieldOfView) -> Array:
    """Each frame's time in typical intervals, so that dropped frames and a changing rate are allowed for."""
    if field.times_s is None or field.frame_count < 2:
        return np.arange(field.frame_count)
    return np.asarray(field.times_s / np.median(np.diff(field.times_s)))


def _holder(pieces: list[Piece], cell_id: int, frame: int) -> Piece:
    """The piece that holds a cell's row in a frame."""
    return next(piece for piece in pieces if ((piece.rows["id"] == cell_id) & (piece.rows["frame"] == frame)).any())


def _within(table: pd.DataFrame, field: FieldOfView, poses: Array) -> pd.DataFrame:
    """The rows that lie in the user's region, which moves with the tissue."""
    if field.region is None or table.empty:
        return table
    pose = poses[table.frame.to_numpy()]
    tissue = np.linalg.solve(pose[:, :, :2], (table[["x", "y"]].to_numpy() - pose[:, :, 2])[..., None])[..., 0]
    table = table[field.region.contains(tissue)]
    return table.assign(track_id=pd.factorize(table.track_id)[0])
