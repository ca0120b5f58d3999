import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vivotrack.stabilise.registration import Registration, band_pass

SIZE = (160, 120)


def texture(seed):
    return cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 50, SIZE[::-1]).astype("f4"), (0, 0), 1.5)


def registration():
    return Registration([band_pass(texture(0))] * 3, np.zeros(SIZE[::-1], bool))


@given(st.floats(-25, 25), st.floats(-20, 20), st.floats(-0.01, 0.01), st.floats(0.5, 2))
def test_a_shift_and_a_slight_strain_are_recovered_in_any_light(dx, dy, strain, gain):
    pose = np.array([[1 + strain, strain, dx], [0, 1 - strain, dy]])
    moved = cv2.warpAffine(gain * texture(0), pose, SIZE, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    middle = [80, 60, 1]
    assert registration().follow(band_pass(moved)) @ middle == pytest.approx(pose @ middle, abs=0.1)


def test_other_tissue_keeps_the_last_pose_and_is_counted():
    follower = registration()
    assert follower.follow(band_pass(texture(1))) == pytest.approx(np.eye(2, 3))
    assert follower.unmatched == 1


def test_noise_has_no_landmarks():
    assert not Registration([band_pass(texture(seed)) for seed in range(5)], np.zeros(SIZE[::-1], bool)).has_landmarks
