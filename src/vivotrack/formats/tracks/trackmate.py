"""TrackMate's XML: the saved session, and the plainer "Export tracks to XML file"."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from defusedxml import ElementTree

from vivotrack.core.arrays import Array
from vivotrack.core.tracks import Tracks
from vivotrack.core.units import micrometres, seconds
from vivotrack.formats.tracks.found import Found, stated_calibration
from vivotrack.formats.tracks.graph import is_in_micrometres, spots_and_links, track_ids

_SPOT_FIELDS = ("ID", "FRAME", "POSITION_X", "POSITION_Y", "POSITION_T")
_MARKER_RADIUS_PX = 5.0  # TrackMate draws every spot as a circle, so points with no size need one
_FEATURES = {
    "Spot": {
        "QUALITY": "QUALITY",
        **dict.fromkeys(["POSITION_X", "POSITION_Y", "POSITION_Z"], "POSITION"),
        "POSITION_T": "TIME",
        "FRAME": "NONE",
        "RADIUS": "LENGTH",
        "VISIBILITY": "NONE",
    },
    "Edge": dict.fromkeys(["SPOT_SOURCE_ID", "SPOT_TARGET_ID"], "NONE"),
    "Track": dict.fromkeys(["TRACK_ID", "TRACK_INDEX", "NUMBER_SPOTS"], "NONE"),
}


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


def write(tracks: Tracks, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(tracks))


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


def _lines(tracks: Tracks) -> Iterator[str]:
    spots, links = spots_and_links(tracks)
    is_timed = tracks.calibration.fps is not None
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<TrackMate version="7.0.0">'
    space_unit, time_unit = "micrometer" if is_in_micrometres(tracks) else "pixel", "second" if is_timed else "frame"
    yield f'  <Model spatialunits="{space_unit}" timeunits="{time_unit}">'
    yield from _feature_lines()
    pixel_um = np.sqrt(np.prod(tracks.calibration.pixel_size_um or 1))
    radii = spots.get("radius_px", pd.Series(np.nan, spots.index)).fillna(_MARKER_RADIUS_PX) * pixel_um
    times = spots.time_s if is_timed else spots.frame.astype(float)
    yield from _spot_lines(spots.assign(radius=radii, time=times, quality=spots.confidence.fillna(1)))
    yield from _track_lines(spots, links)
    yield "  </Model>"
    yield from _settings_lines(tracks)
    yield '  <GUIState state="ConfigureViews" />'
    yield "</TrackMate>"


def _feature_lines() -> Iterator[str]:
    yield "    <FeatureDeclarations>"
    for owner, features in _FEATURES.items():
        yield f"      <{owner}Features>"
        for name, dimension in features.items():
            title = name.replace("_", " ").capitalize()
            yield (
                f'        <Feature feature="{name}" name="{title}" shortname="{title}" dimension="{dimension}" '
                f'isint="{str(dimension == "NONE").lower()}" />'
            )
        yield f"      </{owner}Features>"
    yield "    </FeatureDeclarations>"


def _spot_lines(spots: pd.DataFrame) -> Iterator[str]:
    yield f'    <AllSpots nspots="{len(spots)}">'
    for frame, group in spots[["frame", "x", "y", "time", "radius", "quality"]].groupby("frame"):
        yield f'      <SpotsInFrame frame="{frame}">'
        for spot, _, x, y, time, radius, quality in group.itertuples(name=None):
            yield (
                f'        <Spot ID="{spot}" name="ID{spot}" FRAME="{frame}" POSITION_T="{time}" POSITION_X="{x}" '
                f'POSITION_Y="{y}" POSITION_Z="0.0" RADIUS="{radius}" QUALITY="{quality}" VISIBILITY="1" />'
            )
        yield "      </SpotsInFrame>"
    yield "    </AllSpots>"


def _track_lines(spots: pd.DataFrame, links: Array) -> Iterator[str]:
    """TrackMate knows a track by its links, so a track of one spot is left as a spot."""
    by_track = pd.Series(links[:, 0]).groupby(spots.track_id.to_numpy()[links[:, 0]])
    yield "    <AllTracks>"
    for index, (track, sources) in enumerate(by_track):
        yield (
            f'      <Track name="Track_{track}" TRACK_ID="{track}" TRACK_INDEX="{index}" '
            f'NUMBER_SPOTS="{len(sources) + 1}">'
        )
        yield from (f'        <Edge SPOT_SOURCE_ID="{source}" SPOT_TARGET_ID="{source + 1}" />' for source in sources)
        yield "      </Track>"
    yield "    </AllTracks>"
    yield "    <FilteredTracks>"
    yield from (f'      <TrackID TRACK_ID="{track}" />' for track in by_track.groups)
    yield "    </FilteredTracks>"


def _settings_lines(tracks: Tracks) -> Iterator[str]:
    """The image that TrackMate draws the tracks on: blank, and large enough, as no file is named."""
    view, calibration = tracks.field, tracks.calibration
    reach = np.ceil(tracks.table[["x", "y", "frame"]].to_numpy().max(axis=0, initial=0)).astype(int) + 1
    width, height, count = (view.width, view.height, view.frame_count) if view else reach
    x_um, y_um = calibration.pixel_size_um or (1.0, 1.0)
    scale = f'pixelwidth="{x_um}" pixelheight="{y_um}" ' if tracks.unit == "px" else ""
    yield "  <Settings>"
    yield (
        f'    <ImageData filename="" folder="" width="{width}" height="{height}" nslices="1" nframes="{count}" '
        f'{scale}voxeldepth="1.0" timeinterval="{1 / (calibration.fps or 1)}" />'
    )
    yield (
        f'    <BasicSettings xstart="0" xend="{width - 1}" ystart="0" yend="{height - 1}" zstart="0" zend="0" '
        f'tstart="0" tend="{count - 1}" />'
    )
    yield '    <InitialSpotFilter feature="QUALITY" value="-1.0" isabove="true" />'
    yield "    <SpotFilterCollection />"
    yield "    <TrackFilterCollection />"
    yield "    <AnalyzerCollection><SpotAnalyzers /><EdgeAnalyzers /><TrackAnalyzers /></AnalyzerCollection>"
    yield "  </Settings>"
