"""One module per track format. To add one, give it `read` and `write`, and name it in `FORMATS`."""

import warnings
from pathlib import Path

from vivotrack.core.atomic import written_whole
from vivotrack.core.errors import InputError, InputWarning, module_for
from vivotrack.core.tracks import Tracks
from vivotrack.formats.files import reading
from vivotrack.formats.tracks import folder
from vivotrack.video import Clip, VideoOptions

# Module by file ending; any other is read as a table.
FORMATS = {".csv": "table", ".xml": "trackmate", ".mdf": "mtrackj", ".geff": "geff", ".zarr": "geff"}


def read_tracks(
    path: str | Path, pixel_size: float | tuple[float, float] | None = None, fps: float | None = None
) -> Tracks:
    """Read a results folder, or tracks from a table, ImageJ's Manual Tracking, MTrackJ, TrackMate, trackpy or GEFF.

    Parameters
    ----------
    pixel_size
        Micrometres per pixel, as one number or `(x, y)`, instead of what the file says. Positions that are in
        micrometres, in a file with no scale of its own, become pixels by it; without it they stay micrometres.
    fps
        Frames per second, instead of the file's own times.
    """
    path, given = Path(path).expanduser(), VideoOptions(pixel_size=pixel_size, fps=fps)
    with reading(path, "tracks"):
        name = "folder" if folder.holds_results(path) else FORMATS.get(path.suffix.lower(), "table")
        found = module_for(path, __name__, name).read(path)
        tracks: Tracks = found.calibrated(given)
    for caveat in found.caveats:
        warnings.warn(caveat, InputWarning, stacklevel=2)
    return tracks


def write_tracks(tracks: Tracks, path: str | Path, video: Clip | None = None) -> None:
    """Write a CSV table, TrackMate's .xml, MTrackJ's .mdf or GEFF, by the path's ending, whole or not at all.

    Other programs cannot mark a target as hidden, so their formats get the visible rows only. A TrackMate
    session names the `video`, and opens on it.
    """
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"the ending of {path.name} names no track format: end it in one of {', '.join(FORMATS)}")
    if path.is_dir() and not (path / "nodes").is_dir():  # only a GEFF may be replaced, never a store of images
        raise InputError(f"{path} is a folder of other files: choose another name")
    module = module_for(path, __name__, name := FORMATS[path.suffix.lower()])
    with written_whole(path) as draft:
        module.write(tracks, draft, **({"video": video} if name == "trackmate" else {}))
