"""One cell's weighted samples, from frame to frame."""

from collections import deque

import numpy as np

from vivotrack.cells.clicked.picture import Picture, Window, directions, radius_of, rays
from vivotrack.cells.monte_carlo import MonteCarlo
from vivotrack.core.arrays import Array

_RINGS = np.linspace(0.1, 1.5, 11)  # radii at which each ray is read
_EDGE_OFFSETS = (_RINGS[1:] + _RINGS[:-1]) / 2 - 1  # from the circle, of an edge between two rings
_FAINTEST_CONTRAST = 0.1  # grey levels


class SampleFollower:
    """Follows a cell as a circle of the first outline's mean radius."""

    def __init__(self, method: MonteCarlo, outline: Array, window: Window) -> None:
        self._method, self._radius_px = method, radius_of(outline)
        self._random = np.random.default_rng(method.random_seed)
        self._rays = rays(method.vertices, self._radius_px * _RINGS)
        self._circle = self._radius_px * directions(method.vertices)
        self._polarity = np.copysign(1, window.gradient_along(outline).mean(), dtype=np.float32)
        self._centre = outline.mean(axis=1)
        self._steps = deque([np.zeros(2)], maxlen=2)
        self._first_levels = self._levels(window, self._centre[:, None])[0].mean(axis=0)
        self._contrast = max(float(self._first_levels.std()), _FAINTEST_CONTRAST)

    def follow(self, picture: Picture) -> tuple[Array, Window]:
        carried = self._centre + picture.shift
        predicted = carried + np.mean(self._steps, axis=0)
        spread_px = self._method.spread_radii * self._radius_px
        centres = self._random.normal(predicted[:, None], spread_px, (2, self._method.samples)).astype(np.float32)
        window = picture.window(centres, _RINGS[-1] * self._radius_px)
        misfit = self._misfit(self._levels(window, centres))
        self._centre = np.average(centres, axis=1, weights=np.exp((misfit.min() - misfit) / 2))
        self._steps.append(self._centre - carried)
        return (self._centre[:, None] + self._circle).astype(np.float32), window

    def _levels(self, window: Window, centres: Array) -> Array:
        """`(centres, rays, rings)` grey levels, each ray less its own mean so that the lighting drops out."""
        levels = window.around(centres, self._rays).reshape(centres.shape[1], -1, len(_RINGS))
        return np.asarray(levels - levels.mean(axis=2, keepdims=True))

    def _misfit(self, levels: Array) -> Array:
        """How far each sample's edges are from its circle, and its grey levels from the first frame's, in variances."""
        edges = _EDGE_OFFSETS[np.argmax(self._polarity * np.diff(levels, axis=2), axis=2)]
        of_edges = np.mean(edges**2, axis=1) / self._method.edge_tolerance_radii**2
        of_grey = np.mean((levels - self._first_levels) ** 2, axis=(1, 2)) / self._contrast**2
        return np.asarray(of_edges + of_grey / self._method.grey_tolerance**2)
