"""One cell's snake, from frame to frame."""

import cv2
import numpy as np

from vivotrack.cells.clicked.picture import Picture, Window, radius_of
from vivotrack.cells.snake import Snake
from vivotrack.cells.snake.contour import constraint_pulls, gradient_vector_flow, implicit_step
from vivotrack.core.arrays import Array

_MARGIN_RADII = 1.0
_STRONGEST_EDGE = 1.5  # times the cell's own; a vessel wall's pull is capped at this
_FAINTEST_EDGE = 0.1  # grey levels per pixel
_FORCE_RADII = 0.08  # the longest step that the field can cause
_HALF_FORCE_FLOW = 0.02  # the flow at which the step is half of that
_HELD_RADII = 0.5  # of the last outline, within which the flow is set
_HELD_FLOW = 0.005  # weaker than at any edge
_EDGE_MEMORY = 0.1
_ACCELERATION_PX = 1.0  # per frame squared
_MEASUREMENT_PX = 1.0
_FIRST_SPEED_PX = 3.0
_ORIGIN = np.zeros((2, 1), np.float32)


class SnakeFollower:
    """Settles the last outline on the new frame's edges, or lets it coast where they are too weak."""

    def __init__(self, method: Snake, outline: Array, window: Window) -> None:
        self._method, self._outline, self._radius_px = method, outline, radius_of(outline)
        edge = float(window.gradient_along(outline).mean())
        self._polarity, self._usual_edge = np.copysign(1, edge), max(abs(edge), _FAINTEST_EDGE)
        self._pull = method.shape_weight + method.spacing_weight  # damps every step, which the field makes up for
        self._implicit_step = implicit_step(method.vertices, method.rigidity, self._pull)
        self._motion = _Kalman(outline.mean(axis=1))

    def follow(self, picture: Picture) -> tuple[Array, Window]:
        centre, velocity = self._motion.predict()
        coasted = (self._outline + (centre - self._outline.mean(axis=1))[:, None]).astype(np.float32)
        window = picture.window(coasted, _MARGIN_RADII * self._radius_px)
        settled = self._settle(coasted, self._forces(window, velocity))
        edge = self._polarity * window.gradient_along(settled).mean()
        if edge < self._method.occluded_below * self._usual_edge:
            self._outline = coasted
        else:
            self._outline = settled
            self._usual_edge += _EDGE_MEMORY * (max(edge, _FAINTEST_EDGE) - self._usual_edge)
            self._motion.correct(settled.mean(axis=1))
        return self._outline, window

    def _forces(self, window: Window, velocity: Array) -> list[Window]:
        """The x and y of the field. Within the last outline it points the way the cell was going."""
        edges = np.minimum(np.hypot(*_slope(window.grey)) / np.float32(self._usual_edge), _STRONGEST_EDGE)
        slope = _slope(edges)
        centre = self._outline.mean(axis=1, keepdims=True)
        core = (centre + _HELD_RADII * (self._outline - centre)).T - (window.left, window.top)
        held = cv2.fillPoly(np.zeros(edges.shape, np.uint8), [np.rint(core).astype(np.int32)], 1) > 0
        slope[:, held] = _HELD_FLOW * velocity[:, None] / max(np.hypot(*velocity), 1)
        flow = gradient_vector_flow(slope, held, self._method.flow_smoothness)
        flow *= _FORCE_RADII * self._radius_px * (1 + self._pull) / (np.hypot(*flow) + _HALF_FORCE_FLOW)
        return [window._replace(grey=part) for part in flow]

    def _settle(self, outline: Array, forces: list[Window]) -> Array:
        weights = self._method.shape_weight, self._method.size_weight, self._method.spacing_weight
        for _ in range(self._method.iterations):
            pushed = outline + np.concatenate([force.around(_ORIGIN, outline) for force in forces])
            pushed = pushed + constraint_pulls(outline, self._radius_px, *weights)
            outline = (pushed @ self._implicit_step).astype(np.float32)
        return outline


def _slope(image: Array) -> Array:
    return np.stack([cv2.Sobel(image, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1))])


class _Kalman:
    """A constant-velocity filter. The state's rows are place and velocity; x and y share one covariance."""

    _ADVANCE = np.array([[1.0, 1.0], [0.0, 1.0]])

    def __init__(self, place: Array) -> None:
        self._state = np.array([place, (0, 0)])
        self._covariance = np.diag([_MEASUREMENT_PX**2, _FIRST_SPEED_PX**2])

    def predict(self) -> Array:
        self._state = self._ADVANCE @ self._state
        jolt = _ACCELERATION_PX * np.array([0.5, 1.0])
        self._covariance = self._ADVANCE @ self._covariance @ self._ADVANCE.T + np.outer(jolt, jolt)
        return np.asarray(self._state)

    def correct(self, place: Array) -> None:
        gain = self._covariance[0] / (self._covariance[0, 0] + _MEASUREMENT_PX**2)
        self._state = self._state + np.outer(gain, place - self._state[0])
        self._covariance = self._covariance - np.outer(gain, self._covariance[0])
