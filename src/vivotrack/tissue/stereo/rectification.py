"""Between the eyes as stored and the rectified pair, in which a place lies in the same row of both."""

from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.stereo import StereoCalibration

_UNDISTORTING = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)  # OpenCV's five steps leave wide lenses off


@dataclass(frozen=True)
class Camera:
    """One eye. `turn` takes its frame to the rectified one, whose pixels `rectified_matrix` gives."""

    matrix: Array
    distortion: Array
    turn: Array
    rectified_matrix: Array

    def to_rectified(self, points: Array) -> Array:
        if not len(points):
            return np.empty((0, 2))
        lens = self.matrix, self.distortion
        places = cv2.undistortPoints(points[:, None], *lens, None, self.turn, self.rectified_matrix, _UNDISTORTING)
        return np.asarray(places).reshape(-1, 2)

    def to_stored(self, points: Array) -> Array:
        if not len(points):
            return np.empty((0, 2))
        places = cv2.projectPoints(self.rays(points), np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0]
        return np.asarray(places).reshape(-1, 2)

    def rays(self, points: Array) -> Array:
        """In the camera's own frame, what rectified points show at a rectified depth of 1."""
        return np.asarray(
            np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(self.rectified_matrix).T @ self.turn
        )


@dataclass(frozen=True)
class Rectification:
    """Both eyes. Disparity is the left rectified x less the right one; with a calibration it is 0 at infinity.

    Attributes
    ----------
    size
        Of one eye as stored.
    focal_baseline
        Rectified depth in millimetres times disparity in pixels, or NaN with no calibration.
    row_shift
        A small correction measured in the pictures: a place lies `row_shift @ (x, y, 1)` lower in the right eye.
    """

    size: tuple[int, int]
    left: Camera
    right: Camera
    focal_baseline: float
    row_shift: Array = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def of(cls, calibration: StereoCalibration | None, size: tuple[int, int]) -> Self:
        """With no calibration the pair is taken to be rectified already."""
        if calibration is None:
            unchanged = Camera(np.eye(3), np.zeros(5), np.eye(3), np.eye(3))
            return cls(size, unchanged, unchanged, np.nan)
        left = np.array(calibration.left_matrix), np.array(calibration.left_distortion)
        right = np.array(calibration.right_matrix), np.array(calibration.right_distortion)
        pose = np.array(calibration.rotation, float), np.array(calibration.translation_mm)[:, None]
        left_turn, right_turn, _, projection, *_ = cv2.stereoRectify(*left, *right, size, *pose)
        matrix = projection[:, :3]
        return cls(size, Camera(*left, left_turn, matrix), Camera(*right, right_turn, matrix), -projection[0, 3])

    @property
    def is_calibrated(self) -> bool:
        return bool(np.isfinite(self.focal_baseline))

    def with_row_shift(self, row_shift: Array) -> Self:
        return replace(self, row_shift=row_shift)

    def stored_in_right(self, points: Array) -> Array:
        """Where rectified points of the right eye lie in its frames."""
        x, y = points.T
        return self.right.to_stored(np.column_stack([x, y + points @ self.row_shift[:2] + self.row_shift[2]]))

    def places_mm(self, points: Array, disparities_px: Array) -> Array:
        """Rectified points of the left eye, in the frame of the left camera as calibrated. NaN at or past infinity."""
        depths_mm = self.focal_baseline / np.where(disparities_px > 0, disparities_px, np.nan)
        return np.asarray(self.left.rays(points) * depths_mm[:, None])
