"""Run any tracker, ours or a peer, on a case, and keep what it found."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.cases import Case, Job
from vivotrack import InputError, Tracks
from vivotrack.cells import methods as cell_methods
from vivotrack.core.arrays import Array
from vivotrack.core.progress import ignore_progress
from vivotrack.core.video import Video
from vivotrack.scoring import Matching, match
from vivotrack.tissue import methods as tissue_methods
from vivotrack.video import display_range, to_uint8

METHODS = {"cells": cell_methods.METHODS, "tissue": tissue_methods.METHODS}
PEERS = {"cells": list(peers.PEERS), "tissue": [name for name in peers.PEERS if name != "trackpy"]}

CELL_RADIUS_UM = 3.5
PATCH_RADIUS_PX = 15.0  # for tissue, and for cells with no scale


@dataclass(frozen=True)
class Runner:
    """The options of one run.

    Attributes
    ----------
    redo
        Trackers whose kept results are not to be trusted.
    peer_python
        An interpreter that has CSRT and trackpy. Without one, they are left out.
    """

    folder: Path
    quick: bool
    redo: list[str]
    peer_python: str | None

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    def trackers(self, job: Job) -> list[str]:
        return [*METHODS[job], *(name for name in PEERS[job] if self.peer_python or name not in peers.ELSEWHERE)]

    def matching(self, job: Job, name: str, case: Case) -> Matching:
        """The tracker's result set against the truth."""
        kept, video = self.cache / f"{job}-{name}-{case.key}.csv", case.video()
        if name in self.redo or not kept.exists():
            print(f"{name} on {case.group}", file=sys.stderr)
            draft = kept.with_suffix(".part")
            self._track(job, name, video, case.seeds).to_csv(draft, index=False)
            draft.replace(kept)
        return match(Tracks(pd.read_csv(kept), video.calibration), case.truth, pair_by="id")

    def peer(self, name: str, frames: Array, points: Array, radius_px: float) -> tuple[Array, float]:
        """The `(T, N, 2)` places that a peer finds, and the seconds that it takes."""
        if name not in peers.ELSEWHERE:
            return peers.timed(name, frames, points, radius_px)
        with tempfile.TemporaryDirectory() as folder:
            exchange = Path(folder) / "exchange.npz"
            np.savez(exchange, frames=frames, points=points, radius_px=radius_px)
            done = subprocess.run(
                [str(self.peer_python), peers.__file__, name, exchange], capture_output=True, text=True
            )
            if done.returncode:
                cause = done.stderr.strip().rpartition("\n")[2]
                raise InputError(
                    f"{name} failed ({cause}): --peer-python needs opencv-contrib-python-headless and trackpy"
                )
            with np.load(exchange) as result:
                return result["path"], float(result["seconds"])

    def peer_tracks(self, job: Job, name: str, video: Video, seeds: pd.DataFrame | None) -> tuple[pd.DataFrame, float]:
        """A peer's table, and its seconds on frames in memory. With no seeds, it finds its own targets."""
        frames, radius = grey_frames(video), radius_px(job, video)
        if seeds is None:
            path, seconds = self.peer(name, frames, np.empty((0, 2)), radius)
            return _rows(path, 0, range(path.shape[1])).dropna().reset_index(), seconds
        tables, seconds = [], 0.0
        for first, group in seeds.groupby("frame"):
            path, its_seconds = self.peer(name, frames[first:], group[["x", "y"]].to_numpy().copy(), radius)
            table, seconds = _rows(path, first, group.track_id), seconds + its_seconds
            # Like our own methods, a peer that has lost its target is scored on its last estimate.
            tables.append(table.groupby("track_id").ffill().assign(visible=table.x.notna()).dropna().reset_index())
        return pd.concat(tables), seconds

    def _track(self, job: Job, name: str, video: Video, seeds: pd.DataFrame) -> pd.DataFrame:
        if name in METHODS[job]:
            return METHODS[job].choose(name).run(video, seeds, None, ignore_progress).table
        return self.peer_tracks(job, name, video, seeds)[0]


def _rows(path: Array, first: int, ids: Iterable[int]) -> pd.DataFrame:
    keys = pd.MultiIndex.from_product([range(first, first + len(path)), ids], names=["frame", "track_id"])
    return pd.DataFrame(path.reshape(-1, 2), keys, ["x", "y"])


def grey_frames(video: Video) -> Array:
    """The whole video as uint8, which is all that the peers take."""
    levels = display_range(video.frame(0, grey=True).pixels)
    return np.stack([to_uint8(frame.pixels, levels) for frame in video.frames(grey=True)])


def radius_px(job: Job, video: Video) -> float:
    """The size of target that the peers are told."""
    pixel_um = video.calibration.pixel_size_um
    return float(CELL_RADIUS_UM / np.mean(pixel_um)) if job == "cells" and pixel_um else PATCH_RADIUS_PX
