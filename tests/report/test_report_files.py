"""What can be checked of a report with no browser."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from drawn_tracks import cell, moving_points, venule

from vivotrack import open_video
from vivotrack.analysis import Run, measure, save
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import ignore_progress
from vivotrack.core.region import Region
from vivotrack.core.tracks import Tracks
from vivotrack.measures.review import statuses
from vivotrack.report import doubt_pictures, player, preview, single
from vivotrack.report.overlay import write_overlay
from vivotrack.report.plotting import drawing


def overlay_of(tracks, job, path):
    """Over black frames."""
    video = open_video(np.zeros((tracks.field.frame_count, 40, 200), np.uint8), fps=30)
    write_overlay(video, tracks, measure(Run(job=job), tracks), path, ignore_progress)
    return open_video(path)


def test_tissue_has_its_figures_as_svg(tmp_path):
    grid, times = (np.arange(4)[:, None] * 40 + np.arange(4) * 40j).ravel(), np.arange(100)[:, None] / 25
    result = save(Run(job="tissue"), moving_points(grid * (1 + 0.05 * np.sin(9 * times))), tmp_path / "out")
    text = {path.stem: "".join(ElementTree.parse(path).getroot().itertext()) for path in result.folder.glob("*/*.svg")}
    assert set(text) == {"displacement", "spectrum", "strain-map", "stretch"}
    assert re.search(r"8(5\.9|6)\b", text["spectrum"])  # per minute


def test_the_overlay_has_every_frame_with_the_cell_on_it(tmp_path):
    overlay = overlay_of(venule(cell(0, 80, 0, 2), seconds=2), "cells", tmp_path / "overlay.mp4")
    pixels = overlay.frame(30).pixels.astype(int)
    assert len(overlay) == 60
    assert (pixels[18:23, 77:83, 2] - pixels[18:23, 77:83, 0]).max() > 50 > pixels[18:23, 150:160].max()


def test_a_number_at_the_edge_of_the_overlay_is_whole(tmp_path):
    def ink_of_number(x, y):
        tracks = venule(cell(88, 0, 0, 0.1, x=x, y=y), seconds=0.1, vessel=None)
        return (overlay_of(tracks, "cells", tmp_path / "overlay.mp4").frame(0).pixels.max(axis=2) > 80).sum()

    assert ink_of_number(196.0, 3.0) == pytest.approx(ink_of_number(100.0, 25.0), rel=0.25)


def test_the_overlay_draws_a_margin_that_belongs_to_no_point(tmp_path):
    corners = pd.DataFrame({"x": [100, 160, 160, 100], "y": [10, 10, 30, 30], "visible": [True, True, False, False]})
    tracks = venule(cell(0, 0, 0, 0.1, x=20.0), seconds=0.1, vessel=None)
    tracks = replace(tracks, outlines=corners.assign(track_id=5, frame=1))
    pixels = overlay_of(tracks, "tissue", tmp_path / "overlay.mp4").frame(1).pixels
    assert (pixels[10, 130].argmax(), pixels[30, 130].argmax()) == (1, 0)  # green where seen, and else orange


def test_visible_overrules_a_stale_status_and_the_frame_stands_in_for_a_missing_one():
    rows = pd.DataFrame({"x": [5, 5, 5, -9, -9], "y": 5, "visible": [True, False, False, False, False]})
    stated, field = rows.assign(status=["lost", "seen", "covered", None, "lost"]), FieldOfView(10, 10, 1)
    assert list(statuses(rows, field)) == ["seen", "hidden", "hidden", "out of view", "out of view"]
    assert list(statuses(stated, field)) == ["seen", "hidden", "covered", "out of view", "lost"]


def test_the_methods_say_what_the_user_chose(tmp_path):
    choices = {"seeds": pd.DataFrame({"x": [5.0], "y": [20.0]}), "region": Region.rectangle(0, 0, 150, 40)}
    run = Run.plan("cells", None, {"frames": (90, 93)}, settings={"vessel_diameter_um": 42}, **choices)
    page = (save(run, venule(seconds=0.1), tmp_path / "out").folder / "report.html").read_text(encoding="utf-8")
    for words in (
        "Only cells that the user had chosen were followed (1 in all)",
        "a region of 6,000 px² that the user had chosen, within x = 0 to 149 and y = 0 to 39 px",
        "diameter, 42.0 µm, was given by the user and not measured",
        "As typed, not measured.",
        "only frames 90 to 92 of the file",
    ):
        assert words in page


def test_a_legend_lies_above_its_axes_and_within_the_figure():
    with drawing("name", "title", "") as (_, axes):
        for number in range(7):
            axes.plot([0, 1], [number, 7], label=f"the group numbered {number}")
        axes.legend()
    legend = axes.get_legend().get_window_extent()
    assert legend.y0 >= axes.bbox.y1
    assert axes.figure.bbox.contains(*legend.max)


def test_many_doubts_in_noise_each_get_their_frames_within_the_budget(monkeypatch):
    monkeypatch.setattr(doubt_pictures, "WHOLE_BYTES", 500_000)
    monkeypatch.setattr(doubt_pictures, "CLOSE_UP_BYTES", 300_000)
    monkeypatch.setattr(doubt_pictures, "MOST_CLOSE_UPS", 150)
    noise = open_video(np.random.default_rng(0).integers(0, 255, (600, 150, 150), np.uint8))
    video = preview.WatchedVideo(noise, for_kymograph=False)
    sparse = video.preview(ignore_progress)
    sparse = replace(sparse, pictures={frame: sparse.pictures[frame] for frame in range(0, 600, 30)})
    doubts = pd.DataFrame({"track_id": range(40), "frame": np.arange(40) * 15, "x": 140.0, "y": 10.0})
    found = doubt_pictures.with_doubts_pictured(sparse, video, doubts, ignore_progress)
    close = {(one.track_id, one.frame) for one in found.close_ups}
    assert found.doubt_reach >= 1
    assert {one.box for one in found.close_ups} == {(21.5, -0.5, 128, 128)}
    for track_id, frame in zip(doubts.track_id, doubts.frame, strict=True):
        around = range(max(frame - found.doubt_reach, 0), frame + found.doubt_reach + 1)
        assert all(number in found.pictures or (track_id, number) in close for number in around)
    assert sum(map(len, found.pictures.values())) <= 500_000
    assert sum(len(one.jpeg) for one in found.close_ups) <= 300_000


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


def test_a_page_that_is_too_large_keeps_every_frame_in_coarser_pictures(tmp_path, monkeypatch):
    noise = open_video(np.random.default_rng(0).integers(0, 255, (30, 40, 200), np.uint8))
    pages = []
    for name in ("free", "limited"):
        folder = save(Run(job="cells"), venule(seconds=1), tmp_path / name, video=noise).folder
        pages.append((folder / "report.html").read_bytes())
        monkeypatch.setattr(single, "MOST_BYTES", len(pages[0]) - 40_000)
    assert len(pages[1]) <= single.MOST_BYTES
    assert pages[1].count(b"data:image/jpeg") == 30


def test_tracks_that_do_not_fit_are_left_out_and_said_to_be(tmp_path, monkeypatch):
    monkeypatch.setattr(player, "MOST_ROWS", 100)
    tracks = Tracks(pd.concat([cell(i, 10, 0, 1, y=30.0 * i) for i in range(10)]))
    page = (save(Run(job="cells"), tracks, tmp_path / "out").folder / "report.html").read_text(encoding="utf-8")
    assert "7 shorter tracks are not drawn" in page


@pytest.mark.parametrize(("level", "shown"), [(200, 200), (85, 255), (10, 40)])
def test_only_a_dim_clip_is_brightened(level, shown):
    frames = np.full((3, 8, 8), level, np.uint8)
    assert preview.for_showing(open_video(frames))(frames[0]).max() == shown
