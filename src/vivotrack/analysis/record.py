"""run.json. A later version may add keys, which are ignored here; any other change needs a new `FORMAT_VERSION`."""

import json
import os
from contextlib import suppress
from pathlib import Path

from vivotrack import __version__
from vivotrack.analysis.run import Run
from vivotrack.core.errors import InputError, blaming, refuse_if_newer
from vivotrack.core.tracks import Tracks
from vivotrack.formats import read_tracks
from vivotrack.formats.tracks.folder import holds_results

FORMAT_VERSION = 1
RECORD = "run.json"
AUTOMATIC = "automatic"  # the subfolder with the tracks as they were before any correction
EDITED_IN_PLACE = "tracks.csv was corrected by hand after the tracking."


def record_text(run: Run, tracks: Tracks, folder: Path) -> str:
    """The record of a run whose results will lie in `folder`."""
    record = {
        "format_version": FORMAT_VERSION,
        "vivotrack_version": __version__,
        **run.model_dump(mode="json"),
        "video_from_folder": _way_to(run.video, folder),
        "right_from_folder": _way_to(run.right, folder),
        "provenance": tracks.provenance and tracks.provenance.model_dump(),
        "calibration": tracks.calibration.model_dump(),
        "tracks_digest": tracks.digest() if tracks.unit == "px" else None,  # a scale given later would change it
    }
    return json.dumps(record, indent=2) + "\n"


def read_run(folder: str | Path) -> Run:
    """The run that made a results folder.

    A video that was moved together with the folder is found. Check `run.video.exists()` for one that was not.
    """
    path = Path(folder).expanduser().resolve() / RECORD
    if not path.is_file():
        raise InputError(f"{folder} holds no {RECORD}: give a results folder that vivotrack wrote")
    with blaming(path, "the record of a run"):
        record = json.loads(path.read_bytes())
        refuse_if_newer(folder, record["format_version"], FORMAT_VERSION)
        try:
            run = Run(**{name: record[name] for name in Run.model_fields if name in record})
        except InputError as error:  # which would ask the user to change a setting
            raise ValueError(error) from error
    video = _found(run.video, path.parent / str(record.get("video_from_folder")))
    right = _found(run.right, path.parent / str(record.get("right_from_folder")))
    return run.model_copy(update={"video": video}).with_right(right)


def is_edited_in_place(folder: Path, tracks: Tracks) -> bool:
    """Whether the tracks that were read from a folder differ from those that vivotrack wrote there."""
    return json.loads((folder / RECORD).read_bytes()).get("tracks_digest") not in (None, tracks.digest())


def holds_corrections(folder: Path) -> bool:
    """Whether someone's work by hand is in a folder's tracks. A table that no longer reads has been edited too."""
    if not (folder / RECORD).is_file() or not holds_results(folder):
        return False
    try:
        tracks = read_tracks(folder)
        return (folder / AUTOMATIC).is_dir() or EDITED_IN_PLACE in tracks.notes or is_edited_in_place(folder, tracks)
    except ValueError:
        return True


def _way_to(video: Path | None, folder: Path) -> str | None:
    with suppress(ValueError):  # no path leads from one Windows drive to another
        return Path(os.path.relpath(video.resolve(), folder.resolve())).as_posix() if video else None
    return None


def _found(recorded: Path | None, nearby: Path) -> Path | None:
    return nearby.resolve() if recorded is not None and not recorded.exists() and nearby.exists() else recorded
