from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real footage and other programs' files, which belong to others and lie beside the checkout if at all."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "SOURCES.md").exists():
        pytest.skip("needs the samples in ../shared")
    return folder


@pytest.fixture
def without_figures(monkeypatch):
    """For tests that look at no figure, since drawing takes most of a report's time."""
    monkeypatch.setattr("vivotrack.batch.page.draw_figures", lambda *_: [])
    monkeypatch.setattr(
        "vivotrack.report.plotting.FigureCanvasSVG.print_svg", lambda _, file, **__: file.write("<svg/>")
    )
