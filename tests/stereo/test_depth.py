import cv2
import numpy as np
import pytest

from vivotrack import InputError, open_video, track_tissue, write_video
from vivotrack.core.stereo import StereoCalibration
from vivotrack.tissue.anchored import Anchored
from vivotrack.tissue.stereo import track_stereo
from vivotrack.tissue.stereo.live import StereoTracker
from vivotrack.video.eyes import recognised_layout, split_eyes

XYZ = ["x_mm", "y_mm", "z_mm"]


def tracked(pair, **changes):
    given = vars(pair) | changes
    left, right = (open_video(given[eye], fps=25) for eye in ("left", "right"))
    return track_stereo(left, right, given["calibration"], given["seeds"]).to_dataframe()


def distances(table, truth, columns=XYZ):
    return np.linalg.norm(table[columns] - truth[columns], axis=1)


def changed(calibration, **parts):
    return StereoCalibration(**calibration.model_dump() | parts)


def test_points_are_placed_in_space_and_in_the_right_eye(pair):
    table, truth = tracked(pair), pair.truth
    both = truth.visible & truth.visible_right
    assert np.median(distances(table, truth)[both]) < 0.3
    assert np.quantile(distances(table, truth, ["x_right", "y_right"])[both], 0.9) < 0.6
    assert table.visible_right[both].mean() > 0.95
    assert ((table.z_mm - truth.z_mm).abs() < 2 * table.z_sd_mm)[both].mean() > 0.85
    assert table.z_sd_mm[both].median() < 0.6


def test_an_instrument_over_one_eye_or_both_lends_no_point_its_depth(pair_with_instrument):
    table, truth = tracked(pair_with_instrument), pair_with_instrument.truth
    right_only = truth.visible & ~truth.visible_right
    assert right_only.sum() > 20
    assert table.visible_right[right_only].mean() < 0.25
    covered = ~truth.visible | ~truth.visible_right
    assert (table.z_mm - truth.z_mm)[covered].abs().quantile(0.95) < 4  # the instrument is 24 mm nearer
    assert table.z_sd_mm[covered].median() > table.z_sd_mm[~covered].median()


def test_a_blank_right_eye_is_not_seen_and_depth_comes_back(pair):
    right = pair.right.copy()
    right[4:7] = 0
    table = tracked(pair, right=right)
    blank = table.frame.between(4, 6)
    assert not table.visible_right[blank].any()
    assert table.z_sd_mm[blank].median() > 2 * table.z_sd_mm[~blank].median()
    assert np.median(distances(table, pair.truth)[table.frame == 8]) < 0.3


def test_a_lens_distortion_is_undone(pair):
    lens, matrix = (-0.2, 0.05, 0, 0, 0), np.array(pair.calibration.right_matrix)
    pixels = np.indices((240, 320), np.float32)[::-1].reshape(2, -1).T.copy()
    places = cv2.undistortPoints(pixels[:, None], matrix, np.array(lens), P=matrix).reshape(240, 320, 2)
    right = np.stack([cv2.remap(frame, places, None, cv2.INTER_CUBIC) for frame in pair.right])
    table = tracked(pair, right=right, calibration=changed(pair.calibration, right_distortion=lens))
    assert np.median(distances(table, pair.truth)) < 0.3


def test_a_rectified_pair_with_no_calibration_gives_disparity(pair):
    table = tracked(pair, left=pair.left[:3, :, :-20], right=pair.left[:3, :, 20:], calibration=None, seeds=[(150, 90)])
    assert "z_mm" not in table
    assert np.allclose(table.disparity_px, 20, atol=0.05)
    assert np.allclose(table.x - table.x_right, table.disparity_px)


def test_outlines_get_their_depth_whole_and_live(pair):
    corners = [(100, 80), (220, 70), (200, 170), (120, 160)]
    real = pair.scene.truth(corners).query("frame == 11")[XYZ]
    left, right = open_video(pair.left), open_video(pair.right)
    outlines = track_stereo(left, right, pair.calibration, [(50, 50)], Anchored(outlines=[corners])).outlines
    assert np.allclose(outlines.query("frame == 11")[XYZ], real, atol=1)
    tracker = StereoTracker(pair.calibration)
    outline_id = tracker.add_outline(corners)
    states = [tracker.step(*eyes) for eyes in zip(pair.left, pair.right, strict=True)]
    assert np.allclose(states[-1].outlines_mm[outline_id], real, atol=1)
    tracker.remove_outline(outline_id)
    assert tracker.step(pair.left[-1], pair.right[-1]).outlines_mm == {}


