"""The command as users run it, with the real tracker, on this computer and on a dask cluster."""

import socket
import subprocess
import sys
import time
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor
from html import escape

import pytest
from studies import InThisProcess, write_sheet

from vivotrack.cli import main
from vivotrack.formats import read_table
from vivotrack.synthetic import Organ, Venule
from vivotrack.video import write_video

LOOPBACK = "127.0.0.1"
GROUPS = "=cmd|' /C calc'!A0", "<script>alert(1)</script>"
FILES = "slow/v.mp4", "fast/v.mp4"


def batch(*arguments):
    with pytest.raises(SystemExit) as caught:
        main(["batch", *map(str, arguments)])
    return caught.value.code


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    for file, speed in zip(FILES, (12, 30), strict=True):
        scene = Venule(frames=45, size=(200, 120), pixel_size_um=0.5, rolling=4, adherent=0, speed_um_s=speed)
        write_video(folder / file, scene.frames(), scene.fps)
    (folder / "<i>.mp4").write_bytes(b"not a video")
    rows = f"{FILES[0]},{GROUPS[0]},001,0.5", f"{FILES[1]},{GROUPS[1]},NA,0.5", f"<i>.mp4,{GROUPS[0]},002,0.5"
    return write_sheet(folder, "file,group,animal,pixel_size", *rows)


def assert_is_whole(study, errors):
    vessels = read_table(study / "vessels.csv", text=True)
    assert vessels[["group", "animal", "file"]].T.to_numpy().tolist() == [[*GROUPS], ["001", "NA"], [*FILES]]
    slow, fast = vessels.rolling_velocity_um_s.astype(float)
    assert 5 < slow < fast < 60
    assert sorted((study / "videos").iterdir()) == sorted(study / folder for folder in vessels.folder)
    assert "error: <i>.mp4 (line 4) failed" in errors


def test_a_study_with_a_bad_video_and_hostile_names(sheet, tmp_path, capsys):
    study = tmp_path / "study"
    assert batch(sheet, "-o", study) == 1
    printed = capsys.readouterr()
    assert_is_whole(study, printed.err)
    assert "2 tracked, 0 measured again, 0 unchanged, 1 failed" in printed.out

    page = (study / "report.html").read_text()
    assert escape(GROUPS[1]) in page
    assert "<script" not in page
    assert "<i>" not in page
    assert "<script>" in "".join(ET.parse(study / "figures/rolling-velocity-um-s.svg").getroot().itertext())
    for table in study.glob("*.csv"):
        assert "=cmd" not in table.read_text().replace("'=cmd", "")


def test_a_folder_of_tissue_videos(tmp_path, monkeypatch):
    monkeypatch.setattr("vivotrack.batch.LocalWorkers", lambda _: InThisProcess())
    scene = Organ(frames=8, size=(160, 120))
    write_video(tmp_path / "clips/organ.mp4", scene.frames(), scene.fps)
    assert batch(tmp_path / "clips", "--job", "tissue", "-o", tmp_path / "study") == 0
    assert read_table(tmp_path / "study/videos.csv").displacement_px.item() > 0
    assert set(read_table(tmp_path / "study/points.csv").group) == {"clips"}


def test_errors_in_the_sheet_stop_it_before_any_work(sheet, tmp_path, capsys):
    good = sheet.with_name("slow") / "v.mp4"
    wrong = write_sheet(tmp_path, "file,group,animal,fps", f"{good},WT,m1,", "gone.avi,WT,m2,", f"{good},KO,m3,x")
    assert batch(wrong, "-o", tmp_path / "study") == 2
    assert [line[:13] for line in capsys.readouterr().err.splitlines()] == ["error: line 3", "error: line 4"]
    assert batch(sheet, "-o", tmp_path / "study", "--control", "sham") == 2
    assert "no group sham" in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


def test_an_unreachable_scheduler_is_one_line(sheet, tmp_path, capsys, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("vivotrack.batch.cluster.CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{closed.getsockname()[1]}"
        assert batch(sheet, "-o", tmp_path / "study", "--scheduler", address) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"no dask scheduler answers at {address}" in line
    assert batch(sheet, "-o", tmp_path / "study", "--scheduler", LOOPBACK) == 2
    assert "tcp://HOST:PORT" in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


@pytest.fixture
def cluster():
    """A scheduler's address, and its two worker processes."""
    distributed = pytest.importorskip("distributed")
    hidden = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with distributed.LocalCluster(
        n_workers=0, threads_per_worker=1, host=LOOPBACK, dashboard_address=None, scheduler_kwargs=hidden
    ) as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--host", LOOPBACK]
        command += ["--no-nanny", "--nthreads", "1", "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_finishes_the_video_of_a_worker_that_is_killed(sheet, cluster, tmp_path, capsys):
    (address, workers), study = cluster, tmp_path / "study"

    def kill_one_when_both_are_tracking():
        while len(list(study.glob("videos/.writing-*/v-*"))) < 2:
            assert not ended
            time.sleep(0.01)
        workers[0].kill()

    ended = False
    with ThreadPoolExecutor(1) as background:
        killing = background.submit(kill_one_when_both_are_tracking)
        try:
            assert batch(sheet, "-o", study, "--scheduler", address) == 1
        finally:
            ended = True
    killing.result()
    assert_is_whole(study, capsys.readouterr().err)
