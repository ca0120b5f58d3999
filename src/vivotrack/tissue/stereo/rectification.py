"""Between the eyes as stored and the rectified pair, in which a place lies in the same row of both."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from vivotrack.core.affine import mapped, scaling
from vivotrack.core.arrays import Array
from vivotrack.core.stereo import StereoCalibration

_PROJECTED_AT_ONCE = 20_000  # OpenCV also makes 30 derivatives for each point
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
        places, still = np.empty((len(points), 2)), np.zeros(3)
        for start in range(0, len(points), _PROJECTED_AT_ONCE):
            part = slice(start, start + _PROJECTED_AT_ONCE)
            places[part] = cv2.projectPoints(self.rays(points[part]), still, still, self.matrix, self.distortion)[0][
                :, 0
            ]
        return places

    def maps(self, to_rectified: Array, size: tuple[int, int], shrink: int) -> tuple[Array, Array]:
        """For `cv2.remap`, from a shrunk frame to a picture whose pixels the 3x3 `to_rectified` places."""
        new_matrix = np.linalg.solve(to_rectified, self.rectified_matrix)
        return cv2.initUndistortRectifyMap(
            scaling(1 / shrink) @ self.matrix, self.distortion, self.turn, new_matrix, size, cv2.CV_32FC1
        )

    def rays(self, points: Array) -> Array:
        """In the camera's own frame, what rectified points show at a rectified depth of 1."""
        return np.asarray(points @ self._to_rays[:2] + self._to_rays[2])

    @cached_property
    def _to_rays(self) -> Array:
        return np.asarray(np.linalg.inv(self.rectified_matrix).T @ self.turn)


@dataclass(frozen=True)
class Rectification:
    """Both eyes. Disparity is the left rectified x less the right one; with a calibration it is 0 at infinity.

    Attributes
    ----------
    size
        Of one eye as stored.
    focal_baseline
        Rectified depth in millimetres times disparity in pixels, or NaN with no calibration.
    row_correction
        A 3x3 affine map that was measured in the pictures, and moves the right eye's places a little up or down.
    """

    size: tuple[int, int]
    left: Camera
    right: Camera
    focal_baseline: float
    row_correction: Array = field(default_factory=lambda: np.eye(3))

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
        """Given that a place lies `row_shift @ (x, y, 1)` lower in the right eye than in the left."""
        return replace(self, row_correction=np.eye(3) + np.outer((0, 1, 0), row_shift))

    def stored_in_right(self, points: Array) -> Array:
        """Where rectified points of the right eye lie in its frames."""
        return self.right.to_stored(mapped(self.row_correction, points))

    def places_mm(self, points: Array, disparities_px: Array) -> Array:
        """Rectified points of the left eye, in the frame of the left camera as calibrated. NaN at or past infinity."""
        depths_mm = self.focal_baseline / np.where(disparities_px > 0, disparities_px, np.nan)
        return np.asarray(self.left.rays(points) * depths_mm[:, None])