def test_frames_that_are_shrunk_to_be_matched(pair):
    left, right = (np.stack([cv2.pyrUp(frame) for frame in eye[:2]]) for eye in (pair.left, pair.right))
    doubled = {name: np.diag([2, 2, 1]) @ getattr(pair.calibration, name) for name in ("left_matrix", "right_matrix")}
    calibration, points = changed(pair.calibration, size=None, **doubled), 2 * pair.seeds[["x", "y"]]
    truth = pair.truth.query("frame == 1")[XYZ].to_numpy()
    table = tracked(pair, left=left, right=right, calibration=calibration, seeds=points)
    assert np.median(np.linalg.norm(table.query("frame == 1")[XYZ] - truth, axis=1)) < 0.4
    tracker = StereoTracker(calibration)
    tracker.add(points)
    _, state = (tracker.step(*eyes) for eyes in zip(left, right, strict=True))
    assert np.median(np.linalg.norm(state.positions_mm - truth, axis=1)) < 0.4


def test_sixteen_bit_grey(pair):
    left, right = (40 * eye[:3, ..., 1].astype(np.uint16) for eye in (pair.left, pair.right))
    truth = pair.truth[pair.truth.frame < 3].reset_index(drop=True)
    assert np.median(distances(tracked(pair, left=left, right=right), truth)) < 0.4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda pair: {"left": pair.right, "right": pair.left}, "swapped"),
        (lambda pair: {"right": pair.left}, "same picture"),
        (lambda pair: {"right": np.roll(pair.right, 4, axis=1)}, "rows do not line up, but lie [34]"),
        (lambda pair: {"calibration": None}, "rows do not line up.*--calibration"),
        (lambda pair: {"right": pair.right[:, ::-1]}, "too little in common"),
        (lambda pair: {"right": pair.right[:-1]}, "12 frames and the right 11"),
        (lambda pair: {"right": pair.right[:, :-2]}, "the right 320x238"),
        (lambda pair: {"calibration": changed(pair.calibration, size=(640, 480))}, "frames of 640x480"),
        (lambda pair: {"calibration": {"M1": 1}}, "not a calibration"),
    ],
)
def test_a_pair_that_does_not_fit_is_refused(pair, change, message):
    with pytest.raises(InputError, match=message):
        tracked(pair, **change(pair))


@pytest.fixture
def robot(pair, tmp_path):
    """Flat tissue at 64 mm, seen with level rows and principal points 30 px apart. Swapped, it would lie at 32 mm."""
    left, right = ([[256, 0, centre], [0, 256, 120], [0, 0, 1]] for centre in (140, 170))
    calibration = StereoCalibration(left_matrix=left, right_matrix=right, translation_mm=(-5, 0, 0))

    def depth_mm(names, is_swapped=False, **options):
        eyes = [pair.left[:2, :, 10:], pair.left[:2, :, :-10]][:: 1 - 2 * is_swapped]
        for name, eye in zip(names, eyes, strict=True):
            write_video(tmp_path / f"{name}.mp4", eye, 25)
        videos = (open_video(tmp_path / f"{name}.mp4") for name in names)
        return track_stereo(*videos, calibration, [(150, 120)], **options).table.z_mm.mean()

    return depth_mm


def test_eyes_that_fit_both_ways_are_told_apart_by_their_names_or_the_distance(robot):
    assert robot(["camL", "camR"]) == robot("ab", distance_mm=55) == pytest.approx(64, abs=1)
    with pytest.raises(InputError, match="by their names, the eyes are swapped"):
        robot(["right", "left"], is_swapped=True)
    with pytest.raises(InputError, match="at 32 mm, and the other way round at 64 mm: give --distance"):
        robot("ab", is_swapped=True)
    with pytest.raises(InputError, match="at 32 mm and not 55, so the eyes are swapped"):
        robot("ab", is_swapped=True, distance_mm=55)


def test_the_uncertainty_takes_in_folds_that_are_finer_than_the_surface(pair):
    rows, columns = np.indices((240, 320), np.float32)
    disparities = 20 + 2 * np.abs(np.sin(rows / 9))
    left = pair.left[[0, 0, 0]]
    right = np.stack([cv2.remap(frame, columns + disparities, rows, cv2.INTER_CUBIC) for frame in left])
    matrix = pair.calibration.left_matrix
    calibration = StereoCalibration(left_matrix=matrix, right_matrix=matrix, translation_mm=(-5, 0, 0))
    table = tracked(pair, left=left, right=right, calibration=calibration).query("visible_right")
    errors_mm = table.z_mm - 5 * matrix[0][0] / (20 + 2 * np.abs(np.sin(table.y / 9)))
    assert (errors_mm.abs() < 2 * table.z_sd_mm).mean() > 0.9


