"""The default trackers beside a peer each, for accuracy and for speed from an H.264 file to a table."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import vivotrack
from benchmarks.cases import CLICK_ERROR_PX, Job, first_labels, rendered, scenes
from benchmarks.output import Results
from benchmarks.runner import Runner
from vivotrack.core.video import Video
from vivotrack.synthetic import Organ, Scene, Venule

VENULES = {
    "Slow": {"speed_um_s": 8},
    "Quick": {"speed_um_s": 45, "flow_deg": -20},
    "Dark and crowded": {"speed_um_s": 15, "dark_share": 0.8, "rolling": 20},
    "Gasping": {"speed_um_s": 20, "breathing_um": 6, "flow_deg": 160},
    "Fluorescent": {"speed_um_s": 25, "optics": "fluorescent"},
    "Flow chamber": {"speed_um_s": 20, "optics": "chamber", "breathing_um": 0},
}
ORGANS = {
    "Beating": {},
    "Panning and turning": {"pan": 0.1, "turn_deg": 15, "zoom": 0.15},
    "Instrument": {"instrument": True},
    "Instrument and smoke": {"instrument": True, "smoke": True, "heart_amplitude": 0.02},
}
VENULE_FRAMES, CLICKED_FRAMES, ORGAN_FRAMES = 300, 91, 240
SCORES = {
    "clicked": {"frames_tracked_pct": "Frames within 2 µm, %", "rmse_um": "RMSE, µm"},
    "every": {"idf1_pct": "IDF1, %"},
    "tissue": {"delta_avg_pct": "δ avg, %", "jaccard_pct": "Jaccard, %", "mean_error_px": "Mean error, px"},
}
ASSAY = {"rolling_velocity_um_s": "Rolling velocity, µm/s", "rolling_count": "Rolling cells"}


def defaults(runner: Runner) -> Results:
    """A table for each job, with the means over its scenes, and what a lab would report of each venule."""
    venules = scenes(Venule, VENULES, VENULE_FRAMES, runner.quick)
    organs = scenes(Organ, ORGANS, ORGAN_FRAMES, runner.quick)
    jobs = {"clicked": (venules, "CSRT"), "every": (venules, "trackpy"), "tissue": (organs, "Lucas-Kanade")}
    results: Results = {}
    for job, (named, peer) in jobs.items():
        rows = [row for scene in named.values() for row in _compared(runner, job, scene, peer)]
        table = pd.DataFrame(rows).groupby("Tracker", sort=False).mean()
        table["Frames/s"] = table.pop("frames") / table.pop("seconds")
        results[f"defaults-{job}"] = table
    assays = {name: _assay(runner, scene) for name, scene in venules.items()}
    return results | {"defaults-assay": pd.DataFrame(assays, dtype=object).T.rename_axis("Venule")}


def _compared(runner: Runner, job: str, scene: Scene, peer: str) -> list[dict[str, object]]:
    frames = min(CLICKED_FRAMES, scene.frame_count) if job == "clicked" else scene.frame_count
    opened = partial(vivotrack.open_video, rendered(scene, runner.cache), scene.pixel_size_um, frames=(0, frames))
    truth, seeds = _truth_and_seeds(job, scene, frames)
    kind: Job = "tissue" if job == "tissue" else "cells"
    track = vivotrack.track_tissue if job == "tissue" else vivotrack.track_cells
    track(opened(), seeds)  # warms it up
    outcomes = {
        "Reading alone": _timed(lambda: _read(opened())),
        "vivotrack": _timed(lambda: track(opened(), seeds).to_dataframe()),
    }
    if peer in runner.trackers(kind):
        table, seconds = runner.peer_tracks(kind, peer, opened(), seeds)
        outcomes[peer] = table, seconds + outcomes["Reading alone"][1]
    rows: list[dict[str, object]] = []
    for name, (found, seconds) in outcomes.items():
        scores = {}
        if found is not None:
            tracks = vivotrack.Tracks(found, opened().calibration)
            scores = vivotrack.score(tracks, truth, **({} if seeds is None else {"pair_by": "id"}))
        measured = {title: scores[key] if scores else np.nan for key, title in SCORES[job].items()}
        rows.append({"Tracker": name, "frames": frames, "seconds": seconds} | measured)
    return rows


def _truth_and_seeds(job: str, scene: Scene, frames: int) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Every cell that is whole in the first frame is clicked, and scored for as long as it stays whole."""
    truth = scene.truth().query(f"frame < {frames}")
    if job == "tissue":
        return truth, first_labels(truth)
    if job == "every":
        return truth[scene.inset_px(truth[["x", "y"]].to_numpy()) > 0], None
    clicks = first_labels(truth.query("whole and frame == 0"))
    clicks[["x", "y"]] += scene.random("clicks").normal(0, CLICK_ERROR_PX, (len(clicks), 2))
    return truth[truth.whole & truth.track_id.isin(clicks.track_id)], clicks


def _assay(runner: Runner, scene: Scene) -> dict[str, object]:
    """The same measures of the tracks that are found and of the true ones."""
    video = vivotrack.open_video(rendered(scene, runner.cache), scene.pixel_size_um)
    truth, _ = _truth_and_seeds("every", scene, scene.frame_count)
    steady = truth[["track_id", "frame"]].assign(x=truth.x_tissue, y=truth.y_tissue)
    true, found = (
        vivotrack.measure_cells(tracks).summary()
        for tracks in (vivotrack.Tracks(steady, video.calibration), vivotrack.track_cells(video))
    )
    return {
        f"{title}: {side}": summary[key]
        for key, title in ASSAY.items()
        for side, summary in (("true", true), ("found", found))
    }


def _read(video: Video) -> None:
    for _ in video.frames(grey=True):
        pass


def _timed(work: Callable[[], pd.DataFrame | None]) -> tuple[pd.DataFrame | None, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start
