"""The stages before tracking, each by what it alone does for the result."""

import cv2
import numpy as np
import pandas as pd
import pytest
from drawn_cells import SHAPE, errors_px, lanes, light, recorded

import vivotrack
from vivotrack.cells.linked import Linked
from vivotrack.cells.residual import Residual
from vivotrack.fields.borders import lit_area
from vivotrack.fields.cuts import is_cut
from vivotrack.fields.registration import band_pass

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


@pytest.mark.parametrize(("blur_px", "vignetting"), [(3, 0), (0.1, 0.6)], ids=["soft", "sharp and vignetted"])
def test_a_field_stop_lies_where_the_light_is_at_half(blur_px, vignetting):
    radii = np.hypot(*(np.indices(SHAPE).T - (70, 110)).T) / 60
    lamp = cv2.GaussianBlur(1.0 * (radii < 1), (0, 0), blur_px) * (1 - vignetting * radii**2)
    frame = (lamp * recorded(tissue([(0, 0)]))[0]).astype(np.uint8)
    assert lit_area(frame).area_px2 == pytest.approx(np.pi * 60**2, rel=0.03)


def test_a_hot_pixel_is_no_cell_and_hides_none():
    paths = lanes(3)
    frames = recorded(light(paths, grey=30)).astype(np.uint16)
    frames[:, round(paths[0, 1, 1]) + 3, round(paths[6, 1, 0])] = 60_000
    tracks = found(frames)
    assert len(tracks) == 3
    assert errors_px(tracks.table, paths).max() < 1


def views_of(tracks):
    return [(view.start, view.stop, view.returns_to) for view in tracks.field.views]


@pytest.mark.parametrize(("fps", "stay"), [(0.1, 4), (None, 4)], ids=["time-lapse", "no rate"])
def test_a_stage_that_moves_begins_a_view_at_any_rate(fps, stay):
    frames = recorded(np.concatenate([tissue([(0, 0)] * 5), tissue([(0, 0)] * stay, 1)]))[:, :100, :100]
    assert views_of(found(frames, fps=fps)) == [(0, 5, None), (5, 5 + stay, None)]


def test_tissue_that_slowly_changes_past_recognition_stays_one_view():
    turns = np.clip(np.arange(-6, 6) / 3, 0, None)[:, None, None]
    frames = np.cos(turns) * tissue([(0, 0)]) + np.sin(turns) * tissue([(0, 0)], 1)
    tracks = found(recorded(frames)[:, :100, :100], fps=0.1)
    assert (views_of(tracks), tracks.field.lapses) == ([(0, 12, None)], ())
    assert "changed too much" in tracks.notes[0]


def test_other_tissue_is_another_view_though_its_vessel_lies_just_like_the_first():
    frames = 0.3 * np.concatenate([tissue([(0, 0)] * 8), tissue([(0, 0)] * 8, 1)])
    frames[:8, 30:70] += 90
    frames[8:, 36:76] += 90
    assert views_of(found(recorded(frames)[:, :100, :100], fps=5)) == [(0, 8, None), (8, 16, None)]


def scattered(seed, frames):
    """Eight still cells."""
    grid = np.stack(np.meshgrid([35, 85, 135, 185], [35, 95]), axis=-1).reshape(-1, 2)
    return np.tile(grid + np.random.default_rng(seed).uniform(-16, 16, (8, 2)), (frames, 1, 1))


@pytest.mark.parametrize("texture", [0, 0.4], ids=["bare", "textured"])
def test_a_field_that_the_stage_comes_back_to_is_one_field_and_its_cells_count_once(texture):
    here, there = (texture * tissue([(0, 0)] * 4, seed) + light(scattered(seed, 4)) for seed in (0, 1))
    tracks = found(recorded(np.concatenate([here, there, np.roll(here, 6, axis=2)])), fps=0.1)
    assert views_of(tracks) == [(0, 4, None), (4, 8, None), (8, 12, 0)]
    sites = vivotrack.measure_cells(tracks).summary()["vessels"]
    assert [(site["adherent_count"], site["duration_s"]) for site in sites] == [(8, 80), (8, 40)]
    assert tracks.table.groupby("frame").size().tolist() == [8] * 12


