"""Crawling and emigration on twenty drawn time-lapses: `python -m benchmarks.cascade [FIRST_SEED]`."""

import sys

import numpy as np
import pandas as pd

import vivotrack
from vivotrack.cells.automatic import Automatic
from vivotrack.measures.cells import measure_cells
from vivotrack.synthetic import TimeLapse
from vivotrack.synthetic.time_lapse import CELL_RADIUS_UM

SCENES, SAMPLE_S = 20, 15


def scene_of(seed: int) -> TimeLapse:
    """Of 15 to 60 minutes, at a frame every 10 to 30 s."""
    rng = np.random.default_rng(seed)
    counts = dict(
        zip(
            ("arrested", "crawling", "transmigrating", "emigrated"),
            rng.integers((1, 1, 0, 0), (5, 7, 5, 8)).tolist(),
            strict=True,
        )
    )
    return TimeLapse(
        seed=seed,
        frames=int(rng.integers(90, 121)),
        fps=1 / rng.choice([10, 15, 30]),
        size=(560, 320),
        flow_deg=rng.uniform(-8, 8),
        diameter_um=rng.uniform(28, 45),
        speed_um_min=rng.uniform(4, 13),
        drift_um=rng.uniform(0, 15),
        bleaching=rng.uniform(0.2, 0.7),
        **counts,
    )


def truth_of(scene: TimeLapse) -> dict[str, float]:
    """By the manual's definitions, on the true paths."""
    truth, speeds_um_min = scene.truth(), []
    every = int(np.ceil(0.999 * SAMPLE_S * scene.fps))
    for _, cell in truth[truth.wall_distance_um.groupby(truth.track_id).cummax() < 0].groupby("track_id"):
        path_um = (cell.x_tissue + 1j * cell.y_tissue).to_numpy() * scene.pixel_size_um
        if abs(path_um - path_um[0]).max() > 2 * CELL_RADIUS_UM:
            speeds_um_min.append(abs(np.diff(path_um[::every])).mean() * 60 * scene.fps / every)
    return {
        "crawling_count": len(speeds_um_min),
        "crawling_speed_um_min": float(np.median(speeds_um_min)),
        "transmigrating_count": scene.transmigrating,
        "emigrated_count": scene.transmigrating + scene.emigrated,
    }


def compared(seeds: range) -> pd.DataFrame:
    """A row for each scene and measure."""
    rows = []
    for scene in map(scene_of, seeds):
        video = vivotrack.open_video(np.stack(list(scene.frames())), scene.pixel_size_um, scene.fps, channel="green")
        summary = measure_cells(vivotrack.track_cells(video, method=Automatic(vessel_channel="red"))).summary()
        rows += [(scene.seed, key, true, summary[key]) for key, true in truth_of(scene).items()]
    return pd.DataFrame(rows, columns=["seed", "Measure", "true", "found"]).astype({"found": float})


if __name__ == "__main__":
    first = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    for name, rows in compared(range(first, first + SCENES)).groupby("Measure", sort=False):
        correlation, error = rows.true.corr(rows.found.fillna(0)), abs(rows.found - rows.true)
        print(f"{name}: r = {correlation:.3f}, largest error {error.max():.2f}, exact in {(error == 0).sum()}")
