"""The names that `import vivotrack` gives, and methods from other packages."""

import ast
import sys
from pathlib import Path

import numpy as np
import pytest
from drawn_tracks import moving_points

import vivotrack

PLUGIN = """
import pandas as pd
import vivotrack


class Still(vivotrack.Method):
    name, sentence, needs_seeds = "still", "by standing still", True
    confidence: float = 0.5

    def track(self, video, seeds, region, progress):
        table = seeds.drop(columns="frame").merge(pd.DataFrame({"frame": range(len(video))}), how="cross")
        return vivotrack.Tracks(table.assign(confidence=self.confidence), video.calibration)
"""


def test_every_public_name_loads_and_is_known_to_type_checkers_and_the_reference():
    source = ast.parse(Path(vivotrack.__file__).read_text())
    declared = {name.asname for name in ast.walk(source) if isinstance(name, ast.alias) and name.asname}
    reference = (Path(__file__).parents[1] / "docs" / "api.md").read_text().split()
    assert declared == {getattr(vivotrack, name).__name__.removeprefix("vivotrack.") for name in vivotrack.__all__}
    assert [name for name in vivotrack.__all__ if f"vivotrack.{name}" not in reference] == []


def test_results_show_in_a_notebook_with_the_users_text_as_text():
    tracks = moving_points(np.array([[0, 10, 10j], [1, 11, 1 + 10j]]))
    tracks = vivotrack.Tracks(tracks.table, notes=("<b>mouse 1",))
    assert "3 tracks in 6 rows" in tracks._repr_html_()
    page = vivotrack.measure_tissue(tracks)._repr_html_()
    assert "<td>1.00 px</td>" in page
    assert "&lt;b&gt;mouse 1" in page


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "lab_trackers.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("lab_trackers")
    del sys.modules["lab_trackers"]


def test_a_method_from_another_package_is_run_and_repeated_by_name(plugin, tmp_path):
    (about := tmp_path / "lab_trackers-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: lab-trackers\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[vivotrack.tissue]\nstill = lab_trackers:Still\n")
    vivotrack.write_video(tmp_path / "clip.mp4", np.random.default_rng(0).integers(0, 255, (3, 48, 64), np.uint8), 25)
    seeds = moving_points(np.array([[5 + 5j]])).table[["x", "y"]]
    run = vivotrack.Run.plan("tissue", tmp_path / "clip.mp4", method=plugin.Still(confidence=0.25), seeds=seeds)
    assert vivotrack.analyse(run, tmp_path / "out").tracks.table.confidence.tolist() == [0.25] * 3
    assert vivotrack.reopen(tmp_path / "out").run.tracker() == plugin.Still(confidence=0.25)


def test_a_method_that_no_record_could_name_is_refused_at_once(plugin):
    with pytest.raises(vivotrack.InputError, match=r"entry point.*vivotrack\.tissue"):
        vivotrack.Run.plan("tissue", "clip.mp4", method=plugin.Still())
