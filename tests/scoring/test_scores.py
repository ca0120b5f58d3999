import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from vivotrack import InputError, Tracks
from vivotrack.core.calibration import Calibration
from vivotrack.core.field import FieldOfView
from vivotrack.scoring import score
from vivotrack.scoring.matching import best_pairs

HALF_UM = Calibration(pixel_size_um=(0.5, 0.5), fps=10)


def lanes(count=2, frames=10):
    """Targets 50 px apart, of which number n moves n + 1 px a frame."""
    rows = [(one, frame, (one + 1.0) * frame, 50.0 * one) for one in range(count) for frame in range(frames)]
    return pd.DataFrame(rows, columns=["track_id", "frame", "x", "y"])


def has(scores, **expected):
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_the_truth_scores_full_marks():
    scores = score(lanes(), lanes())
    assert {value for name, value in scores.items() if name.endswith("_pct")} == {100}
    has(scores, rmse_px=0, rmse_um=None, mean_error_px=0, paired_by="id", velocity_unit="px/frame", velocity_r=None)


def test_a_steady_offset():
    scores = score(Tracks(lanes().eval("y = y + 3"), HALF_UM), lanes())
    has(scores, frames_tracked_pct=100, rmse_um=1.5, mean_error_px=3, delta_avg_pct=60, jaccard_pct=60, velocity_bias=0)


def test_a_track_that_strays_and_comes_back():
    tracks = lanes()
    tracks.loc[[4, 5], "y"] += 20
    scores = score(tracks, lanes())
    has(scores, frames_tracked_pct=90, last_frame_tracked_pct=100, all_frames_tracked_pct=50, rmse_px=0, idf1_pct=90)
    has(scores, mean_error_px=40 / 18, jaccard_pct=100 * 16 / 20)


def test_giving_up_does_not_pay():
    scores = score(lanes().query("frame < 4"), lanes())
    has(scores, frames_tracked_pct=40, last_frame_tracked_pct=0, estimated_pct=100 / 3, delta_avg_pct=100 / 3)


def test_a_hidden_point_reported_as_seen():
    truth = lanes(1).eval("visible = frame < 7")
    has(score(lanes(1), truth), delta_avg_pct=100, jaccard_pct=100 * 6 / 9, occlusion_accuracy_pct=100 * 6 / 9)


def test_ids_that_differ_are_paired_by_position():
    has(score(lanes(3).eval("track_id = (track_id + 1) % 3"), lanes(3)), paired_by="position", frames_tracked_pct=100)


def test_seeded_tracks_that_swap_keep_the_blame():
    tracks = lanes()
    tracks.loc[tracks.frame >= 2, "track_id"] ^= 1
    has(score(tracks, lanes()), paired_by="id", frames_tracked_pct=20)
    has(score(tracks, lanes(), pair_by="position"), frames_tracked_pct=80)


def test_frames_without_labels_count_for_nothing():
    has(score(lanes(), lanes().query("frame % 3 == 0")), idf1_pct=100, frames_tracked_pct=100, velocity_bias=0)


def test_tracks_of_unlabelled_targets_are_false_only_if_all_are_labelled():
    has(score(lanes(4), lanes(1)), id_precision_pct=25, id_recall_pct=100)
    has(score(lanes(4), lanes(1), all_labelled=False), idf1_pct=100)


def test_cells_cut_by_the_edge_count_neither_way():
    truth = lanes().eval("whole = frame < 6")
    for tracks in (lanes(), lanes().query("frame < 6")):
        has(score(tracks, truth), idf1_pct=100, frames_tracked_pct=100)


def test_micrometres_meet_pixels_that_are_not_square():
    truth = Tracks(lanes().eval("x = x * 0.5").eval("y = y * 0.25 + 1"), unit="um")
    has(score(Tracks(lanes(), Calibration(pixel_size_um=(0.5, 0.25))), truth), rmse_um=1, rmse_px=4)
    has(score(truth, truth), rmse_um=0, rmse_px=None, delta_avg_pct=None)
    with pytest.raises(InputError, match="--pixel-size"):
        score(lanes(), truth)


def test_scales_that_disagree_are_refused():
    with pytest.raises(InputError, match="right size"):
        score(Tracks(lanes(), HALF_UM), Tracks(lanes(), Calibration(pixel_size_um=(1, 1))))


