"""Frames that are missing from a video of cells that roll over tissue."""

import cv2
import numpy as np
import pytest
from drawn_cells import SHAPE, lanes, light, recorded

import vivotrack
from vivotrack.cells.residual import Residual
from vivotrack.formats.tracks.folder import write_folder

FPS = 30
STEPS_PX = np.array([1.0, 1.4, 0.7, 1.2, 0.8, 1.1])


def rolled(elapsed_frames):
    """The tracks of cells that have gone on for so many of their steps in each frame."""
    tissue = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 20, SHAPE).astype("f4"), (0, 0), 0.7)
    paths = lanes(6, 1) + elapsed_frames[:, None, None] * np.column_stack([STEPS_PX, 0 * STEPS_PX])
    video = vivotrack.open_video(recorded(tissue + light(paths)), 0.5, FPS)
    return vivotrack.track_cells(video, method=Residual(cell_diameter_um=6))


@pytest.mark.parametrize("missing", [6, 18])
def test_dropped_frames_break_no_track_and_raise_no_velocity(missing):
    tracks = rolled(np.r_[0:25, 25 + missing : 50 + missing])
    paths = tracks.table.groupby("track_id").x
    assert paths.size()[paths.agg(np.ptp) > 5].tolist() == [pytest.approx(50, abs=2)] * 6
    assert tracks.field.dropped == ((25, pytest.approx(missing, rel=0.2)),)
    velocity_um_s = vivotrack.measure_cells(tracks).summary()["rolling_velocity_um_s"]
    assert velocity_um_s == pytest.approx(np.median(STEPS_PX) * 0.5 * FPS, rel=0.05)


@pytest.mark.parametrize("pace", [0, 1, 4], ids=["stop", "go on", "speed up"])
def test_a_lasting_change_of_pace_is_not_taken_for_dropped_frames(pace):
    assert rolled(np.r_[0:25, 24 + pace * np.arange(1, 21)]).field.dropped == ()


def test_the_missing_time_outlasts_saving_and_another_frame_rate(tmp_path):
    tracks = rolled(np.r_[0:25, 35:60])
    write_folder(tracks, tmp_path / "results")
    slower = vivotrack.read_tracks(tmp_path / "results", fps=FPS / 2)
    assert slower.field.times_s == pytest.approx(2 * tracks.field.times_s)
    assert slower.field.times_s[-1] > 55 / (FPS / 2)
