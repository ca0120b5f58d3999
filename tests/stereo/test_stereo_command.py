import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from studies import InThisProcess, write_sheet

from vivotrack.analysis import reopen
from vivotrack.batch import read_sheet, run_study
from vivotrack.cli import main

GIVEN = ["--calibration", "cameras.yaml", "--seeds", "seeds.csv", "-o", "out"]
pytestmark = pytest.mark.usefixtures("without_figures")


@pytest.fixture
def here(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    return tmp_path / "work"


def status(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def depth_error_mm(folder, pair):
    return np.median(np.abs(pd.read_csv(folder / "tracks.csv").z_mm - pair.truth.z_mm))


def test_two_files_give_millimetres_and_repeat_after_a_move(here, pair, tmp_path, monkeypatch):
    masks = np.zeros(pair.left.shape[:3], np.uint8)
    masks[-1] = 1
    tifffile.imwrite(masks_path := tmp_path / "masks.tif", masks)
    assert status("tissue", "left.mp4", "--right", "right.mp4", "--masks", str(masks_path), *GIVEN) == 0
    assert not pd.read_csv("out/tracks.csv").query("frame == 11").visible.any()
    assert depth_error_mm(here / "out", pair) < 0.3
    (here / "cameras.yaml").unlink()
    monkeypatch.chdir(tmp_path)
    moved = here.rename(tmp_path / "moved")
    assert status("repeat", "moved/out", "-o", "again") == 0
    assert (tmp_path / "again/tracks.csv").read_bytes() == (moved / "out/tracks.csv").read_bytes()
    assert status("repeat", "moved/out", "--video", "moved/left.mp4", "-o", "other") == 2


def test_a_calibration_is_enough_for_both_eyes_in_one_file_and_a_moved_point_loses_its_depth(here, pair):
    (here / "margin.csv").write_text("x,y\n100,80\n220,70\n200,170\n")
    assert status("tissue", "stacked.mp4", "--outline", "margin.csv", *GIVEN) == 0
    assert pd.read_csv("out/outlines.csv").z_mm.between(40, 80).sum() == 3 * 12
    assert depth_error_mm(here / "out", pair) < 0.3
    table = pd.read_csv(here / "out/tracks.csv")
    table.loc[7, "y"] += 3
    table.to_csv(here / "out/tracks.csv", index=False)
    corrected = reopen(here / "out")
    assert corrected.video.height == 240
    assert np.flatnonzero(corrected.tracks.table.z_mm.isna() & table.z_mm.notna()).tolist() == [7]


def test_a_study_compares_millimetres_and_sees_a_change_to_the_right_eye(here, pair):
    sheet = write_sheet(here, "file,group,animal,right,calibration,stop_frame", "left.mp4,a,1,right.mp4,cameras.yaml,3")
    study = run_study(read_sheet(sheet, "tissue"), "study", InThisProcess())
    assert "displacement_mm" in study.tables.compared
    assert run_study(read_sheet(sheet, "tissue"), "study", InThisProcess()).actions == ["kept"]
    shutil.copy("left.mp4", "right.mp4")
    ((_, reason),) = run_study(read_sheet(sheet, "tissue"), "study", InThisProcess()).failed
    assert "same picture" in reason


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("side-by-side.mp4", "give --layout side-by-side"),
        ("left.mp4 --calibration cameras.yaml", "give --right"),
        ("right.mp4 --right left.mp4 --calibration cameras.yaml", "swapped"),
        ("left.mp4 --right gone.mp4", "gone.mp4 does not exist"),
        ("left.mp4 --right right.mp4 --calibration seeds.csv", "seeds.csv"),
        ("left.mp4 --right right.mp4 --layout stacked", "leave out --layout or --right"),
    ],
)
def test_a_mistake_gets_one_line(here, capsys, arguments, message):
    assert status("tissue", *arguments.split(), "-o", "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (here / "out").exists()
