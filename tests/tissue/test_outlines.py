"""Margins drawn on tissue, and any other pixel, are carried by a mesh."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import vivotrack
from vivotrack import Anchored, InputError, Region, TissueTracker, editing
from vivotrack.formats import write_folder
from vivotrack.synthetic import Organ

SCENE = Organ(seed=1, frames=50, size=(320, 240), instrument=True, breathing_amplitude=0.03)
ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
CIRCLE = np.column_stack([190 + 30 * np.cos(ANGLES), 140 + 30 * np.sin(ANGLES)])
BOX = Region.rectangle(40, 40, 50, 40)


@pytest.fixture(scope="module")
def video():
    return SCENE.video()


@pytest.fixture(scope="module")
def tracks(video):
    return vivotrack.track_tissue(video, method=Anchored(outlines=[CIRCLE, BOX]))


def test_an_outline_keeps_to_the_tissue_under_an_instrument(tracks):
    found, truth = tracks.outlines.query("track_id == 0"), SCENE.truth(CIRCLE).sort_values(["frame", "track_id"])
    assert truth.groupby("frame").visible.mean().min() < 0.7
    assert np.hypot(*(found[["x", "y"]].to_numpy() - truth[["x", "y"]].to_numpy()).T).max() < 2
    assert (found.visible.to_numpy() == truth.visible.to_numpy()).mean() > 0.95


def test_live_outlines_equal_those_of_the_video_and_map_any_pixel(video):
    tracker, short = TissueTracker(), vivotrack.open_video(np.stack([frame.pixels for frame in video.frames(0, 8)]))
    tracker.add([(100, 100)])
    outline_id = tracker.add_outline(BOX)
    for frame in short.frames():
        state = tracker.step(frame.pixels)
    stored = vivotrack.track_tissue(short, [(100, 100)], Anchored(outlines=[BOX])).outlines
    assert state.outlines[outline_id].vertices == approx(stored[["x", "y"]].to_numpy()[-4:])
    truth = SCENE.truth([(60, 55)]).query("frame == 7")[["x", "y"]].to_numpy()
    assert tracker.map_pixels(outline_id, [(60, 55)]) == approx(truth, abs=0.5)
    tracker.remove_outline(outline_id)
    after = tracker.step(frame.pixels)
    assert (after.outlines, after.positions) == ({}, approx(state.positions, abs=0.3))


def test_any_pixel_is_mapped_between_any_two_frames(tracks):
    truth = SCENE.truth(np.random.default_rng(0).uniform((40, 40), (280, 200), (50, 2)))
    before, after = (truth[truth.frame == frame][["x", "y"]].to_numpy() for frame in (40, 12))
    assert np.median(np.hypot(*(vivotrack.map_pixels(tracks, before, 40, 12) - after).T)) < 0.5


def test_frames_that_share_no_points_have_no_map(tracks):
    with pytest.raises(InputError, match="0 points are seen in both"):
        vivotrack.map_pixels(replace(tracks, table=tracks.table.assign(visible=False)), [(5, 5)], 0, 1)


def test_margins_outlast_the_points_that_share_their_ids(tracks, tmp_path):
    edited = editing.Draft.of(tracks).after(lambda some: editing.delete_track(some, 0), 0).tracks()
    write_folder(editing.delete_track(edited, 1), tmp_path)
    stored = vivotrack.read_tracks(tmp_path).outlines
    assert stored[list(tracks.outlines)].to_numpy(float) == approx(tracks.outlines.to_numpy(float))


@pytest.mark.parametrize(
    ("corners", "cause"), [([(0, 0), (9, 9)], "no area"), ([(0, 0), (9, 9), (400, 0)], "outside the frame")]
)
def test_an_outline_that_cannot_be_followed_is_explained(video, corners, cause):
    with pytest.raises(InputError, match=cause):
        vivotrack.track_tissue(video, method=Anchored(outlines=[corners]))
