"""Write a file or folder whole, or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from vivotrack.core.errors import InputError


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move what is written there to `path` if all goes well."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".writing-", dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            yield draft
            if draft.is_dir() and path.is_dir():  # a folder cannot be renamed onto another
                path.rename(f"{draft}.old")
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written ({error.strerror or error}): choose a place that is writable and has room"
        ) from error
