"""The default tissue tracker on whole videos. What every tracker promises is in test_contract.py."""

from functools import cache

import cv2
import numpy as np
import pandas as pd
import pytest

from vivotrack import InputError, Region, measure_tissue, open_video, track_tissue
from vivotrack.synthetic import Airway, Organ
from vivotrack.tissue.anchored import Anchored, passes

WIDTH, HEIGHT = 240, 180
POINTS = np.array([(x, y) for y in (50.0, 90.0, 130.0) for x in (60.0, 120.0, 180.0)])


@cache
def still(seed=0):
    """Tissue three frames wide and two high."""
    return next(Organ(seed=seed, frames=1, size=(3 * WIDTH, 2 * HEIGHT), glints=False).frames())


def seen_from(x, y=0.0, turn_deg=0.0, seed=0):
    """A frame of the still with the camera moved, and where POINTS of the unmoved frame lie in it."""
    move = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), turn_deg, 1)
    move[:, 2] -= move[:, :2] @ (x + 40, y + 60)
    return cv2.warpAffine(still(seed), move, (WIDTH, HEIGHT)), (POINTS + np.array([40, 60])) @ move[:, :2].T + move[
        :, 2
    ]


def pan(count, step=(1.3, 0.4)):
    frames, places = zip(*(seen_from(t * step[0], t * step[1]) for t in range(count)), strict=True)
    return np.stack(frames), np.stack(places)


def follow(frames, seeds=POINTS):
    """Positions `(T, N, 2)`, then visibility and confidence `(T, N)`."""
    table = track_tissue(open_video(np.asarray(frames)), seeds).to_dataframe().sort_values(["frame", "track_id"])
    shape = (len(frames), len(seeds))
    return table[["x", "y"]].to_numpy().reshape(*shape, 2), *(
        table[name].to_numpy().reshape(shape) for name in ("visible", "confidence")
    )


def errors_px(found, places):
    return np.linalg.norm(found - places, axis=-1)


@pytest.fixture(scope="module")
def surgery():
    scene = Organ(seed=1, frames=70, size=(320, 240), points=60, instrument=True, smoke=True)
    truth = scene.truth()
    found = track_tissue(scene.video(), truth[truth.frame == 0]).to_dataframe()
    rows = truth.merge(found, on=["track_id", "frame"], suffixes=("_true", ""))
    return rows.assign(error_px=np.hypot(rows.x - rows.x_true, rows.y - rows.y_true))


def test_points_stay_on_beating_tissue_through_smoke_and_an_instrument(surgery):
    assert (surgery.error_px[surgery.visible_true] < 1).mean() > 0.9
    assert surgery.error_px[~surgery.visible_true].median() < 3


def test_covered_points_are_flagged_and_the_rest_are_not(surgery):
    assert surgery.visible[~surgery.visible_true].mean() < 0.1
    assert surgery.visible[surgery.visible_true].mean() > 0.9


def test_confidence_does_not_overstate_the_chance_of_being_in_sight_and_within_a_pixel(surgery):
    rows = surgery.assign(is_right=surgery.visible_true & (surgery.error_px < 1))
    bins = rows.groupby(pd.cut(rows.confidence, [-1, 0.2, 0.9, 1]), observed=False)
    shares = bins[["is_right", "confidence"]].mean()
    assert bins.size().min() > 20
    assert shares.is_right.is_monotonic_increasing
    assert (shares.is_right > shares.confidence - 0.05).all()
    assert shares.is_right.iloc[0] < 0.2 < 0.9 < shares.confidence.iloc[-1]


def test_an_airway_is_followed_by_its_shading():
    scene = Airway(seed=5, frames=50, size=(280, 280), points=30, advance=0.3)
    truth = scene.truth()
    found = track_tissue(scene.video(), truth[truth.frame == 0]).table
    assert np.hypot(found.x - truth.x, found.y - truth.y)[truth.visible].median() < 2.5
    assert found.visible[truth.visible].mean() > 0.7


def test_a_cut_is_named_and_a_jolt_is_not():
    frames = pan(10)[0]
    cut = track_tissue(open_video(np.stack([*frames, *(seen_from(t, seed=1)[0] for t in range(30))]), fps=25))
    assert "cuts to another scene at frame 10" in cut.notes[0]
    assert "cuts to another scene at frame 10" in measure_tissue(cut).summary()["not_measured"]["displacement_px"]
    assert not track_tissue(open_video(np.stack([*frames, *[seen_from(50, 20)[0]] * 30]), fps=25)).notes


def test_points_follow_a_loop_that_is_shoved_across_other_tissue():
    loop = cv2.GaussianBlur(seen_from(0, seed=1)[0], (0, 0), 2)
    mask = cv2.ellipse(np.zeros((HEIGHT, WIDTH), np.uint8), (60, 90), (35, 60), 0, 0, 360, 1, cv2.FILLED) > 0
    shifts = [0, 0, 0, 3, 10, 20, 32, 46, 60, 74, 86, 95, 100, 100]
    frames = [np.where(np.roll(mask, s, 1)[..., None], np.roll(loop, s, 1), seen_from(0)[0]) for s in shifts]
    found, visible, _ = follow(frames, [(55, 75), (65, 110)])
    assert errors_px(found[-1], [(155, 75), (165, 110)]).max() < 2
    assert visible[-1].all()


def test_points_are_hidden_while_the_view_is_away_and_found_when_it_returns():
    frames, places = zip(*(seen_from(x) for x in [*range(0, 400, 10), *range(400, -1, -10), 0, 0]), strict=True)
    found, visible, _ = follow(frames)
    assert not visible[np.array(places)[..., 0] < -2].any()
    assert visible[-1].all()
    assert errors_px(found[-1], places[-1]).max() < 0.5


