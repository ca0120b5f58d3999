"""Track, measure, and write the results folder."""

import json
import warnings
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

import pandas as pd

from vivotrack.analysis.folder import new_folder, own_files
from vivotrack.analysis.record import AUTOMATIC, EDITED_IN_PLACE, RECORD, holds_corrections, record_text
from vivotrack.analysis.run import Run
from vivotrack.core.errors import InputError, InputWarning
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress, ignore_progress
from vivotrack.core.provenance import CELL_TYPE_FILE
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video
from vivotrack.formats import write_folder, write_table
from vivotrack.formats.files import TABLE
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.result import Measures
from vivotrack.report.preview import WatchedVideo

REPORT = "report.html"
DOUBTS = "doubts.csv"
OVERLAY, STABILISED = "overlay.mp4", "stabilised.mp4"
_COLOURS_MIXED = "The colours were mixed to grey. If they are separate stains, give --channel red, green or blue."


@dataclass(frozen=True)
class Result:
    """A results folder and what is in it."""

    folder: Path
    title: str
    run: Run
    tracks: Tracks
    measures: Measures


def analyse(run: Run, folder: str | Path, *, overwrite: bool = False, progress: Progress = ignore_progress) -> Result:
    """Track the run's video, measure the tracks and write the results.

    Parameters
    ----------
    run
        From `Run.plan`, or from `read_run` to repeat an earlier one.
    folder
        It appears only once it is whole. If it is taken or cannot be written, that is said before any tracking.
    overwrite
        Replace an earlier result. Files that the user has put beside it are kept, as is a corrected table.
    """
    if (tracker := run.tracker()) is None:
        raise InputError("these tracks came from another program, so there is no tracking to repeat: use measure")
    _refuse_to_replace_video(run, Path(folder))
    kept = [TABLE] if overwrite and holds_corrections(Path(folder).expanduser()) else []
    with new_folder(folder, overwrite, keep=kept) as draft:
        if kept:
            warnings.warn(
                f"The corrected tracks in {folder} are kept as tracks-earlier.csv.", InputWarning, stacklevel=2
            )
        clip = run.open_video()
        if run.stabilise is not None and not run.stabilise.overlaps(clip.width, clip.height):
            raise InputError("the region to stabilise lies outside the frame: move it onto the picture")
        video = WatchedVideo(clip, for_kymograph=run.job == "cells")
        seeds = None if run.seeds is None else pd.DataFrame(run.seeds)
        tracks = tracker.run(video, seeds, run.region, progress)
        mixed = [_COLOURS_MIXED] if run.job == "cells" and clip.is_colour else []
        tracks = replace(tracks, notes=(*clip.notes, *mixed, *tracks.notes))
        return _write(run, tracks, video, draft, Path(folder), progress)


def save(
    run: Run,
    tracks: Tracks,
    folder: str | Path,
    *,
    video: Video | None = None,
    automatic: Tracks | None = None,
    overwrite: bool = False,
    progress: Progress = ignore_progress,
) -> Result:
    """Measure tracks that already exist, and write the same folder as `analyse` does.

    Parameters
    ----------
    tracks
        Corrected or imported. Rows that were changed by hand are true in a column `edited`.
    video
        For the report's player and the videos that the run asks for. Without it the tracks are shown alone,
        and earlier videos in the folder are kept, with an `InputWarning`.
    automatic
        The tracks before they were corrected, to be kept in the subfolder automatic/.
    """
    _refuse_to_replace_video(run, Path(folder))
    kept = [name for name in (OVERLAY, STABILISED) if video is None and Path(folder, name).expanduser().exists()]
    with new_folder(folder, overwrite, keep=kept) as draft:
        for name in kept:
            message = f"{name} cannot be made again without the video, so it still shows the earlier tracks"
            warnings.warn(message, InputWarning, stacklevel=2)
        if automatic is not None:
            write_folder(automatic, draft / AUTOMATIC)
        if video is not None and tracks.field is None:
            tracks = replace(tracks, field=FieldOfView.of(video))
        watched = None if video is None else WatchedVideo(video, for_kymograph=run.job == "cells")
        return _write(run, tracks, watched, draft, Path(folder), progress)


def measure(run: Run, tracks: Tracks) -> Measures:
    """Measure tracks by the run's definitions. This reads no video and writes nothing."""
    definitions = run.measure_definitions()
    if isinstance(definitions, CellDefinitions):
        from vivotrack.measures.cells import measure_cells

        return measure_cells(tracks, definitions)
    from vivotrack.measures.tissue import measure_tissue

    return measure_tissue(tracks, definitions)


def _refuse_to_replace_video(run: Run, folder: Path) -> None:
    if run.video is not None and run.video.resolve() in own_files(folder.expanduser().resolve()):
        raise InputError(f"{run.video.name} is part of the result in {folder}, and would be lost: name another folder")


def _first_frame(run: Run) -> int | None:
    """The file's number for frame 0, as far as that can be told without the file."""
    options = run.video_options
    return None if options.seconds and options.seconds[0] else (options.frames and options.frames[0]) or 0


def _write(
    run: Run, tracks: Tracks, video: WatchedVideo | None, draft: Path, folder: Path, progress: Progress
) -> Result:
    from vivotrack.measures.cells import with_wall_distances
    from vivotrack.measures.review import worth_checking
    from vivotrack.report.doubt_pictures import with_doubts_pictured
    from vivotrack.report.overlay import write_overlay
    from vivotrack.report.single import write_report
    from vivotrack.report.subject import Subject

    measures = measure(run, tracks)
    doubts = worth_checking(tracks, measures)
    preview = None if video is None else with_doubts_pictured(video.preview(progress), video, doubts, progress)
    progress("Writing the report", 0, 1)
    write_folder(with_wall_distances(tracks), draft)
    for name, table in (measures.tables() | {DOUBTS: doubts}).items():
        write_table(table, draft / name)
    (draft / "summary.json").write_text(json.dumps(measures.summary(), indent=2, allow_nan=False) + "\n")
    (draft / RECORD).write_text(record_text(run, tracks, folder.expanduser()))
    if tracks.provenance and (cell_type := tracks.provenance.cell_type):
        (draft / CELL_TYPE_FILE).write_text(cell_type.model_dump_json(indent=2) + "\n")
    title = video.name if video is not None else run.imported_from or (run.video or folder).name
    subject = Subject(
        title=title,
        tracks=tracks,
        measures=measures,
        doubts=doubts,
        preview=preview,
        method=run.tracker(),
        imported_from=run.imported_from,
        video_options=run.video_options,
        first_frame=_first_frame(run) if video is None else video.first_frame,
        stored_count=None if video is None else video.stored_count,
        seed_count=len(run.seeds or ()),
        region=run.region,
        is_corrected=(draft / AUTOMATIC).exists() or EDITED_IN_PLACE in tracks.notes,
    )
    write_report(import_module(f"vivotrack.report.{run.job}").content(subject), subject, draft / REPORT)
    if video is not None and run.overlay:
        write_overlay(video.source, tracks, measures, draft / OVERLAY, progress)
    if video is not None and run.stabilise is not None:
        from vivotrack.stabilise.video import write_stabilised

        write_stabilised(video.source, tracks, run.stabilise, draft / STABILISED, progress)
    return Result(folder, title, run, tracks, measures)
