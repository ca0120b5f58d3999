"""The mathematics of Cui et al. (2008)."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from vivotrack import track_cells
from vivotrack.cells.affine import Affine
from vivotrack.cells.affine.particles import edge_weights, resample
from vivotrack.cells.affine.shape import shape_matrix
from vivotrack.cells.clicked.picture import Window, directions
from vivotrack.synthetic import Lookalikes

FLAT = Window(np.zeros((4, 4), np.float32), 0, 0)


def lumpy_outline(seed, vertices=20):
    outline = directions(vertices) * np.random.default_rng(seed).uniform(10, 14, vertices)
    return (outline - outline.mean(axis=1, keepdims=True)).astype(np.float32)


def drawn_steps(**settings):
    return Affine(particles=40_000, **settings).follower(lumpy_outline(0), FLAT).draw_steps()


@given(st.integers(0, 1000), st.integers(8, 40), st.lists(st.floats(-5, 5), min_size=4, max_size=4))
def test_the_shape_matrix_annuls_any_linear_map_of_its_outline(seed, vertices, entries):
    outline = lumpy_outline(seed, vertices)
    matrix = shape_matrix(outline + np.float32([[40], [25]]))
    assert np.abs(matrix @ (np.reshape(entries, (2, 2)) @ outline).T).max() < 1e-3


def test_the_shape_matrix_does_not_annul_another_shape():
    assert np.abs(shape_matrix(lumpy_outline(0)) @ lumpy_outline(1).T).max() > 1


@pytest.mark.parametrize(("weight", "sigma"), [(1, 1), (10, 5)], ids=["leukocytes", "look-alikes"])
def test_shape_steps_have_the_covariance_of_equation_19(weight, sigma):
    x, y = drawn_steps(affine_weight=weight, shape_sigma_px=sigma, step_x_px=0, step_y_px=0)
    matrix = shape_matrix(lumpy_outline(0))
    expected = sigma**2 * np.linalg.inv(weight * matrix.T @ matrix + np.eye(20))
    assert np.abs(np.cov(x, y) - np.kron(np.eye(2), expected)).max() < 0.03 * expected.max()


def test_the_centre_takes_normal_steps_of_its_own_in_x_and_y():
    for steps, sigma in zip(drawn_steps(shape_sigma_px=1e-4, step_x_px=2, step_y_px=5), (2, 5), strict=True):
        assert np.ptp(steps, axis=0).max() < 0.01
        assert stats.kstest(steps[0] / sigma, "norm").statistic < 0.01


def test_the_normal_gradient_is_the_outward_part_of_the_gradient():
    y, x = np.mgrid[:40, :40].astype(np.float32)
    circle = 10 * directions(20) + np.float32([[120], [70]])
    assert Window(3 * x - 2 * y, 100, 50).gradient_along(circle) == pytest.approx((3, -2) @ directions(20), abs=1e-3)


def test_weights_follow_equation_27_even_where_that_underflows():
    gradient = np.float32([[200, 200, 200], [0, 1, 2]])
    assert edge_weights(gradient, np.zeros(2, np.float32), 0.125) == pytest.approx(np.exp([0, -0.125, -0.5]))


@given(st.integers(0, 1000), st.floats(0.001, 0.999))
def test_particles_are_redrawn_in_proportion_to_their_weights(seed, phase):
    weights = np.random.default_rng(seed).random(50) ** 8
    particles = np.tile(np.arange(50, dtype=np.float32), (2, 8, 1))
    copies = np.bincount(resample(particles, weights, phase)[1, 3].astype(int), minlength=50)
    assert np.abs(copies - 50 * weights / weights.sum()).max() < 1


def test_the_random_seed_decides_the_track():
    scene = Lookalikes(frames=90)
    video, click = scene.video(), scene.truth()[:1]
    first, again, other = (track_cells(video, click, Affine(random_seed=seed)).table for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_a_target_that_turns_and_grows_is_held_among_lookalikes_with_the_settings_of_section_3_2():
    scene = Lookalikes()
    truth, method = scene.truth(), Affine(affine_weight=10, edge_weight=2.5, shape_sigma_px=5, particles=300)
    found = track_cells(scene.video(), truth[:1], method).table
    assert (np.hypot(found.x - truth.x, found.y - truth.y) < truth.radius_px).all()
    assert found.radius_px.iloc[-1] / found.radius_px.iloc[0] == pytest.approx(scene.growth, abs=0.3)