def test_points_are_found_again_after_a_cut_to_another_scene():
    back, places = seen_from(25, -15, turn_deg=20)
    found, visible, _ = follow([*pan(10)[0], *(seen_from(3 * t, seed=1)[0] for t in range(20)), *[back] * 40])
    assert not visible[10:30].any()
    assert visible[-1].all()
    assert errors_px(found[-1], places).max() < 0.5


@pytest.mark.parametrize("grey", [0, 128, 255])
@pytest.mark.parametrize("blank", [slice(0, 3), slice(5, 9)], ids=["start", "middle"])
def test_tracking_resumes_after_blank_frames(blank, grey):
    frames, places = pan(14)
    frames[blank] = grey
    found, visible, confidence = follow(frames, places[0 if blank.start else blank.stop])
    assert not visible[blank].any()
    assert not confidence[blank].any()
    assert visible[-1].all()
    assert errors_px(found[-1], places[-1]).max() < 0.5


def test_repeated_frames_a_hot_pixel_and_a_timer_do_no_harm():
    frames, places = (np.repeat(each, 2, axis=0) for each in pan(12))
    frames = frames[..., 1].astype(np.uint16) * 16
    for number, frame in enumerate(frames):
        frame[90, 118] = 65535
        frame[cv2.putText(np.zeros_like(frame, np.uint8), f"00:{number:02}", (20, 30), 0, 0.6, 255) > 99] = 4095
    found, visible, _ = follow(frames)
    assert errors_px(found, places).max() < 0.7
    assert visible.all()


def test_a_large_frame_is_answered_in_its_own_pixels():
    frames, places = pan(6)
    large = [cv2.resize(frame, None, fx=7, fy=7, interpolation=cv2.INTER_CUBIC)[:-3, :-1] for frame in frames]
    assert errors_px(follow(large, 7 * POINTS + 3)[0], 7 * places + 3).max() < 1.5


def test_seeds_in_later_frames_are_tracked_both_ways(monkeypatch):
    monkeypatch.setattr(passes, "_CHUNK_FRAMES", 4)
    frames, places = pan(12)
    seeds = [(*places[frame, point], frame) for point, frame in enumerate([11, 0, 5, 5, 8])]
    found, visible, _ = follow(frames, seeds)
    assert errors_px(found, places[:, :5]).max() < 0.5
    assert visible.all()
    assert all(tuple(found[frame, point]) == (x, y) for point, (x, y, frame) in enumerate(seeds))


def test_the_result_does_not_depend_on_the_number_of_threads():
    frames, threads, results = pan(10)[0], cv2.getNumThreads(), []
    for count in (1, 3):
        cv2.setNumThreads(count)
        results.append(follow(frames)[0])
    cv2.setNumThreads(threads)
    assert np.array_equal(*results)


def endoscope(surround):
    """A round picture with lettering beside it and on it, and the mask of its clear tissue."""
    tissue = cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (120, 90), 95, 1, cv2.FILLED) > 0
    noise = np.random.default_rng(0).integers(0, 3, (HEIGHT, WIDTH, 1), np.uint8)
    frame = np.where(tissue[..., None], seen_from(0)[0], surround + noise)
    for x, y in [(2, 14), (90, 120)]:
        cv2.putText(frame, "REC 1", (x, y), 0, 0.5, (255, 255, 255), 1)
        tissue[y - 12 : y + 2, x : x + 40] = False
    return open_video(np.stack([frame] * 2)), tissue


def first_points(tracks):
    return tracks.table.query("frame == 0")[["x", "y"]].to_numpy()


@pytest.mark.parametrize("surround", [0, 16])
def test_chosen_points_are_spread_over_tissue_and_clear_of_surround_and_lettering(surround):
    video, tissue = endoscope(surround)
    x, y = first_points(track_tissue(video)).astype(int).T
    assert tissue[y, x].all()
    assert np.histogram2d(x, y, 2, [(0, WIDTH), (0, HEIGHT)])[0].min() > 10


def test_chosen_points_lie_in_the_region():
    region = Region.polygon([(60, 30), (170, 40), (100, 90)])
    points = first_points(track_tissue(endoscope(0)[0], region=region))
    assert len(points) > 10
    assert region.contains(points).all()


def test_a_grid_fills_its_region():
    tracks = track_tissue(endoscope(0)[0], method=Anchored(grid_spacing_px=20), region=Region.rectangle(80, 40, 60, 40))
    assert first_points(tracks).tolist() == [[x, y] for y in (49.5, 69.5) for x in (89.5, 109.5, 129.5)]


def test_a_grid_leaves_out_the_surround():
    points = first_points(track_tissue(endoscope(0)[0], method=Anchored(grid_spacing_px=12)))
    assert 85 < np.linalg.norm(points - (120, 90), axis=1).max() < 95


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        (lambda: np.zeros((3, 80, 80), np.uint8), {}, "blank"),
        (lambda: pan(2)[0], {"method": Anchored(grid_spacing_px=1)}, "past the limit"),
        (lambda: endoscope(0)[0].frame(0).pixels[None], {"region": Region.rectangle(0, 160, 15, 15)}, "no tissue"),
    ],
)
def test_having_nowhere_to_put_points_is_explained(frames, options, cause):
    with pytest.raises(InputError, match=cause):
        track_tissue(open_video(frames()), **options)


def test_points_on_a_real_heart_return_when_the_clip_is_played_back(shared):
    frames = [frame.pixels for frame in open_video(shared / "footage" / "heart.mp4").frames(0, 40)]
    seeds = POINTS + np.array([110, 60])
    there = follow(frames, seeds)[0][-1]
    assert np.median(errors_px(there, seeds)) > 3
    assert np.median(errors_px(follow(frames[::-1], there)[0][-1], seeds)) < 1
