"""Track a whole video: forward from the first seed and, for seeds in later frames, backward from the last."""

from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import count

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError, blank_video
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.region import Region
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video
from vivotrack.tissue.anchored.choosing import good_points, grid_points
from vivotrack.tissue.anchored.network import Network
from vivotrack.tissue.anchored.views import Lens
from vivotrack.tissue.rows import Rows

_FRAMES_AHEAD = 16
_CHUNK_FRAMES = 200  # held at the working size while going backward


def track_video(
    video: Video, seeds: pd.DataFrame | None, region: Region | None, grid_spacing_px: float | None, progress: Progress
) -> Tracks:
    """Follow the seeds, or points chosen here, through every frame."""
    field = FieldOfView(video.width, video.height, len(video), video.times_s, region=region)
    seeds = (_chosen_seeds(video, region, grid_spacing_px) if seeds is None else seeds).sort_values("track_id")
    rows = Rows(seeds.track_id.to_numpy(), np.zeros(len(seeds), int), len(video))
    first, last = int(seeds.frame.min()), int(seeds.frame.max())
    passes = [range(first, len(video))] + ([range(last, -1, -1)] if last else [])
    done, total = count(1), sum(map(len, passes))
    for numbers in passes:
        with closing(_follow(video, numbers, seeds, rows)) as steps:
            for _ in steps:
                progress("Tracking tissue", next(done), total)
    rows.put(**{name: seeds[name].to_numpy() for name in ("track_id", "frame", "x", "y")})  # free of rounding
    return Tracks(rows.table(), video.calibration, field)


def _follow(video: Video, numbers: range, seeds: pd.DataFrame, rows: Rows) -> Generator[None]:
    """Step through the frames in the given order, starting each seed as its frame comes. Yields after each frame."""
    lens, network = Lens(video.width, video.height), Network()
    started, waiting = np.empty(0, np.int64), dict(tuple(seeds.groupby("frame")))
    with (
        closing(ahead(_shrunk_frames(video, numbers, lens), _FRAMES_AHEAD)) as frames,
        closing(ahead(map(lens.view, frames))) as views,
    ):
        for number, view in zip(numbers, views, strict=True):
            network.advance(view)
            if number in waiting:
                network.add(view, lens.to_view(np.column_stack([waiting[number].x, waiting[number].y])))
                started = np.concatenate([started, waiting[number].track_id])
            places, visible, confidence = network.report(view)
            x, y = lens.to_frame(places).T
            rows.put(started, number, x=x, y=y, visible=visible, confidence=confidence)
            yield


def _shrunk_frames(video: Video, numbers: range, lens: Lens) -> Generator[Array]:
    """The frames at the working size. Video decodes forward only, so the way back goes chunk by chunk."""

    def forward(start: int, stop: int) -> Iterable[Array]:
        return (lens.shrunk(frame.pixels) for frame in video.frames(start, stop))

    if numbers.step > 0:
        yield from forward(numbers.start, numbers.stop)
    else:
        for last in numbers[::_CHUNK_FRAMES]:
            yield from reversed(list(forward(max(0, last + 1 - _CHUNK_FRAMES), last + 1)))


def _chosen_seeds(video: Video, region: Region | None, grid_spacing_px: float | None) -> pd.DataFrame:
    """Points on the tissue of the first frame that shows any."""
    lens = Lens(video.width, video.height)
    with closing(_shrunk_frames(video, range(len(video)), lens)) as frames:
        views = map(lens.view, frames)
        number, view = next(((number, view) for number, view in enumerate(views) if not view.blank), (0, None))
    if view is None:
        raise blank_video(video.name)
    if grid_spacing_px is None:
        points = good_points(view, lens, region)
    else:
        points = grid_points(view, lens, region, grid_spacing_px)
    if not len(points):
        raise InputError("no tissue was found to put points on: choose a larger region or a finer grid, or give seeds")
    return pd.DataFrame({"track_id": np.arange(len(points)), "frame": number, "x": points[:, 0], "y": points[:, 1]})
