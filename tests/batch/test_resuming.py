"""What a study redoes, keeps and refuses. In a stand-in tracker, cells roll as fast as the video is bright."""

import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import tifffile
from studies import FPS, FRAMES, InThisProcess, rolling_table, write_sheet

from vivotrack import InputError, Tracks
from vivotrack.analysis import reopen, save
from vivotrack.batch import read_sheet, run_study
from vivotrack.batch.job_record import JobRecord
from vivotrack.cells.automatic import Automatic
from vivotrack.core.field import FieldOfView
from vivotrack.editing import delete_track
from vivotrack.formats import read_table

VELOCITY = "rolling_velocity_um_s"


class Lab:
    """A folder with two videos, and a count of how often one was tracked."""

    def __init__(self, folder):
        self.folder, self.tracked = folder, 0
        folder.mkdir()
        self.film("a.tif", 10)
        self.film("b.tif", 20)

    def film(self, name, speed):
        tifffile.imwrite(self.folder / name, np.full((FRAMES, 32, 96), speed, np.uint8))

    def track(self, video, *others):
        self.tracked += 1
        speed = int(video.frame(0).pixels.max())
        return Tracks(rolling_table([speed, speed + 10] if speed else []), video.calibration, FieldOfView.of(video))

    def run(self, *lines, **settings):
        sheet = write_sheet(self.folder, "file,group,animal,pixel_size", *(lines or ["a.tif,WT,m1,1"]))
        rows = read_sheet(sheet, video_options={"fps": FPS}, settings=settings)
        return run_study(rows, self.folder / "study", InThisProcess())


@pytest.fixture
def lab(tmp_path, monkeypatch):
    lab = Lab(tmp_path / "lab")
    monkeypatch.setattr(Automatic, "track", lab.track)
    return lab


pytestmark = pytest.mark.usefixtures("without_figures")


def velocities(study):
    return read_table(study.folder / "vessels.csv")[VELOCITY].tolist()


def results_of(study):
    return study.folder / study.finished[0].folder


def delete_in_viewer(folder):
    found = reopen(folder)
    save(found.run, delete_track(found.tracks, 1), folder, video=found.video, automatic=found.tracks, overwrite=True)


def delete_in_spreadsheet(folder):
    lines = (folder / "tracks.csv").read_text().splitlines(keepends=True)
    (folder / "tracks.csv").write_text("".join(lines[: 1 + FRAMES]))


def test_only_what_changed_is_redone(lab):
    first = lab.run()
    table = (first.folder / "cells.csv").read_bytes()
    assert (first.actions, velocities(first)) == (["tracked"], [15])
    assert lab.run().actions == ["kept"]
    assert (first.folder / "cells.csv").read_bytes() == table

    relabelled = lab.run("b.tif,WT,m1,1", "a.tif,KO,m7,1")
    assert relabelled.actions == ["tracked", "kept"]
    assert relabelled.tables.videos.group.tolist() == ["WT", "KO"]

    redefined = lab.run(centreline_velocity_um_s=1600)
    assert (redefined.actions, lab.tracked) == (["measured"], 2)
    assert redefined.tables.videos.mean_blood_velocity_um_s.tolist() == [1000]
    assert json.loads((results_of(redefined) / "summary.json").read_text())["mean_blood_velocity_um_s"] == 1000
    assert not redefined.finished[0].record.corrected

    assert lab.run(cell_diameter_um=6).actions == ["tracked"]
    assert lab.run("a.tif,WT,m1,2", cell_diameter_um=6).actions == ["tracked"]


def test_a_video_is_known_by_its_content(lab):
    lab.run()
    lab.folder = shutil.copytree(lab.folder, lab.folder.with_name("copy"), copy_function=shutil.copy)
    assert lab.run().actions == ["kept"]

    shutil.copystat(lab.folder / "a.tif", lab.folder / "b.tif")
    shutil.copy2(lab.folder / "b.tif", lab.folder / "a.tif")  # the same size and date
    study = lab.run()
    assert (study.actions, velocities(study)) == (["tracked"], [25])


def test_a_change_to_any_file_of_a_set_is_seen(lab):
    def film_part(number, speed):
        planes = "".join(
            f'<TiffData FirstT="{10 * part}" PlaneCount="10"><UUID FileName="{part}.ome.tif">urn:uuid:{part}</UUID>'
            "</TiffData>"
            for part in (0, 1)
        )
        xml = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{number}"><Image><Pixels '
            f'DimensionOrder="XYCZT" Type="uint8" SizeX="96" SizeY="32" SizeC="1" SizeZ="1" SizeT="20">{planes}'
            "</Pixels></Image></OME>"
        )
        frames = np.full((10, 32, 96), speed, np.uint8)
        tifffile.imwrite(lab.folder / f"{number}.ome.tif", frames, description=xml, metadata=None)

    film_part(0, 10)
    film_part(1, 10)
    assert [lab.run("1.ome.tif,WT,m1,1").actions for _ in range(2)] == [["tracked"], ["kept"]]
    film_part(0, 30)
    assert velocities(lab.run("1.ome.tif,WT,m1,1")) == [35]


def test_an_upgrade_tracks_again_what_was_not_corrected(lab, monkeypatch):
    both = "a.tif,WT,m1,1", "b.tif,KO,m2,1"
    delete_in_spreadsheet(results_of(lab.run(*both)))
    assert lab.run(*both).actions == ["measured", "kept"]
    monkeypatch.setattr("vivotrack.batch.refresh.__version__", "99.0")
    assert [lab.run(*both).actions for _ in range(2)] == [["measured", "tracked"], ["kept", "kept"]]


