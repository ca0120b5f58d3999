"""The axis of a flow, from what it draws out: the red cells' streaks, or the trails of rolling cells."""

from collections.abc import Iterable

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.vessels.lumen import RADIUS_PX

_LEAST_CONTRAST, _TRAIL_QUANTILE = 3.0, 0.99  # of the trails, over the usual range of a pixel
_LEAST_COHERENCE = 0.4


def drawn_out_along(pictures: Iterable[Array], where: Array, least_coherence: float) -> float | None:
    """The axis along which the pictures' slopes are least, if it is clear."""
    xx, yy, xy = np.sum([_slope_moments(picture, where) for picture in pictures], axis=0)
    if np.hypot(yy - xx, 2 * xy) <= least_coherence * (xx + yy):
        return None
    return float(np.arctan2(-2 * xy, yy - xx) / 2)


def _slope_moments(picture: Array, where: Array) -> Array:
    dx, dy = (cv2.Scharr(picture, -1, *order).ravel() for order in ((1, 0), (0, 1)))
    dx *= where.ravel()
    dy *= where.ravel()
    return np.array([dx @ dx, dy @ dy, dx @ dy], float)


def trail_angle(planes: Iterable[Array], within: Array) -> float | None:
    """The axis of the trails that cells leave in registered pictures of a few seconds."""
    evened = (cv2.GaussianBlur(plane / (plane.mean() or 1), (0, 0), RADIUS_PX / 3) for plane in planes)
    darkest = brightest = next(evened)
    for plane in evened:
        darkest, brightest = np.minimum(darkest, plane), np.maximum(brightest, plane)
    trails = cv2.GaussianBlur(brightest - darkest, (0, 0), RADIUS_PX / 2)
    usual, trail = np.quantile(trails[within], (0.5, _TRAIL_QUANTILE)) if within.any() else (0, 0)
    if trail <= _LEAST_CONTRAST * usual:
        return None
    return drawn_out_along([np.clip(trails, usual, trail).astype(np.float32)], within, _LEAST_COHERENCE)
