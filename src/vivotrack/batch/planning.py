"""From one row of a sheet to its run."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from vivotrack.analysis import Run
from vivotrack.batch.columns import REQUIRED, SPANS, Columns
from vivotrack.batch.problems import Problems
from vivotrack.batch.rows import Row
from vivotrack.core.errors import InputError
from vivotrack.core.region import Region
from vivotrack.core.stereo import StereoOptions
from vivotrack.formats import read_region, read_seeds
from vivotrack.formats.examples import read_examples
from vivotrack.formats.stereo import as_calibration
from vivotrack.video import VideoOptions

_PATH_SETTINGS = ("examples", "masks", "vessel_outlines", "steps")


@dataclass(frozen=True)
class Planner:
    """`plan` has what holds for every row, and `named` are the columns that the sheet has."""

    path: Path
    plan: partial[Run]
    columns: Columns
    named: Collection[str]
    problems: Problems

    def row(self, line: int, cells: dict[str, Any], extras: dict[str, str]) -> Row | None:
        if empty := [name for name in (*REQUIRED, "timepoint") if name in self.named and name not in cells]:
            self.problems.add(f"has no {' or '.join(empty)}: fill it in, or delete the row", line)
        file = _tidy_path(cells.get("file", "."))
        if not (video := self._beside(file)).exists():
            self.problems.add(
                f"lists {file}, which is not in {self.path.parent}: correct the path, or delete the row", line
            )
        options = dict(self.plan.keywords["video_options"] or {})
        options |= {name: cells[name] for name in VideoOptions.model_fields if name in cells}
        options |= {name: tuple(map(cells.get, ends)) for name, ends in SPANS.items() if cells.keys() & ends}
        settings = dict(self.plan.keywords["settings"] or {})
        settings |= {name: cells[name] for name in self.columns.settings if name in cells}
        settings |= {name: self._beside(_tidy_path(cells[name])) for name in _PATH_SETTINGS if name in cells}
        region = seeds = stereo = None
        problem_count = len(self.problems.found)
        with self.problems.checking(line, "a region"):
            region = self._region(cells["region"]) if "region" in cells else None
        with self.problems.checking(line, "seeds"):
            seeds = self._seeds(cells["seeds"], video, options) if "seeds" in cells else None
        with self.problems.checking(line, "a second eye"):
            stereo = self._stereo(cells) if "right" in self.columns.meaning else None
        with self.problems.checking(line, "examples"):
            if "examples" in cells:
                settings["examples"] = read_examples(settings["examples"], video, **options)
        with self.problems.checking(line, "a value"):
            VideoOptions(**options)
        with self.problems.checking(line, "a value"):
            self.plan(None, settings=settings, seeds=seeds)
        if len(self.problems.found) > problem_count or not cells.keys() >= {*REQUIRED}:
            return None
        run = self.plan(video, video_options=options, settings=settings, region=region, seeds=seeds, stereo=stereo)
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

    def _stereo(self, cells: dict[str, Any]) -> StereoOptions | None:
        given = {name: cells[name] for name in StereoOptions.model_fields if name in cells}
        for name in given.keys() & {"right", "calibration"}:
            if not (path := self._beside(_tidy_path(given[name]))).exists():
                raise InputError(f"{given[name]} is not in {self.path.parent}: correct the path")
            given[name] = path if name == "right" else as_calibration(path)
        if "layout" in given:
            given["layout"] = given["layout"].lower()
        return StereoOptions(**given) if given else None


def _tidy_path(typed: str) -> str:
    """The same on every system, even if it was pasted from Windows with its quotes."""
    return posixpath.normpath(typed.strip('"').replace("\\", "/"))
