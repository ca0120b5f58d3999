"""What each command, method and reader costs in time and memory. Run it on a quiet Linux machine."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

import vivotrack
from benchmarks.cases import Job
from benchmarks.inputs import FPS, SCENES, SHORT_FRAMES, Inputs
from benchmarks.live import live, live_stereo
from benchmarks.output import Results, save
from benchmarks.readers import readers

SHORT, MEDIUM, LONG = SHORT_FRAMES, 2 * 60 * FPS, 20 * 60 * FPS
STUDY_VIDEOS = 50
LENGTHS = {SHORT: "3 s", MEDIUM: "2 min", LONG: "20 min"}
# A process starts with its parent's peak memory, so a small one stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Case(NamedTuple):
    """One method on one input. With no number of clicks, it finds its own targets."""

    method: str
    scene: str
    frames: int = SHORT
    is_large: bool = False
    clicks: int | None = None

    @property
    def job(self) -> Job:
        return "tissue" if self.scene == "organ" else "cells"


PAPERS = ("affine", "snake", "monte-carlo")
CASES = {
    "short": [
        *(Case("residual", "venule", is_large=large, clicks=clicks) for large in (False, True) for clicks in (None, 1)),
        *(Case(method, "chamber", is_large=True) for method in ("residual", "linked")),
        *(Case(method, "venule", clicks=clicks) for method, clicks in (("linked", None), ("optical-flow", 1))),
        *(Case(method, "venule", is_large=large, clicks=1) for method in PAPERS for large in (False, True)),
        Case("affine", "chamber", is_large=True, clicks=1000),
        *(
            Case(method, "organ", is_large=large, clicks=clicks)
            for method in ("anchored", "log-ratio")
            for large in (False, True)
            for clicks in (1, 5000)
        ),
    ],
    "long": [
        Case("residual", "venule", MEDIUM),
        Case("anchored", "organ", MEDIUM),
        Case("anchored", "organ", LONG, clicks=1000),
    ],
}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def python(*arguments: object, **variables: str) -> dict[str, float]:
    """The wall time and peak memory of one process, with some more variables in its environment."""
    line = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    wall_s, peak_kib = map(float, subprocess.check_output(line, env=os.environ | variables).split())
    return {"Command, s": wall_s, "MB": peak_kib * 1024 / 1e6}


command = partial(python, "-m", "vivotrack")


def tracking(cases: list[Case], folder: Path) -> pd.DataFrame:
    return pd.DataFrame(_tracked(case, folder) for case in cases).set_index("Method").round(2)


def _tracked(case: Case, folder: Path) -> dict[str, object]:
    inputs = Inputs(folder, case.scene, case.is_large)
    path, seeds = inputs.video(case.frames), case.clicks and inputs.seeds(case.clicks)
    pixel_size = inputs.scene.pixel_size_um and inputs.scene.pixel_size_um / inputs.zoom
    track = vivotrack.track_cells if case.job == "cells" else vivotrack.track_tissue

    def in_python(frames: int) -> None:
        video = vivotrack.open_video(path, pixel_size, FPS, frames=(0, frames))
        track(video, pd.read_csv(seeds) if seeds else None, case.method)

    def read(frames: int) -> None:
        deque(vivotrack.open_video(path).frames(stop=frames, grey=case.method != "anchored"), 0)

    in_python(10)  # compiles, or loads what is compiled
    read(SHORT)  # into the system's cache
    options = {"--method": case.method, "--fps": FPS, "--pixel-size": pixel_size, "--seeds": seeds}
    shutil.rmtree(results := folder / f"{case.method}-{case.frames}", ignore_errors=True)
    row = {
        "Reading, s": seconds(lambda: read(case.frames)) if case.frames < LONG else None,
        "Python, s": seconds(lambda: in_python(case.frames)) if case.frames < LONG else None,
    } | command(case.job, path, "-o", results, *(f"{name}={value}" for name, value in options.items() if value))
    given = f"{LENGTHS[case.frames]} at {'2048x2048' if case.is_large else '640x480'}"
    track_count = pd.read_csv(results / "tracks.csv", usecols=["track_id"]).track_id.nunique()
    print(case, row, file=sys.stderr)
    return {"Method": f"`{case.method}`", "Input": given, "Tracks": f"{track_count:,}"} | row


def starting(folder: Path) -> pd.DataFrame:
    """The first runs are on three seconds at 640x480, with nothing compiled."""
    rows = {"`import vivotrack`": python("-c", "import vivotrack"), "`vivotrack --help`": command("--help")}
    scale = "--pixel-size", SCENES["venule"].pixel_size_um
    for job, scene, options in (("cells", "venule", scale), ("tissue", "organ", ())):
        video = Inputs(folder, scene, False).video(SHORT)
        with TemporaryDirectory() as cache:
            line = job, video, "-o", Path(cache, "results"), *options
            rows[f"The first `vivotrack {job}`"] = command(*line, NUMBA_CACHE_DIR=cache)
    return pd.DataFrame(rows).T.rename_axis("Start").round(2)


def study(folder: Path) -> pd.DataFrame:
    """Of three-second venules at 640x480."""
    inputs = Inputs(folder, "venule", False)
    with TemporaryDirectory() as name:
        for number in range(STUDY_VIDEOS):
            shutil.copy(inputs.video(SHORT), Path(name, f"{number}.mp4"))
        line = "batch", name, "--pixel-size", inputs.scene.pixel_size_um, "-o", Path(name, "study")
        rows = {f"{STUDY_VIDEOS} videos": command(*line), "Again, with nothing changed": command(*line)}
    return pd.DataFrame(rows).T.rename_axis("Study")[["Command, s"]].round(2)


def other_commands(folder: Path) -> pd.DataFrame:
    """On the results of two minutes of tissue."""
    video, stored, scratch = Inputs(folder, "organ", False).video(MEDIUM), folder / "stored", folder / "scratch"
    command("tissue", video, "-o", stored, "--overwrite")

    def lines() -> Iterator[tuple[str, list[object]]]:
        yield "`info`", ["info", video]
        yield "`measure`", ["measure", stored, "-o", scratch / "measured", "--overwrite"]
        yield "`score`", ["score", stored, stored]
        for ending in ("csv", "xml", "mdf", "geff"):
            yield f"`convert` to .{ending}", ["convert", stored, scratch / f"tracks.{ending}", "--overwrite"]
            yield (
                f"`convert` from .{ending}",
                ["convert", scratch / f"tracks.{ending}", scratch / "back.csv", "--overwrite"],
            )

    return pd.DataFrame({name: command(*line) for name, line in lines()}).T.rename_axis("Command").round(2)


def main() -> None:
    parts: dict[str, Callable[[Path], pd.DataFrame]] = {
        "short": lambda folder: tracking(CASES["short"], folder),
        "long": lambda folder: tracking(CASES["long"], folder),
        "start": starting,
        "commands": other_commands,
        "readers": readers,
        "live": live,
        "live-stereo": live_stereo,
        "study": study,
    }
    parser = argparse.ArgumentParser("python -m benchmarks.costs", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts), help="the parts to run")
    parser.add_argument("-o", "--output", type=Path, default=Path("benchmark-results"), help="needs 8 GB of room")
    parser.add_argument("--update-docs", action="store_true", help="put the results into docs/speed.md")
    options = parser.parse_args()
    (inputs := options.output / "inputs").mkdir(parents=True, exist_ok=True)
    for part in options.only:
        results: Results = {f"costs-{part}": parts[part](inputs)}
        save(results, options.output, options.update_docs)


if __name__ == "__main__":
    main()
