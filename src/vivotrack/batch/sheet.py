"""Read a study's sheet, and find all that is wrong with it before any work starts."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from vivotrack.analysis import Run
from vivotrack.analysis.run import Job
from vivotrack.batch.columns import Columns
from vivotrack.batch.listing import sheet_of_folder
from vivotrack.batch.planning import Planner
from vivotrack.batch.problems import Problems
from vivotrack.batch.rows import Row, Sheet
from vivotrack.batch.sheet_table import SheetTable
from vivotrack.core.errors import InputError
from vivotrack.video.readers import VIDEO_ENDINGS

MAX_GROUPS = 50


def read_sheet(
    path: str | Path,
    job: Job = "cells",
    video_options: Mapping[str, Any] | None = None,
    *,
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
    overlay: bool = False,
) -> Sheet:
    """Read a CSV or xlsx sheet with `file`, `group` and `animal`, or take a folder of videos as one group.

    Parameters
    ----------
    job, video_options, method, settings, overlay
        As for `Run.plan`. They hold for every row, unless its own cells say otherwise.
    """
    path = Path(path).expanduser().absolute()
    plan = partial(Run.plan, job, video_options=video_options, method=method, settings=settings, overlay=overlay)
    common = plan(None)
    if isinstance(common.method_settings.get("examples"), list) or common.method_settings.get("masks"):
        raise InputError(
            "marked examples and masks belong to one video: list them in the sheet's columns examples and masks, or "
            "run vivotrack cells with the examples first and give its results folder"
        )
    # A file of examples is read once, and not for each row.
    plan = partial(
        plan, settings={name: common.method_settings.get(name, value) for name, value in (settings or {}).items()}
    )
    if path.suffix.lower() in VIDEO_ENDINGS and path.is_file():
        raise InputError(f"{path.name} is a video, not a sheet: give its folder, or use vivotrack {job}")
    sheet = sheet_of_folder(path, plan) if path.is_dir() else _read(path, plan, Columns.of(common))
    if (tracker := common.tracker()) and tracker.needs_seeds and any(row.run.seeds is None for row in sheet.rows):
        raise InputError(f"the method {tracker.name} follows clicked targets only: give each row a file under seeds")
    return sheet


def _read(path: Path, plan: partial[Run], columns: Columns) -> Sheet:
    problems = Problems(path.name)
    table = SheetTable(path, columns, problems)
    planner = Planner(path, plan, columns, list(table.values), problems)
    planned = (
        planner.row(line, values.dropna().to_dict(), table.extras.loc[line].dropna().to_dict())
        for line, values in table.values.iterrows()
    )
    rows, own = [row for row in planned if row is not None], ", ".join(table.extras)
    notes = [f"These columns name no setting, and are only copied to the results: {own}."] * bool(own)
    sheet = Sheet(path.name, rows, (*notes, *_on_repeats(rows, problems)))
    if len(sheet.groups) > MAX_GROUPS:
        problems.add(f"has {len(sheet.groups)} groups, past the limit of {MAX_GROUPS}: check the group column")
    problems.raise_any()
    return sheet


def _on_repeats(rows: list[Row], problems: Problems) -> Iterator[str]:
    """A note for each part of a video that is listed twice. For one animal that is a problem."""
    first: dict[tuple[Path | None, str], Row] = {}
    for row in rows:
        other = first.setdefault((row.run.video and row.run.video.resolve(), row.part), row)
        if other is row:
            continue
        if (other.group, other.animal) == (row.group, row.animal):
            problems.add(
                f"repeats {row.file} from line {other.line}, which would count twice: "
                "delete one, or give each its own region",
                row.line or 0,
            )
        else:
            yield f"Lines {other.line} and {row.line} use the same video, {row.file}: check that."