@pytest.mark.parametrize(("lost", "action"), [("summary.json", "measured"), ("tracks.csv", "tracked")])
def test_a_lost_file_is_made_again(lab, lost, action):
    (path := results_of(lab.run()) / lost).unlink()
    assert lab.run().actions == [action]
    assert path.exists()


def test_failed_and_removed_rows_leave_nothing_in_the_tables(lab):
    both = "a.tif,WT,m1,1", "b.tif,KO,m2,1"
    lab.run(*both)
    (lab.folder / "a.tif").write_bytes(b"not a video")
    study = lab.run(*both)
    assert velocities(study) == [25]
    assert read_table(study.folder / "failed.csv").file.tolist() == ["a.tif"]
    assert "a.tif (line 2)" in (study.folder / "report.html").read_text()

    study = lab.run(both[1])
    assert set(read_table(study.folder / "cells.csv").file) == {"b.tif"}
    assert not (study.folder / "failed.csv").exists()
    assert len(list((study.folder / "videos").iterdir())) == 2
    assert "belong to no row" in study.notes[-1]

    study = lab.run(both[0])
    assert (study.finished, len(study.failed)) == ([], 1)
    assert read_table(study.folder / "cells.csv").empty


@pytest.mark.parametrize("correct", [delete_in_viewer, delete_in_spreadsheet])
def test_corrections_are_used_and_never_tracked_over(lab, correct):
    correct(folder := results_of(lab.run()))
    study = lab.run()
    assert velocities(study) == [10]
    assert "corrected by hand" in study.notes[0]
    assert lab.run().actions == ["kept"]
    assert velocities(lab.run("a.tif,WT,m1,2", cell_diameter_um=6)) == [20]

    corrected = (folder / "tracks.csv").read_bytes()
    lab.film("a.tif", 30)
    ((_, reason),) = lab.run().failed
    assert "corrected by hand" in reason
    assert ((folder / "tracks.csv").read_bytes(), lab.tracked) == (corrected, 1)


def test_saving_without_a_change_is_no_correction(lab):
    found = reopen(folder := results_of(lab.run()))
    save(found.run.redefined({"adhesion_s": 1}), found.tracks, folder, overwrite=True)
    study = lab.run()
    assert not study.finished[0].record.corrected
    assert json.loads((folder / "summary.json").read_text())["definitions"]["adhesion_s"] == 30


def test_an_interrupted_study_goes_on_where_it_stopped(lab, monkeypatch):
    def track_one(_, video, *others):
        if lab.tracked:
            raise KeyboardInterrupt
        return lab.track(video)

    both = "a.tif,WT,m1,1", "b.tif,KO,m2,1"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Automatic, "track", track_one)
        lab.run(*both)
    assert len(list((lab.folder / "study/videos").iterdir())) == 1
    assert lab.run(*both).actions == ["kept", "tracked"]


def test_new_tracks_that_got_no_job_record_are_not_taken_for_corrections(lab, monkeypatch):
    lab.run()
    lab.film("a.tif", 30)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(JobRecord, "write", Mock(side_effect=KeyboardInterrupt))
        lab.run()
    study = lab.run()
    assert (velocities(study), study.finished[0].record.corrected) == ([35], False)


def test_a_damaged_job_record_does_not_cost_a_correction(lab):
    delete_in_spreadsheet(folder := results_of(lab.run()))
    (folder / "batch.json").write_text("{")
    ((_, reason),) = lab.run().failed
    assert "batch.json is damaged" in reason
    assert lab.tracked == 1


def test_a_video_with_no_cells_has_a_count_of_zero_and_no_velocity(lab):
    lab.film("a.tif", 0)
    study = lab.run("a.tif,WT,m1,1", "b.tif,WT,m2,1")
    vessels = read_table(study.folder / "vessels.csv", text=True).fillna("")
    assert (vessels.rolling_count.tolist(), vessels[VELOCITY].tolist()) == (["0", "2"], ["", "25.0"])
    assert "no cell was seen rolling" in (study.folder / "report.html").read_text()


def test_someone_elses_folder_is_refused_and_the_users_own_files_are_kept(lab):
    (folder := lab.folder / "study").mkdir()
    (folder / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not a vivotrack study"):
        lab.run()
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]

    shutil.rmtree(folder)
    lab.run()
    (folder / "thesis.txt").write_text("mine")
    lab.run()
    assert (folder / "thesis.txt").read_text() == "mine"


@pytest.mark.parametrize(("name", "share"), [("summary.json", 0), ("summary.json", 0.5), ("cells.csv", 0)])
def test_a_file_that_was_left_empty_or_short_is_written_again(lab, name, share):
    study = lab.run()
    whole = (path := study.folder / study.finished[0].folder / name).read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    assert (lab.run().actions, lab.tracked, path.read_bytes()) == (["measured"], 1, whole)


def test_a_second_batch_on_one_folder_is_refused_while_the_first_goes_on(lab, monkeypatch):
    def track(_, video, *others):
        with pytest.raises(InputError, match="another batch is running"):
            lab.run()
        return lab.track(video)

    monkeypatch.setattr(Automatic, "track", track)
    assert lab.run().actions == ["tracked"]
    assert lab.run().actions == ["kept"]
    assert not list(lab.folder.glob(".*"))
