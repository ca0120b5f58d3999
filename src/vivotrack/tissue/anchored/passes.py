"""Track a whole video: forward from the first seed and, for seeds in later frames, backward from the last."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import batched, count, repeat
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError, blank_video
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.region import Region
from vivotrack.core.status import SEEN, STATUSES
from vivotrack.core.threads import ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video
from vivotrack.tissue.anchored.outlines import OutlineState, checked_outline
from vivotrack.tissue.anchored.preprocessing import Preprocessor
from vivotrack.tissue.anchored.seeding import good_points, grid_points
from vivotrack.tissue.anchored.targets import Estimates, Targets
from vivotrack.tissue.cuts import scenes_between
from vivotrack.tissue.rows import Rows
from vivotrack.video.masks import MaskStack

if TYPE_CHECKING:
    from vivotrack.tissue.anchored import Anchored

_BATCH_FRAMES, _BATCHES_AHEAD = 4, 3
_CHUNK_FRAMES = 200  # held at the working size while going backward


def track_video(
    video: Video, seeds: pd.DataFrame | None, region: Region | None, settings: Anchored, progress: Progress
) -> Tracks:
    """Follow the seeds, or points chosen here, and the outlines through every frame."""
    outlines = [checked_outline(corners, (video.width, video.height)) for corners in settings.outlines]
    masks = None if settings.masks is None else MaskStack(settings.masks, video)
    are_chosen = seeds is None
    seeds = _chosen_seeds(video, masks, region, settings.grid_spacing_px) if seeds is None else seeds
    seeds = seeds.sort_values("track_id")
    rows = Rows(seeds.track_id.to_numpy(), np.zeros(len(seeds), int), len(video), status="int8")
    first, last = 0 if outlines else int(seeds.frame.min()), int(seeds.frame.max())
    passes = [range(first, len(video))] + ([range(last, -1, -1)] if last else [])
    done, total = count(1), sum(map(len, passes))
    followed: list[dict[int, OutlineState]] = []
    cuts: set[int] = set()
    for numbers in passes:
        is_forward = numbers.step > 0
        with closing(_follow(video, masks, numbers, seeds, are_chosen, outlines if is_forward else [])) as steps:
            for number, (ids, (positions, status, confidence, states), is_cut) in zip(numbers, steps, strict=True):
                x, y = positions.T
                rows.put(ids, number, x=x, y=y, visible=status == SEEN, confidence=confidence, status=status)
                followed += [states] if states else []
                cuts |= {number + (not is_forward)} if is_cut else set()
                progress("Tracking tissue", next(done), total)
    rows.put(**{name: seeds[name].to_numpy() for name in ("track_id", "frame", "x", "y")})  # free of rounding
    table = rows.table()
    table["status"] = pd.Categorical.from_codes(table.status, STATUSES)
    field = FieldOfView(video.width, video.height, len(video), video.times_s, region=region)
    tracks = Tracks(table, video.calibration, field, _outline_table(followed) if outlines else None)
    scenes, notes = scenes_between(sorted(cuts), tracks, video)
    return replace(tracks, field=replace(field, views=scenes), notes=notes) if scenes else tracks


def _follow(
    video: Video, masks: MaskStack | None, numbers: range, seeds: pd.DataFrame, on_tissue: bool, outlines: list[Region]
) -> Generator[tuple[Array, Estimates, bool]]:
    """Step through the frames in the given order, starting each seed as its frame comes, and the outlines at once.

    Yields the ids of the points that have started, where all is, and whether the frame follows a cut.
    """
    preprocessor = Preprocessor(video.width, video.height)
    targets, started, waiting = Targets(preprocessor), np.empty(0, np.int64), dict(tuple(seeds.groupby("frame")))
    with (
        closing(_ahead(_shrunk_frames(video, masks, numbers, preprocessor))) as frames,
        closing(_ahead(preprocessor.prepare(*frame) for frame in frames)) as images,
    ):
        for number, image in zip(numbers, images, strict=True):
            is_cut = targets.advance(image)
            if number in waiting:
                targets.add_points(np.column_stack([waiting[number].x, waiting[number].y]), on_tissue)
                started = np.concatenate([started, waiting[number].track_id])
            for outline_id, region in enumerate(outlines if number == 0 else []):
                targets.add_outline(outline_id, region)
            yield started, targets.estimates(), is_cut


def _ahead[Item](items: Generator[Item]) -> Generator[Item]:
    """A few frames at once, so that each stage runs on warm caches and threads seldom wake each other."""
    with closing(items), closing(ahead(batched(items, _BATCH_FRAMES, strict=False), _BATCHES_AHEAD)) as batches:
        for batch in batches:
            yield from batch


def _shrunk_frames(
    video: Video, masks: MaskStack | None, numbers: range, preprocessor: Preprocessor
) -> Generator[tuple[Array, Array | None]]:
    """The frames and their masks at the working size. Video decodes forward only, so the way back goes by chunks."""

    def forward(start: int, stop: int) -> Iterator[tuple[Array, Array | None]]:
        given = repeat(None) if masks is None else map(preprocessor.shrunk_mask, masks.pictures(start, stop))
        return zip((preprocessor.shrunk(frame.pixels) for frame in video.frames(start, stop)), given, strict=False)

    if numbers.step > 0:
        yield from forward(numbers.start, numbers.stop)
    else:
        for last in numbers[::_CHUNK_FRAMES]:
            yield from reversed(list(forward(max(0, last + 1 - _CHUNK_FRAMES), last + 1)))


def _outline_table(followed: list[dict[int, OutlineState]]) -> pd.DataFrame:
    tables = []
    for outline_id, first in followed[0].items():
        vertices, visible = map(np.concatenate, zip(*(states[outline_id] for states in followed), strict=True))
        frames = np.arange(len(followed)).repeat(len(first.vertices))
        columns = {"track_id": outline_id, "frame": frames, "x": vertices[:, 0], "y": vertices[:, 1]}
        tables.append(pd.DataFrame(columns).assign(visible=visible))
    return pd.concat(tables, ignore_index=True)


def _chosen_seeds(
    video: Video, masks: MaskStack | None, region: Region | None, grid_spacing_px: float | None
) -> pd.DataFrame:
    """Points on the tissue of the first frame that shows any."""
    preprocessor = Preprocessor(video.width, video.height)
    with closing(_shrunk_frames(video, masks, range(len(video)), preprocessor)) as frames:
        images = (preprocessor.prepare(*frame) for frame in frames)
        number, image = next(((number, image) for number, image in enumerate(images) if not image.blank), (0, None))
    if image is None:
        raise blank_video(video.name)
    if grid_spacing_px is None:
        points = good_points(image, preprocessor, region)
    else:
        points = grid_points(image, preprocessor, region, grid_spacing_px)
    if not len(points):
        raise InputError("no tissue was found to put points on: choose a larger region or a finer grid, or give seeds")
    return pd.DataFrame({"track_id": np.arange(len(points)), "frame": number, "x": points[:, 0], "y": points[:, 1]})
