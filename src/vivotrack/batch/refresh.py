"""Bring one row's results folder up to date, with the least work and never at the cost of a correction."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from vivotrack import __version__
from vivotrack.analysis import Result, Run, analyse, reopen, save
from vivotrack.analysis.folder import MANIFEST, own_files
from vivotrack.analysis.record import AUTOMATIC, RECORD
from vivotrack.analysis.run import METHODS
from vivotrack.batch.findings import Findings
from vivotrack.batch.fingerprint import Fingerprint, dates_of, digest, files_of, way_from
from vivotrack.batch.job_record import JOB_RECORD, JobRecord
from vivotrack.core.errors import InputError
from vivotrack.formats import read_tracks
from vivotrack.formats.files import CONTEXT, TABLE

_MAIN_FILES = (TABLE, CONTEXT, RECORD)
_AFTER_TRACKING = {"definitions", "overlay"}


class Refreshed(NamedTuple):
    """What had to be done for a row, and what came of it."""

    action: Literal["tracked", "measured", "kept"]
    record: JobRecord


def unchanged(run: Run, folder: Path) -> Refreshed | None:
    """The stored result, if it is plain without reading the video that there is nothing to do."""
    assert run.video is not None
    with suppress(OSError, InputError):  # whoever refreshes the row will meet this too, and report it
        record = JobRecord.read(folder)
        if record and record.video.is_untouched(run.video) and _is_as_left(record, run, folder):
            return Refreshed("kept", record)
    return None


def refresh(run: Run, folder: Path) -> Refreshed:
    """Track, or only measure, or do nothing, as the changes since the folder's job record demand."""
    assert run.video is not None
    earlier = JobRecord.read(folder)
    video = Fingerprint.of(run, earlier.video if earlier else None)
    is_other_video = earlier is not None and not earlier.video.has_same_content(run.video, video)
    if earlier and not is_other_video and _is_as_left(earlier, run, folder):
        return Refreshed("kept", earlier.model_copy(update={"video": video}).write(folder))

    corrected = _is_corrected(folder, earlier)
    if corrected and is_other_video:
        raise InputError(
            "the video has changed since its tracks were corrected by hand: put the earlier video back, "
            f"or move {folder} away to track the new one"
        )
    is_reusable = (
        earlier is not None
        and not is_other_video
        and earlier.tracked_by == __version__
        and _tracking(earlier.plan) == _tracking(_plan(run))
        and all((folder / name).is_file() for name in _MAIN_FILES)
    )
    if not (corrected or is_reusable):
        _expire_record(folder)
        return Refreshed(
            "tracked", _record(run, video, analyse(run, folder, overwrite=True), tracked_by=__version__).write(folder)
        )
    history = {"corrected": corrected, "tracked_by": earlier.tracked_by if earlier else __version__}
    return Refreshed("measured", _record(run, video, _measure_again(run, folder), **history).write(folder))


def _is_corrected(folder: Path, record: JobRecord | None) -> bool:
    """Whether the tracks were changed, in the viewer or by editing tracks.csv."""
    if not (folder / TABLE).is_file():
        return False
    if (folder / AUTOMATIC).is_dir():
        return True
    return record is not None and (record.corrected or record.positions != read_tracks(folder).digest())


def _expire_record(folder: Path) -> None:
    """Have the job record go when the tracks are replaced. Left beside new ones, it would make them look corrected."""
    if (folder / MANIFEST).is_file() and (folder / JOB_RECORD).is_file():
        with (folder / MANIFEST).open("a", encoding="utf-8") as replaceable:
            replaceable.write(f"{JOB_RECORD}\n")


def _measure_again(run: Run, folder: Path) -> Result:
    """The record goes on saying how the tracks were made; calibration and definitions are the sheet's."""
    found = reopen(folder, video=run.video, video_options=run.video_options.model_dump(include={"pixel_size", "fps"}))
    redefined = found.run.model_copy(update={name: getattr(run, name) for name in _AFTER_TRACKING})
    return save(redefined, found.tracks, folder, video=found.video, automatic=found.automatic, overwrite=True)


def _record(run: Run, video: Fingerprint, result: Result, **history: Any) -> JobRecord:
    return JobRecord(
        plan=_plan(run),
        video=video,
        files=_files(result.folder),
        positions=read_tracks(result.folder).digest(),
        method=result.tracks.provenance.method if result.tracks.provenance else result.run.method,
        measured_by=__version__,
        findings=Findings.of(result.measures),
        **history,
    )


def _is_as_left(record: JobRecord, run: Run, folder: Path) -> bool:
    is_whole = all(map(_is_intact, (*own_files(folder), *(folder / name for name in _MAIN_FILES))))
    is_current = record.measured_by == __version__ and record.plan == _plan(run)
    return is_current and is_whole and record.files == _files(folder)


def _is_intact(path: Path) -> bool:
    """A power cut or a copy that ran out of room leaves files empty or short."""
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        return path.stat().st_size > 0
    except OSError, ValueError:
        return False


def _plan(run: Run) -> dict[str, Any]:
    plan, masks = run.model_dump(mode="json", exclude={"video"}), run.method_settings.get("masks")
    if run.video and run.right:
        plan["stereo"]["right"] = way_from(run.video, run.right)
    return plan | ({"masks_dates": dates_of(files_of(Path(masks)))} if masks and Path(masks).exists() else {})


def _tracking(plan: dict[str, Any]) -> dict[str, Any]:
    """With the defaults of settings that the method has gained since, which are no reason to track again."""
    tracking = {name: value for name, value in plan.items() if name not in _AFTER_TRACKING}
    with suppress(InputError):
        tracking["method_settings"] = METHODS[plan["job"]].choose(plan["method"], **plan["method_settings"])
    return tracking


def _files(folder: Path) -> str:
    return digest(folder / name for name in _MAIN_FILES)
