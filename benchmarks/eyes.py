"""Stereo matches on a real pair, beside Lucas-Kanade's: `python -m benchmarks.eyes VIDEO [RIGHT]`."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.output import markdown
from benchmarks.peers import evenly_lit
from benchmarks.runner import grey_frames
from vivotrack import InputError, open_video, split_eyes, track_stereo
from vivotrack.core.arrays import Array
from vivotrack.core.video import Video

FRAMES = 50
WINDOW_WIDTHS = 1 / 20  # of the frame: two tiles
RETURN_PX = 0.5  # a match that does not lead back this closely is no reference


def agreement(left: Video, right: Video, calibration: Path | None) -> dict[str, float]:
    """The median distance from the points' places in the right eye to those that Lucas-Kanade moves them to."""
    rows = track_stereo(left, right, calibration).table.query("visible and visible_right")
    lefts, rights = grey_frames(left), grey_frames(right)
    moves_px = np.concatenate([offsets_px(lefts[at], rights[at], some) for at, some in rows.groupby("frame")])
    across_px, down_px = np.median(np.abs(moves_px), axis=0)
    return {"Compared, %": 100 * len(moves_px) / len(rows), "Across, px": across_px, "Down, px": down_px}


def offsets_px(left: Array, right: Array, rows: pd.DataFrame) -> Array:
    """From each row's place in the right eye to Lucas-Kanade's, for those that it can check."""
    starts, ours = (rows[names].to_numpy(np.float32).copy() for names in (["x", "y"], ["x_right", "y_right"]))
    window = (round(WINDOW_WIDTHS * left.shape[1]),) * 2
    options = {"winSize": window, "maxLevel": 1, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
    left, right = evenly_lit(left), evenly_lit(right)
    ends, is_found, _ = cv2.calcOpticalFlowPyrLK(left, right, starts, ours.copy(), **options)
    backs, *_ = cv2.calcOpticalFlowPyrLK(right, left, ends, starts.copy(), **options)
    return (ends - ours)[(is_found.ravel() > 0) & (np.linalg.norm(backs - starts, axis=1) < RETURN_PX)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.eyes", description=__doc__)
    parser.add_argument("video", type=Path, help="the left eye, or both in one picture")
    parser.add_argument("right", type=Path, nargs="?")
    parser.add_argument("--calibration", type=Path, help="needed unless the pair is rectified")
    options = parser.parse_args()
    try:
        videos = [open_video(path, frames=(0, FRAMES)) for path in (options.video, options.right) if path]
        row = agreement(*(videos if options.right else split_eyes(videos[0])), options.calibration)
    except InputError as error:
        parser.exit(2, f"{error}\n")
    print(markdown(pd.DataFrame(row, pd.Index([options.video.stem], name="Clip"))))


if __name__ == "__main__":
    main()
