"""One module per kind of file. To add one, give it `open_source(path, options) -> Source` and name it in `READERS`."""

from importlib import import_module
from pathlib import Path

from vivotrack.core.errors import InputError
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Source

# Module by file ending; FFmpeg gets the rest. A module that needs an extra has that extra's name.
READERS = {
    **dict.fromkeys([".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk"], "tiff"),
    ".nd2": "nd2",
    ".czi": "czi",
    ".lif": "lif",
}


def open_source(path: Path, options: VideoOptions) -> Source:
    """Open a file or folder with the reader for its kind, which is imported only now."""
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path")
    name = "folder" if path.is_dir() else READERS.get(path.suffix.lower(), "movie")
    try:
        reader = import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        raise InputError(f'reading {path.name} needs {error.name}: run pip install "vivotrack[{name}]"') from error
    source: Source = reader.open_source(path, options)
    return source
