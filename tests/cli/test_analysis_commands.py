import ctypes
import io
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from drawn_tracks import cell

from vivotrack import open_video
from vivotrack.cli import main
from vivotrack.cli.terminal import progress_bar
from vivotrack.synthetic import Venule
from vivotrack.video import write_video


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    write_video(folder / "[red]clip.mp4", Venule(frames=6, size=(128, 96), pixel_size_um=0.5).frames(), 30)
    pd.concat([cell(0, 12), cell(1, 0, x=50, y=8)]).to_csv(folder / "theirs.csv", index=False)
    return folder


@pytest.fixture
def vivotrack(tmp_path, monkeypatch, capsys, inputs, without_figures):
    """Run a command in a folder that holds a clip and some tracks. Gives the exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(line.replace("CLIP", "[red]clip.mp4").split())
        return stopped.value.code, *capsys.readouterr()

    return run


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_help_imports_nothing_heavy():
    code = "import sys, vivotrack.cli as cli; cli.app(['cells', '-h'], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "--cell-diameter" in printed
    assert not {"numpy", "pandas", "pydantic", "rich", "numba", "cv2"} & set(printed)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cells gone.avi -o out", "gone.avi"),
        ("cells theirs.csv -o out", "theirs.csv"),
        ("cells CLIP", "--output"),
        ("cells CLIP -o out --colour", "No such option"),
        ("cels CLIP", "No such command"),
        ("cells CLIP -o out --fps fast", "--fps"),
        ("cells CLIP -o out --fps 0", "fps cannot be 0"),
        ("cells CLIP -o out --pixel-size 0,65", "decimal comma: give 0.65"),
        ("measure theirs.csv -o out --pixel-size 1,25", "decimal comma: give 1.25"),
        ("measure theirs.csv -o out --centreline-velocity 2.1", "not mm/s"),
        ("tissue CLIP -o out --grid 30 --at 5,5", "--grid and seeds"),
        ("cells CLIP -o out --pixel-size nan", "--pixel-size"),
        ("cells CLIP -o out --frames 3", "START:STOP"),
        ("cells CLIP -o out --at 5", "X,Y"),
        ("cells CLIP -o out --at 500,5", "outside the frame"),
        ("cells CLIP -o out --at 5,5,99", "frame 99"),
        ("cells CLIP -o out --seeds gone.csv", "gone.csv"),
        ("cells CLIP -o out --method best", "choose from"),
        ("cells CLIP -o out --method affine", "--at"),
        ("cells CLIP -o out --set speed=1", "adhesion_s"),
        ("cells CLIP -o out --set adhesion_s", "NAME=VALUE"),
        ("cells CLIP -o out --cell-diameter -1", "greater than 0"),
        ("cells CLIP -o out --region 1,2,3", "X,Y,W,H"),
        ("cells CLIP -o theirs.csv/out", "cannot be written"),
        ("cells CLIP -o .", "working in"),
        ("tissue CLIP -o out --species dog", "mouse"),
        ("tissue CLIP -o out --stabilise 900,900,5,5", "outside"),
        ("measure gone.csv -o out", "gone.csv"),
        ("measure theirs.csv -o out --overlay", "--video"),
        ("measure theirs.csv -o out --frames 0:5", "--video"),
        ("measure theirs.csv -o out --video CLIP", "frames"),
        ("settings best", "choose from cells, tissue, automatic"),
        ("repeat . -o out", "run.json"),
    ],
)
def test_a_users_error_is_one_line_and_leaves_nothing(vivotrack, line, cause):
    status, out, err = vivotrack(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert sorted(path.name for path in Path().iterdir()) == ["[red]clip.mp4", "theirs.csv"]


def test_settings_takes_a_methods_name(vivotrack):
    _, out, _ = vivotrack("settings Affine")
    assert [line for line in out.splitlines() if line[:1].isalpha()] == ["cells --method affine (needs clicks)"]


def test_the_terminal_has_the_calibration_the_populations_and_the_steps(vivotrack):
    rows = pd.read_csv("theirs.csv")
    rows.assign(label_intensity=100 * rows.track_id).to_csv("theirs.csv", index=False)
    Path("steps.csv").write_text("start_s,label\n1,histamine\n")
    _, out, _ = vivotrack("measure theirs.csv --pixel-size 1 --fps 10 --steps steps.csv -o out")
    lines = [line.split() for line in out.splitlines()]
    assert "10 frames/s (given by the user)" in out
    assert ["Population", "labelled", "unlabelled"] in lines
    assert [line[:2] for line in lines if line[:1] in (["baseline"], ["histamine"])] == [
        ["baseline", "0"],
        ["histamine", "1.00"],
    ]


def test_ctrl_c_is_quiet(vivotrack, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("vivotrack.analysis.pipeline.measure", interrupt)
    assert vivotrack("measure theirs.csv -o out") == (130, "", "")
    assert not Path("out").exists()


def test_ctrl_c_is_not_lost_in_a_callback(vivotrack, monkeypatch):
    def work(*arguments):
        ctypes.CFUNCTYPE(None)(lambda: signal.default_int_handler(signal.SIGINT, None))()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("vivotrack.analysis.pipeline.measure", work)
    assert vivotrack("measure theirs.csv -o out") == (130, "", "")


def test_a_terminated_command_leaves_no_draft(vivotrack, monkeypatch):
    monkeypatch.setattr("vivotrack.analysis.pipeline.measure", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert vivotrack("measure theirs.csv -o out") == (143, "", "")
    assert not [path for path in Path().iterdir() if path.is_dir()]


def test_text_that_the_terminal_cannot_encode(vivotrack, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert vivotrack("measure theirs.csv --pixel-size 1 -o out")[0] == 0


def test_cells_then_repeat(vivotrack):
    status, out, _ = vivotrack("cells CLIP --at 60,50 --at 30,40,2 --method affine --set particles=9 -o out")
    assert (status, out.splitlines()[0]) == (0, "[red]clip.mp4: 2 tracks")
    assert "Lengths are in pixels" in out
    assert vivotrack("repeat out -o out")[0] == 2
    assert vivotrack("repeat out -o again")[0] == 0
    assert Path("again/tracks.csv").read_text() == Path("out/tracks.csv").read_text()


def test_tissue_on_a_grid_with_both_videos(vivotrack):
    assert vivotrack("tissue CLIP --grid 30 --species mouse --stabilise 30,20,60,50 --overlay -o out")[0] == 0
    assert summary("out")["species"] == "mouse"
    assert len(open_video("out/stabilised.mp4")) == len(open_video("out/overlay.mp4")) == 6


def test_measure_imported_tracks_and_then_again_with_other_inputs(vivotrack):
    status, out, _ = vivotrack("measure theirs.csv --pixel-size 0.5 --fps 30 -o out")
    assert (status, summary("out")["adherent_count"]) == (0, 1)
    assert "6.00 µm/s" in out
    assert vivotrack("measure out --fps 60 --vessel-diameter 30 --centreline-velocity 2000 -o out --overwrite")[0] == 0
    again = summary("out")
    assert (again["rolling_velocity_um_s"], again["wall_shear_rate_per_s"]) == pytest.approx((12, 333.3), rel=1e-3)


def test_a_warning_is_one_plain_line(vivotrack):
    Path("twice.csv").write_text("track_id,frame,x,y\n0,0,1,1\n0,0,2,2\n")
    status, _, err = vivotrack("measure twice.csv -o out")
    assert (status, err[:9], err.count("\n")) == (0, "warning: ", 1)


def test_settings_are_listed_with_their_descriptions(vivotrack):
    _, out, _ = vivotrack("settings cells")
    assert "--method affine" in out and "How long an adherent cell is still" in out
    assert "species" not in out


def test_the_progress_bar_names_the_stage_as_plain_text(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar() as progress:
        progress("[red]clip", 3, 8)
    assert "[red]clip" in capsys.readouterr().err
