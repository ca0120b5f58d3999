"""The residual tracker's hand-written arithmetic, against plain NumPy."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from vivotrack.cells.residual import windows
from vivotrack.cells.residual.placement import _steadied
from vivotrack.cells.residual.strip import Strip
from vivotrack.cells.residual.templates import HEIGHT, WIDTH
from vivotrack.cells.residual.whitening import whiten

SEEDS = st.integers(0, 1000)


@numba.njit
def correlate(*arguments):
    windows.correlate(*arguments)


@given(SEEDS, st.integers(1, 9), st.integers(1, 30))
def test_a_template_is_correlated_rightly_over_any_block(seed, rows, columns):
    rng, found = np.random.default_rng(seed), np.empty(rows * columns, np.float32)
    image, template = rng.standard_normal((60, 90), np.float32), rng.standard_normal((HEIGHT, WIDTH), np.float32)
    correlate(image, (HEIGHT, WIDTH), (rows, columns), template.ravel(), np.empty(image.size, np.float32), found)
    places = sliding_window_view(image, template.shape)[HEIGHT // 2 :, WIDTH // 2 :][:rows, :columns]
    np.testing.assert_allclose(found, np.einsum("yxij,ij->yx", places, template).ravel(), atol=1e-3)


@given(SEEDS, st.integers(3, 40))
def test_the_smoother_solves_its_equations(seed, count):
    values, weights = np.random.default_rng(seed).uniform(0.01, 10, (2, count))
    bends = np.diff(np.eye(count), 2, axis=0)
    expected = np.linalg.solve(np.diag(weights) + bends.T @ bends, weights * values)
    np.testing.assert_allclose(_steadied(values, weights), expected, atol=1e-8)


@given(st.floats(-3, 3))
def test_a_turned_strip_shows_a_ramp_as_a_ramp_and_nothing_out_of_view(angle):
    y, x = np.indices((150, 200), np.float32)
    strip = Strip.over(np.array([(0, 0), (200, 0), (200, 150), (0, 150)]), angle)
    used = strip.view(x * y, np.diag([0.5, 0.5, 1]))
    whitened, in_view, _ = strip.view(x + 2 * y, np.eye(3), used)
    places = strip.to_plane(np.moveaxis(np.indices(strip.shape, float)[::-1], 0, -1))
    depth_px = np.minimum(places, (199, 149) - places).min(axis=-1)
    assert (in_view == (depth_px > 0))[np.abs(depth_px) > 0.01].all()
    for row in np.flatnonzero(in_view.any(axis=1))[::20]:
        nearest = np.arange(strip.shape[1]).clip(*np.flatnonzero(in_view[row])[[0, -1]])
        expected = whiten((places[row, nearest] @ (1, 2)).astype(np.float32)[None])[0]
        np.testing.assert_allclose(whitened[row], expected * in_view[row], atol=1e-2)
