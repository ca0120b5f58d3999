"""How long a step keeps a live camera waiting. `python -m benchmarks.live` compares stereo with one eye."""

import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.inputs import LOOP_FRAMES, Inputs
from vivotrack import StereoTracker, TissueTracker, open_video
from vivotrack.core.arrays import Array
from vivotrack.core.threads import libraries_on_one_thread
from vivotrack.synthetic import StereoOrgan

FULL_HD = (1920, 1080)
POINT_COUNTS = (1, 1000, 5000)
STEREO_SIZE, STEREO_POINTS, STEREO_FRAMES, STEREO_ROUNDS = (1280, 1024), 100, 25, 6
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


def live_stereo(_folder: Path | None = None) -> pd.DataFrame:
    """With 100 points on an organ and an instrument at 1280x1024, played to and fro."""
    scene = StereoOrgan(size=STEREO_SIZE, frames=STEREO_FRAMES, points=STEREO_POINTS, instrument=True)
    pairs = list(zip(scene.frames(), scene.right_frames(), strict=True))
    trackers = {"One eye": TissueTracker(), "Stereo": StereoTracker(scene.calibration())}
    steps_s: dict[str, list[Array]] = {name: [] for name in trackers}
    for tracker in trackers.values():
        tracker.add(scene.truth().query("frame == 0")[["x", "y"]])
    with libraries_on_one_thread():
        for _ in range(STEREO_ROUNDS):  # by turns, so that both meet the same load
            for eyes, (name, tracker) in enumerate(trackers.items(), 1):
                for pair in pairs + pairs[::-1]:
                    start = _clocks_s()
                    tracker.step(*pair[:eyes])
                    steps_s[name].append(_clocks_s() - start)
    rows = {name: 1000 * np.mean(times[WARMING_STEPS:], axis=0) for name, times in steps_s.items()}
    table = pd.DataFrame.from_dict(rows, "index", columns=["CPU time, ms", "Wait, ms"])
    table.loc["Stereo over one eye"] = table.loc["Stereo"] / table.loc["One eye"]
    return table.rename_axis("Mean step").round(2)


def _clocks_s() -> Array:
    return np.array([time.process_time(), time.perf_counter()])


if __name__ == "__main__":
    print(live_stereo().to_string())
