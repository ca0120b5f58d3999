"""The real viewer, driven with the mouse and the panel's buttons. It needs a display, such as xvfb-run gives."""

import gc
import json
import os
import shutil
import sys
from dataclasses import replace
from threading import Event

import numpy as np
import pandas as pd
import pytest
import tifffile
from drawn_tracks import cell, venule
from matplotlib.colors import to_hex

from vivotrack import Automatic, read_tracks
from vivotrack.analysis import Run, save
from vivotrack.core.field import Vessel, View
from vivotrack.core.progress import ignore_progress
from vivotrack.report.colours import MARGIN, OF_CLASS, OF_STATUS
from vivotrack.synthetic import Organ, Venule

napari = pytest.importorskip("napari")
pytest.importorskip("pytestqt")
if sys.platform == "linux" and not os.environ.get("DISPLAY"):
    pytest.skip("needs a display", allow_module_level=True)

from qtpy.QtCore import QPoint, Qt  # noqa: E402
from qtpy.QtWidgets import QPushButton  # noqa: E402

from vivotrack.napari import dialogs  # noqa: E402
from vivotrack.napari.launch import open_window  # noqa: E402
from vivotrack.napari.session import Session  # noqa: E402
from vivotrack.napari.state import State  # noqa: E402

SCENE = Venule(
    seed=3, size=(240, 160), frames=24, pixel_size_um=0.5, rolling=3, adherent=1, dark_share=0, speed_um_s=20
)
PATIENCE_MS = 120_000  # the first tracking compiles the tracker
pytestmark = pytest.mark.usefixtures("without_figures")


class User:
    """Does things as a person would."""

    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.panel = viewer.window.add_plugin_dock_widget("vivotrack")[1]
        self.bench = self.panel.bench

    @property
    def state(self):
        return self.bench.session.state

    def wait(self):
        self.qtbot.wait(1)
        self.qtbot.waitUntil(lambda: not (self.bench.work.is_busy or self.bench.measuring.is_busy), timeout=PATIENCE_MS)

    def drop(self, path):
        self.viewer.open(path, plugin="vivotrack")
        self.wait()

    def press(self, text, wait=True):
        (button,) = (button for button in self.panel.findChildren(QPushButton) if button.text() == text)
        assert button.isEnabled()
        button.click()
        if wait:
            self.wait()

    def type(self, form, name, text):
        form.editors[name].selectAll()
        self.qtbot.keyClicks(form.editors[name], text)
        self.qtbot.keyClick(form.editors[name], Qt.Key.Key_Return)
        self.wait()

    def click(self, x, y, frame=None):
        if frame is not None:
            self.viewer.dims.set_current_step(0, frame)
        screen, camera = self.viewer.window._qt_viewer.canvas.native, self.viewer.scene.camera
        down, across = (np.array(self.bench.canvas.markers.data_to_world((y, x))) - camera.center[-2:]) * camera.zoom
        place = QPoint(round(screen.width() / 2 + across), round(screen.height() / 2 + down))
        self.qtbot.mouseClick(screen, Qt.MouseButton.LeftButton, pos=place)
        self.wait()

    def click_track(self, track_id, frame):
        track = self.state.draft.by_id[track_id]
        self.click(track.x[track.row_at(frame)], track.y[track.row_at(frame)], frame)

    def symbols(self):
        return [str(symbol) for symbol in self.bench.canvas.markers.symbol]

    def colours(self):
        return [to_hex(colour) for colour in self.bench.canvas.markers.face_color]

    def spans(self):
        return {one: (track.first, track.last) for one, track in self.state.draft.by_id.items()}


@pytest.fixture(scope="module")
def window(qapp):
    viewer = open_window()
    viewer.window.resize(1200, 640)
    yield viewer
    gc.unfreeze()
    viewer.close()


@pytest.fixture
def user(window, qtbot):
    gc.freeze()  # napari collects garbage whenever a layer is removed, which is slow with all this to look through
    user = User(window, qtbot)
    yield user
    user.bench.show(None)


@pytest.fixture
def answer(monkeypatch):
    """Set what the user will say to a dialog."""
    return lambda dialog, reply: monkeypatch.setattr(dialogs, dialog, lambda *_: reply)


@pytest.fixture(scope="module")
def frames():
    return np.stack(list(SCENE.frames()))


