"""Write a video in which a chosen part of the tissue stands still."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.motion import fit_motion
from vivotrack.core.progress import Progress, ignore_progress
from vivotrack.core.region import Region
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video
from vivotrack.video import display_range_of, to_uint8, write_video

_PLAYBACK_FPS = 25.0  # for a video whose own rate is unknown
_HIDDEN_WEIGHT = 0.01


def write_stabilised(
    video: Video, tracks: Tracks, region: Region | None, path: str | Path, progress: Progress = ignore_progress
) -> None:
    """Write an MP4 in which the tissue of a region stays where it is in the first tracked frame.

    Each frame is moved by the affine map that best returns the region's points to their first places.

    Parameters
    ----------
    video
        The video that was tracked.
    tracks
        Points on its tissue, in pixels.
    region
        What is to stand still, in pixels of the first frame. None takes every point.
    path
        The file to write. It appears only once it is whole.
    progress
        Called as the work goes on; raise from it to cancel.
    """
    maps = _maps_from_first_frame(tracks, region, len(video))
    with closing(ahead(_warped(video, maps))) as frames:

        def reported() -> Iterator[Array]:
            for done, frame in enumerate(frames, 1):
                yield frame
                progress("Stabilising", done, len(video))

        write_video(path, reported(), video.calibration.fps or _PLAYBACK_FPS)


def _warped(video: Video, maps: Array) -> Iterator[Array]:
    value_range = display_range_of(video)
    size, flags = (video.width, video.height), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for frame, to_frame in zip(video.frames(), maps, strict=True):
        yield cv2.warpAffine(to_uint8(frame.pixels, value_range), to_frame, size, flags=flags)


def _maps_from_first_frame(tracks: Tracks, region: Region | None, frame_count: int) -> Array:
    """`(T, 2, 3)` affine maps to each frame. A frame with none of the region's points keeps the last map."""
    table = tracks.table
    if tracks.unit != "px" or table.frame.max() >= frame_count:
        raise InputError("the tracks do not fit this video: give tracks that were made from it, in pixels")
    first = table[table.frame == table.frame.min()].set_index("track_id")[["x", "y"]]
    if region is not None:
        first = first[region.contains(first.to_numpy())]
    if first.empty:
        raise InputError("no tracked point starts in the region: choose a larger region, or track points inside it")
    rows = table[table.track_id.isin(first.index)].sort_values("frame")
    homes, places = first.loc[rows.track_id].to_numpy(), rows[["x", "y"]].to_numpy()
    weights = np.where(rows.visible, rows.confidence.fillna(1).clip(_HIDDEN_WEIGHT), _HIDDEN_WEIGHT)
    bounds = np.searchsorted(rows.frame, np.arange(frame_count + 1))
    maps = fit_motion(homes, places, bounds, weights=weights)
    latest = np.maximum.accumulate(np.where(np.diff(bounds) > 0, np.arange(frame_count), -1))
    return np.asarray(np.append(maps, [np.eye(2, 3)], axis=0)[latest])
