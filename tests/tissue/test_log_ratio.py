"""The matcher of Karim et al., its statistics, and STAR."""

import os
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.diagnostic import lilliefors as their_lilliefors

from vivotrack import InputError, Region, open_video, track_tissue
from vivotrack.synthetic.fields import bump, texture
from vivotrack.tissue.log_ratio import LogRatio
from vivotrack.tissue.log_ratio.features import Features
from vivotrack.tissue.log_ratio.hypothesis_tests import jarque_bera, lilliefors, t_test
from vivotrack.tissue.log_ratio.matching import Matcher, distance_weights, log_ratio_difference
from vivotrack.tissue.log_ratio.star import star_keypoints

STEP_PX = (2, 1)
CONTRIB_STAR = """
import sys, cv2, numpy as np
if not hasattr(cv2, "xfeatures2d"):
    sys.exit(5)
found = cv2.xfeatures2d.StarDetector_create(int(sys.argv[2]), 10).detect(np.load(sys.argv[1]))
np.save(sys.argv[1], [(*keypoint.pt, keypoint.response) for keypoint in found])
"""


def surface(seed=0, shape=(200, 260)):
    rng = np.random.default_rng(seed)
    return np.clip(120 + 20 * texture(rng, shape, 2.5) + 15 * texture(rng, shape, 7), 0, 255).astype(np.uint8)


def gliding(count=8):
    """Frames whose content moves by STEP_PX in each, under noise."""
    rng, whole = np.random.default_rng(1), surface()
    views = [whole[30 - STEP_PX[1] * t :, 40 - STEP_PX[0] * t :][:150, :200] for t in range(count)]
    return np.clip(views + rng.normal(0, 2, (count, 150, 200)), 0, 255).astype(np.uint8)


def errors_px(table):
    start = table.groupby("track_id")[["frame", "x", "y"]].transform("first")
    moved = table[["x", "y"]] - start[["x", "y"]]
    return np.linalg.norm(moved - np.outer(table.frame - start.frame, STEP_PX), axis=1)


def samples(count):
    """Rows that range from normal to heavy-tailed and skewed."""
    rng = np.random.default_rng(count)
    rows = [rng.normal(0.1, 1, (30, count)), rng.standard_t(2, (30, count)), rng.exponential(1, (30, count)) - 1]
    return np.concatenate(rows).astype(np.float32)


@pytest.mark.parametrize("count", [8, 33, 64, 100])
class TestStatistics:
    def test_the_paired_t_test_agrees_with_scipy(self, count):
        first, second = samples(count), samples(count)[::-1]
        assert t_test(first - second) == pytest.approx(stats.ttest_rel(first, second, axis=1).pvalue, abs=1e-5)

    def test_jarque_bera_agrees_with_scipy(self, count):
        rows = samples(count)
        assert jarque_bera(rows) == pytest.approx(stats.jarque_bera(rows.astype(float), axis=1).pvalue, abs=1e-5)

    def test_lilliefors_agrees_with_statsmodels(self, count):
        rows = samples(count)
        theirs = np.array([their_lilliefors(row.astype(float), pvalmethod="approx")[1] for row in rows])
        ours = lilliefors(rows)
        assert (ours < 0.1).sum() > 10
        assert ours[ours < 0.1] == pytest.approx(theirs[ours < 0.1], rel=1e-3)
        assert (theirs[ours >= 0.1] > 0.09).all()


def test_equal_descriptors_pass_every_test_and_a_constant_gap_fails_the_t_test():
    rows = np.float32([[0] * 64, [0.1] * 64])
    assert list(t_test(rows)) == [1, 0]
    assert min(lilliefors(rows).min(), jarque_bera(rows).min()) > 0.1


@pytest.mark.parametrize(("rule", "winner"), [("dw", 1), ("thd", 3)])
def test_the_winners_of_the_papers_table_2(rule, winner):
    acceptable = np.array([0.296, 0.295, 0.432, 0.364, 1, 1, 1])  # the last three are not given, and cannot matter
    distances_px = np.array([0, 11.40, 15.65, 18.35, 26, 29.61, 40.80])
    assert (acceptable * distance_weights(distances_px, LogRatio(distance_rule=rule))).argmax() + 1 == winner


def test_the_weights_of_equation_5():
    distances_px = np.array([0, 4.5, 12.25, 20, 50])
    assert list(distance_weights(distances_px, LogRatio())) == [1, 1, 0.5, 0, 0]
    assert list(distance_weights(distances_px, LogRatio(distance_rule="none"))) == [1] * 5


def test_the_t_test_rejects_other_places_only_because_the_pairs_are_ordered():
    own = Features(surface(), 255, LogRatio()).descriptors
    others = np.roll(own, 50, axis=0)
    assert (t_test(log_ratio_difference(own, others)) < 0.05).mean() > 0.95
    assert (t_test(own - others) < 0.05).mean() < 0.5


def test_a_descriptor_does_not_change_with_the_brightness_of_the_light():
    bright, dim = (Features(surface() * np.float32(light), 255, LogRatio()) for light in (1, 0.5))
    assert dim.describe(bright.places) == pytest.approx(bright.descriptors, abs=0.005)


