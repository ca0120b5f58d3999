"""The benchmarks, run as a user runs them."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from vivotrack.cells.methods import METHODS
from vivotrack.synthetic import Venule
from vivotrack.video import write_video

ROOT = Path(__file__).parents[2]


def benchmarks(*arguments):
    return subprocess.run([sys.executable, "-m", "benchmarks", *arguments], cwd=ROOT, capture_output=True, text=True)


def test_the_quick_run_makes_every_table_and_figure_of_the_results_page(tmp_path):
    done = benchmarks("--quick", "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    page = (ROOT / "docs/benchmarks.md").read_text("utf-8")
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(re.findall(r"<!-- ([\w-]+) -->", page))
    assert {path.name for path in tmp_path.glob("*.png")} == set(re.findall(r"images/benchmarks/([\w.-]+)", page))
    tracked = pd.read_csv(tmp_path / "cui-table-1.csv", index_col=0)["Frames tracked, %"]
    assert (tracked[list(METHODS)] > 50).all()


def test_the_users_own_clips_are_scored_from_sparse_labels_and_results_are_kept(tmp_path):
    scene = Venule(frames=7, size=(240, 160), pixel_size_um=0.5, rolling=4, dark_share=0)
    write_video(tmp_path / "mouse.mp4", scene.frames(), scene.fps)
    scene.truth().query("whole and frame in (2, 4, 6)")[["track_id", "frame", "x", "y"]].to_csv(tmp_path / "mouse.csv")
    arguments = "--clips", tmp_path, "--pixel-size", "0.5", "-o", tmp_path / "out"
    assert "snake on mouse" in benchmarks(*arguments).stderr
    tracked = pd.read_csv(tmp_path / "out/clips-cells.csv", index_col=0).frames_tracked_pct
    assert (tracked[["affine", "Lucas-Kanade"]] > 70).all()
    assert benchmarks(*arguments, "--redo", "affine").stderr == "affine on mouse\n"


def test_a_case_of_the_costs_runs_through_python_and_the_command(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import costs, inputs

    monkeypatch.setitem(inputs.SCENES, "venule", Venule(frames=90, size=(128, 96), pixel_size_um=0.6, rolling=2))
    (row,) = costs.tracking([costs.Case("affine", "venule", clicks=1)], tmp_path).to_dict("records")
    assert (row["Input"], row["Tracks"]) == ("3 s at 640x480", "1")
    assert 50 < row["MB"] < 1000
