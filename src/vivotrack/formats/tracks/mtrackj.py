"""MTrackJ's data files, which hold pixels and count frames from 1."""

from pathlib import Path

import numpy as np
import pandas as pd

from vivotrack.core.errors import InputError
from vivotrack.core.tracks import Tracks
from vivotrack.formats.files import read_text
from vivotrack.formats.tracks.found import Found
from vivotrack.formats.tracks.graph import distinct_ids

_END = "End of MTrackJ Data File"
_COLOURS = ("FF0000", "FFFF00", "00FF00", "00FFFF", "FF00FF", "FF8000")


def read(path: Path) -> Found:
    text = read_text(path).strip()
    if not text.casefold().startswith("mtrackj"):
        raise ValueError("it does not start as MTrackJ's files do")
    numbers, rows, offset = [], [], np.zeros(4)
    for line, content in enumerate(text.casefold().replace(",", ".").splitlines(), 1):
        kind, *values = content.split() or [""]
        try:
            if kind == "track":
                numbers.append(float(values[0]))
            elif kind == "offset":
                offset = np.array(values[:4], float).reshape(4)
            elif kind == "point":
                x, y, z, t = map(float, values[1:5])
                rows.append((range(len(numbers))[-1], x, y, z, t))
        except ValueError, IndexError:
            raise InputError(f"line {line} of {path.name} is not a whole {kind} of MTrackJ's: correct it") from None
    points = pd.DataFrame(rows, columns=["track", "x", "y", "z", "t"], dtype=float)
    points[["x", "y", "z", "t"]] += offset
    slices = points.z if (points.t == 1).all() else points.t  # ImageJ takes a plain stack's frames for Z slices
    if not (np.isfinite(slices) & (slices == slices.round())).all():
        raise InputError(f"{path.name} has a point between frames: save it with whole frame numbers")
    ids = distinct_ids(pd.Series(numbers, dtype=float)).to_numpy()  # numbers start again in each cluster
    table = points[["x", "y"]].assign(track_id=ids[points.track.astype(int)], frame=slices.astype("int64") - 1)
    found = Found(table, path.name)
    if not text.casefold().endswith(_END.casefold()):
        found.caveats.append(f"{path.name} lacks MTrackJ's last line, so it may be cut off.")
    return found


def write(tracks: Tracks, path: Path) -> None:
    if tracks.unit == "um":
        raise InputError("MTrackJ needs pixels, but these tracks are in micrometres with no scale: give --pixel-size")
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write("MTrackJ 1.5.1 Data File\nAssembly 1 FF0000\nCluster 1 FF0000\n")
        for index, (track, rows) in enumerate(tracks.table[tracks.table.visible].groupby("track_id")):
            file.write(f"Track {track} {_COLOURS[index % len(_COLOURS)]} true\n")
            points = enumerate(zip(rows.x, rows.y, rows.frame, strict=True), 1)
            file.writelines(f"Point {point} {x} {y} 1.0 {frame + 1}.0 1.0\n" for point, (x, y, frame) in points)
        file.write(f"{_END}\n")
