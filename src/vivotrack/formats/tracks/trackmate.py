"""TrackMate's XML: the saved session, and the plainer "Export tracks to XML file"."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from defusedxml import ElementTree

from vivotrack.core.units import micrometres, seconds
from vivotrack.formats.tracks.found import Found, stated_calibration
from vivotrack.formats.tracks.graph import track_ids
from vivotrack.formats.tracks.trackmate_session import write

__all__ = ["read", "write"]

_SPOT_FIELDS = ("ID", "FRAME", "POSITION_X", "POSITION_Y", "POSITION_T")


@dataclass
class _Contents:
    """What one pass over the XML collects."""

    spots: list[list[float]] = field(default_factory=list)
    links: list[tuple[int, int, int]] = field(default_factory=list)  # source, target, track
    kept: list[int] | None = None
    attributes: dict[str, dict[str, str]] = field(default_factory=dict)


def read(path: Path) -> Found:
    contents = _scanned(path)
    if "Tracks" in contents.attributes:
        return _exported_tracks(path)
    if "Model" not in contents.attributes:
        raise ValueError("it is XML, but not TrackMate's")
    spots = pd.DataFrame(contents.spots, columns=["id", "frame", "x", "y", "time_s"], dtype=float)
    spots = spots.astype({"id": "int64", "frame": "int64"}).set_index("id")
    links = np.array(contents.links, np.int64).reshape(-1, 3)
    if contents.kept is not None:
        links = links[np.isin(links[:, 2], contents.kept)]
    labels = pd.Series(links[:, 2].repeat(2), links[:, :2].ravel()).groupby(level=0).first()
    spots = spots[spots.index.isin(labels.index)]
    spots = spots.assign(track_id=track_ids(spots, links[:, :2], labels[spots.index].to_numpy()))
    model, image = contents.attributes["Model"], contents.attributes.get("ImageData", {})
    return _in_our_units(spots, model.get("spatialunits"), model.get("timeunits"), image)


def _scanned(path: Path) -> _Contents:
    contents, pending = _Contents(), []
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            tag, values = element.tag, element.attrib
            if tag == "Spot":
                contents.spots.append([float(values.get(name, "nan")) for name in _SPOT_FIELDS])
            elif tag == "Edge":
                pending.append((int(values["SPOT_SOURCE_ID"]), int(values["SPOT_TARGET_ID"])))
            elif tag == "Track":
                contents.links += [(*link, int(values["TRACK_ID"])) for link in pending]
                pending = []
            elif tag == "FilteredTracks":
                contents.kept = [int(kept.attrib["TRACK_ID"]) for kept in element]
            elif tag in ("Model", "ImageData", "Tracks"):
                contents.attributes[tag] = dict(values)
            if tag != "TrackID":
                element.clear()
    return contents


def _exported_tracks(path: Path) -> Found:
    root = ElementTree.parse(path).getroot()
    rows = [
        (track, int(spot.attrib["t"]), float(spot.attrib["x"]), float(spot.attrib["y"]))
        for track, particle in enumerate(root.iter("particle"))
        for spot in particle
    ]
    spots = pd.DataFrame(rows, columns=["track_id", "frame", "x", "y"]).assign(time_s=np.nan)
    image = {"timeinterval": root.get("frameInterval")}
    return _in_our_units(spots, root.get("spaceUnits"), root.get("timeUnits"), image)


def _in_our_units(spots: pd.DataFrame, space_unit: str | None, time_unit: str | None, image: dict[str, str]) -> Found:
    source, sides = "TrackMate's image settings", [image.get("pixelwidth"), image.get("pixelheight")]
    unit_um, unit_s = micrometres(1, space_unit), seconds(1, time_unit)
    interval_s = seconds(image.get("timeinterval"), time_unit)
    if not unit_um and interval_s == 1:  # what ImageJ says of a video that nobody has calibrated
        unit_s = interval_s = None
    # A unit that is no length, such as ImageJ's default inch, is taken out again to leave pixels.
    factors = [unit_um or 1 / float(side or 1) for side in sides]
    spots = spots.assign(x=spots.x * factors[0], y=spots.y * factors[1], time_s=spots.time_s * (unit_s or np.nan))
    size_um = micrometres(sides[0], space_unit), micrometres(sides[1], space_unit)
    return Found(spots, "TrackMate's XML", "um" if unit_um else "px", stated_calibration(size_um, interval_s, source))
