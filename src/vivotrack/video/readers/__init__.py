"""One module per kind of file. To add one, give it `open_source(path, options) -> Source` and name it in `READERS`."""

from pathlib import Path

from vivotrack.core.errors import InputError, module_for
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Source

# Module by file ending; FFmpeg gets the rest.
READERS = {
    **dict.fromkeys([".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk"], "tiff"),
    ".nd2": "nd2",
    ".czi": "czi",
    ".lif": "lif",
}
_MOVIES = ".avi .dv .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv .y4m"
VIDEO_ENDINGS = {*READERS, *_MOVIES.split()}
"""What is taken for a video among other files."""


def open_source(path: Path, options: VideoOptions) -> Source:
    """Open a file or folder with the reader for its kind, which is imported only now."""
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path")
    name = "folder" if path.is_dir() else READERS.get(path.suffix.lower(), "movie")
    source: Source = module_for(path, __name__, name).open_source(path, options)
    return source
