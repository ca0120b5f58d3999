import json
import re

import pytest

from vivotrack.cli import main
from vivotrack.synthetic import Venule


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Score tracks that lie 2 px off against a lab's sparse labels, as ImageJ's Manual Tracking saves them."""
    monkeypatch.chdir(tmp_path)
    truth = Venule(frames=40).truth()[["track_id", "frame", "x", "y"]]
    truth.assign(track_id=90 - truth.track_id, y=truth.y + 2).to_csv("tracks.csv", index=False)
    manual = truth[truth.frame % 5 == 0].eval("frame = frame + 1")
    manual.to_csv("manual.csv", index=False, header=["Track n°", "Slice n°", "X", "Y"], encoding="latin-1")

    def run(*options):
        with pytest.raises(SystemExit) as ending:
            main(["score", "tracks.csv", "manual.csv", *options])
        return ending.value.code, *capsys.readouterr()

    return run


def test_json(run):
    status, printed, _ = run("--json", "--pixel-size", "0.25", "--fps", "30")
    scores = json.loads(printed)
    assert (status, scores["paired_by"], scores["velocity_unit"]) == (0, "position", "um/s")
    assert (scores["rmse_um"], scores["idf1_pct"], scores["velocity_r"]) == pytest.approx((0.5, 100, 1))


def test_the_plot_is_never_silently_replaced(run, tmp_path):
    status, printed, _ = run("--plot", "agreement.svg")
    assert status == 0
    assert "2.000 px" in printed
    assert "95% limits" in (tmp_path / "agreement.svg").read_text(encoding="utf-8")
    assert run("--plot", "agreement.svg")[0] == 2
    assert run("--plot", "agreement.svg", "--overwrite")[0] == 0


@pytest.mark.parametrize(
    "options",
    [
        ("--gate-um", "3"),
        ("--gate-px", "-1"),
        ("--pair-by", "luck"),
        ("--plot", "a.doc"),
        ("--thresholds-px", "0,5"),
        ("--thresholds-px", "far"),
        ("--thresholds-mm", "2"),
        ("--resize", "256"),
    ],
)
def test_a_bad_option_gets_one_line(run, options):
    status, printed, complaint = run(*options)
    assert (status, printed, complaint.count("\n")) == (2, "", 1)


def test_thresholds_of_ones_own_in_the_picture_and_in_space(run):
    truth = Venule(frames=10).truth()[["track_id", "frame", "x", "y"]].assign(x_mm=1.0, y_mm=2.0, z_mm=50.0)
    truth.to_csv("manual.csv", index=False)
    truth.assign(y=truth.y + 2, z_mm=53.0, visible_right=True).to_csv("tracks.csv", index=False)
    status, printed, _ = run("--thresholds-px", "1.5,3", "--thresholds-mm", "1,2,2.5,4")
    assert status == 0
    assert re.search(r"delta_avg at 1.5, 3 px +50.0 %.*delta_avg at 1, 2, 2.5, 4 mm +25.0 %", printed, re.DOTALL)