def test_a_calibration_that_states_no_size_is_held_against_the_frames(pair):
    halved = {eye: getattr(pair, eye)[:, ::2, ::2] for eye in ("left", "right")}
    with pytest.raises(InputError, match="each eye is 160x120"):
        tracked(pair, **halved, calibration=changed(pair.calibration, size=None), seeds=[(50, 50)])


@pytest.mark.parametrize(("layout", "axis"), [("side-by-side", 2), ("stacked", 1)])
def test_both_eyes_in_one_picture_are_recognised(pair, layout, axis):
    video = open_video(np.concatenate([pair.left, pair.right], axis))
    with pytest.raises(InputError, match=f"two eyes, {layout}"):
        track_tissue(video)
    assert np.array_equal(split_eyes(video)[1].frame(3).pixels, pair.right[3])
    assert len(track_tissue(video, [(50, 50)], single=True)) == 1


def test_one_picture_is_not_taken_for_two(pair, pair_with_instrument):
    squares = (np.indices((240, 320)) // 10).sum(axis=0) % 2 * 200
    pictures = pair.left[0], pair_with_instrument.right[-1]
    for picture in (*pictures, squares.astype(np.uint8), np.zeros((240, 320), np.uint8)):
        assert recognised_layout(open_video(picture[None])) is None


def test_live_steps_give_places_and_velocities(pair):
    tracker, truth = StereoTracker(pair.calibration), pair.truth[XYZ].to_numpy().reshape(40, 12, 3)
    tracker.add(pair.seeds[["x", "y"]])
    states = [tracker.step(pair.left[n], pair.right[n], time_s=100 + n / 25) for n in range(12)]
    assert np.median(np.linalg.norm(states[-1].positions_mm - truth[:, -1], axis=1)) < 0.3
    assert np.isnan(states[0].velocities_mm_s).all()
    found, real = np.stack([state.velocities_mm_s for state in states[1:]], axis=1), 25 * np.diff(truth, axis=1)
    assert np.median(np.linalg.norm(found - real, axis=2)) < 0.3 * np.median(np.linalg.norm(real, axis=2))


def test_live_points_come_and_go(pair):
    tracker, truth = StereoTracker(pair.calibration), pair.truth.set_index(["track_id", "frame"])
    first = tracker.add(pair.seeds[["x", "y"]][:2])
    assert np.isnan(tracker.step(0 * pair.left[0], 0 * pair.right[0]).positions_mm).all()
    tracker.step(pair.left[0], pair.right[0])
    (late,) = tracker.add(truth.loc[(5, 0), ["x", "y"]])
    tracker.remove(first[0])
    state = tracker.step(pair.left[1], pair.right[1])
    assert state.ids.tolist() == [first[1], late]
    assert np.allclose(state.positions_mm, truth.loc[[(1, 1), (5, 1)], XYZ].astype(float), atol=1)
    assert np.isnan(state.velocities_mm_s).all()
    tracker.remove(state.ids)
    assert tracker.step(pair.left[2], pair.right[2]).positions_mm.shape == (0, 3)


def test_live_input_is_checked(pair):
    tracker = StereoTracker(pair.calibration)
    tracker.step(pair.left[0], pair.right[0], time_s=1)
    with pytest.raises(InputError, match="two that are alike"):
        tracker.step(pair.left[1], pair.right[1, 1:])
    with pytest.raises(InputError, match="time"):
        tracker.step(pair.left[1], pair.right[1], time_s=1)
    with pytest.raises(InputError, match="swapped"):
        StereoTracker(pair.calibration).step(pair.right[0], pair.left[0])


def test_real_eyes_are_told_apart_where_the_geometry_fits_both_ways(shared):
    left, right = split_eyes(open_video(shared / "footage/stereo/surgt.mp4", frames=(0, 2)))
    calibration = shared / "footage/stereo/surgt-calibration.yaml"
    table = track_stereo(left, right, calibration, [(1000, 550)]).table
    assert table.visible_right.all()
    assert table.z_mm.between(50, 80).all()
    with pytest.raises(InputError, match="swapped"):
        track_stereo(right, left, calibration, [(1000, 550)])
