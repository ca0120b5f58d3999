"""Run a study: refresh each row's folder, then write the tables and the report."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import pandas as pd

from vivotrack import __version__
from vivotrack.analysis.folder import new_folder, parents_of
from vivotrack.analysis.pipeline import REPORT
from vivotrack.analysis.record import AUTOMATIC
from vivotrack.batch.fingerprint import files_of
from vivotrack.batch.local import LocalWorkers
from vivotrack.batch.notes import some_of, study_notes
from vivotrack.batch.refresh import Refreshed, refresh, unchanged
from vivotrack.batch.rows import Row, Sheet, folder_names
from vivotrack.batch.tables import Design, Finished, Tables
from vivotrack.batch.workbook import write_workbook
from vivotrack.batch.workers import Failure, Workers
from vivotrack.core.atomic import LockedError, locked, remove_abandoned_drafts, writing
from vivotrack.core.errors import InputError, refuse_if_newer
from vivotrack.core.progress import Progress, ignore_progress
from vivotrack.formats import write_table

FORMAT_VERSION = 1
RECORD, VIDEOS = "study.json", "videos"
TABLE_NAMES = {"cells": ("cells.csv", "vessels.csv"), "tissue": ("points.csv", "videos.csv")}


@dataclass(frozen=True)
class Study:
    """A study's folder and what is in it.

    Attributes
    ----------
    actions
        For each of `finished`, whether this run "tracked" it, only "measured" it, or "kept" it as it was.
    failed
        The other rows, each with the reason. They are in none of the tables.
    """

    folder: Path
    sheet: Sheet
    finished: list[Finished]
    actions: Sequence[str]
    failed: list[tuple[Row, str]]
    tables: Tables
    notes: tuple[str, ...]

    @property
    def job(self) -> str:
        return self.sheet.rows[0].run.job


def run_study(
    sheet: Sheet,
    folder: str | Path,
    workers: Workers | None = None,
    *,
    design: Design | None = None,
    control: str | None = None,
    progress: Progress = ignore_progress,
) -> Study:
    """Analyse every row of a sheet that has changed since the last run, and compare the groups.

    Parameters
    ----------
    sheet
        From `read_sheet`.
    folder
        A new or empty one, or that of an earlier run.
    workers
        By default `LocalWorkers`, which start this program anew: guard a script with `if __name__ == "__main__"`.
    design
        Whether one label in two groups is one animal ("paired") or two. If None, both tests are given.
    control
        Compare each group with this one, instead of with every other.
    """
    if control is not None and control not in sheet.groups:
        raise InputError(f"{sheet.name} has no group {control}: choose the control from {', '.join(sheet.groups)}")
    folder = Path(folder).expanduser()
    with _only_batch_on(folder.resolve()):
        return _run(sheet, folder, workers or LocalWorkers(), design, control, progress)


@contextmanager
def _only_batch_on(folder: Path) -> Iterator[None]:
    """The lock lies beside the folder, since the folder is renamed when its tables are replaced."""
    with parents_of(folder), ExitStack() as held:
        with writing(folder):
            try:
                held.enter_context(locked(folder.parent / f".{folder.name}.lock"))
            except LockedError:
                raise InputError(f"another batch is running on {folder}: let it end, or name another folder") from None
        yield


def _run(
    sheet: Sheet, folder: Path, workers: Workers, design: Design | None, control: str | None, progress: Progress
) -> Study:
    record = {"format_version": FORMAT_VERSION, "vivotrack_version": __version__, "design": design, "control": control}
    _claim(folder, record)
    names = list(folder_names(sheet.rows))
    with ThreadPoolExecutor(1) as background:
        page = background.submit(import_module, "vivotrack.batch.page")  # matplotlib is slow to import
        results = _refresh_all(sheet.rows, names, folder.resolve() / VIDEOS, workers, progress)

    progress("Writing the report", 0, 1)
    finished, actions, failed = [], [], []
    for row, name, result in zip(sheet.rows, names, results, strict=True):
        if isinstance(result, Failure):
            failed.append((row, result.reason))
        else:
            finished.append(Finished(row, f"{VIDEOS}/{name}", result.record))
            actions.append(result.action)
    tables = Tables.of(finished, design, control)
    notes = (*study_notes(finished, tables, design), *sheet.notes, *_unlisted(folder / VIDEOS, names))
    study = Study(folder, sheet, finished, actions, failed, tables, notes)
    with new_folder(folder, overwrite=True) as draft:  # which keeps videos/, as it does all that it did not write
        _write_tables(study, draft)
        page.result().write_study_page(study, draft / REPORT)
        _write_record(record, draft)
    return study


def _claim(folder: Path, record: dict[str, object]) -> None:
    """Mark a new folder as a study's, and refuse one that is anything else."""
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"you are working inside {folder.resolve()}: leave it, or name a new folder, as in -o study")
    if not (folder.is_dir() and any(folder.iterdir())):
        with new_folder(folder) as draft:
            _write_record(record, draft)
        return
    try:
        format_version = int(json.loads((folder / RECORD).read_bytes())["format_version"])
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(f"{folder} holds files that are not a vivotrack study: name a new or empty folder") from None
    refuse_if_newer(folder, format_version, FORMAT_VERSION)


