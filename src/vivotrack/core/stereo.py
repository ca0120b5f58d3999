"""What is known of a pair of cameras, and where their pictures are to be found."""

import math
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from vivotrack.core.errors import InputError
from vivotrack.core.settings import Settings

Layout = Literal["side-by-side", "stacked"]
Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]

BASELINES_MM = (0.5, 490.0)  # narrower than a factor of 1,000, so that no mix-up of metres and millimetres passes
_DISTORTION_COUNTS = (4, 5, 8, 12, 14)  # OpenCV's models
_ROTATION_TOLERANCE = 1e-2  # files are often rounded to a few decimals
_NO_DISTORTION = (0.0,) * 5


class StereoCalibration(Settings):
    """Two cameras, as OpenCV's `stereoCalibrate` gives them. Arrays are taken for any of the numbers.

    A place `p` in the left camera's frame is `rotation @ p + translation_mm` in the right one's.
    """

    left_matrix: Matrix = Field(description="The left camera's matrix, in pixels.")
    right_matrix: Matrix = Field(description="The right camera's matrix, in pixels.")
    left_distortion: tuple[float, ...] = Field(_NO_DISTORTION, description="The left lens's k1, k2, p1, p2, k3.")
    right_distortion: tuple[float, ...] = Field(_NO_DISTORTION, description="The right lens's k1, k2, p1, p2, k3.")
    rotation: Matrix = Field(((1, 0, 0), (0, 1, 0), (0, 0, 1)), description="From the left camera to the right.")
    translation_mm: Vector = Field(description="From the left camera's frame to the right one's, so x is negative.")
    size: tuple[PositiveInt, PositiveInt] | None = Field(None, description="One eye's width and height, if stated.")

    @property
    def baseline_mm(self) -> float:
        return math.hypot(*self.translation_mm)

    @field_validator("*", mode="before")
    @classmethod
    def _as_lists(cls, value: Any) -> Any:
        return value.squeeze().tolist() if hasattr(value, "squeeze") else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_camera("left", self.left_matrix, self.left_distortion)
        _check_camera("right", self.right_matrix, self.right_distortion)
        _check_rotation(self.rotation)
        if not BASELINES_MM[0] <= self.baseline_mm <= BASELINES_MM[1]:
            raise InputError(
                f"the calibration puts the cameras {self.baseline_mm:.4g} mm apart: give the translation in "
                "millimetres, or in metres in STIR's calib.json"
            )
        across, *others = self.translation_mm
        if abs(across) < math.hypot(*others):
            raise InputError("the calibration's cameras are not beside each other: turn the videos so that they are")
        if across > 0:
            raise InputError(
                "the calibration puts the right camera to the left of the left one: its eyes are swapped, or its "
                "translation has the wrong sign (x is negative as OpenCV gives it)"
            )
        return self


class StereoOptions(Settings):
    """What the user says about the second eye. With neither `right` nor `layout`, the picture tells the layout."""

    right: Path | None = Field(None, description="The right eye's video, if it is a file of its own.")
    layout: Layout | Literal["single"] | None = Field(
        None, description="How one file holds both eyes, the left one first; single if it only looks as if it did."
    )
    calibration: StereoCalibration | None = Field(None, description="None for a pair that is already rectified.")
    distance_mm: PositiveFloat | None = Field(None, description="Roughly, to the tissue. It tells the eyes apart.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.right is not None and self.layout is not None:
            raise InputError("--layout is for a file with no second one: leave out --layout or --right")
        if self.layout == "single" and self.calibration is not None:
            raise InputError("a single picture has no depth: leave out --calibration or --layout single")
        if self.distance_mm is not None and self.calibration is None:
            raise InputError("a distance is held against a calibration: give --calibration, or leave out --distance")
        return self


def _check_camera(eye: str, matrix: Matrix, distortion: tuple[float, ...]) -> None:
    if min(matrix[0][0], matrix[1][1]) <= 0 or matrix[2] != (0, 0, 1):
        raise InputError(f"the {eye} camera's matrix is not one: give the rows fx 0 cx, 0 fy cy and 0 0 1")
    if len(distortion) not in _DISTORTION_COUNTS:
        raise InputError(
            f"the {eye} lens has {len(distortion)} coefficients of distortion: give OpenCV's k1, k2, p1, p2 and k3"
        )


def _check_rotation(rows: Matrix) -> None:
    (a, b, c), (d, e, f), (g, h, i) = rows
    determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    if any(abs(value - 1) > _ROTATION_TOLERANCE for value in (determinant, *(math.hypot(*row) for row in rows))):
        raise InputError("the calibration's rotation is not one: give the matrix R of OpenCV's stereoCalibrate")
