import errno
import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from drawn_tracks import cell, venule

from vivotrack import InputError, Region, read_tracks
from vivotrack.analysis import Run, analyse, read_run, reopen, save
from vivotrack.analysis.folder import new_folder
from vivotrack.core.atomic import written_whole
from vivotrack.core.errors import InputWarning
from vivotrack.synthetic import Venule

SCENE = Venule(frames=8, size=(160, 100), pixel_size_um=0.5, rolling=2, adherent=1)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    tifffile.imwrite(project / "clip.tif", np.stack(list(SCENE.frames())), imagej=True, metadata={"axes": "TYX"})
    seeds = SCENE.truth().query("frame == 0 and whole")[["x", "y"]]
    options, settings = {"pixel_size": 0.5, "fps": 30}, {"particles": 20, "adhesion_s": 5}
    run = Run.plan(
        "cells", project / "clip.tif", options, method="affine", settings=settings, seeds=seeds, overlay=True
    )
    return analyse(run, project / "out")


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write(folder, overwrite=False, **contents):
    with new_folder(folder, overwrite) as draft:
        (draft / "figures").mkdir()
        for name, text in contents.items():
            (draft / "figures" / name).write_text(text)


def test_the_folder_holds_the_results_and_the_record(first):
    assert {"tracks.csv", "cells.csv", "summary.json", "report.html", "outlines.csv", "overlay.mp4"} < set(
        files(first.folder)
    )
    record = json.loads((first.folder / "run.json").read_text())
    assert (record["format_version"], record["method_settings"]["particles"]) == (1, 20)
    assert record["calibration"]["pixel_size_source"]


def test_a_run_repeats_from_its_record(first):
    assert read_run(first.folder) == first.run == pickle.loads(pickle.dumps(first.run))
    again = analyse(read_run(first.folder), first.folder.with_name("again"))
    assert files(again.folder) | {"overlay.mp4": b""} == files(first.folder) | {"overlay.mp4": b""}  # x264 varies


def test_a_record_of_format_one_opens(tmp_path):
    record = {
        "format_version": 1,
        "job": "tissue",
        "video": "/data/heart.mp4",
        "video_options": {"pixel_size": [1, 2], "frames": [5, None]},
        "method": "log-ratio",
        "seeds": [{"x": 1, "y": 2}],
        "region": {"corners": [[0, 0], [9, 0], [0, 9]]},
        "definitions": {"species": "mouse"},
        "a_key_of_a_later_release": 0,
    }
    (tmp_path / "run.json").write_text(json.dumps(record))
    run = read_run(tmp_path)
    assert (run.region, run.measure_definitions().species) == (Region.polygon([(0, 0), (9, 0), (0, 9)]), "mouse")


@pytest.mark.parametrize(("text", "cause"), [('{"format_version": 2}', "newer"), ("[", "damaged"), ("[]", "damaged")])
def test_a_record_that_cannot_be_read(tmp_path, text, cause):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_run(tmp_path)


def test_clicked_cells_give_no_flux(first):
    assert "clicked" in first.measures.summary()["not_measured"]["rolling_flux_per_min"]


def test_one_name_sets_the_tracker_and_the_measures():
    run = Run.plan("cells", "clip.avi", settings={"cell_diameter_um": 10})
    assert run.tracker().cell_diameter_um == run.measure_definitions().cell_diameter_um == 10


def test_a_taken_folder_is_refused_before_the_video_is_opened(first):
    with pytest.raises(InputError, match="earlier result"):
        analyse(Run.plan("cells", "missing.avi"), first.folder)


def test_an_interrupted_run_leaves_nothing_and_keeps_the_earlier_result(first, tmp_path):
    def interrupt(stage, done, total):
        if stage == "Writing the overlay":
            raise KeyboardInterrupt

    shutil.copytree(first.folder, tmp_path / "earlier")
    for folder in ("earlier", "new/deep/out"):
        with pytest.raises(KeyboardInterrupt):
            analyse(first.run, tmp_path / folder, overwrite=True, progress=interrupt)
    assert [path.name for path in tmp_path.iterdir()] == ["earlier"]
    assert files(tmp_path / "earlier") == files(first.folder)