def _write_record(record: dict[str, object], draft: Path) -> None:
    (draft / RECORD).write_text(json.dumps(record, indent=2) + "\n")


def _refresh_all(
    rows: list[Row], names: list[str], videos: Path, workers: Workers, progress: Progress
) -> list[Refreshed | Failure]:
    tasks = [(row.run, videos / name) for row, name in zip(rows, names, strict=True)]
    results: dict[int, Refreshed | Failure] = {i: kept for i, task in enumerate(tasks) if (kept := unchanged(*task))}
    # The largest go first, so that no core is left alone with a long video at the end.
    to_do = sorted((i for i in range(len(rows)) if i not in results), key=lambda i: -_size_bytes(rows[i]))
    videos.mkdir(exist_ok=True)
    try:
        with closing(workers.run(refresh, [tasks[i] for i in to_do])) as ending:
            progress("Analysing videos", 0, len(to_do))
            for done, (place, result) in enumerate(ending, 1):
                results[to_do[place]] = result
                progress("Analysing videos", done, len(to_do))
    finally:
        remove_abandoned_drafts(videos)
    return [results[i] for i in range(len(rows))]


def _size_bytes(row: Row) -> int:
    try:
        return sum(file.stat().st_size for file in files_of(row.run.video)) if row.run.video else 0
    except OSError, InputError:
        return 0


def _unlisted(videos: Path, names: list[str]) -> Iterator[str]:
    """Results that no row leads to are never deleted, since a row may only have been set aside."""
    others = sorted({path.name for path in videos.glob("[!.]*") if path.is_dir()} - {*names})
    if others:
        yield f"These folders in {VIDEOS}/ belong to no row now, and are not used: {some_of(others)}."
    if corrected := [name for name in others if (videos / name / AUTOMATIC).is_dir()]:
        yield f"Corrections made by hand are unused, as their row has gone or has changed: {some_of(corrected)}."


def _write_tables(study: Study, draft: Path) -> None:
    tables = study.tables
    names = (*TABLE_NAMES[study.job], "animals.csv", "groups.csv", "comparisons.csv")
    contents = tables.targets, tables.videos, tables.animals, tables.groups, tables.comparisons
    named = dict(zip(names, map(tables.conditions.spelt_out, contents), strict=True))
    for name, table in named.items():
        write_table(table, draft / name)
    write_workbook(tables, named, draft / "study.xlsx")
    if study.failed:
        rows = [(row.group, row.animal, row.file, reason) for row, reason in study.failed]
        write_table(pd.DataFrame(rows, columns=["group", "animal", "file", "reason"]), draft / "failed.csv")
