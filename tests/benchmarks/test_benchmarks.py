"""The benchmarks, run as a user runs them."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from vivotrack.cells.methods import METHODS
from vivotrack.synthetic import Organ, Venule
from vivotrack.video import write_video

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


@pytest.fixture
def benchmarks(monkeypatch, capsys):
    """Run `python -m benchmarks`, and give what it prints on stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["benchmarks", *map(str, arguments)])
        runpy.run_module("benchmarks", run_name="__main__")
        return capsys.readouterr().err

    return run


def test_the_quick_run_makes_every_table_and_figure_of_the_results_page(benchmarks, tmp_path):
    benchmarks("--quick", "-o", tmp_path)
    page = (ROOT / "docs/benchmarks.md").read_text("utf-8")
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(
        re.findall(r"<!-- (?!recordings|surgery)([\w-]+) -->", page)
    )
    assert {path.name for path in tmp_path.glob("*.png")} == set(re.findall(r"images/benchmarks/([\w.-]+)", page))
    tracked = pd.read_csv(tmp_path / "cui-table-1.csv", index_col=0)["Frames tracked, %"]
    assert (tracked[list(METHODS)] > 50).all()
    assert pd.read_csv(tmp_path / "stereo.csv")["Median error, mm"].item() < 1
    assert pd.read_csv(tmp_path / "anchored-confidence.csv", index_col=0).loc["over 0.9", "Organs: right, %"] > 90


def test_the_users_own_clips_are_scored_from_sparse_labels_and_results_are_kept(benchmarks, tmp_path):
    scene = Venule(frames=7, size=(240, 160), pixel_size_um=0.5, rolling=4, dark_share=0)
    write_video(tmp_path / "mouse.mp4", scene.frames(), scene.fps)
    scene.truth().query("whole and frame in (2, 4, 6)")[["track_id", "frame", "x", "y"]].to_csv(tmp_path / "mouse.csv")
    arguments = "--clips", tmp_path, "--pixel-size", "0.5", "-o", tmp_path / "out"
    assert "snake on mouse" in benchmarks(*arguments)
    tracked = pd.read_csv(tmp_path / "out/clips-cells.csv", index_col=0).frames_tracked_pct
    assert (tracked[["affine", "Lucas-Kanade"]] > 70).all()
    assert benchmarks(*arguments, "--redo", "affine") == "affine on mouse\n"


def test_a_case_of_the_costs_runs_through_python_and_the_command(tmp_path, monkeypatch):
    from benchmarks import costs, inputs

    monkeypatch.setitem(inputs.SCENES, "venule", Venule(frames=90, size=(128, 96), pixel_size_um=0.6, rolling=2))
    (row,) = costs.tracking([costs.Case("affine", "venule", clicks=1)], tmp_path).to_dict("records")
    assert (row["Input"], row["Tracks"]) == ("3 s at 640x480", "1")
    assert 50 < row["MB"] < 1000


def test_labelled_recordings_are_scored_by_cells_and_by_links():
    from benchmarks.recordings import Recording

    labels = pd.DataFrame({"track_id": [0, 0, 1, 1], "frame": [0, 1, 0, 1], "x": [20, 21, 60, 61], "y": 30})
    recording = Recording(np.zeros((2, 80, 80)), labels, diameter_px=10, margin_px=5)
    in_margin = pd.DataFrame({"track_id": [7], "frame": 0, "x": 2, "y": 30})
    assert recording.scores(pd.concat([labels, in_margin])) == {"F1": 100, "Links F1": 100}
    assert recording.scores(labels.assign(track_id=[0, 1, 1, 0])) == {"F1": 100, "Links F1": 0}
    assert recording.scores(labels.assign(x=[20, 21, 60, 70])) == {"F1": 75, "Links F1": 50}


def test_a_tracker_that_stands_still_fails_the_round_trip_and_is_caught_under_an_instrument():
    from benchmarks.surgery import round_trip, under_instruments

    def stand_still(frames, seeds):
        return pd.concat(seeds.assign(frame=number, visible=True) for number in range(len(frames)))

    frames, masks = np.full((3, 100, 100, 3), 99, np.uint8), np.zeros((3, 100, 100), bool)
    masks[:, :, :2], masks[1, :, :50] = True, True
    assert round_trip(frames, stand_still) == {"Round trip, %": 0}
    assert [*under_instruments(frames, masks, stand_still).values()] == [100, 0, 100]


def test_the_real_pairs_reference_finds_a_match_that_is_off():
    from benchmarks.eyes import offsets_px

    left = next(Organ(frames=1, size=(240, 160)).frames())[..., 1]
    rows = pd.DataFrame({"x": [80, 150], "y": [60, 100], "x_right": [70, 139], "y_right": [60, 100]})
    assert offsets_px(left, np.roll(left, -10, axis=1), rows) == pytest.approx(np.array([[0, 0], [1, 0]]), abs=0.05)
