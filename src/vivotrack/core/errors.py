"""The error and the warning that users are meant to see, and the errors that several packages give."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

_LONGEST_REASON = 200  # characters


class InputError(ValueError):
    """Something the user can put right. The message is one line that names the cause and the fix."""


class UnsupportedFileError(InputError):
    """A file that may well be sound, but is of a kind that vivotrack does not read."""


class ChoiceNeededError(InputError):
    """A file has several of something, and none was chosen. `option` names it."""

    option: str


class InputWarning(UserWarning):
    """The input was usable, but was read in a way that the user should know of."""


@contextmanager
def blaming(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's failure on a file, which may be an exception of any type, into the user's error."""
    try:
        yield
    except InputError, Warning:
        raise
    except PermissionError as error:
        raise InputError(f"{path.name} may not be read: close it in other programs, or ask for access") from error
    except Exception as error:
        reason = " ".join(str(getattr(error, "strerror", None) or error).split())[:_LONGEST_REASON]
        if isinstance(error, NotImplementedError):
            raise UnsupportedFileError(
                f"{path.name} uses a feature that vivotrack does not read ({reason}): save it in another format"
            ) from error
        raise InputError(
            f"{path.name} cannot be read as {kind} ({reason}): check that it is the right file, "
            "and is not cut off or damaged"
        ) from error


def module_for(path: Path, package: str, name: str) -> ModuleType:
    """The package's module for a file's format. One that needs an extra has that extra's name."""
    try:
        return import_module(f"{package}.{name}")
    except ModuleNotFoundError as error:
        raise InputError(f'{path.name} needs {error.name}: run pip install "vivotrack[{name}]"') from error


def refuse_if_newer(folder: str | Path, format_version: int, known_version: int) -> None:
    if format_version > known_version:
        raise InputError(
            f"{folder} was written by a newer vivotrack (format {format_version}; this one reads "
            f"up to {known_version}): upgrade vivotrack"
        )


def blank_video(name: str) -> InputError:
    """For a tracker that was to find its own targets, since finding none would pass for a result."""
    return InputError(f"every frame of {name} is blank: check the file, or choose another channel")
