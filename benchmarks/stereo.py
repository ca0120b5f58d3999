"""Places in space on drawn organs, and how well their stated uncertainty holds."""

import pandas as pd

from benchmarks.cases import first_labels, rendered, scenes
from benchmarks.defaults import ORGANS
from benchmarks.output import Results
from benchmarks.runner import Runner
from vivotrack import open_video, track_stereo
from vivotrack.scoring import depth_scores, match
from vivotrack.synthetic import StereoOrgan

PAIRS = ORGANS | {"Noisy and farther off": {"noise": 10, "distance_mm": 90}}
FRAMES = 60
THRESHOLDS_MM = (0.25, 0.5, 1, 2, 4)


def stereo(runner: Runner) -> Results:
    """A row for each scene."""
    rows = {name: _scores(runner, scene) for name, scene in scenes(StereoOrgan, PAIRS, FRAMES, runner.quick).items()}
    return {"stereo": pd.DataFrame(rows).T.rename_axis("Organ")}


def _scores(runner: Runner, scene: StereoOrgan) -> dict[str, float | None]:
    truth = scene.truth()
    eyes = (open_video(rendered(scene, runner.cache, right_eye)) for right_eye in (False, True))
    tracks = track_stereo(*eyes, scene.calibration(), first_labels(truth))
    scores = depth_scores(match(tracks, truth, pair_by="id"), THRESHOLDS_MM)
    rows = tracks.table.query("visible and visible_right").merge(
        truth, on=["track_id", "frame"], suffixes=("", "_true")
    )
    return {
        "δ avg, %": scores["delta_avg_3d_pct"],
        "Median error, mm": scores["median_error_mm"],
        "Depth within twice `z_sd_mm`, %": 100 * ((rows.z_mm - rows.z_mm_true).abs() < 2 * rows.z_sd_mm).mean(),
    }
