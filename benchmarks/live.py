"""How long `TissueTracker.step` keeps a live camera waiting."""

import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.inputs import LOOP_FRAMES, Inputs
from vivotrack import TissueTracker, open_video
from vivotrack.core.arrays import Array

FULL_HD = (1920, 1080)
POINT_COUNTS = (1, 1000, 5000)
WARMING_STEPS = 2  # these load the compiled code


def live(folder: Path) -> pd.DataFrame:
    """On ten seconds of an organ and an instrument, enlarged to 1920x1080."""
    path = Inputs(folder, "organ", is_large=False).video(LOOP_FRAMES)
    frames = [frame.pixels for frame in open_video(path).frames()]  # so that no decoding competes with the steps
    rows = {f"{count:,}": np.percentile(_steps_ms(frames, count), (50, 99)) for count in POINT_COUNTS}
    table = pd.DataFrame.from_dict(rows, "index", columns=["Median, ms", "99th percentile, ms"])
    return table.rename_axis("Points").round(1)


def _steps_ms(frames: list[Array], point_count: int) -> list[float]:
    tracker, steps_ms = TissueTracker(), []
    tracker.add(np.random.default_rng(0).uniform(0.05, 0.95, (point_count, 2)) * FULL_HD)
    for pixels in frames:
        frame = cv2.resize(pixels, FULL_HD)
        start = time.perf_counter()
        tracker.step(frame)
        steps_ms.append(1000 * (time.perf_counter() - start))
    return steps_ms[WARMING_STEPS:]
