"""Bring stored or imported tracks back together with their run and their video."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from vivotrack.analysis.record import AUTOMATIC, EDITED_IN_PLACE, RECORD, is_edited_in_place, read_run
from vivotrack.analysis.run import Job, Run
from vivotrack.core.calibration import Calibration
from vivotrack.core.errors import InputError, InputWarning
from vivotrack.core.field import FieldOfView
from vivotrack.core.tracks import KEY, Tracks
from vivotrack.formats import read_tracks
from vivotrack.formats.tracks.folder import holds_results
from vivotrack.tissue.stereo.corrections import without_stale_depth
from vivotrack.video import Clip, VideoOptions

SAME_PLACE_PX = 0.01  # a spreadsheet may have rounded the positions


@dataclass(frozen=True)
class Reopened:
    """The arguments of `save`. `video` is None if none is to be found, and `automatic` if nothing was corrected."""

    run: Run
    tracks: Tracks
    video: Clip | None
    automatic: Tracks | None


def reopen(
    path: str | Path,
    *,
    job: Job | None = None,
    video: str | Path | None = None,
    video_options: Mapping[str, Any] | None = None,
) -> Reopened:
    """Open a results folder, a corrected copy of its table that lies in it, or tracks from another program.

    Parameters
    ----------
    job, video, video_options
        In place of what the folder's record says. Imported tracks are taken to be of cells, with no video.
        A recorded video that is missing gives an `InputWarning`.
    """
    given = {name: value for name, value in (video_options or {}).items() if value is not None}
    scale: dict[str, Any] = {name: given[name] for name in ("pixel_size", "fps") if name in given}
    path = Path(path).expanduser()
    run, tracks, automatic = _read(path, job, scale)
    if job not in (None, run.job):
        raise InputError(f"{path} holds tracks of {run.job}: leave out --job")
    if run.stereo is not None:
        tracks = without_stale_depth(tracks, run.stereo.calibration)
    options = VideoOptions(**run.video_options.model_dump() | given)
    video_path = Path(video).expanduser().absolute() if video else run.video
    run = run.model_copy(update={"video": video_path, "video_options": options})

    if video or (run.video is not None and run.video.exists()):
        clip = run.open_tracked_video()
        if tracks.unit == "um" and clip.calibration.pixel_size_um:
            tracks = read_tracks(path, clip.calibration.pixel_size_um, given.get("fps"))
        return Reopened(run, _placed_in(clip, tracks), clip, automatic)
    if unused := sorted(given.keys() - scale.keys()):
        raise InputError(f"--{unused[0]} chooses from a video, and there is none: give --video, or leave it out")
    if run.video is not None:
        warnings.warn(
            f"{run.video} is missing, so the tracks are shown alone: give --video", InputWarning, stacklevel=2
        )
    return Reopened(run, tracks, None, automatic)


def _read(path: Path, job: Job | None, scale: dict[str, Any]) -> tuple[Run, Tracks, Tracks | None]:
    """The run, the tracks, and the tracks as they were before any correction."""
    tracks, folder = read_tracks(path, **scale), path if path.is_dir() else path.parent
    if (folder / RECORD).exists() and holds_results(folder):
        automatic = read_tracks(folder / AUTOMATIC) if (folder / AUTOMATIC).is_dir() else None
        if holds_results(path):
            run = read_run(folder)
            if EDITED_IN_PLACE not in tracks.notes and is_edited_in_place(folder, tracks):
                tracks = replace(tracks, notes=(*tracks.notes, EDITED_IN_PLACE))
            return run, tracks, automatic
        stored = read_tracks(folder, **scale)
        if (corrected := _as_correction(tracks.table, stored)) is not None:
            return read_run(folder), corrected, stored if automatic is None else automatic
    return Run(job=job or "cells", imported_from=path.resolve().name), tracks, None


def _as_correction(table: pd.DataFrame, stored: Tracks) -> Tracks | None:
    """The table in the stored tracks' field, with its changed rows marked; or None if most rows are not theirs."""
    before = table[KEY].merge(stored.table, "left", on=KEY)
    is_same = ((table[["x", "y"]] - before[["x", "y"]]).abs() <= SAME_PLACE_PX).all(axis=1)
    if 2 * is_same.sum() <= len(table):
        return None
    edited = ~is_same | (table.edited.eq(True) if "edited" in table else False)
    outlines = stored.outlines
    if outlines is not None and stored.margins is None:
        outlines = outlines.merge(table.loc[is_same, KEY])
    return replace(stored, table=table.assign(edited=edited), outlines=outlines)


def _placed_in(clip: Clip, tracks: Tracks) -> Tracks:
    """Give the tracks what the video knows and they do not, once it is clear that they belong together."""
    advice = "give the video that they were made from"
    if tracks.unit == "um":
        raise InputError(f"the tracks are in micrometres and {clip.name} has no scale: give --pixel-size")
    field = tracks.field or FieldOfView.of(clip)
    if (field.width, field.height, field.frame_count) != (clip.width, clip.height, len(clip)):
        raise InputError(
            f"the tracks are from {field.frame_count} frames of {field.width}x{field.height} px, but {clip.name} has "
            f"{len(clip)} of {clip.width}x{clip.height}: {advice}, with the same range of frames"
        )
    seen = tracks.table.loc[tracks.table.visible, ["x", "y"]].to_numpy()
    if 2 * field.contains(seen).sum() < len(seen):
        raise InputError(f"most of the tracks lie outside the {clip.width}x{clip.height} px of {clip.name}: {advice}")
    # A rate or scale that the tracks carry was chosen by someone, while a video's may be its playback rate.
    known = tracks.calibration.model_dump(exclude_none=True)
    if tracks.field is None and "fps" in known:
        field = replace(field, times_s=None)
    return replace(tracks, field=field, calibration=Calibration(**clip.calibration.model_dump() | known))
