"""Read a study's sheet, and find all that is wrong with it before any work starts."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from vivotrack.analysis import Run
from vivotrack.analysis.folder import MANIFEST
from vivotrack.analysis.run import Job
from vivotrack.batch.columns import REQUIRED, SPANS, Columns
from vivotrack.batch.notes import some_of
from vivotrack.batch.rows import Row, Sheet, as_text
from vivotrack.core.errors import InputError
from vivotrack.core.region import Region
from vivotrack.core.units import typed_sides
from vivotrack.formats import numbers, read_region, read_seeds, read_table
from vivotrack.formats.examples import read_examples
from vivotrack.video import VideoOptions
from vivotrack.video.readers import VIDEO_ENDINGS, is_zarr
from vivotrack.video.readers.tiff.ome import repeats_another

MAX_ROWS, MAX_GROUPS = 10_000, 50
_PATH_SETTINGS = ("examples", "masks", "vessel_outlines", "steps")


class SheetError(InputError):
    """All that is wrong with a sheet, one line for each problem."""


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
    sheet = _read_folder(path, plan) if path.is_dir() else _SheetReader(path, plan, Columns.of(common)).read()
    if (tracker := common.tracker()) and tracker.needs_seeds and any(row.run.seeds is None for row in sheet.rows):
        raise InputError(f"the method {tracker.name} follows clicked targets only: give each row a file under seeds")
    return sheet


def _read_folder(folder: Path, plan: partial[Run]) -> Sheet:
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


class _SheetReader:
    """Reads on past each problem, so that the user can put them all right at once."""

    def __init__(self, path: Path, plan: partial[Run], columns: Columns) -> None:
        self.path, self.plan, self.columns = path, plan, columns
        self.table = read_table(path, list(columns.meaning), text=True)
        self.problems: list[tuple[int, str]] = []
        self.notes: list[str] = []

    def read(self) -> Sheet:
        own = self._name_columns()
        if not 0 < len(self.table) <= MAX_ROWS:
            raise InputError(f"{self.path.name} has {len(self.table):,} rows: list from 1 to {MAX_ROWS:,} videos")
        cells = self.table.drop(columns=own).astype(object)
        for name in cells.columns.intersection(self.columns.numeric):
            cells[name] = self._pixel_sizes() if name == "pixel_size" else self._numbers(self.table, name)
        for name in cells.columns.intersection(["group", "animal", "timepoint"]):
            cells[name] = self._labels(name)
        rows = [
            self._row(line, values.dropna().to_dict(), self.table.loc[line, own].dropna().to_dict())
            for line, values in cells.iterrows()
        ]
        sheet = Sheet(self.path.name, [row for row in rows if row is not None])
        self._check_repeats(sheet.rows)
        if len(sheet.groups) > MAX_GROUPS:
            self._object(f"has {len(sheet.groups)} groups, past the limit of {MAX_GROUPS}: check the group column")
        if self.problems:
            raise SheetError("\n".join(dict.fromkeys(problem for _, problem in sorted(self.problems))))
        return Sheet(sheet.name, sheet.rows, tuple(self.notes))

    def _object(self, problem: str, line: int = 0) -> None:
        self.problems.append((line, f"{f'line {line} of ' if line else ''}{self.path.name} {problem}"))

    @contextmanager
    def _checking(self, line: int, what: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._object(f"has {what} that cannot be used, as {error}", line)

    def _name_columns(self) -> list[str]:
        """Give each known column its proper name, and return the others."""
        found = self.columns.spellings_in(list(self.table))
        own = [name for name in self.table if not any(name in said for said in found.values())]
        for name, (first, *others) in found.items():
            if others:
                self._object(f"has both {first} and {others[0]}, which mean the same: delete or rename one")
            self.table = self.table.drop(columns=others).rename(columns={first: name})
        misspelt = dict(self.columns.misspelt(own, list(found)))
        for typed, name in misspelt.items():
            self._object(f"has a column {typed} that looks like {name}: call it that, or something less alike")
        if missing := [name for name in REQUIRED if name not in (*found, *misspelt.values())]:
            self._object(f"has no column {' or '.join(missing)}: it needs file, group and animal in its header")
        if "file" not in found:
            raise SheetError("\n".join(problem for _, problem in self.problems))
        if own:
            self.notes.append(f"These columns name no setting, and are only copied to the results: {', '.join(own)}.")
        return own

    def _numbers(self, table: pd.DataFrame, name: str) -> pd.Series:
        """The column is read whole, since one cell may show what a comma means in another, and else cell by cell."""
        try:
            return numbers(table, name)
        except InputError as error:
            first = str(error)
        values = pd.Series(float("nan"), table.index)
        for line in table.index[table[name].notna()]:
            try:
                values[line] = numbers(table.loc[[line]], name).item()
            except InputError as error:
                self.problems.append((line, str(error)))
        if all(problem != first for _, problem in self.problems):  # it is wrong only beside the other cells
            self.problems.append((0, first))
        return values

    def _pixel_sizes(self) -> pd.Series:
        """One number, or a pair for pixels that are not square."""
        typed = self.table.pixel_size.fillna("").astype(str)
        pairs = typed.map(typed_sides).dropna()
        sizes = self._numbers(self.table.drop(pairs.index), "pixel_size").astype(object).reindex(typed.index)
        for line, pair in pairs.items():
            sizes.at[line] = pair
        return sizes

    def _labels(self, name: str) -> pd.Series:
        """Letter case can matter, as in the genotypes Aa and aa, so labels that are nearly the same are not merged."""
        labels = self.table[name].map(lambda label: " ".join(label.split()), na_action="ignore")
        first: dict[str, tuple[int, str]] = {}
        for line, label in labels.dropna().drop_duplicates().items():
            other_line, other = first.setdefault(label.casefold().replace(" ", ""), (line, label))
            if other != label:
                self._object(
                    f'has the {name} "{label}", and line {other_line} has "{other}": '
                    "spell them alike if they are one, and further apart if they are two",
                    line,
                )
        return labels

    def _row(self, line: int, cells: dict[str, Any], extras: dict[str, str]) -> Row | None:
        if empty := [name for name in (*REQUIRED, "timepoint") if name in self.table and name not in cells]:
            self._object(f"has no {' or '.join(empty)}: fill it in, or delete the row", line)
        file = _tidy_path(cells.get("file", "."))
        if not (video := self._beside(file)).exists():
            self._object(f"lists {file}, which is not in {self.path.parent}: correct the path, or delete the row", line)
        options = dict(self.plan.keywords["video_options"] or {})
        options |= {name: cells[name] for name in VideoOptions.model_fields if name in cells}
        options |= {name: tuple(map(cells.get, ends)) for name, ends in SPANS.items() if cells.keys() & ends}
        settings = dict(self.plan.keywords["settings"] or {})
        settings |= {name: cells[name] for name in self.columns.settings if name in cells}
        settings |= {name: self._beside(_tidy_path(cells[name])) for name in _PATH_SETTINGS if name in cells}
        region = seeds = None
        problem_count = len(self.problems)
        with self._checking(line, "a region"):
            region = self._region(cells["region"]) if "region" in cells else None
        with self._checking(line, "seeds"):
            seeds = self._seeds(cells["seeds"], video, options) if "seeds" in cells else None
        with self._checking(line, "examples"):
            if "examples" in cells:
                settings["examples"] = read_examples(settings["examples"], video, **options)
        with self._checking(line, "a value"):
            VideoOptions(**options)
        with self._checking(line, "a value"):
            self.plan(None, settings=settings, seeds=seeds)
        if len(self.problems) > problem_count or not cells.keys() >= {*REQUIRED}:
            return None
        run = self.plan(video, video_options=options, settings=settings, region=region, seeds=seeds)
        return Row(line, file, cells["group"], cells["animal"], run, extras, cells.get("timepoint"))

    def _beside(self, file: str) -> Path:
        return self.path.parent / (Path(file).expanduser() if file.startswith("~/") else file)

    def _seeds(self, file: str, video: Path, options: dict[str, Any]) -> pd.DataFrame:
        if (seeds := read_seeds(self._beside(_tidy_path(file)), video, **options)).empty:
            raise InputError(f"{file} holds none: add rows of x and y, or leave the cell empty")
        return seeds

    def _region(self, text: str) -> Region:
        if (path := self._beside(_tidy_path(text))).is_file():
            return read_region(path)
        try:
            left, top, width, height = map(float, re.split(r"[,;\s]+", text.strip("()[] ")))
        except ValueError:
            raise InputError(f"{text} is neither a file nor four numbers: give X,Y,W,H or an ImageJ .roi") from None
        return Region.rectangle(left, top, width, height)

    def _check_repeats(self, rows: list[Row]) -> None:
        first: dict[tuple[Path | None, str], Row] = {}
        for row in rows:
            other = first.setdefault((row.run.video and row.run.video.resolve(), row.part), row)
            if other is row:
                continue
            if (other.group, other.animal) == (row.group, row.animal):
                self._object(
                    f"repeats {row.file} from line {other.line}, which would count twice: "
                    "delete one, or give each its own region",
                    row.line or 0,
                )
            else:
                self.notes.append(f"Lines {other.line} and {row.line} use the same video, {row.file}: check that.")


def _tidy_path(typed: str) -> str:
    """The same on every system, even if it was pasted from Windows with its quotes."""
    return posixpath.normpath(typed.strip('"').replace("\\", "/"))
