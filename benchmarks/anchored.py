"""The default tracker of tissue on a bare airway, and how often its confidence is borne out."""

import numpy as np
import pandas as pd

from benchmarks.cases import Case, drawn_case, scenes
from benchmarks.defaults import ORGAN_FRAMES, ORGANS
from benchmarks.karim import POINT_MEASURES, clip_scores
from benchmarks.output import Results
from benchmarks.runner import Runner
from vivotrack.synthetic import Airway, Organ
from vivotrack.tissue.anchored.preprocessing import Preprocessor
from vivotrack.tissue.anchored.visibility import PRECISE_PX

AIRWAYS = {f"Airway {number}": {} for number in (1, 2, 3)}
AIRWAY_FRAMES = 125
TRACKERS = ["anchored", "Lucas-Kanade", "DIS"]
CONFIDENCE_BINS = {"under 0.1": 0.1, "0.1 to 0.4": 0.4, "0.4 to 0.7": 0.7, "0.7 to 0.9": 0.9, "over 0.9": 1.0}


def anchored(runner: Runner) -> Results:
    """Scores on the airways beside two peers, and the calibration of `confidence` on those and on the organs."""
    airways, organs = (
        [drawn_case(name, scene, runner.cache) for name, scene in scenes(*kind, runner.quick).items()]
        for kind in ((Airway, AIRWAYS, AIRWAY_FRAMES), (Organ, ORGANS, ORGAN_FRAMES))
    )
    scores = clip_scores(runner, airways, TRACKERS).groupby("Tracker", sort=False).mean()
    calibration = _calibration(runner, "Organs", organs).join(_calibration(runner, "Airways", airways))
    return {"anchored-airway": scores.rename(columns=POINT_MEASURES), "anchored-confidence": calibration}


def _calibration(runner: Runner, title: str, cases: list[Case]) -> pd.DataFrame:
    """For each range of confidence, how many rows it has, and the share that are visible and in place."""
    rows = pd.concat([_outcomes(runner, case) for case in cases])
    bins = pd.cut(rows.confidence, [-np.inf, *CONFIDENCE_BINS.values()], labels=list(CONFIDENCE_BINS))
    is_right = rows.is_right.groupby(bins.rename("Confidence"), observed=False)
    counts = is_right.size().map("{:,}".format)
    return pd.DataFrame({f"{title}: right, %": 100 * is_right.mean(), f"{title}: rows": counts})[::-1]


def _outcomes(runner: Runner, case: Case) -> pd.DataFrame:
    matching, working_px = runner.matching("tissue", "anchored", case), Preprocessor(*case.scene.size).shrink
    rows = matching.labels.query("frame > 0").merge(matching.found[["track_id", "frame", "confidence"]])
    return rows.assign(is_right=rows.visible & (rows.error_px < PRECISE_PX * working_px))
