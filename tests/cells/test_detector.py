"""The detector and the measure of size, on single pictures."""

import cv2
import numpy as np
import pytest
from drawn_cells import lanes, light, recorded

from vivotrack.cells.detect import network
from vivotrack.cells.detect.network import LOG_ODDS, RADIUS, detect, judge_at
from vivotrack.cells.detect.size import measure_size

PLACES = lanes(5, frames=1) + 0.3
ANY_SIZE = (0, np.inf)
OPTICS = {
    "fluorescence": lambda matter: matter,
    "absorption": lambda matter: -0.5 * matter,
    "phase contrast": lambda matter: cv2.GaussianBlur(matter, (0, 0), 3) - matter,
    "interference contrast": lambda matter: sum(np.gradient(matter)),
    "defocus": lambda matter: 4 * cv2.Laplacian(cv2.GaussianBlur(matter, (0, 0), 1), -1),
}


def misses_px(found, places):
    return np.linalg.norm(found[:, :2] - places[:, None], axis=-1).min(axis=1)


@pytest.mark.parametrize("radii_px", [(5, 5), (10, 2.5)], ids=["round", "4 to 1"])
@pytest.mark.parametrize("optics", OPTICS)
@pytest.mark.parametrize(("model", "size_error"), [("TEACHER_FILE", 0.3), ("MODEL_FILE", 0.35)])
def test_cells_are_found_once_in_any_contrast_method(optics, radii_px, model, size_error):
    found = detect(recorded(OPTICS[optics](light(PLACES, radii_px)[0])), model=getattr(network, model))
    assert len(found) == 5
    assert misses_px(found, PLACES[0]).max() < 1.2
    assert found[:, RADIUS] == pytest.approx(5, rel=size_error)


def test_touching_cells_are_told_apart():
    places = np.array([[(100, 60), (110, 60), (105, 68.7), (115, 68.7)]])
    found = detect(recorded(np.max([light(places[:, [i]], (5, 5))[0] for i in range(4)], axis=0)))
    assert len(found) == 4
    assert misses_px(found, places[0]).max() < 1


@pytest.mark.parametrize("picture", [recorded(np.zeros((90, 70))), np.zeros((9, 13)), np.full((40, 40), 6e4)])
def test_noise_and_an_even_grey_hold_no_cells(picture):
    assert len(detect(picture)) == 0


def test_gain_and_offset_change_nothing():
    picture = recorded(light(PLACES, (5, 5))[0]).astype(np.float32)
    np.testing.assert_allclose(detect(33000 + 4 * picture), detect(picture / 255), atol=0.02)


def test_a_cell_on_the_seam_of_two_tiles_is_found_once(monkeypatch):
    monkeypatch.setattr(network, "_TILE_PX", 64)
    places = np.array([[(55.5, 30), (112, 48), (30, 95.2)]])
    found = detect(recorded(light(places, (5, 5))[0]))
    assert len(found) == 3
    assert misses_px(found, places[0]).max() < 0.5


def test_only_the_part_that_shows_anything_is_searched(monkeypatch):
    monkeypatch.setattr(network, "_TILE_PX", 64)
    places, within = np.array([[(40, 30), (150, 90), (185, 110)]]), np.zeros((140, 220), bool)
    within[70:, 130:] = True
    found = detect(recorded(light(places, (5, 5))[0]), within=within)
    assert len(found) == 2
    assert misses_px(found, places[0, 1:]).max() < 0.5


def test_a_place_is_judged_by_the_cell_that_is_there():
    picture = recorded(light(PLACES, (5, 5))[0]).astype(np.float32)
    on_cell, on_floor = judge_at(picture, np.array([PLACES[0, 2] + 2, (219, 0)]))
    assert on_cell[:2] == pytest.approx(PLACES[0, 2], abs=0.5)
    assert on_cell[LOG_ODDS] > 0 > on_floor[LOG_ODDS]


@pytest.mark.parametrize("radius_px", [1.5, 3.5, 7, 10, 17])
def test_the_size_is_measured_from_three_pixels_up(radius_px):
    picture = recorded(light(lanes(3, frames=1), (radius_px, radius_px))[0])
    assert measure_size([(picture, None)], ANY_SIZE) == (pytest.approx(radius_px, rel=0.2), None)


def test_grain_inside_large_cells_is_not_taken_for_the_cells():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, (140, 220)), (0, 0), 1.5)
    picture = recorded(light(lanes(2, frames=1), (22, 22), 70)[0] * (1 + 0.3 * grain / grain.std()))
    assert measure_size([(picture, None)], ANY_SIZE).radius_px == pytest.approx(22, rel=0.15)


def test_clicks_say_which_of_two_sizes_is_meant():
    small = lanes(5, frames=1)
    picture = recorded((light(small, (4, 4)) + light([[(190, 30), (190, 70), (190, 110)]], (10, 10)))[0])
    assert measure_size([(picture, small[0])], ANY_SIZE).radius_px == pytest.approx(4, rel=0.15)
    assert sorted(measure_size([(picture, None)], ANY_SIZE)) == pytest.approx([4, 10], rel=0.15)


def test_noise_has_no_size():
    assert measure_size([(recorded(np.zeros((140, 220))), None)], ANY_SIZE) is None
