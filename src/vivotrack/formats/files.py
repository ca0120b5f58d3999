"""What every reader of a user's file starts with."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer

from vivotrack.core.errors import InputError, blaming
from vivotrack.core.limits import MAX_TABLE_BYTES

TABLE, CONTEXT = "tracks.csv", "tracks.json"  # of a results folder
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "latin_1"]


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Refuse a missing or huge file, and lay a parser's failure to the file."""
    with blaming(path, kind):
        if not path.exists():
            raise InputError(f"{path} does not exist: check the path")
        if not is_results_table(path):  # what vivotrack wrote, it opens
            check_size(path, path.stat().st_size)
        yield


def is_results_table(path: Path) -> bool:
    return path.name == TABLE and path.with_name(CONTEXT).is_file()


def check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_TABLE_BYTES:
        raise InputError(f"{path.name} is past the limit of {MAX_TABLE_BYTES / 1024**3:g} GB: split it")


def read_text(path: Path) -> str:
    """Valid UTF-8 comes first, since the library may find "µ" and "°" less likely than their misreadings."""
    readings = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1)
    best = min(readings, key=lambda text: ("\0" in str(text), text.encoding != "utf_8"), default=None)
    if best is None or "\0" in str(best):
        raise InputError(f"{path.name} is not a text file: if it is a table, save the table as CSV or .xlsx")
    return str(best)
