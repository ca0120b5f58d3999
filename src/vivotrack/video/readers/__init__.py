"""One module per kind of file. To add one, give it `open_source(path, options) -> Source` and name it in `READERS`."""

import re
from pathlib import Path

from vivotrack.core.errors import InputError, module_for
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Source

# Module by file ending. FFmpeg gets the movies, and `other` the rest.
READERS = {
    **dict.fromkeys([".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", ".ome"], "tiff"),
    ".nd2": "nd2",
    ".czi": "czi",
    ".lif": "lif",
    ".oir": "oir",
    **dict.fromkeys([".oif", ".oib"], "oif"),
}
OTHER_MICROSCOPES = {
    ".ims": "Imaris",
    **dict.fromkeys([".sld", ".sldy"], "SlideBook"),
    **dict.fromkeys([".dv", ".r3d"], "DeltaVision"),
    **dict.fromkeys([".vsi", ".poir"], "Olympus"),
    **dict.fromkeys([".lei", ".lof", ".xlef"], "Leica"),
    **dict.fromkeys([".ics", ".ids"], "ICS"),
    **dict.fromkeys([".msr", ".obf"], "Imspector"),
    **dict.fromkeys([".cxd", ".dcimg"], "Hamamatsu"),
    **dict.fromkeys([".h5", ".hdf5"], "HDF5"),
    ".zvi": "Zeiss AxioVision",
    ".nd": "MetaMorph",
    ".mvd2": "Volocity",
    ".sif": "Andor",
    ".dcm": "DICOM",
}
"""Formats that are left to bioio, by ending."""
_MOVIES = ".avi .dv .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv .y4m"
VIDEO_ENDINGS = {*READERS, *_MOVIES.split()}
"""What is taken for a video among other files."""

_ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")
_DELTAVISION_MARKS, _DELTAVISION_MARK_AT = (b"\xa0\xc0", b"\xc0\xa0"), 96


def open_source(path: Path, options: VideoOptions) -> Source:
    """Open a file or folder with the reader for its kind, which is imported only now."""
    refuse_unless_stored(path)
    source: Source = module_for(path, __name__, _reader(path)).open_source(path, options)
    return source


def refuse_unless_stored(path: Path) -> None:
    """A video is read more than once, which a stream cannot be, and opening a pipe would wait for ever."""
    if path.is_file() or path.is_dir():
        return
    if path.exists() or any(re.fullmatch(r"[a-z][a-z0-9+]+:", part, re.IGNORECASE) for part in path.parts):
        raise InputError(
            f"{path.name} is a pipe, device or stream, not a saved video: record it to a file, "
            "or track it live as examples/live_camera.py does"
        )
    raise InputError(f"{path} does not exist: check the path")


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in _ZARR_MARKERS)


def _reader(path: Path) -> str:
    ending = path.suffix.lower()
    if is_zarr(path):
        return "zarr"
    if path.is_dir() or ending == ".xml":
        from vivotrack.video.readers.prairie import scan_file

        if scan_file(path):
            return "prairie"
    if path.is_dir():
        return "folder"
    if ending == ".dv":  # which is also the ending of camcorders' tapes
        with path.open("rb") as file:
            file.seek(_DELTAVISION_MARK_AT)
            return "other" if file.read(2) in _DELTAVISION_MARKS else "movie"
    if ending in OTHER_MICROSCOPES:
        return "other"
    return READERS.get(ending, "movie" if ending in VIDEO_ENDINGS else "other")
