"""batch.json, in each row's folder: what its results were made from, and what the study takes from them.

A later version may add keys, which are ignored here.
"""

import hashlib
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError

from vivotrack import __version__
from vivotrack.core.atomic import written_whole
from vivotrack.core.errors import InputError
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.classes import SiteMeasures
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Measures, Quantity
from vivotrack.video.readers import is_zarr, refuse_unless_stored

RECEIPT = "batch.json"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Fingerprint(_Stored):
    """A video's content, with the sizes and dates that spare reading it all again. A copy has the same content."""

    dates: str
    content: str

    @classmethod
    def of(cls, video: Path, earlier: Self | None) -> Self:
        dates = dates_of(video)
        return earlier if earlier and earlier.dates == dates else cls(dates=dates, content=digest(files_of(video)))


class Findings(_Stored):
    """The part of `Measures` that a study needs.

    Attributes
    ----------
    vessels
        Where a video has several, the findings of each.
    vessel, counts
        Its number, and whether it goes into its animal's mean. An empty vessel beside one with leukocytes does not.
    """

    recording: Recording
    quantities: dict[str, Quantity]
    notes: tuple[str, ...]
    table_json: str
    vessels: tuple[Findings, ...] = ()
    vessel: int | None = None
    counts: bool = True

    @classmethod
    def of(cls, measures: Measures) -> Self:
        table = measures.table.to_json(orient="table", index=False)
        found = cls(
            recording=measures.recording, quantities=measures.quantities, notes=measures.notes, table_json=table
        )
        if not isinstance(measures, CellMeasures) or len(measures.sites) < 2:
            return found
        busy_views, chosen = (
            {site.frames for site in measures.sites if site.leukocyte_count},
            measures.definitions.chosen_vessel,
        )

        def counts(number: int, site: SiteMeasures) -> bool:
            return number == chosen if chosen else site.leukocyte_count > 0 or site.frames not in busy_views

        vessels = tuple(
            cls.of(site).model_copy(update={"vessel": number, "counts": counts(number, site)})
            for number, site in enumerate(measures.sites, 1)
        )
        return found.model_copy(update={"vessels": vessels})

    def table(self) -> pd.DataFrame:
        """One row per cell or point."""
        return pd.read_json(io.StringIO(self.table_json), orient="table")


class Receipt(_Stored):
    """What is known of a row's folder as the batch left it.

    Attributes
    ----------
    plan
        The row's `Run`, less the video's path.
    files, positions
        Digests of the folder's main files, and of where its tracks lie.
    corrected
        Whether someone has changed the tracks since they were made.
    method, tracked_by
        The tracker that made them, and the version of vivotrack.
    """

    format_version: Literal[1] = 1
    plan: dict[str, Any]
    video: Fingerprint
    files: str
    positions: str
    corrected: bool = False
    method: str | None
    tracked_by: str = __version__
    findings: Findings

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None if there is none. One that cannot be read is an error, as it may be all that marks a correction."""
        if not (path := folder / RECEIPT).exists():
            return None
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(
                f"{path} is damaged, or from a newer vivotrack: upgrade, or move its folder away to track again"
            ) from error

    def write(self, folder: Path) -> Self:
        with written_whole(folder / RECEIPT) as draft:
            draft.write_text(self.model_dump_json(indent=2), encoding="utf-8")
        return self


def files_of(video: Path) -> list[Path]:
    """The file itself with the folder in which an OIF keeps its planes, or the frames in a folder."""
    refuse_unless_stored(video)
    if not video.is_dir():
        return [video, *sorted(Path(f"{video}.files").glob("[!.]*.*"))]
    return sorted(file for file in video.glob("**/*" if is_zarr(video) else "[!.]*") if file.is_file())


def dates_of(video: Path) -> str:
    facts = [(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in map(Path.stat, files_of(video))]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def digest(files: Iterable[Path]) -> str:
    """SHA-256 of the files' content, one after another."""
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()
