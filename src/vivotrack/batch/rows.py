"""What a study is asked to do: one run for each row, and whose video it is."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from vivotrack.analysis import Run

_LONGEST_STEM = 40


@dataclass(frozen=True)
class Row:
    """One vessel, or one view of tissue.

    Attributes
    ----------
    line
        In the sheet, or None for a video that was found in a folder.
    file
        The path as the sheet gives it.
    extras
        The cells of the user's own columns, as typed.
    """

    line: int | None
    file: str
    group: str
    animal: str
    run: Run
    extras: dict[str, str] = field(default_factory=dict)
    timepoint: str | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file} (line {self.line})"

    @property
    def condition(self) -> str:
        """The group at this row's time point, which is what gets a mean."""
        return self.group if self.timepoint is None else f"{self.group} \N{MIDDLE DOT} {self.timepoint}"

    @property
    def part(self) -> str:
        """Which part of the video the row looks at, and for what."""
        options = self.run.video_options.model_dump(exclude={"pixel_size", "fps"}, exclude_none=True)
        corners = self.run.region and self.run.region.corners
        return json.dumps([self.run.job, options, corners, self.run.seeds], sort_keys=True)


@dataclass(frozen=True)
class Sheet:
    """A checked sheet. `notes` are sentences on how it was read."""

    name: str
    rows: list[Row]
    notes: tuple[str, ...] = ()

    @property
    def groups(self) -> list[str]:
        """In the order in which they first appear."""
        return list(dict.fromkeys(row.group for row in self.rows))


def as_text(name: str) -> str:
    """A file's name, or a message that quotes one, with any byte that is not Unicode spelled out."""
    return name.encode(errors="backslashreplace").decode()


def folder_names(rows: Iterable[Row]) -> Iterator[str]:
    """A results folder's name for each row. It outlives any change of labels, settings or the rows' order.

    Stored studies are found again by these names, so the recipe must never change.
    """
    seen: Counter[str] = Counter()
    for row in rows:
        stem = re.sub(r"[^\w-]+", "_", row.file.rpartition("/")[2].rsplit(".", 1)[0]).strip("_-")[:_LONGEST_STEM]
        code = hashlib.sha256(json.dumps([row.file, row.part]).encode()).hexdigest()[:8]
        seen[name := f"{stem or 'video'}-{code}"] += 1
        yield name if seen[name] == 1 else f"{name}-{seen[name]}"
