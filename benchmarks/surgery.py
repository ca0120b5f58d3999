"""Score the tissue tracker on real clips that have no labelled points: `python -m benchmarks.surgery CLIP...`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt

from benchmarks.output import save
from benchmarks.runner import Runner
from vivotrack import open_video, track_tissue
from vivotrack.core.arrays import Array
from vivotrack.core.planes import shrunk
from vivotrack.scoring.settings import Thresholds

WIDEST_PX = 640  # wider clips are shrunk, so that a pixel means about the same in all
GRID_POINTS, GRID_MARGIN = 14, 0.15  # along each side, and the share of it that is left bare at each end
DARKEST_GREY = 30  # outside the scope's circle
MASK_ERROR_PX, IN_PLACE_PX = 7, 10
DRIFT_PX = 20
MASKS_ENDING = "-masks.tif"

Tracker = Callable[[Array, pd.DataFrame], pd.DataFrame]


def _grid(frame: Array) -> pd.DataFrame:
    shares = np.linspace(GRID_MARGIN, 1 - GRID_MARGIN, GRID_POINTS)
    x, y = (np.round(side).astype(int).ravel() for side in np.meshgrid(shares * frame.shape[1], shares * len(frame)))
    grid = pd.DataFrame({"track_id": range(len(x)), "frame": 0, "x": x, "y": y})
    return grid[cv2.blur(np.atleast_3d(frame).max(axis=2), (15, 15))[y, x] > DARKEST_GREY]


def round_trip(frames: Array, track: Tracker) -> dict[str, float]:
    """Points are followed to the last frame, and from there back. Those that end out of view are failures.

    On the way back the picture drifts to the right, so that a tracker which stands still does not come home.
    """
    drifts_px = np.linspace(0, DRIFT_PX, len(frames)).round().astype(int)
    reverse = np.stack([np.roll(frame, px, axis=1) for frame, px in zip(frames[::-1], drifts_px, strict=True)])
    seeds, last, (height, width) = _grid(frames[0]), len(frames) - 1, frames.shape[1:3]
    far = track(frames, seeds).query(f"frame == {last} and 0 <= x <= {width - 1} and 0 <= y <= {height - 1}")
    back = track(reverse, far[["track_id", "x", "y"]].assign(frame=0)).query(f"frame == {last}")
    both = seeds.merge(back, "left", "track_id", suffixes=("", "_back"))
    misses_px = np.hypot(both.x + DRIFT_PX - both.x_back, both.y - both.y_back).to_numpy()
    return {"Round trip, %": 100 * float(np.mean(misses_px[:, None] < Thresholds().thresholds_px))}


def under_instruments(frames: Array, masks: Array, track: Tracker) -> dict[str, float]:
    """For tissue that lies still, so that each point belongs where it began. The masks are true on instruments."""
    seeds = _grid(frames[0])
    at = seeds.y, seeds.x
    clear_px = np.array([(distance_transform_edt(~mask) - distance_transform_edt(mask))[at] for mask in masks])
    is_used = clear_px[0] > MASK_ERROR_PX
    seeds, clear_px = seeds[is_used].assign(track_id=range(is_used.sum())), clear_px[:, is_used]
    rows = track(frames[: len(masks)], seeds).merge(seeds, on="track_id", suffixes=("", "_seed"))
    is_in_place = np.hypot(rows.x - rows.x_seed, rows.y - rows.y_seed) < IN_PLACE_PX
    clear_px = clear_px[rows.frame, rows.track_id]
    return {
        "Covered, but called seen, %": 100 * rows.visible[clear_px < -MASK_ERROR_PX].mean(),
        "Called seen, but out of place, %": 100 * (rows.visible & ~is_in_place).mean(),
        "Clear, seen and in place, %": 100 * (rows.visible & is_in_place)[clear_px > MASK_ERROR_PX].mean(),
    }


def _scores(clip: Path, trackers: dict[str, Tracker]) -> tuple[str, pd.DataFrame]:
    """The name of the table that the clip belongs in, and its rows."""
    video, masks = open_video(clip), clip.with_name(clip.stem + MASKS_ENDING)
    shrink = max(video.width // WIDEST_PX, 1)
    frames = np.stack([shrunk(frame.pixels, shrink) for frame in video.frames()])
    name, score = "round-trip", partial(round_trip, frames)
    if masks.exists():
        covered = np.stack([frame.pixels[::shrink, ::shrink] > 0 for frame in open_video(masks).frames(grey=True)])
        name, score = "instruments", partial(under_instruments, frames, covered[: len(frames)])
    rows = [{"Clip": clip.stem, "Tracker": tracker} | score(track) for tracker, track in trackers.items()]
    return f"surgery-{name}", pd.DataFrame(rows).set_index("Clip")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.surgery", description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+", help=f"NAME{MASKS_ENDING} beside one marks its instruments")
    parser.add_argument("-o", "--output", type=Path, default=Path("benchmark-results"))
    parser.add_argument("--update-docs", action="store_true", help="put the results into docs/benchmarks.md")
    options = parser.parse_args()
    runner = Runner(options.output, quick=False, redo=[], peer_python=None)

    def by_peer(name: str, frames: Array, seeds: pd.DataFrame) -> pd.DataFrame:
        return runner.peer_tracks("tissue", name, open_video(frames), seeds)[0]

    trackers: dict[str, Tracker] = {"vivotrack": lambda frames, seeds: track_tissue(open_video(frames), seeds).table}
    trackers |= {name: partial(by_peer, name) for name in ("Lucas-Kanade", "DIS")}
    tables: dict[str, list[pd.DataFrame]] = {}
    for name, rows in (_scores(clip, trackers) for clip in options.clips):
        tables.setdefault(name, []).append(rows)
    options.output.mkdir(parents=True, exist_ok=True)
    save({name: pd.concat(rows) for name, rows in tables.items()}, options.output, options.update_docs)


if __name__ == "__main__":
    main()
