import sys
from importlib import import_module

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
