"""Write a folder whole or not at all, and never at the cost of a file that vivotrack did not write."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vivotrack.core.atomic import draft_of, writing
from vivotrack.core.errors import InputError

MANIFEST = ".vivotrack-files"  # lists the files that overwriting may replace


@contextmanager
def new_folder(path: str | Path, overwrite: bool = False, keep: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty draft folder, which becomes `path` if all goes well.

    A taken or unwritable destination is refused on entry. Overwriting keeps whatever the user has added, and the
    files named in `keep`, which are the user's from then on.
    """
    folder = Path(path).expanduser().resolve()
    with writing(folder):
        _refuse_if_taken(folder, overwrite)
    with parents_of(folder), draft_of(folder) as draft:
        draft.mkdir()
        yield draft
        (draft / MANIFEST).write_text("".join(f"{name}\n" for name in _files(draft)), encoding="utf-8")
        _refuse_if_taken(folder, overwrite)  # another run may have finished meanwhile
        if folder.exists():
            _replace(folder, draft, keep)
        else:
            draft.rename(folder)


def own_files(folder: Path) -> set[Path]:
    """The files that overwriting the folder would replace."""
    manifest = folder / MANIFEST
    names = manifest.read_text(encoding="utf-8").splitlines() if manifest.is_file() else []
    return {manifest, *(folder / name for name in names)}


def _refuse_if_taken(folder: Path, overwrite: bool) -> None:
    if Path.cwd().is_relative_to(folder):  # the shell would be left in a folder that no longer exists
        raise InputError(f"{folder} is the folder that you are working in: name a new one, as in -o results")
    if os.path.ismount(folder):  # it cannot be renamed
        raise InputError(f"{folder} is a whole drive: name a new folder on it")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file: name a new folder for the results")
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds files that are not vivotrack's results: name a new or empty folder")
    if not overwrite:
        raise InputError(f"{folder} holds an earlier result: name another folder, or give --overwrite to replace it")


@contextmanager
def parents_of(folder: Path) -> Iterator[None]:
    """Make the missing parents, and remove them again if nothing comes to lie in them."""
    with writing(folder):
        missing = [parent for parent in folder.parents if not parent.exists()]
        folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for parent in missing:
                parent.rmdir()


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _replace(folder: Path, draft: Path, keep: Collection[str]) -> None:
    """Swap the draft in. The earlier folder waits beside it, in plain view, until the user's files have moved over."""
    own = {path.relative_to(folder) for path in own_files(folder)} - set(map(Path, keep))
    try:
        earlier = folder.rename(_free_name(folder))
    except PermissionError as error:  # Windows renames no folder in which a file is open
        spare = draft.rename(_free_name(folder, "new"))
        raise InputError(
            f"{folder} cannot be replaced, as a file in it is open in Excel or another program: it is as it was, and "
            f"the new results are in {spare.name} beside it. Close the file before running again"
        ) from error
    try:
        draft.rename(folder)
    except BaseException:
        earlier.rename(folder)
        raise
    _carry_over(earlier, folder, Path(), own)
    shutil.rmtree(earlier)


def _carry_over(earlier: Path, folder: Path, inside: Path, own: set[Path]) -> None:
    for entry in list((earlier / inside).iterdir()):
        name = inside / entry.name
        if entry.is_dir() and not entry.is_symlink() and any(name in path.parents for path in own):
            _carry_over(earlier, folder, name, own)
        elif name not in own:
            (folder / inside).mkdir(parents=True, exist_ok=True)
            entry.rename(_free_name(folder / name))


def _free_name(path: Path, word: str = "earlier") -> Path:
    while path.exists():
        path = path.with_stem(f"{path.stem}-{word}")
    return path