@pytest.fixture
def video(tmp_path, frames):
    tifffile.imwrite(tmp_path / "venule.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 1 / 30})
    return tmp_path / "venule.tif"


@pytest.fixture(scope="module")
def cells():
    """The true path of each cell that stays in view, as `(x, y)` by frame."""
    truth = SCENE.truth().groupby("track_id").filter(lambda rows: rows.whole.sum() == SCENE.frame_count)
    return [rows[["x", "y"]].to_numpy() for _, rows in truth.groupby("track_id")]


@pytest.fixture
def tracked(user, video, cells):
    """As the test of opening and clicking leaves things, without the clicks."""
    session = Session.open(video, options={"pixel_size": 0.5})
    seeded = replace(session.state, seeds=tuple((*path[0], 0) for path in cells[:2]))
    session.change(seeded.tracked("cells", Automatic(), ignore_progress))
    user.bench.show(session)
    user.wait()
    return user


def test_marked_examples_give_every_cell_like_them_and_are_saved(user, video, answer, tmp_path):
    user.drop(video)
    user.press("Mark examples")
    marks = SCENE.truth().query("frame == 12 and whole")[["x", "y"]].to_numpy()
    for x, y in marks:
        user.click(x, y, frame=12)
    user.press("Track")
    assert len(user.spans()) >= len(marks) == user.state.draft.blank.provenance.cell_type.example_count
    answer("folder_to_save", tmp_path / "saved")
    user.press("Save")
    user.drop(tmp_path / "saved")
    assert np.array(user.state.examples)[:, :2] == pytest.approx(marks, abs=1)
    assert (tmp_path / "saved/cell-type.json").is_file()


def test_a_drawn_vessel_is_tracked_in_and_saved(user, video, answer, tmp_path):
    user.drop(video)
    user.press("Draw vessel")
    corners = [(20, 40), (150, 40), (150, 90), (20, 90)]
    for x, y in (*corners, corners[0]):
        user.click(x, y, frame=0)
    user.press("Track")
    assert user.bench.measures.quantities["vessel_diameter_px"].value == pytest.approx(50, rel=0.06)
    answer("folder_to_save", tmp_path / "saved")
    user.press("Save")
    user.drop(tmp_path / "saved")
    assert np.array(user.state.vessel_outlines[0].corners) == pytest.approx(np.array(corners), abs=1)


def test_open_click_track_split_join_undo_save_reopen(user, video, cells, answer, tmp_path):
    user.drop(video)
    user.type(user.panel.track.scale, "pixel_width_um", "0.5")
    user.press("Click targets")
    for path in cells[:2]:
        user.click(*path[0])
    user.press("Track")
    assert user.viewer.layers[0].name == "venule.tif"
    assert tuple(user.viewer.layers[0].scale) == (1, 0.5, 0.5)
    assert user.spans() == {0: (0, 23), 1: (0, 23)}
    assert np.abs(user.state.draft.by_id[1].x - cells[1][:, 0]).max() < 3

    user.click_track(1, frame=10)
    user.press("Split here")
    assert user.spans() == {0: (0, 23), 1: (0, 9), 2: (10, 23)}
    assert len(user.bench.measures.table) == 3
    user.press("Join to…")
    user.click_track(1, frame=5)
    assert user.spans() == {0: (0, 23), 1: (0, 23)}
    user.press("Undo")
    assert user.spans() == {0: (0, 23), 1: (0, 9), 2: (10, 23)}

    answer("folder_to_save", folder := tmp_path / "results")
    user.press("Save")
    assert not user.bench.session.is_unsaved
    assert (folder / "report.html").exists()
    assert json.loads((folder / "run.json").read_text())["calibration"]["pixel_size_um"] == [0.5, 0.5]
    assert read_tracks(folder).table.groupby("track_id").edited.all().to_dict() == {0: False, 1: False, 2: True}

    user.drop(folder)
    assert user.spans() == {0: (0, 23), 1: (0, 9), 2: (10, 23)}
    assert len(user.viewer.layers) == 3
    user.panel.correct.table.selectRow(user.panel.correct.table.rows.frame.track.tolist().index(2))
    assert user.bench.canvas.frame >= 10
    user.press("Delete")
    answer("folder_to_save", None)
    user.press("Save")
    assert (len(read_tracks(folder)), len(read_tracks(folder / "automatic").table)) == (2, 48)


def test_move_track_again_and_add(tracked, cells):
    user = tracked
    user.click_track(0, frame=8)
    user.press("Move point")
    user.click(*cells[2][8])
    user.press("Track again")
    track = user.state.draft.by_id[0]
    assert np.abs(track.x - np.r_[cells[0][:8, 0], cells[2][8:, 0]]).max() < 3
    assert track.rows.edited.tolist() == [False] * 8 + [True] * 16
    user.press("Add missed")
    user.click(*cells[0][12], frame=12)
    assert user.state.draft.by_id[2].y[-1] == pytest.approx(cells[0][-1, 1], abs=3)
    user.viewer.dims.set_current_step(0, 20)
    assert user.bench.canvas.markers.data[:3, ::-1] == pytest.approx(
        np.array([cells[one][20] for one in (2, 1, 0)]), abs=3
    )


def test_a_line_sets_the_scale_and_corners_make_a_region(user, video, answer):
    user.drop(video)
    answer("line_length_um", 50.0)
    user.press("Set the scale from a line")
    user.click(20, 20)
    user.click(180, 140)
    assert user.state.video.calibration.pixel_size_um == pytest.approx((0.25, 0.25), rel=0.01)
    user.press("Draw region")
    for corner in [(20, 20), (220, 20), (220, 120), (20, 20)]:
        user.click(*corner)
    assert user.state.region.area_px2 == pytest.approx(10_000, rel=0.02)


def test_cancel_keeps_things_as_they_were(user, video, monkeypatch):
    started, pressed = Event(), Event()

    def slow(state, job, method, progress):
        started.set()
        pressed.wait()
        progress("Tracking", 1, 2)
        return state

    monkeypatch.setattr(State, "tracked", slow)
    user.drop(video)
    user.press("Track", wait=False)
    started.wait()
    user.press("Cancel", wait=False)
    pressed.set()
    user.wait()
    assert not user.bench.session.can_undo


def test_unsaved_tracks_are_not_lost_without_a_question(tracked, answer, video, tmp_path):
    user, session = tracked, tracked.bench.session
    answer("about_unsaved", None)
    user.bench.window.close()
    assert user.bench.window.isVisible()
    user.drop(video)
    user.viewer.layers.clear()
    user.wait()
    assert user.bench.session is session
    assert len(user.viewer.layers) == 3

    answer("about_unsaved", "save")
    answer("folder_to_save", tmp_path / "kept")
    user.drop(video)
    assert len(read_tracks(tmp_path / "kept")) == 2
    assert not user.state.has_result


def test_a_fresh_tracking_does_not_replace_a_saved_result_unasked(tracked, answer, tmp_path):
    answer("folder_to_save", tmp_path / "results")
    tracked.press("Save")
    tracked.click_track(0, frame=0)
    tracked.press("Delete")
    tracked.press("Save")
    tracked.press("Track")
    answer("may_replace", False)
    tracked.press("Save")
    assert len(read_tracks(tmp_path / "results")) == 1
    assert tracked.bench.session.is_unsaved


@pytest.mark.filterwarnings("ignore:.*is missing")
def test_results_open_without_their_video(tracked, answer, video, tmp_path):
    answer("folder_to_save", tmp_path / "results")
    tracked.press("Save")
    answer("video_to_open", shutil.move(video, tmp_path / "renamed.tif"))
    tracked.drop(tmp_path / "results")
    assert (tracked.state.video, tracked.symbols().count("ring")) == (None, 2)
    tracked.press("Find the video…")
    assert tracked.viewer.layers[0].name == "renamed.tif"


def test_a_bad_setting_is_named_in_the_panel(user, video):
    user.drop(video)
    user.type(user.panel.track.scale, "fps", "-3")
    assert "cannot be -3" in user.panel.message.text()
    assert user.state.video.calibration.fps == pytest.approx(30)


def test_keys_step_and_undo_and_the_panel_can_be_reopened(tracked, qtbot):
    user = tracked
    user.click_track(0, frame=3)
    user.viewer.scene.camera.zoom = 20
    qtbot.keyClick(user.panel.correct.table, Qt.Key.Key_Right)
    assert (user.bench.canvas.frame, user.viewer.scene.camera.zoom) == (4, 20)
    user.press("Delete")
    user.viewer.window.remove_dock_widget(user.panel)
    user = User(user.viewer, qtbot)
    assert user.panel.correct.table.rows.rowCount() == 1
    user.bench.window.activateWindow()
    qtbot.waitUntil(lambda: user.bench.window.isActiveWindow() and user.panel.isVisible())
    qtbot.keyClick(user.viewer.window._qt_viewer.canvas.native, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    qtbot.waitUntil(lambda: len(user.spans()) == 2)


def test_another_channel_can_be_chosen(user, tmp_path):
    stack = np.zeros((3, 2, 40, 50), np.uint16) + np.uint16([100, 900])[:, None, None]
    tifffile.imwrite(tmp_path / "two.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    with pytest.warns(UserWarning, match="shown in channel 0"):
        user.drop(tmp_path / "two.tif")
    user.type(user.panel.track.part, "channel", "1")
    assert user.viewer.layers[0].data[2, 0, 0] == 900


def test_cells_have_the_reports_colours_and_a_vessel_can_be_chosen(user, tmp_path):
    vessels = tuple(Vessel(np.array([[[x, y] for x in range(201)] for y in ys], float)) for ys in ((2, 18), (24, 36)))
    cells = cell(0, 0, 0, 2, x=50.0, y=10.0), cell(1, 40, 0, 2, y=10.0), cell(2, 60, 0, 2, y=30.0)
    tracks = venule(*cells, seconds=2, views=(View(0, 60, vessels),))
    user.drop(save(Run(job="cells", imported_from="a", definitions={"adhesion_s": 1}), tracks, tmp_path / "a").folder)
    assert user.colours()[:3] == [OF_CLASS["adherent"], OF_CLASS["rolling"], OF_CLASS["rolling"]]
    user.press("Choose vessel")
    user.click(150, 21)
    assert "no vessel there" in user.panel.message.text()
    user.click(150, 30)
    assert user.bench.measures.quantities["rolling_velocity_um_s"].value == pytest.approx(60)


def test_the_whole_frame_is_in_view_at_the_place_that_the_report_names(qtbot, tmp_path):
    table = pd.concat([cell(number, 0, 0, 0.2, x=x) for number, x in enumerate((20.0, 90.0, 150.0, -900.0))])
    status = np.array(["seen", "covered", "lost", "out_of_view"])[table.track_id]
    tracks = venule(table.assign(status=status, visible=status == "seen"), seconds=0.2, views=())
    folder = save(Run(job="tissue", imported_from="a"), tracks, tmp_path / "a").folder
    user = User(viewer := open_window(Session.open(folder), track_id=0, frame=4), qtbot)
    try:
        for width in (1500, 1100):
            viewer.window.resize(width, 640)
            user.wait()
            screen, camera = viewer.window._qt_viewer.canvas.native, viewer.scene.camera
            assert 0.9 < 200 * camera.zoom / screen.width() <= 1
            assert camera.center[-2:] == pytest.approx((19.5, 99.5))
        assert (user.bench.session.selected, user.bench.canvas.frame) == (0, 4)
        assert user.colours()[1:] == [OF_STATUS[name] for name in ("covered", "lost", "out of view")]
        assert len(set(user.symbols())) == 4
    finally:
        viewer.close()


def test_a_margin_and_a_box_are_followed_and_outlast_corrections(user, answer, tmp_path):
    tifffile.imwrite(tmp_path / "organ.tif", np.stack(list(Organ(frames=6, size=(160, 120)).frames())))
    user.drop(tmp_path / "organ.tif")
    user.panel.track.job.setCurrentText("tissue")
    for tool, corners in {"margin": [(30, 30), (70, 30), (50, 70), (30, 30)], "box": [(90, 40), (130, 80)]}.items():
        user.press(f"Draw {tool}")
        for corner in corners:
            user.click(*corner)
    user.press("Track")
    user.bench.go_to(0)
    user.press("Delete")
    answer("folder_to_save", tmp_path / "saved")
    user.press("Save")
    user.drop(tmp_path / "saved")
    assert [len(outline.corners) for outline in user.state.outlines] == [3, 4]
    margins = user.state.draft.blank.margins
    assert margins.groupby("track_id").frame.nunique().tolist() == [6, 6]
    assert margins.query("frame == 0").groupby("track_id").x.max().tolist() == pytest.approx([70, 130], abs=2)
    assert MARGIN in map(to_hex, user.bench.canvas.lines.edge_color)
