import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from drawn_tracks import cell, moving_points, venule

from vivotrack import open_video
from vivotrack.analysis import Run, save
from vivotrack.core.progress import ignore_progress
from vivotrack.core.tracks import Tracks
from vivotrack.report import player, preview

AWKWARD_NAME = "<b>WT & $KO$ </script>.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two seconds in which each frame's grey level is its number, with one cell that is hidden for a while."""
    doubtful = cell(7, 40, 0, 2, y=30.0)
    tracks = venule(cell(0, 80, 0, 2).assign(visible=True), doubtful.assign(visible=doubtful.frame < 40), seconds=2)
    frames = np.arange(60, dtype=np.uint8)[:, None, None] * np.ones((40, 200), np.uint8)
    frames[:, -8:, :8] = 255  # so that it is not brightened
    video = open_video(frames, fps=30)
    run = Run(job="cells", imported_from=AWKWARD_NAME, overlay=True)
    return save(run, replace(tracks, notes=(AWKWARD_NAME,)), tmp_path_factory.mktemp("report"), video=video).folder


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report away from its folder. It must raise no error and ask for no other file."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.endswith("alone.html") or trouble.append(request.url))

    def open_alone(folder):
        shutil.copy(folder / "report.html", tmp_path / "alone.html")
        page.goto((tmp_path / "alone.html").as_uri())
        return page

    yield open_alone
    page.close()
    assert [line for line in trouble if "willReadFrequently" not in str(line)] == []


def colour_at(page, x, y):
    return page.evaluate("([x, y]) => [...pen.getImageData(...toCanvas([x, y]), 1, 1).data].slice(0, 3)", [x, y])


def test_the_page_shows_the_numbers_and_users_text_as_text(visit, folder):
    page = visit(folder)
    assert page.inner_text("#rolling_velocity_um_s .value") == "60.0 µm/s"
    assert "less than the 30 s" in page.inner_text("#adherent_count")
    assert AWKWARD_NAME in page.inner_text(".notes")
    assert f"imported from {AWKWARD_NAME}" in page.inner_text("#methods")
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 3


def test_the_player_draws_each_cell_on_its_frame(visit, folder):
    page = visit(folder)
    page.fill("#seek", "30")
    assert page.inner_text("#clock") == "frame 30 · 1.00 s"
    assert colour_at(page, 190, 2) == pytest.approx([30] * 3, abs=1)
    assert colour_at(page, 80 + 1.6, 20)[2] > 150  # the rim of the rolling cell
    page.uncheck("#show-tracks")
    assert colour_at(page, 80 + 1.6, 20) == pytest.approx([30] * 3, abs=1)


def test_the_player_plays_and_goes_to_a_doubtful_track(visit, folder):
    page = visit(folder)
    page.click("#play")
    page.locator("#clock", has_not_text="frame 0 ").wait_for()
    page.click(".doubts button[data-track='7']")
    assert (page.inner_text("#play"), page.inner_text("#clock")[:8]) == ("Play", "frame 39")


@pytest.mark.parametrize("job", ["cells", "tissue"])
@pytest.mark.parametrize("rows", [0, 1])
def test_next_to_no_tracks_make_a_report(visit, tmp_path, job, rows):
    result = save(Run(job=job), Tracks(cell(0, 1).head(rows)), tmp_path / "out")
    assert "Not measured" in visit(result.folder).inner_text(".headlines")


def test_tissue_has_its_figures_as_svg(tmp_path):
    grid, times = (np.arange(4)[:, None] * 40 + np.arange(4) * 40j).ravel(), np.arange(100)[:, None] / 25
    result = save(Run(job="tissue"), moving_points(grid * (1 + 0.05 * np.sin(9 * times))), tmp_path / "out")
    text = {path.stem: "".join(ElementTree.parse(path).getroot().itertext()) for path in result.folder.glob("*/*.svg")}
    assert set(text) == {"displacement", "spectrum", "strain-map"}
    assert "1.43" in text["spectrum"]


def test_the_overlay_has_every_frame_with_the_cell_on_it(folder):
    overlay = open_video(folder / "overlay.mp4")
    pixels = overlay.frame(30).pixels.astype(int)
    assert len(overlay) == 60
    assert (pixels[18:23, 77:83, 2] - pixels[18:23, 77:83, 0]).max() > 50 > pixels[18:23, 150:160].max()


def test_the_preview_is_gathered_in_any_order_and_not_read_twice(monkeypatch):
    source = open_video(np.random.default_rng(0).integers(0, 4000, (700, 16, 16), np.uint16))
    in_order = preview.WatchedVideo(source, for_kymograph=True).preview(ignore_progress)
    watched = preview.WatchedVideo(source, for_kymograph=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda start: list(watched.frames(start, start + 350, grey=True)), [350, 0]))
    monkeypatch.setattr(source, "frames", None)
    assert watched.preview(ignore_progress).pictures == in_order.pictures
    assert list(in_order.pictures) == list(range(0, 700, 3))


def test_pictures_of_pure_noise_keep_to_their_share_of_the_page(monkeypatch):
    monkeypatch.setattr(preview, "PICTURES_BYTES", 2 * preview.PICTURES_BYTES // preview.MOST_PICTURES)
    noise = open_video(255 * np.random.default_rng(0).integers(0, 2, (2, 640, 640, 3), np.uint8))
    pictures = preview.WatchedVideo(noise, for_kymograph=False).preview(ignore_progress).pictures
    assert sum(map(len, pictures.values())) <= preview.PICTURES_BYTES


def test_tracks_that_do_not_fit_are_left_out_and_said_to_be(tmp_path, monkeypatch):
    monkeypatch.setattr(player, "MOST_ROWS", 100)
    tracks = Tracks(pd.concat([cell(i, 10, 0, 1, y=30.0 * i) for i in range(10)]))
    page = (save(Run(job="cells"), tracks, tmp_path / "out").folder / "report.html").read_text(encoding="utf-8")
    assert "7 shorter tracks are not drawn" in page


@pytest.mark.parametrize(("level", "shown"), [(200, 200), (85, 255), (10, 40)])
def test_only_a_dim_clip_is_brightened(level, shown):
    frames = np.full((3, 8, 8), level, np.uint8)
    assert preview.for_showing(open_video(frames))(frames[0]).max() == shown
