"""Compare the trackers on drawn scenes, as the papers do, or on labelled clips of your own."""

import argparse
import shutil
from pathlib import Path

from benchmarks import anchored, cui, defaults, karim, speed, stereo
from benchmarks.cases import Job, labelled_clips
from benchmarks.output import Results, save
from benchmarks.runner import METHODS, PEERS, Runner
from vivotrack import InputError

PARTS = {
    "defaults": defaults.defaults,
    "anchored": anchored.anchored,
    "stereo": stereo.stereo,
    "cells": cui.cells,
    "lookalikes": cui.lookalikes,
    "matching": karim.matching,
    "tissue": karim.tissue,
    "speed": speed.speed,
}


def own_clips(runner: Runner, job: Job, folder: Path, pixel_size: float | None) -> Results:
    """Each tracker's scores on the user's clips: in full, and as means."""
    scores = (cui.target_scores if job == "cells" else karim.clip_scores)(runner, labelled_clips(folder, pixel_size))
    return {
        f"clips-{job}-each": scores.groupby(["Tracker", "Clip"], sort=False).mean(),
        f"clips-{job}": scores.groupby("Tracker", sort=False).mean(),
    }


def _parser() -> argparse.ArgumentParser:
    trackers = sorted({name for names in (*METHODS.values(), *PEERS.values()) for name in names})
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    add("-o", "--output", type=Path, default=Path("benchmark-results"), help="for tables, figures and the cache")
    add("--peer-python", metavar="PYTHON", help="an interpreter with opencv-contrib-python-headless and trackpy")
    add("--redo", nargs="+", choices=trackers, default=[], metavar="TRACKER", help="track again, not from the cache")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--quick", action="store_true", help="tiny scenes, which show only that everything runs")
    mode("--update-docs", action="store_true", help="put the results into docs/benchmarks.md")
    mode("--clips", type=Path, metavar="FOLDER", help="videos, each beside a file of tracks of the same name")
    add("--job", choices=METHODS, default="cells", help="what the clips show")
    add("--pixel-size", type=float, metavar="UM", help="of the clips, if their files do not say")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if options.peer_python and not shutil.which(options.peer_python):
        parser.error(f"{options.peer_python} is not a program: give the path of the peers' Python")
    if options.update_docs and not options.peer_python:
        parser.error("--update-docs needs --peer-python, or the page would lose the peers' rows")
    runner = Runner(options.output, options.quick, options.redo, options.peer_python)
    runner.cache.mkdir(parents=True, exist_ok=True)
    try:
        if options.clips:
            save(own_clips(runner, options.job, options.clips, options.pixel_size), runner.folder, update_page=False)
        else:
            for part in options.only:
                save(PARTS[part](runner), runner.folder, options.update_docs)
    except InputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
