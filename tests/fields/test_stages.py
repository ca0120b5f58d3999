"""The stages before tracking, each by what it alone does for the result."""

import cv2
import numpy as np
import pytest
from drawn_cells import SHAPE, errors_px, lanes, light, recorded

import vivotrack
from vivotrack.cells.linked import Linked
from vivotrack.cells.residual import Residual

STATED = Linked(cell_diameter_um=6)


def found(frames, method=STATED, fps=30, **options):
    return vivotrack.track_cells(vivotrack.open_video(frames, 0.5, fps), method=method, **options)


def tissue(shifts_px, seed=0):
    """A frame of fine texture for each `(x, y)` shift."""
    grain = np.random.default_rng(seed).normal(0, 40, SHAPE).astype("f4")
    return np.array([np.roll(cv2.GaussianBlur(grain, (0, 0), 1.2), shift, (1, 0)) for shift in shifts_px])


def test_a_cell_that_passes_under_a_label_keeps_its_track():
    paths = lanes(1, 150, step_px=1)
    frames = recorded(tissue([(0, frame // 15 % 2 * 3) for frame in range(150)]) + light(paths, grey=60))
    frames[:, 50:95, 70:140] = 255
    assert found(frames, Residual(cell_diameter_um=6), seeds=paths[0]).table.visible.iloc[-1]


@pytest.mark.parametrize(("kept_share", "reason"), [(0, "blank"), (0.45, "blurred")])
def test_frames_that_do_not_show_the_tissue_are_not_observed(kept_share, reason):
    frames = tissue([(0, 0)] * 40)
    frames[20:24] = kept_share * tissue([(0, 0)], seed=1)
    assert found(recorded(frames)[:, :100, :100]).field.lapses == ((20, 24, reason),)


def test_a_black_border_does_not_hold_the_tissue_back():
    frames = recorded(0.2 * tissue([(frame, 0) for frame in range(8)]))
    field = found(np.pad(frames, ((0, 0), (20, 20), (30, 30)))).field
    assert field.region.area_px2 == pytest.approx(np.prod(SHAPE), rel=0.03)
    assert field.image_to_tissue[-1] @ (140, 90, 1) == pytest.approx((133, 90), abs=0.1)


def test_a_hot_pixel_is_no_cell_and_hides_none():
    paths = lanes(3)
    frames = recorded(light(paths, grey=30)).astype(np.uint16)
    frames[:, round(paths[0, 1, 1]) + 3, round(paths[6, 1, 0])] = 60_000
    tracks = found(frames)
    assert len(tracks) == 3
    assert errors_px(tracks.table, paths).max() < 1


def test_a_stage_that_moves_in_a_time_lapse_is_named():
    first, other = (recorded(tissue([(0, 0)] * count, seed)) for seed, count in enumerate((12, 4)))
    assert found(first, fps=0.1).notes == ()
    assert "4 frames did not show the tissue" in found(np.concatenate([first, other]), fps=0.1).notes[0]


@pytest.mark.parametrize("moving", [10, 18])
def test_the_time_that_the_stage_takes_to_move_is_not_observed_and_the_next_view_is(moving):
    passing = [tissue([(0, 0)], 2 + seed) for seed in range(moving)]
    views = [tissue([(0, 0)] * 50), *passing, tissue([(0, 0)] * 20, 1)]
    field = found(recorded(np.concatenate(views))[:, :100, :100], fps=10).field
    assert (field.lapses, len(field.views)) == (((50, pytest.approx(50 + moving, abs=5), "moving"),), 2)
