"""A folder of videos in place of a sheet."""

from functools import partial
from pathlib import Path

from vivotrack.analysis import Run
from vivotrack.analysis.folder import MANIFEST
from vivotrack.batch.notes import some_of
from vivotrack.batch.rows import Row, Sheet, as_text
from vivotrack.core.errors import InputError
from vivotrack.video.readers import VIDEO_ENDINGS, is_zarr
from vivotrack.video.readers.tiff.ome import repeats_another


def sheet_of_folder(folder: Path, plan: partial[Run]) -> Sheet:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    videos = [
        entry for entry in entries if (entry.suffix.lower() in VIDEO_ENDINGS and entry.is_file()) or is_zarr(entry)
    ]
    videos = [video for video in videos if not repeats_another(video)]
    if not videos:
        raise InputError(f"{folder} holds no video files: give the folder that does, or a sheet that lists them")
    group = as_text(folder.resolve().name)
    rows = [Row(None, as_text(video.name), group, as_text(video.name), plan(video)) for video in videos]
    notes = ["With no sheet, each video counts as one animal. List them in a sheet if several are from one."]
    if inner := [as_text(entry.name) for entry in entries if entry.is_dir() and not _is_accounted_for(entry)]:
        notes.append(f"Folders inside it are left out unless a sheet lists their videos: {some_of(inner)}.")
    return Sheet(group, rows, tuple(notes))


def _is_accounted_for(folder: Path) -> bool:
    """Whether it holds results, or is a video or a part of one."""
    return (folder / MANIFEST).exists() or is_zarr(folder) or folder.name.lower().endswith(".oif.files")
