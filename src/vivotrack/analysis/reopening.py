"""Bring stored or imported tracks back together with their run and their video."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vivotrack.analysis.pipeline import AUTOMATIC
from vivotrack.analysis.record import RECORD, read_run
from vivotrack.analysis.run import Job, Run
from vivotrack.core.calibration import Calibration
from vivotrack.core.errors import InputError, InputWarning
from vivotrack.core.field import FieldOfView
from vivotrack.core.tracks import Tracks
from vivotrack.formats import read_tracks
from vivotrack.formats.tracks.folder import holds_results
from vivotrack.video import Clip, VideoOptions


@dataclass(frozen=True)
class Reopened:
    """The arguments of `save`. `video` is None if there is none to be found, and `automatic` if nothing was corrected."""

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
    """Open a results folder, or tracks in any format that `read_tracks` reads.

    Parameters
    ----------
    job, video, video_options
        In place of what the folder's record says. Imported tracks are taken to be of cells, with no video.
        A recorded video that is missing gives an `InputWarning`.
    """
    path = Path(path).expanduser()
    folder = path if path.is_dir() else path.parent
    is_ours = holds_results(path) and (folder / RECORD).exists()
    run = read_run(folder) if is_ours else Run(job=job or "cells", imported_from=path.name)
    if job not in (None, run.job):
        raise InputError(f"{folder} holds tracks of {run.job}: leave out --job")
    given = {name: value for name, value in (video_options or {}).items() if value is not None}
    options = VideoOptions(**run.video_options.model_dump() | given)
    tracks = read_tracks(path, given.get("pixel_size"), given.get("fps"))
    run = run.model_copy(
        update={"video_options": options, "video": Path(video).expanduser().absolute() if video else run.video}
    )

    clip = None
    if video or (run.video is not None and run.video.exists()):
        clip = run.open_video()
        if tracks.unit == "um" and clip.calibration.pixel_size_um:
            tracks = read_tracks(path, clip.calibration.pixel_size_um, given.get("fps"))
        tracks = _placed_in(clip, tracks)
    elif run.video is not None:
        warnings.warn(
            f"{run.video} is missing, so the tracks are shown alone: give --video", InputWarning, stacklevel=2
        )
    elif unused := sorted(given.keys() - {"pixel_size", "fps"}):
        raise InputError(
            f"--{unused[0]} chooses from a video, and these tracks have none: give --video, or leave it out"
        )
    automatic = read_tracks(folder / AUTOMATIC) if is_ours and (folder / AUTOMATIC).is_dir() else None
    return Reopened(run, tracks, clip, automatic)


def _placed_in(clip: Clip, tracks: Tracks) -> Tracks:
    """Give the tracks what the video knows and they do not, once it is clear that they belong together."""
    advice = "give the video that they were made from"
    if tracks.unit == "um":
        raise InputError(f"the tracks are in micrometres and {clip.name} has no scale: give --pixel-size")
    field = tracks.field or FieldOfView.of(clip)
    if (field.width, field.height, field.frame_count) != (clip.width, clip.height, len(clip)):
        raise InputError(
            f"the tracks are from {field.frame_count} frames of {field.width}x{field.height} px, but {clip.name} has "
            f"{len(clip)} of {clip.width}x{clip.height}: {advice}"
        )
    seen = tracks.table.loc[tracks.table.visible, ["x", "y"]].to_numpy()
    if 2 * field.contains(seen).sum() < len(seen):
        raise InputError(f"most of the tracks lie outside the {clip.width}x{clip.height} px of {clip.name}: {advice}")
    # A rate or scale that the tracks carry was chosen by someone, while a video's may be its playback rate.
    known = tracks.calibration.model_dump(exclude_none=True)
    if tracks.field is None and "fps" in known:
        field = replace(field, times_s=None)
    return replace(tracks, field=field, calibration=Calibration(**clip.calibration.model_dump() | known))
