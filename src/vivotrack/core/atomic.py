"""Write a file or folder whole, or not at all."""

import platform
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vivotrack.core.errors import InputError

_DRAFTS = ".writing-"


class UnwritableError(InputError):
    """Raised from the `OSError` that kept `path` from being written."""

    path: Path


class LockedError(OSError):
    """Another run holds the lock."""


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, and move what is written there to `path` if all goes well."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with draft_of(path) as draft:
        yield draft
        if draft.is_dir() and path.is_dir():  # a folder cannot be renamed onto another
            path.rename(f"{draft}.old")
        draft.replace(path)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A path of the same name in a hidden folder beside it. If this run is killed, a later one removes that folder."""
    scratch = path.with_name(f"{_own_prefix()}{secrets.token_hex(4)}")
    try:
        with writing(path), locked(_lock_of(scratch)):
            remove_abandoned_drafts(path.parent, path.name)
            scratch.mkdir()
            try:
                yield scratch / path.name
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except UnwritableError as error:
        if not error.path.is_relative_to(scratch):
            raise
        with writing(path):  # the draft's name would mean nothing to the user
            raise error.__cause__ or error from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into the user's error."""
    try:
        yield
    except OSError as error:
        closing = "close it in Excel or any other program, or " if isinstance(error, PermissionError) else ""
        refusal = UnwritableError(
            f"{path} cannot be written ({error.strerror or error}): "
            f"{closing}choose a place that is writable and has room"
        )
        refusal.path = path
        raise refusal from error


@contextmanager
def locked(lock_file: Path) -> Iterator[None]:
    """Hold a lock that ends with this process however that ends, or raise `LockedError` at once."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(lock_file).acquire(timeout=0)
    except Timeout as error:
        raise LockedError(f"{lock_file} is locked") from error
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes no file that is open, and there filelock does it
                lock_file.unlink()


def remove_abandoned_drafts(folder: Path, name: str | None = None) -> None:
    """Remove what killed runs left. Some shared disks hide other computers' locks, so of theirs only `name` goes."""
    for scratch in list(folder.glob(f"{_DRAFTS}*/")):
        with suppress(OSError):
            if scratch.name.startswith(_own_prefix()) or (name and (scratch / name).exists()):
                with locked(_lock_of(scratch)):
                    shutil.rmtree(scratch)


def _own_prefix() -> str:
    return f"{_DRAFTS}{zlib.crc32(platform.node().encode()):08x}-"


def _lock_of(scratch: Path) -> Path:
    return scratch.with_name(f"{scratch.name}.lock")
