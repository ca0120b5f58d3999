"""Tell whether a row's recording is still the one that was tracked."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from vivotrack.analysis import Run
from vivotrack.video import Clip
from vivotrack.video.readers import is_zarr, refuse_unless_stored


class Fingerprint(BaseModel):
    """A recording's content, with the sizes and dates that spare reading it all again. A copy has the same content.

    Attributes
    ----------
    others
        The paths of its further files, such as the rest of a set or the right eye, from the video's folder.
    """

    model_config = ConfigDict(frozen=True)

    dates: str
    content: str
    others: tuple[str, ...] = ()

    @classmethod
    def of(cls, run: Run, earlier: Self | None) -> Self:
        assert run.video is not None
        eyes = [Clip(path, run.video_options) for path in (run.video, run.right) if path]
        further = [*(files_of(run.right) if run.right else ()), *(file for eye in eyes for file in eye.other_files)]
        others = tuple(way_from(run.video, file) for file in further)
        files = _with_others(run.video, others)
        if earlier and earlier.others == others and earlier.is_untouched(run.video):
            return earlier
        return cls(dates=dates_of(files), content=digest(files), others=others)

    def is_untouched(self, video: Path) -> bool:
        """Whether the sizes and dates alone show that nothing has changed."""
        return self.dates == dates_of(_with_others(video, self.others))

    def has_same_content(self, video: Path, now: Self) -> bool:
        """Its own files decide, since an earlier version listed fewer."""
        if now.others == self.others:
            return now.content == self.content
        return digest(_with_others(video, self.others)) == self.content


def way_from(video: Path, file: Path) -> str:
    """What stays the same when the two are moved together. No path leads from one Windows drive to another."""
    return Path(os.path.relpath(file, video.parent) if file.drive == video.drive else file).as_posix()


def _with_others(video: Path, others: Iterable[str]) -> list[Path]:
    return [*files_of(video), *filter(Path.is_file, (video.parent / name for name in others))]


def files_of(video: Path) -> list[Path]:
    """The file itself with the folder in which an OIF keeps its planes, or the frames in a folder."""
    refuse_unless_stored(video)
    if not video.is_dir():
        return [video, *sorted(Path(f"{video}.files").glob("[!.]*.*"))]
    return sorted(file for file in video.glob("**/*" if is_zarr(video) else "[!.]*") if file.is_file())


def dates_of(files: Iterable[Path]) -> str:
    facts = [(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in map(Path.stat, files)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def digest(files: Iterable[Path]) -> str:
    """SHA-256 of the files' content, one after another."""
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: total)
    return total.hexdigest()
