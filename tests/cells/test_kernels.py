"""The default cell tracker's hand-written arithmetic, against plain NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from vivotrack.cells.residual.convolution import convolve
from vivotrack.cells.residual.placement import _steadied
from vivotrack.cells.residual.strip import Strip
from vivotrack.cells.residual.whitening import whiten

SEEDS = st.integers(0, 1000)


@given(SEEDS, st.integers(13, 20), st.integers(13, 80))
def test_the_convolution_is_right_at_any_width(seed, height, width):
    rng, layers, channels = np.random.default_rng(seed), np.array([(1, 1), (2, 1), (1, 2)]), [2, 16, 8, 24]
    weights = tuple(rng.standard_normal((3, 3, *channels[i : i + 2]), np.float32) for i in range(3))
    biases = tuple(rng.standard_normal(count, np.float32) for count in channels[1:])
    pictures = rng.standard_normal((2, 2, height, width), np.float32)
    expected = np.moveaxis(pictures, 1, -1)
    for weight, bias, (stride, dilation) in zip(weights, biases, layers, strict=True):
        windows = sliding_window_view(expected, (2 * dilation + 1,) * 2, (1, 2))
        taps = windows[:, ::stride, ::stride, :, ::dilation, ::dilation]
        expected = np.maximum(np.einsum("nyxcij,ijco->nyxo", taps, weight) + bias, 0)
    found = np.empty(expected.shape, np.float32)
    convolve(pictures, weights, biases, layers, found)
    np.testing.assert_allclose(found, expected, atol=1e-2)


@given(SEEDS, st.integers(3, 40))
def test_the_smoother_solves_its_equations(seed, count):
    values, weights = np.random.default_rng(seed).uniform(0.01, 10, (2, count))
    bends = np.diff(np.eye(count), 2, axis=0)
    expected = np.linalg.solve(np.diag(weights) + bends.T @ bends, weights * values)
    np.testing.assert_allclose(_steadied(weights * values, weights.copy()), expected, atol=1e-8)


@given(st.floats(-3, 3))
def test_a_turned_strip_shows_a_ramp_as_a_ramp_and_repeats_it_out_of_view(angle):
    y, x = np.indices((150, 200), np.float32)
    strip = Strip.over(np.array([(0, 0), (200, 0), (200, 150), (0, 150)]), angle)
    whitened, in_view = strip.view(x + 2 * y, np.eye(3))
    places = strip.to_plane(np.moveaxis(np.indices(strip.shape, float)[::-1], 0, -1))
    depth_px = np.minimum(places, (199, 149) - places).min(axis=-1)
    assert (in_view == (depth_px > 0))[np.abs(depth_px) > 0.01].all()
    for row in np.flatnonzero(in_view.any(axis=1))[::20]:
        nearest = np.arange(strip.shape[1]).clip(*np.flatnonzero(in_view[row])[[0, -1]])
        expected = whiten((places[row, nearest] @ (1, 2)).astype(np.float32)[None])[0]
        np.testing.assert_allclose(whitened[row], expected, atol=1e-2)