def test_star_finds_bright_and_dark_spots_even_by_the_edge_but_not_a_line():
    y, x = np.mgrid[:120, :160]
    spots = 80 * bump(np.hypot(x - 14, y - 30), 4) - 80 * bump(np.hypot(x - 100, y - 40), 4)
    places, responses = star_keypoints((120 + spots + 80 * bump(y - 95, 3)).astype(np.uint8), 20, 16)
    assert places.tolist() == [[14, 30], [100, 40]]
    assert list(np.sign(responses)) == [1, -1]


@pytest.mark.parametrize("size", [16, 45])
def test_star_gives_the_keypoints_of_opencv_contrib(size, tmp_path):
    grey, exchange = surface(shape=(400, 500)), tmp_path / "exchange.npy"
    np.save(exchange, grey)
    python = os.environ.get("VIVOTRACK_PEER_PYTHON", sys.executable)
    status = subprocess.run([python, "-c", CONTRIB_STAR, exchange, str(size)]).returncode
    if status == 5:
        pytest.skip("set VIVOTRACK_PEER_PYTHON to an interpreter that has opencv-contrib")
    assert status == 0

    def inner(keypoints):  # OpenCV leaves out a border
        return {(x, y): response for x, y, response in keypoints if 120 <= x < 380 and 120 <= y < 280}

    theirs, ours = inner(np.load(exchange)), inner(np.column_stack(star_keypoints(grey, 10, size)))
    assert len(theirs) > 100
    assert ours.keys() == theirs.keys()
    # OpenCV gives a dark spot's response as the threshold
    assert all(theirs[place] == pytest.approx(response, abs=1e-3) for place, response in ours.items() if response > 0)


@pytest.mark.parametrize(
    ("matching", "threshold", "accepted"),
    [("thres", 0.6, [1, 2, 3]), ("dr", 0.6, [3]), ("dr", 0.4, []), ("nnt", 0.6, [1]), ("nnt", 0.3, []),
     ("nndr", 0.9, [1]), ("nndr", 0.6, [])],
)  # fmt: skip
def test_what_each_baseline_accepts(matching, threshold, accepted):
    def features(gaps):
        """Keypoints at these distances from the descriptor (1, 0), of which the first three are near."""
        angles = 2 * np.arcsin(np.array(gaps) / 2)
        return SimpleNamespace(
            places=np.zeros((len(gaps), 2)),
            descriptors=np.column_stack([np.cos(angles), np.sin(angles)]),
            nearest=lambda points, count: (np.zeros((1, 3)), np.arange(3)[None]),
        )

    matcher = Matcher(LogRatio(matching=matching, match_threshold=threshold), features([0]), np.array([0]))
    assert list(matcher.step(features([1.2, 0.4, 0.5, 0.2])).keypoints) == accepted


def test_the_normality_setting_decides_how_many_candidates_pass():
    video = open_video(gliding(4))
    share = {
        normality: track_tissue(video, method=LogRatio(normality=normality, near_level=0.1)).table.matched.mean()
        for normality in ("lilliefors", "jarque-bera", "both", "either")
    }
    assert share["both"] < min(share["lilliefors"], share["jarque-bera"])
    assert share["either"] > max(share["lilliefors"], share["jarque-bera"])


@pytest.mark.parametrize("renew", [False, True])
def test_keypoints_are_chosen_and_followed(renew):
    table = track_tissue(open_video(gliding()), method=LogRatio(points=80, renew=renew)).table
    assert table.track_id.nunique() == 80
    assert (errors_px(table) < 2).mean() > 0.85
    assert (errors_px(table)[table.visible] < 4).mean() > 0.99


def test_seeds_that_are_no_keypoints_are_followed_from_any_frame_whatever_the_other_seeds():
    video, seeds = open_video(gliding()), [(50.3, 60.4, 0), (120.5, 40.5, 0), (90.4, 100.3, 3)]
    table = track_tissue(video, seeds, "log-ratio").table
    assert table.groupby("track_id")[["x", "y", "frame"]].first().to_numpy() == pytest.approx(np.array(seeds))
    assert errors_px(table).max() < 1.5
    alone = track_tissue(video, seeds[1:2], "log-ratio").table
    assert np.array_equal(alone[["x", "y"]], table.loc[table.track_id == 1, ["x", "y"]])


def test_points_are_not_seen_on_other_tissue():
    frames = np.stack([surface(0), surface(1), surface(2)])
    table = track_tissue(open_video(frames), method="log-ratio").table
    assert table[table.frame > 0].visible.mean() < 0.01


def test_chosen_points_lie_in_the_region_and_clear_of_a_black_surround():
    view = surface() * cv2.circle(np.zeros((200, 260), np.uint8), (130, 100), 90, 1, -1)
    table = track_tissue(open_video(view[None]), method="log-ratio", region=Region.rectangle(0, 0, 130, 200)).table
    assert len(table) > 20
    assert table.x.max() < 130
    assert np.hypot(table.x - 130, table.y - 100).max() < 75


def test_bare_tissue_gives_no_tracks_and_says_why():
    tracks = track_tissue(open_video(np.full((2, 60, 80), 100, np.uint8)), method="log-ratio")
    assert len(tracks) == 0
    assert "No keypoints" in tracks.notes[0]


def test_a_cutoff_beyond_the_reach_is_refused():
    with pytest.raises(InputError, match="less than reach_px"):
        LogRatio(cutoff_px=30)
