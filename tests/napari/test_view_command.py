import sys
from importlib import import_module
from pathlib import Path

import pytest

from vivotrack.cli import main


def complaint_about(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["view", *arguments])
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_without_napari_it_names_the_extra(monkeypatch, capsys):
    monkeypatch.setattr(import_module("vivotrack.cli.view"), "find_spec", lambda name: None)
    assert "vivotrack[napari]" in complaint_about([], capsys)


def test_a_missing_file_opens_no_window(tmp_path, capsys):
    pytest.importorskip("napari")
    assert "does not exist" in complaint_about([str(tmp_path / "gone.mp4")], capsys)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_it_says_so(monkeypatch, capsys):
    pytest.importorskip("napari")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in complaint_about([], capsys)


@pytest.mark.parametrize(("place", "words"), [("--track=99", "no track 99"), ("--frame=12", "from 0 to 11")])
@pytest.mark.filterwarnings("ignore:.*is missing")
def test_a_place_that_is_not_there_opens_no_window(place, words, capsys):
    pytest.importorskip("napari")
    with pytest.raises(SystemExit, match="2"):
        main(["view", str(Path(__file__).parents[1] / "released/0.1.0/tissue"), place])
    assert words in capsys.readouterr().err