def test_cells_that_are_washed_away_at_once_are_no_move_of_the_stage():
    frames = np.concatenate([light(scattered(0, 4)), light(scattered(0, 4)[:, :1])])
    assert views_of(found(recorded(frames), fps=0.1)) == [(0, 8, None)]


@pytest.mark.parametrize("spread", [0, 0.5], ids=["like a jolt", "like another field"])
def test_dropped_frames_begin_no_view_and_break_no_track(spread):
    steps_px = 2 * np.array([1, 1 + spread, 0, 1 - spread, 1 + spread / 2, 1 - spread / 2])
    frames = np.r_[0:8, 16:24]
    paths = lanes(6, 1) + frames[:, None, None] * np.column_stack([steps_px, 0 * steps_px])
    tracks = found(recorded(light(paths)))
    assert (views_of(tracks), len(tracks)) == ([(0, 16, None)], 6)
    assert tracks.table.groupby("track_id").x_tissue.agg(np.ptp).min() < 1
    assert "leap ahead at frame 8" in tracks.notes[0]
    assert tracks.field.times_s * 30 == pytest.approx(frames, abs=1.1)


def test_a_clicked_cell_is_followed_in_its_own_view_and_views_with_no_click_are_left_out():
    paths = [scattered(seed, 4) for seed in range(3)]
    clicks = pd.DataFrame([(*paths[0][0, 0], 0), (*paths[2][0, 5], 8)], columns=["x", "y", "frame"])
    tracks = found(recorded(light(np.concatenate(paths))), fps=0.1, seeds=clicks)
    assert views_of(tracks) == [(0, 4, None), (8, 12, None)]
    assert tracks.table.groupby("track_id").frame.agg(list).tolist() == [[0, 1, 2, 3], [8, 9, 10, 11]]


@pytest.mark.parametrize("moving", [10, 18])
def test_the_time_that_the_stage_takes_to_move_is_not_observed_and_the_next_view_is(moving):
    passing = [tissue([(0, 0)], 2 + seed) for seed in range(moving)]
    views = [tissue([(0, 0)] * 50), *passing, tissue([(0, 0)] * 20, 1)]
    field = found(recorded(np.concatenate(views))[:, :100, :100], fps=10).field
    assert (field.lapses, len(field.views)) == (((50, pytest.approx(50 + moving, abs=5), "moving"),), 2)


def test_cells_that_are_left_out_for_being_unlike_the_rest_are_counted_in_a_note():
    paths = scattered(0, 4)
    tracks = found(recorded(light(paths[:, 1:], grey=140) + light(paths[:, :1], (3.5, 3.5))), fps=0.1)
    assert (len(tracks), "in size or brightness: 1 of 8 tracks" in tracks.notes[0]) == (7, True)


def test_a_cell_that_starts_half_out_of_view_is_no_landmark():
    paths = np.array([(120, 70), (221, 35), (221, 105)]) - np.arange(40)[:, None, None] * np.array([0.3, 0])
    tracks = found(recorded(light(paths, radii_px=(12, 12))), Linked(cell_diameter_um=12))
    assert np.ptp(tracks.field.image_to_tissue[:, :, 2], axis=0).max() < 0.5


def test_cells_that_change_over_tissue_that_goes_on_are_no_move_of_the_stage():
    one, other = (
        [band_pass(0.2 * tissue([(0, 0)])[0] + frame) for frame in light(scattered(seed, 2))] for seed in (0, 1)
    )
    assert not is_cut(one, other[0])
    assert is_cut(one, band_pass(0.2 * tissue([(0, 0)], seed=1)[0] + light(scattered(1, 1))[0]))


def test_cells_that_cover_the_few_specks_of_a_bare_floor_are_no_move_of_the_stage():
    specks = np.array([(150, 20), (180, 50), (150, 85), (185, 120), (120, 120)])
    starts = specks - np.outer([110, 80, 130, 100, 70], (1, 0))
    paths = starts + ((np.arange(260) - 150) / 70).clip(0, 1)[:, None, None] * (specks - starts)
    field = found(recorded(light([specks], (1.5, 1.5), 40) + light(paths))).field
    assert (len(field.views), field.lapses) == (1, ())
