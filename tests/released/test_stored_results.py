"""Each folder here is what that release wrote from a drawn clip, less its reports. None may ever be edited."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from studies import InThisProcess

from vivotrack.analysis import reopen, save
from vivotrack.batch import read_sheet, run_study

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/sheet.csv"))


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


@pytest.mark.parametrize("pattern", ["clicked", "tissue", "study/videos/*"])
def test_a_results_folder_opens_whole_and_finds_its_video(stored, pattern):
    (folder,) = stored.glob(pattern)
    found = reopen(folder)
    again = save(found.run, found.tracks, stored / "again", video=found.video).folder
    assert found.video.path == stored / "venule.mp4"
    for table in (*folder.glob("tracks.csv"), *folder.glob("outlines.csv")):
        rows = pd.read_csv(table)
        pd.testing.assert_frame_equal(pd.read_csv(again / table.name)[rows.columns], rows, rtol=0, atol=2e-6)
    moved = {
        "tracks.json": ("format_version", "field"),
        "run.json": ("video", "video_from_folder", "vivotrack_version"),
    }
    for name, changing in moved.items():
        then, now = (json.loads((one / name).read_text()) for one in (folder, again))
        assert [key for key in then if now[key] != then[key] and key not in changing] == []
    then, now = (json.loads((one / "tracks.json").read_text())["field"] for one in (folder, again))
    walls = then.pop("vessel_walls")
    assert {key: now[key] for key in then} == then
    assert [vessel["walls"] for view in now["views"] for vessel in view["vessels"]] == ([walls] if walls else [])


def test_a_study_resumes_without_tracking_again_if_its_tracker_and_version_are_the_same(stored, monkeypatch):
    version = json.loads((stored / "study/study.json").read_text())["vivotrack_version"]
    monkeypatch.setattr("vivotrack.batch.refresh.__version__", version)
    sheet = read_sheet(stored / "sheet.csv", method="residual", settings={"cell_diameter_um": 7})
    study = run_study(sheet, stored / "study", InThisProcess())
    assert (study.actions, study.failed) == (["measured"], [])


def test_a_study_is_tracked_again_by_a_new_default_so_that_no_groups_differ_by_tracker(stored):
    study = run_study(read_sheet(stored / "sheet.csv"), stored / "study", InThisProcess())
    assert (study.actions, study.failed) == (["tracked"], [])
