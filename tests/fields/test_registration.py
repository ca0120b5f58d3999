import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vivotrack.core.clock import Clock
from vivotrack.fields.jolts import Jolts
from vivotrack.fields.registration import Registration, band_pass

SIZE = (160, 120)
CLOCK = Clock(np.arange(10) / 30, 1 / 30)


def texture(seed):
    return cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 50, SIZE[::-1]).astype("f4"), (0, 0), 1.5)


def registration():
    return Registration([band_pass(texture(0))] * 3, np.zeros(SIZE[::-1], bool), CLOCK)


@given(st.floats(-25, 25), st.floats(-20, 20), st.floats(-0.01, 0.01), st.floats(0.5, 2))
def test_a_shift_and_a_slight_strain_are_recovered_in_any_light(dx, dy, strain, gain):
    pose = np.array([[1 + strain, strain, dx], [0, 1 - strain, dy]])
    moved = cv2.warpAffine(gain * texture(0), pose, SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    middle = [80, 60, 1]
    assert registration().follow(band_pass(moved)) @ middle == pytest.approx(pose @ middle, abs=0.1)


def test_other_tissue_has_no_pose():
    assert registration().follow(band_pass(texture(1))) is None


def test_noise_has_no_landmarks():
    assert not Registration(
        [band_pass(texture(seed)) for seed in range(5)], np.zeros(SIZE[::-1], bool), CLOCK
    ).has_landmarks


def test_one_thing_amid_noise_is_not_enough_to_hold_on_to():
    pictures = [0.1 * texture(seed) for seed in range(5)]
    for number, picture in enumerate(pictures):
        picture[35:55, 45 + number : 75 + number] += 5 * texture(9)[:20, :30]
    assert not Registration([*map(band_pass, pictures)], np.zeros(SIZE[::-1], bool), CLOCK).has_landmarks


def shifts_over_a_bare_floor(steps, brightest=100):
    """`steps` are `(T, 5, 2)`, for five cells."""
    jolts, shifts, starts = Jolts(), [], np.array([(30, 20), (70, 35), (40, 60), (90, 75), (50, 95)])
    for number, places in enumerate(starts + np.cumsum(steps, axis=0)):
        picture = np.random.default_rng(number).normal(0, 2, SIZE[::-1]).astype("f4")
        for place, grey in zip(places.tolist(), [brightest, 100, 100, 100, 100], strict=True):
            cv2.circle(picture, place, 3, grey, cv2.FILLED)
        shifts.append(tuple(jolts.follow(band_pass(picture), lambda: False)[:, 2]))
    return shifts


@pytest.mark.parametrize("step_px", [0, 1, 7])
def test_a_jolt_is_taken_out_and_the_cells_steady_motion_is_not(step_px):
    steps = np.tile([step_px, 0], (8, 5, 1))
    steps[4] += (-12, 9)
    assert shifts_over_a_bare_floor(steps) == [(0, 0)] * 4 + [(-12, 9)] * 4


def test_one_bright_cell_that_leaps_is_no_jolt():
    steps = np.zeros((6, 5, 2), int)
    steps[3, 0] = (15, 0)
    assert set(shifts_over_a_bare_floor(steps, brightest=600)) == {(0, 0)}