def test_overwriting_replaces_our_files_and_keeps_the_users(tmp_path):
    write(folder := tmp_path / "out", old="ours", both="ours")
    for name in ("notes.txt", "figures/mine.png", "figures/new"):
        (folder / name).write_text("mine")
    write(folder, overwrite=True, both="newer", new="newer")
    kept = {name: content for name, content in files(folder).items() if not name.startswith(".")}
    assert kept == dict.fromkeys(["notes.txt", "figures/mine.png", "figures/new-earlier"], b"mine") | dict.fromkeys(
        ["figures/both", "figures/new"], b"newer"
    )
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("name", "cause"), [("", "not vivotrack's"), ("thesis", "is a file"), ("thesis/out", "written")]
)
def test_a_place_that_is_not_ours_is_refused_even_with_overwrite(tmp_path, name, cause):
    (tmp_path / "thesis").write_text("mine")
    with pytest.raises(InputError, match=cause):
        write(tmp_path / name, overwrite=True)
    assert files(tmp_path) == {"thesis": b"mine"}


def test_a_video_that_overwriting_would_delete_is_refused(first):
    with pytest.raises(InputError, match="would be lost"):
        analyse(Run.plan("cells", first.folder / "overlay.mp4"), first.folder, overwrite=True)


def test_a_full_disk_names_the_folder(tmp_path, monkeypatch):
    def fail(table):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("vivotrack.formats.csv_writing._rows", fail)
    with pytest.raises(InputError, match=r"out cannot be written \(No space"):
        save(Run(job="cells"), venule(cell(0, 10)), tmp_path / "out")
    assert not any(tmp_path.iterdir())


@pytest.mark.usefixtures("without_figures")
def test_corrections_are_saved_beside_the_automatic_result(first, tmp_path):
    table = first.tracks.table
    corrected = replace(first.tracks, table=table.assign(edited=table.index == 3, x=table.x + (table.index == 3)))
    save(first.run, corrected, tmp_path / "out", automatic=first.tracks)
    opened = reopen(tmp_path / "out")
    assert opened.tracks.table.edited.sum() == 1
    assert (opened.tracks.table.x - opened.automatic.table.x).sum() == pytest.approx(1)
    assert "1 was corrected by hand" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_video_is_found_after_the_project_moves_and_missed_if_it_goes(first, tmp_path):
    project = first.folder.parent
    moved = project.rename(tmp_path / "moved")
    try:
        assert reopen(moved / "out").video.path == moved / "clip.tif"
        shutil.copytree(moved / "out", tmp_path / "alone")
        with pytest.warns(InputWarning, match="missing"):
            assert reopen(tmp_path / "alone").video is None
    finally:
        moved.rename(project)


def test_imported_tracks_take_their_field_from_the_video(first, tmp_path):
    first.tracks.table[["track_id", "frame", "x", "y"]].to_csv(path := tmp_path / "theirs.csv", index=False)
    opened = reopen(path, video=first.run.video, video_options={"fps": 10})
    assert (opened.tracks.field.frame_count, opened.tracks.table.time_s.max()) == (8, 0.7)
    save(opened.run, opened.tracks, tmp_path / "out", video=opened.video)
    assert read_tracks(tmp_path / "out").field.width == 160
    with pytest.raises(InputError, match="another program"):
        analyse(read_run(tmp_path / "out"), tmp_path / "again")


def test_tracks_from_another_video_are_refused(first, tmp_path):
    pd.DataFrame({"track_id": 0, "frame": [0, 1], "x": 900, "y": 900}).to_csv(path := tmp_path / "theirs.csv")
    with pytest.raises(InputError, match="outside"):
        reopen(path, video=first.run.video)


