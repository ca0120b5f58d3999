"""Write tracks as a TrackMate session, with every element that its reader asks for."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputWarning
from vivotrack.core.tracks import Tracks
from vivotrack.formats.tracks.graph import is_in_micrometres, spots_and_links
from vivotrack.video import Clip
from vivotrack.video.calibrating import GIVEN

_MARKER_RADIUS_PX = 5.0  # TrackMate draws every spot as a circle, so points with no size need one
_SPEEDS = {f"TRACK_{name.upper()}_SPEED": name for name in ("mean", "max", "min", "median", "std")}
# Each feature's dimension. Those that have none are whole numbers.
_FEATURES = {
    "Spot": {
        "QUALITY": "QUALITY",
        **dict.fromkeys(["POSITION_X", "POSITION_Y", "POSITION_Z"], "POSITION"),
        "POSITION_T": "TIME",
        "RADIUS": "LENGTH",
        **dict.fromkeys(["FRAME", "VISIBILITY"], "NONE"),
    },
    "Edge": {
        **dict.fromkeys(["SPOT_SOURCE_ID", "SPOT_TARGET_ID"], "NONE"),
        "LINK_COST": "COST",
        "SPEED": "VELOCITY",
        "DISPLACEMENT": "LENGTH",
        "EDGE_TIME": "TIME",
    },
    "Track": {
        **dict.fromkeys(["TRACK_ID", "TRACK_INDEX", "NUMBER_SPOTS"], "NONE"),
        **dict.fromkeys(["TRACK_START", "TRACK_STOP", "TRACK_DURATION"], "TIME"),
        **dict.fromkeys(["TRACK_DISPLACEMENT", "TOTAL_DISTANCE_TRAVELED"], "LENGTH"),
        **dict.fromkeys([*_SPEEDS, "MEAN_STRAIGHT_LINE_SPEED"], "VELOCITY"),
    },
}


def write(tracks: Tracks, path: Path, video: Clip | None = None) -> None:
    """With a video, frames are counted as in its file, which is what TrackMate will show."""
    if video is not None and GIVEN in (video.calibration.pixel_size_source or "") and tracks.calibration.pixel_size_um:
        warnings.warn(
            "TrackMate places spots by the image's own scale: in Fiji's Image > Properties, set the pixels of "
            "{} to {:g} by {:g} micron.".format(video.name, *tracks.calibration.pixel_size_um),
            InputWarning,
            stacklevel=3,
        )
    with path.open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _lines(tracks, video))


def _lines(tracks: Tracks, video: Clip | None) -> Iterator[str]:
    spots, links = spots_and_links(tracks)
    is_timed, pixel_um = tracks.calibration.fps is not None, np.sqrt(np.prod(tracks.calibration.pixel_size_um or 1))
    spots = spots.assign(
        frame=spots.frame + (video.first_frame if video else 0),
        time=spots.time_s if is_timed else spots.frame.astype(float),
        radius=spots.get("radius_px", pd.Series(np.nan, spots.index)).fillna(_MARKER_RADIUS_PX) * pixel_um,
        quality=spots.confidence.fillna(1),
    )
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<TrackMate version="7.0.0">'
    space_unit, time_unit = "micrometer" if is_in_micrometres(tracks) else "pixel", "second" if is_timed else "frame"
    yield f'  <Model spatialunits="{space_unit}" timeunits="{time_unit}">'
    yield from _feature_lines()
    yield from _spot_lines(spots)
    yield from _track_lines(spots, links)
    yield "  </Model>"
    yield from _settings_lines(tracks, video, spots.radius.median() if len(spots) else _MARKER_RADIUS_PX)
    yield '  <GUIState state="ConfigureViews" />'
    yield "  <DisplaySettings />"  # empty, it stands for the user's own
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
    edges = _edge_features(spots, links)
    tracks, edge_attributes = _track_features(spots, edges), _attributes(edges)
    yield "    <AllTracks>"
    for track, count, attributes in zip(tracks.TRACK_ID, tracks.NUMBER_SPOTS, _attributes(tracks), strict=True):
        yield f'      <Track name="Track_{track}" {attributes}>'
        yield from (f"        <Edge {next(edge_attributes)} />" for _ in range(count - 1))
        yield "      </Track>"
    yield "    </AllTracks>"
    yield "    <FilteredTracks>"
    yield from (f'      <TrackID TRACK_ID="{track}" />' for track in tracks.TRACK_ID)
    yield "    </FilteredTracks>"


def _edge_features(spots: pd.DataFrame, links: Array) -> pd.DataFrame:
    """TrackMate works out features only for what is edited, so a session must bring its own."""
    steps, times = np.diff(spots[["x", "y"]].to_numpy()[links], axis=1)[:, 0], spots.time.to_numpy()[links]
    lengths = np.linalg.norm(steps, axis=1)
    return pd.DataFrame(
        {
            "SPOT_SOURCE_ID": links[:, 0],
            "SPOT_TARGET_ID": links[:, 1],
            "LINK_COST": -1.0,  # as for a link that is made by hand
            "SPEED": lengths / (times[:, 1] - times[:, 0]),
            "DISPLACEMENT": lengths,
            "EDGE_TIME": times.mean(axis=1),
        }
    )


def _track_features(spots: pd.DataFrame, edges: pd.DataFrame) -> pd.DataFrame:
    by_track = edges.groupby(spots.track_id.to_numpy()[edges.SPOT_SOURCE_ID])
    first, last = (
        spots[["x", "y", "time"]].to_numpy()[end]
        for end in (by_track.SPOT_SOURCE_ID.min(), by_track.SPOT_TARGET_ID.max())
    )
    across, down, duration = (last - first).T
    return pd.DataFrame(
        {
            "TRACK_ID": by_track.size().index,
            "TRACK_INDEX": np.arange(len(first)),
            "NUMBER_SPOTS": by_track.size() + 1,
            "TRACK_START": first[:, 2],
            "TRACK_STOP": last[:, 2],
            "TRACK_DURATION": duration,
            "TRACK_DISPLACEMENT": np.hypot(across, down),
            "TOTAL_DISTANCE_TRAVELED": by_track.DISPLACEMENT.sum(),
            "MEAN_STRAIGHT_LINE_SPEED": np.hypot(across, down) / duration,
            **{feature: by_track.SPEED.agg(statistic) for feature, statistic in _SPEEDS.items()},
        }
    )


def _attributes(table: pd.DataFrame) -> Iterator[str]:
    """Each row as XML attributes, with the unknown spelt as Java reads it."""
    form = " ".join(f'{name}="{{}}"' for name in table)
    return (form.format(*row).replace('"nan"', '"NaN"') for row in table.itertuples(index=False, name=None))


def _settings_lines(tracks: Tracks, video: Clip | None, radius: float) -> Iterator[str]:
    """With no video, TrackMate draws the tracks on a blank image."""
    view, calibration, file = tracks.field, tracks.calibration, video.path if video else None
    reach = np.ceil(tracks.table[["x", "y", "frame"]].to_numpy().max(axis=0, initial=0)).astype(int) + 1
    width, height, count = (view.width, view.height, view.frame_count) if view else reach
    if video is not None:
        width, height, count = video.width, video.height, video.stored_count
    name, folder = map(quoteattr, (file.name, f"{file.parent.as_posix()}/") if file else ("", ""))
    x_um, y_um = calibration.pixel_size_um or (1.0, 1.0)
    scale = f'pixelwidth="{x_um}" pixelheight="{y_um}" ' if tracks.unit == "px" else ""
    yield "  <Settings>"
    yield (
        f'    <ImageData filename={name} folder={folder} width="{width}" height="{height}" nslices="1" '
        f'nframes="{count}" {scale}voxeldepth="1.0" timeinterval="{1 / (calibration.fps or 1)}" />'
    )
    yield (
        f'    <BasicSettings xstart="0" xend="{width - 1}" ystart="0" yend="{height - 1}" zstart="0" zend="0" '
        f'tstart="0" tend="{count - 1}" />'
    )
    yield f'    <DetectorSettings DETECTOR_NAME="MANUAL_DETECTOR" RADIUS="{radius}" />'
    yield '    <InitialSpotFilter feature="QUALITY" value="-1.0" isabove="true" />'
    yield "    <SpotFilterCollection />"
    yield '    <TrackerSettings TRACKER_NAME="MANUAL_TRACKER" />'
    yield "    <TrackFilterCollection />"
    yield "    <AnalyzerCollection><SpotAnalyzers /><EdgeAnalyzers /><TrackAnalyzers /></AnalyzerCollection>"
    yield "  </Settings>"
