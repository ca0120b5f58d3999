"""The drawn organ, given a relief and seen by a second camera."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat

from vivotrack.core.arrays import Array
from vivotrack.core.stereo import StereoCalibration
from vivotrack.core.video import Video
from vivotrack.synthetic.fields import pixel_grid, pulse, sample, soft
from vivotrack.synthetic.organ import GLINT_GREY, Organ, OrganMotion, cover, draw_instrument
from vivotrack.video import open_video

FOCAL_LENGTH_WIDTHS = 0.8  # of the frame, in which the next two are also given
RIGHT_CENTRE_SHIFT = (0.05, -0.008)
RELIEF_WAVELENGTHS = (1.1, 0.8, 0.6)
RIGHT_TURN_DEG = (0.4, 0.7, -0.6)
RIGHT_GAIN = 0.9
RIGHT_GLINTS = 12
INSTRUMENT_DISTANCE = 0.6  # of the tissue's


class StereoOrgan(Organ):
    """`Organ` is what the left eye sees. The right one is turned a little, is darker, and has glints of its own.

    The camera's zoom is its coming closer. That scales the relief too, so only a flat organ stays rigid under it.

    Attributes
    ----------
    distance_mm, relief_mm, lift_mm
        How far away the tissue lies, its typical height about that, and how far a heartbeat brings it nearer.
    baseline_mm
        Between the cameras.
    """

    distance_mm: PositiveFloat = 60.0
    relief_mm: NonNegativeFloat = 4.0
    lift_mm: NonNegativeFloat = 2.0
    baseline_mm: PositiveFloat = 5.0

    def calibration(self) -> StereoCalibration:
        left = np.array([[1, 0, 0.5], [0, 1, 0.5 * self.size[1] / self.size[0]], [0, 0, 1]])
        left[:2] *= np.array([FOCAL_LENGTH_WIDTHS, FOCAL_LENGTH_WIDTHS, 1]) * self.size[0]
        right, rotation = left.copy(), cv2.Rodrigues(np.radians(RIGHT_TURN_DEG))[0]
        right[:2, 2] += np.multiply(RIGHT_CENTRE_SHIFT, self.size[0])
        parts = {"left_matrix": left, "right_matrix": right, "rotation": rotation}
        return StereoCalibration(**parts, translation_mm=rotation @ (-self.baseline_mm, 0, 0), size=self.size)

    def write_calibration(self, path: str | Path) -> None:
        """As OpenCV's YAML."""
        calibration, file = self.calibration(), cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
        names = {"M1": "left_matrix", "D1": "left_distortion", "M2": "right_matrix", "D2": "right_distortion"}
        for key, name in (names | {"R": "rotation", "T": "translation_mm"}).items():
            file.write(key, np.atleast_2d(getattr(calibration, name)))
        file.release()

    def truth(self, points: Array | None = None) -> pd.DataFrame:
        """The left eye's truth, with `x_mm, y_mm, z_mm`, `x_right, y_right` and `visible_right`."""
        table, motion, calibration = super().truth(points), OrganMotion(self), self.calibration()
        places = table[["x", "y"]].to_numpy()
        depths_mm, covered = np.empty(len(table)), np.zeros(len(table), bool)
        for frame, rows in table.groupby("frame").indices.items():
            depths_mm[rows] = self._depth_mm(motion, places[rows], frame)
            shift_px = self._instrument_disparity_px(motion, frame) - self._disparity_px(depths_mm[rows])
            covered[rows] = motion.on_instrument(places[rows] + np.outer(shift_px, (1, 0)), frame)[2] > 0
        rays = np.column_stack([places, np.ones(len(table))]) @ np.linalg.inv(calibration.left_matrix).T
        table[["x_mm", "y_mm", "z_mm"]] = places_mm = rays * depths_mm[:, None]
        from_right_mm = places_mm @ np.transpose(calibration.rotation) + calibration.translation_mm
        seen = from_right_mm @ np.transpose(calibration.right_matrix)
        table[["x_right", "y_right"]] = in_right = seen[:, :2] / seen[:, 2:]
        return table.assign(visible_right=(self.inset_px(in_right) >= 0) & ~(covered & self.instrument))

    def right_frames(self) -> Iterator[Array]:
        """As `frames`, of the right eye. What lies past the left eye's view is a mirror image of what lies within."""
        motion, calibration, rng = OrganMotion(self), self.calibration(), self.random("right eye")
        pixels = pixel_grid(*self.size)
        rectifying = np.array(calibration.left_matrix) @ np.linalg.inv(
            np.matmul(calibration.right_matrix, calibration.rotation)
        )
        rectified = cv2.perspectiveTransform(pixels, rectifying)  # as a camera that is parallel to the left one
        glints = np.zeros(self.size[::-1], np.float32)
        glints.flat[rng.integers(glints.size, size=RIGHT_GLINTS * self.glints)] = 1
        glints = soft(cv2.GaussianBlur(glints, (0, 0), 2) - 0.02, 0.004)
        for frame, bare in enumerate(self.model_copy(update={"glints": False, "instrument": False}).render()):
            disparities_px, x = self._disparity_px(self._depth_mm(motion, pixels, frame)), rectified[..., 0]
            for _ in range(4):  # each round brings the place in the left eye about twenty times nearer
                x = rectified[..., 0] + sample(disparities_px, x, rectified[..., 1])
            image = sample(bare, x, rectified[..., 1])
            cover(image, GLINT_GREY, glints)
            if self.instrument:
                nearer = rectified + np.array([self._instrument_disparity_px(motion, frame), 0], np.float32)
                draw_instrument(image, *motion.on_instrument(nearer, frame), self.size[0])
            noise = self.noise * rng.standard_normal((*image.shape[:2], 1), dtype=np.float32)
            yield np.clip(RIGHT_GAIN * image + noise + 0.5, 0, 255).astype(np.uint8)

    def right_video(self) -> Video:
        """As `video`, of the right eye."""
        return open_video(np.stack(list(self.right_frames())), fps=self.fps)

    def _depth_mm(self, motion: OrganMotion, points: Array, frame: int) -> Array:
        bearings, phases = self.random("relief").uniform(0, 2 * np.pi, (2, len(RELIEF_WAVELENGTHS)))
        waves = 2 * np.pi * np.array([np.cos(bearings), np.sin(bearings)]) / RELIEF_WAVELENGTHS / self.size[0]
        heights = np.sin(motion.on_surface(points, frame) @ waves + phases).sum(axis=-1) * np.sqrt(2 / len(phases))
        lift_mm = self.lift_mm * pulse(self.times_s[frame], self.heart_per_min or 0, phase=0, sharpness=2)
        depths_mm = (self.distance_mm + self.relief_mm * heights - lift_mm) / motion.zooms[frame]
        return np.asarray(depths_mm, points.dtype)

    def _disparity_px(self, depth_mm: Array) -> Array:
        return FOCAL_LENGTH_WIDTHS * self.size[0] * self.baseline_mm / depth_mm

    def _instrument_disparity_px(self, motion: OrganMotion, frame: int) -> Array:
        return self._disparity_px(INSTRUMENT_DISTANCE * self.distance_mm / motion.zooms[frame])
