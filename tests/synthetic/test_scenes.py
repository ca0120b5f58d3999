import cv2
import numpy as np
import pytest

from vivotrack import InputError
from vivotrack.synthetic import Culture, Organ, Venule

SMALL = {"size": (240, 160), "frames": 4}
STILL_CAMERA = {"pan": 0, "turn_deg": 0, "zoom": 0}


@pytest.mark.parametrize("kind", [Venule, Organ, Culture])
def test_a_scene_depends_on_its_seed_alone(kind):
    scene = kind(seed=1, **SMALL)
    frames = np.stack(list(scene.frames()))
    assert frames.dtype == np.uint8
    assert frames.shape[:3] == (4, 160, 240)
    assert np.array_equal(frames, np.stack(list(scene.frames())))
    assert scene.truth().equals(scene.truth())
    assert not np.array_equal(frames[0], next(kind(seed=2, **SMALL).frames()))


def test_the_video_is_calibrated():
    video = Venule(pixel_size_um=(0.5, 0.6), fps=20, **SMALL).video()
    assert (len(video), video.calibration.pixel_size_um, video.calibration.fps) == (4, (0.5, 0.6), 20)


@pytest.mark.parametrize("pixel_size_um", [0.5, (0.4, 0.6)])
def test_a_cell_is_drawn_where_the_truth_says(pixel_size_um):
    recipe = {"optics": "fluorescent", "pixel_size_um": pixel_size_um, "size": (240, 160), "frames": 10, "noise": 0}
    scene, empty = (Venule(rolling=0, adherent=count, breathing_um=4, **recipe) for count in (1, 0))
    truth = scene.truth()
    for picture, background, row in zip(scene.frames(), empty.frames(), truth.itertuples(), strict=True):
        # Granules and the backdrop pull the centre of the glow aside a little.
        glow = cv2.moments(np.clip(picture.astype(np.float32) - background - 10, 0, None))
        assert (glow["m10"] / glow["m00"], glow["m01"] / glow["m00"]) == pytest.approx((row.x, row.y), abs=0.4)
    assert np.ptp(truth[["x", "y"]], axis=0).max() > 4
    assert np.ptp(truth[["x_tissue", "y_tissue"]], axis=0).max() < 0.5
    assert empty.truth().empty


@pytest.mark.parametrize("flow_deg", [0, 100, 215])
def test_cells_roll_the_stated_way_at_about_the_stated_speed(flow_deg):
    truth = Venule(flow_deg=flow_deg, optics="chamber", rolling=60, adherent=0, speed_um_s=12).truth()
    cells = truth.groupby("track_id")[["x_tissue", "y_tissue", "frame"]]
    across, down, frames = (cells.last() - cells.first()).query("frame > 30").to_numpy().T
    assert np.exp(1j * np.arctan2(down.sum(), across.sum())) == pytest.approx(
        np.exp(1j * np.radians(flow_deg)), abs=0.05
    )
    assert np.median(np.hypot(across, down) * 0.25 * 30 / frames) == pytest.approx(12, rel=0.25)


def test_the_organs_texture_moves_with_its_truth():
    scene = Organ(size=(320, 240), frames=10, glints=False, noise=0)
    first, *_, last = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY).astype(np.float32) for frame in scene.frames())
    first, last = (grey / cv2.GaussianBlur(grey, (0, 0), 4) for grey in (first, last))
    start, end = (scene.truth().query(f"frame == {frame}")[["x", "y"]].to_numpy(np.float32) for frame in (0, 9))

    def likeness(shift):
        values = [
            cv2.remap(grey, at[None], None, cv2.INTER_LINEAR)[0] for grey, at in ((first, start), (last, end + shift))
        ]
        return np.corrcoef(values)[0, 1]

    assert np.abs(end - start).mean() > 2
    assert likeness(0) > 0.95
    assert likeness(0) > max(likeness(1), likeness(-1))


@pytest.mark.parametrize(("heart", "breathing"), [(90, None), (None, 30)])
def test_the_organ_moves_at_the_stated_rate(heart, breathing):
    truth = Organ(frames=100, points=1, heart_per_min=heart, breathing_per_min=breathing, **STILL_CAMERA).truth()
    peak = np.abs(np.fft.rfft(truth.x - truth.x.mean())).argmax()
    assert 60 * np.fft.rfftfreq(100, 1 / 25)[peak] == pytest.approx(heart or breathing)


def test_the_instrument_hides_points_but_not_at_first():
    truth = Organ(frames=50, instrument=True, **STILL_CAMERA).truth()
    assert truth.visible[truth.frame == 0].all()
    assert 0.8 < truth.visible.mean() < 0.99


def test_crowded_culture_cells_touch_but_do_not_pile_up():
    places = Culture(size=(240, 160), cells=35, frames=30).truth().query("frame == 29")[["x", "y"]].to_numpy()
    gaps = np.sort(np.linalg.norm(places[:, None] - places, axis=-1))[:, 1]
    assert gaps.min() > 15
    assert np.median(gaps) < 30


def test_a_nonsense_recipe_is_refused():
    with pytest.raises(InputError, match="optics cannot be x-ray"):
        Venule(optics="x-ray")
