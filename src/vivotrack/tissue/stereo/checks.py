"""Whether a calibration fits the pictures, and how well the eyes' rows agree."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy.optimize import least_squares

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.stereo import StereoCalibration
from vivotrack.tissue.stereo.rectification import Rectification
from vivotrack.video.matches import LEAST_MATCHES, find_matches, texture_of

SWAPPED = "the eyes are swapped: give the left one first, as in the calibration"

_SEARCH_SIDE_PX, _PATCHES = 200, 12  # each way
_MOST_OFF_CENTRE = 0.15  # of the frame, for the point between the two principal points
_MOST_ROW_ERROR, _MOST_ROW_ERROR_PX = 0.0025, 1.5  # a share of the width, or so many pixels if that is more
_ROW_NOISE_PX = 0.25
_SWAPPED_GAIN = 2.5  # how many times better the rows must agree the other way round
_DEEP_RELIEF = 1.7  # as a ratio of distances, over which the light falls to a third
_LIT_BY_NEARNESS = 0.3  # a rank correlation
_SAME_PICTURE_PX = 0.05


class Fit(NamedTuple):
    """A rectification that fits the pictures.

    Attributes
    ----------
    disparity_px
        The typical one.
    row_error_px, corrected_row_error_px
        The median distance between the rows of places that were matched freely: as calibrated, and with the
        rectification's `row_correction`.
    swapped_disparity_px
        The typical disparity with the eyes swapped, if the pictures fit as well that way round.
    """

    rectification: Rectification
    disparity_px: float
    row_error_px: float
    corrected_row_error_px: float
    swapped_disparity_px: float | None


def check_size(calibration: StereoCalibration | None, size: tuple[int, int]) -> None:
    """Few files state their size, but the principal points lie near the middle of the frame."""
    if calibration is None:
        return
    middle = (np.array(calibration.left_matrix) + calibration.right_matrix)[:2, 2] / 2
    if calibration.size not in (None, size) or np.abs(middle / size - 0.5).max() > _MOST_OFF_CENTRE:
        theirs = "{}x{}".format(*calibration.size) if calibration.size else "about {:.0f}x{:.0f}".format(*2 * middle)
        raise InputError(
            f"the calibration is for frames of {theirs} px, but each eye is {size[0]}x{size[1]}: "
            "give the calibration of this size, or the video as it was recorded"
        )


def matched_places(left: Array, right: Array) -> Array | None:
    """`(N, 2, 3)`: x and y in each eye, with the brightness of the place. None if too few are alike."""
    greys = [eye if eye.ndim == 2 else cv2.cvtColor(eye, cv2.COLOR_RGB2GRAY) for eye in (left, right)]
    rough = find_matches(greys[0], greys[1], _SEARCH_SIDE_PX, _PATCHES)
    if len(rough.left) < LEAST_MATCHES:
        return None
    one, other = (texture_of(grey, 2 * rough.step_px) for grey in greys)
    starts, window = rough.left.astype(np.float32), (round(12 * rough.step_px),) * 2
    ends, _, _ = cv2.calcOpticalFlowPyrLK(
        one, other, starts, rough.right.astype(np.float32), None, None, window, 0, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    held = np.abs(ends - rough.right).max(axis=1) < 1.5 * rough.step_px
    if held.sum() < LEAST_MATCHES:
        return None
    columns, rows = starts[held].astype(int).T
    brightness = cv2.blur(greys[0], window)[rows, columns]
    return np.stack([np.column_stack([places[held], brightness]) for places in (starts, ends)], axis=1).astype(float)


def fitted(calibration: StereoCalibration | None, size: tuple[int, int], places: Array) -> Fit:
    """The rectification, corrected for what is left between the rows; or the reason why it does not fit the places."""
    if np.median(np.linalg.norm(places[:, 0] - places[:, 1], axis=1)) < _SAME_PICTURE_PX:
        raise InputError("the two eyes are the same picture: give the other eye's video as --right")
    rectification = Rectification.of(calibration, size)
    right, disparities_px, rows_px = _offsets(rectification, places)
    error_px, limit_px = float(np.median(np.abs(rows_px))), max(_MOST_ROW_ERROR * size[0], _MOST_ROW_ERROR_PX)
    swapped_disparity_px = _swapped_disparity(rectification, places, limit_px) if calibration else None
    if calibration and np.median(disparities_px) <= 0:
        raise InputError("the calibration puts the tissue behind the cameras: give the one of this recording")
    if error_px > limit_px:
        remedy = "the calibration of this recording" if calibration else "--calibration FILE, or a rectified pair"
        raise InputError(
            f"the eyes' rows do not line up, but lie {error_px:.1f} px apart: give {remedy}, "
            "and videos that start together"
        )
    terms = np.column_stack([right, np.ones(len(right))])
    shift = least_squares(
        lambda shift: terms @ shift - rows_px, [0, 0, np.median(rows_px)], loss="cauchy", f_scale=_ROW_NOISE_PX
    )
    return Fit(
        rectification.with_row_shift(shift.x),
        float(np.median(disparities_px)),
        error_px,
        float(np.median(np.abs(shift.fun))),
        swapped_disparity_px,
    )


def _swapped_disparity(rectification: Rectification, places: Array, limit_px: float) -> float | None:
    """None if the pictures show the eyes to be in order, and an error if they show them to be swapped.

    Where the principal points lie far apart, both ways can give level rows and tissue in front of the cameras. The
    wrong one turns the relief inside out, which shows if it is deep: the lamp is at the camera, so near is bright.
    """
    given, swapped = (_Order.of(rectification, eyes) for eyes in (places, places[:, ::-1]))
    if swapped.disparity_px <= 0 or swapped.row_error_px > limit_px:
        return None
    if given.disparity_px <= 0 or swapped.has_better_rows(given):
        raise InputError(SWAPPED)
    if given.has_better_rows(swapped) or given.is_lit_by_nearness:
        return None
    if swapped.is_lit_by_nearness:
        raise InputError(SWAPPED)
    return swapped.disparity_px


class _Order(NamedTuple):
    """How well the eyes fit one way round."""

    disparity_px: float
    row_error_px: float
    is_lit_by_nearness: bool

    @classmethod
    def of(cls, rectification: Rectification, places: Array) -> Self:
        _, disparities_px, rows_px = _offsets(rectification, places)
        farthest, typical, nearest = np.quantile(disparities_px, (0.1, 0.5, 0.9))
        ranks = np.argsort(np.argsort([disparities_px, places[:, 0, 2]]))
        is_lit = 0 < _DEEP_RELIEF * farthest < nearest and np.corrcoef(ranks).min() > _LIT_BY_NEARNESS
        return cls(float(typical), float(np.median(np.abs(rows_px))), bool(is_lit))

    def has_better_rows(self, other: Self) -> bool:
        return other.row_error_px > max(_SWAPPED_GAIN * self.row_error_px, 2 * _ROW_NOISE_PX)


def _offsets(rectification: Rectification, places: Array) -> tuple[Array, Array, Array]:
    """The rectified places in the right eye, their disparities, and how much lower they lie than in the left."""
    left, right = rectification.left.to_rectified(places[:, 0, :2]), rectification.right.to_rectified(places[:, 1, :2])
    return right, left[:, 0] - right[:, 0], right[:, 1] - left[:, 1]
