"""The manual's examples run, each page in a folder that holds the demo, and its links lead somewhere."""

import json
import os
import re
import runpy
import shlex
import shutil
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import pytest

from vivotrack import Method
from vivotrack.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 0, arguments


@pytest.fixture(scope="module")
def tracked_once():
    """Several pages track the same clip with the same settings. Each gets a copy of the first result."""
    track, kept = Method.run, {}

    def once(method, video, seeds, region, progress):
        if seeds is not None or region is not None:
            return track(method, video, seeds, region, progress)
        clip = video.name, len(video), repr(video.calibration), video.frame(0).pixels.tobytes()
        if (key := (type(method), repr(method), clip)) not in kept:
            kept[key] = track(method, video, seeds, region, progress)
        return deepcopy(kept[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Method, "run", once)
        yield


@pytest.fixture(scope="module")
def demo(tmp_path_factory, tracked_once):
    """Made once, also when xdist spreads these tests over its workers, whose folders have one parent."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "vivotrack-demo"
    if not folder.exists():
        run("demo", "-o", str(own := base / "own" / folder.name))
        with suppress(OSError):  # another worker was quicker
            own.rename(folder)
    return folder


def test_the_demo_finds_what_it_drew(demo):
    cells, tissue = (json.loads((demo / job / "summary.json").read_text()) for job in ("cells", "tissue"))
    assert cells["adherent_count"] == 3
    assert cells["vessel_diameter_um"] == pytest.approx(30, rel=0.1)
    cascade = json.loads((demo / "cascade/summary.json").read_text())
    assert [cascade[f"{key}_count"] for key in ("adherent", "crawling", "transmigrating", "emigrated")] == [9, 6, 2, 5]
    assert tissue["heart_rate_per_min"] == pytest.approx(78, abs=1.5)
    assert tissue["breathing_rate_per_min"] == pytest.approx(20, abs=1.5)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / demo.name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("vivotrack.batch.local.core_count", lambda: 1)  # each worker takes seconds to start
    names = {"__name__": "example"}
    for kind, text in EXAMPLE.findall(page.read_text("utf-8")):
        if kind == "console":
            for command in re.findall(r"^\$ vivotrack (.*)", text, re.MULTILINE):
                run(*shlex.split(command, comments=True))
        elif "__main__" in text:
            (script := tmp_path / "example.py").write_text(text, "utf-8")
            runpy.run_path(str(script), run_name="__main__")
        else:
            exec(text, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