def test_a_gate_in_micrometres_needs_a_scale():
    with pytest.raises(InputError, match="no scale"):
        score(lanes(), lanes(), gate_um=3)


def test_velocities_a_tenth_too_high():
    scores = score(Tracks(lanes(3).eval("x = x * 1.1"), HALF_UM), lanes(3))
    has(
        scores,
        velocity_unit="um/s",
        velocity_bias=1,
        velocity_lower_limit=0.02,
        velocity_upper_limit=1.98,
        velocity_r=1,
    )


def test_no_tracks_score_nothing_and_no_truth_is_refused():
    has(score(lanes(0), lanes()), idf1_pct=0, frames_tracked_pct=0, rmse_px=None, velocity_bias=None)
    with pytest.raises(InputError, match="no visible target"):
        score(lanes(), lanes(0))


def test_the_inputs_are_left_alone():
    tracks, truth = Tracks(lanes(), HALF_UM), Tracks(lanes(), unit="um")
    score(tracks, truth)
    assert tracks.table.equals(Tracks(lanes(), HALF_UM).table)
    assert truth.table.equals(Tracks(lanes()).table)


@given(st.integers(0, 2**32))
def test_idf1_agrees_with_motmetrics(seed):
    motmetrics = pytest.importorskip("motmetrics")
    rng = np.random.default_rng(seed)
    truth = lanes(4, 8).eval("y = y / 8")
    tracks = truth.assign(x=truth.x + rng.normal(0, 4, 32), track_id=truth.track_id * 3 + rng.integers(0, 4, 32))
    tracks = tracks.sample(26, random_state=rng).drop_duplicates(["track_id", "frame"])
    events = motmetrics.MOTAccumulator(auto_id=True)
    for frame, real in truth.groupby("frame"):
        found = tracks[tracks.frame == frame]
        gaps = np.linalg.norm(real[["x", "y"]].to_numpy()[:, None] - found[["x", "y"]].to_numpy(), axis=-1)
        events.update(real.track_id, found.track_id, np.where(gaps < 8, gaps, np.nan))
    idf1, precision, recall = 100 * motmetrics.metrics.create().compute(events, metrics=["idf1", "idp", "idr"]).iloc[0]
    has(score(tracks, truth), idf1_pct=idf1, id_precision_pct=precision, id_recall_pct=recall)


def test_in_space_only_what_both_eyes_see_counts():
    truth = lanes().assign(x_mm=0.0, y_mm=0.0, z_mm=60.0, visible_right=True)
    tracks = truth.assign(x_mm=3.0, z_mm=64.0)
    truth.loc[[1, 2], "visible_right"] = False  # of 18 labels 16 are left, and these two are claimed wrongly
    tracks.loc[3, "z_mm"] = np.nan
    scores = score(tracks, truth, thresholds_mm=[4, 6])
    has(scores, mean_error_mm=5, estimated_3d_pct=100 * 15 / 16, delta_avg_3d_pct=50 * 15 / 16)
    has(scores, jaccard_3d_pct=50 * 15 / 18, delta_avg_pct=100)
    assert "mean_error_mm" not in score(tracks, lanes())


def test_a_resized_frame_counts_its_two_axes_apart():
    field = FieldOfView(1024, 256, 10)
    across, down = (Tracks(lanes().eval(f"{axis} = {axis} + 3"), field=field) for axis in "xy")
    has(score(across, lanes(), resize_px=256), delta_avg_pct=100)
    has(score(down, lanes(), resize_px=256), delta_avg_pct=60)


@given(st.dictionaries(st.tuples(st.integers(0, 5), st.integers(0, 5)), st.integers(1, 9), min_size=1))
def test_the_sparse_pairing_is_worth_as_much_as_the_dense_one(entries):
    worth = pd.Series(entries)
    dense, pairs = worth.unstack(fill_value=0).to_numpy(), best_pairs(worth)
    assert len(set(pairs.values())) == len(pairs)
    assert sum(entries[pair] for pair in pairs.items()) == dense[linear_sum_assignment(dense, maximize=True)].sum()


def test_memory_grows_with_the_rows_and_not_with_the_pairs_of_tracks():
    truth = lanes(3000, 2)
    tracemalloc.start()
    scores = score(truth, truth, pair_by="position")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores["idf1_pct"] == 100
    assert peak_bytes < 3000**2