def test_a_copy_of_the_table_in_a_results_folder_is_measured_as_that_run(first, tmp_path):
    shutil.copytree(first.folder, folder := tmp_path / "out")
    first.tracks.table.query("frame < 5").to_csv(folder / "corrected.csv", index=False)
    opened = reopen(folder / "corrected.csv")
    assert (opened.run, opened.tracks.calibration) == (first.run, first.tracks.calibration)
    assert (opened.tracks.table.frame.max(), opened.automatic.table.frame.max()) == (4, 7)


@pytest.mark.usefixtures("without_figures")
def test_saving_without_the_video_keeps_the_earlier_overlay_and_says_so(first, tmp_path):
    folder = shutil.copytree(first.folder, tmp_path / "out")
    with pytest.warns(InputWarning, match="still shows the earlier tracks"):
        save(first.run, first.tracks, folder, overwrite=True)
    assert files(folder)["overlay.mp4"] == files(first.folder)["overlay.mp4"]


def with_a_row_deleted_in_place(first, tmp_path):
    folder = shutil.copytree(first.folder, tmp_path / "out")
    pd.read_csv(folder / "tracks.csv").iloc[:-1].to_csv(folder / "tracks.csv", index=False)
    return folder


@pytest.mark.usefixtures("without_figures")
def test_the_methods_say_when_the_table_was_corrected_in_place_and_only_then(first, tmp_path):
    for folder, is_said in ((first.folder, False), (with_a_row_deleted_in_place(first, tmp_path), True)):
        for _ in range(2):
            opened = reopen(folder)
            folder = save(opened.run, opened.tracks, tmp_path / str(is_said), overwrite=True).folder
        assert ("The tracks were corrected by hand." in (folder / "report.html").read_text("utf-8")) == is_said


@pytest.mark.usefixtures("without_figures")
def test_tracking_again_keeps_a_corrected_table(first, tmp_path):
    folder = with_a_row_deleted_in_place(first, tmp_path)
    corrected = (folder / "tracks.csv").read_bytes()
    with pytest.warns(InputWarning, match="tracks-earlier.csv"):
        analyse(first.run, folder, overwrite=True)
    analyse(first.run, folder, overwrite=True)
    assert [path.read_bytes() for path in folder.glob("tracks-*")] == [corrected]


def test_a_folder_that_excel_holds_open_stays_and_so_do_the_new_results(tmp_path, monkeypatch):
    def as_on_windows(path, target):
        if path == folder:
            raise PermissionError(13, "Access is denied")
        return rename(path, target)

    write(folder := tmp_path / "out", table="earlier")
    rename = type(folder).rename
    monkeypatch.setattr(type(folder), "rename", as_on_windows)
    with pytest.raises(InputError, match=r"open in Excel.*out-new"):
        write(folder, overwrite=True, table="newer")
    assert {name: text for name, text in files(tmp_path).items() if "/." not in name} == {
        "out/figures/table": b"earlier",
        "out-new/figures/table": b"newer",
    }


def test_the_draft_of_a_killed_run_goes_but_not_that_of_a_live_one(tmp_path):
    killed = (
        "import os, sys, pathlib, vivotrack.core.atomic as a\nwith a.draft_of(pathlib.Path(sys.argv[1])): os._exit(1)"
    )
    with new_folder(tmp_path / "live") as draft:
        (draft / "table").write_text("live")
        subprocess.run([sys.executable, "-c", killed, tmp_path / "killed"], check=False)
        assert len(list(tmp_path.glob(".writing-*/"))) == 2
        write(tmp_path / "later")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["later", "live"]
    assert (tmp_path / "live/table").read_text() == "live"


def test_a_file_that_cannot_be_written_in_the_draft_is_laid_to_the_folder(tmp_path):
    with pytest.raises(InputError) as refusal, new_folder(tmp_path / "out") as draft, written_whole(draft / "a"):
        raise OSError(28, "No space left on device")
    assert str(refusal.value).startswith(f"{tmp_path / 'out'} cannot be written (No space")
