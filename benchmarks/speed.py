"""Frames per second of every tracker, on frames already in memory and in a warm process. Run it on a quiet machine."""

import time
from collections.abc import Callable
from functools import partial

import pandas as pd

from benchmarks.cases import Job
from benchmarks.output import Results, claims, listed
from benchmarks.runner import METHODS, Runner, grey_frames, radius_px
from vivotrack import open_video, track_cells
from vivotrack.core.progress import ignore_progress
from vivotrack.core.video import Video
from vivotrack.synthetic import Organ, Venule
from vivotrack.video import write_video

CELLS, POINTS = 10, 300
CSRT_UPDATES = 1000  # it follows one target at a time, so fewer frames give its rate
REPEATS = 3
AFFINE_TARGET_MS, LOG_RATIO_TARGET_FPS = 0.1, 60


def speed(runner: Runner) -> Results:
    """The trackers' rates, the paper's claim about them, and the project's own two targets."""
    recipe = {"frames": 4, "size": (200, 150)} if runner.quick else {"frames": 150}
    venule, organ = Venule(speed_um_s=5, rolling=2 * CELLS, **recipe), Organ(points=POINTS, **recipe)
    clicks = venule.truth().query("frame == 0 and whole").nsmallest(CELLS, "x")[["track_id", "x", "y"]]
    points = organ.truth().query("frame == 0")[["track_id", "x", "y"]]
    cells_video, tissue_video = venule.video(), organ.video()
    of_cells, of_tissue = _rates(runner, "cells", cells_video, clicks), _rates(runner, "tissue", tissue_video, points)
    table = pd.DataFrame({f"{len(clicks)} cells, frames/s": of_cells, f"{POINTS} points, frames/s": of_tissue})
    cost_ms = 1000 / len(clicks) / of_cells[["snake", "monte-carlo", "affine"]]
    quickest = "`affine` is the quickest of the three (870, 780 and 450 ms per cell and frame)"
    rows = len(track_cells(cells_video, clicks, "affine").table)
    targets = {
        "`affine`, ms per cell and frame": (
            1000 * len(cells_video) / of_cells.affine / rows,
            f"at most {AFFINE_TARGET_MS}",
        ),
        "`log-ratio`, frames/s": (of_tissue["log-ratio"], f"above {LOG_RATIO_TARGET_FPS}"),
    }
    return {
        "speed": table.reindex(of_cells.index.union(of_tissue.index, sort=False)).rename_axis("Tracker"),
        "speed-claims": claims((quickest, listed(cost_ms, 3), cost_ms.idxmin() == "affine")),
        "speed-targets": pd.DataFrame.from_dict(targets, "index", columns=["Measured", "Target"]).rename_axis("Cost"),
    }


def _rates(runner: Runner, job: Job, video: Video, seeds: pd.DataFrame) -> pd.Series:
    least_seconds = partial(_least_seconds, repeats=1 if runner.quick else REPEATS)
    path = runner.cache / f"speed-{job}.mp4"
    write_video(path, (frame.pixels for frame in video.frames()), 30)
    rates = {"decoding H.264 alone": len(video) / least_seconds(lambda: list(open_video(path).frames(grey=True)))}
    frames, points = grey_frames(video), seeds[["x", "y"]].to_numpy().copy()
    for name in runner.trackers(job):
        if name in METHODS[job]:
            run = partial(METHODS[job].choose(name).run, video, seeds, None, ignore_progress)
            rates[name] = len(video) / least_seconds(run)
        else:
            some = frames[: 2 + CSRT_UPDATES // len(points) if name == "CSRT" else None]
            rates[name] = len(some) / runner.peer(name, some, points, radius_px(job, video))[1]
    return pd.Series(rates)


def _least_seconds(work: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)
