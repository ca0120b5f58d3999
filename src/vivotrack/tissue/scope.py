"""Tell an endoscope's picture from its black surround."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array

_BLACK_GREY = 10
_LIGHTEST_SURROUND_GREY = 24  # television black is 16, and is often stored as it is
_NOISE_GREY = 6
_RIM_PX = 2


def scope_mask(grey: Array) -> Array:
    """255 inside an endoscope's picture and 0 on its surround, for a uint8 grey frame.

    The picture is one large, solid, lit shape. Where there is none, as in fluorescence, the whole frame counts.
    """
    whole = np.full_like(grey, 255)
    corners = sorted(int(grey[row, column]) for row in (0, -1) for column in (0, -1))
    if corners[1] > _LIGHTEST_SURROUND_GREY:  # a surround takes in two corners or more
        return whole
    black = max(_BLACK_GREY, corners[1] + _NOISE_GREY)
    lit = cv2.threshold(grey, black, 255, cv2.THRESH_BINARY)[1]
    if not 0.25 * lit.size < cv2.countNonZero(lit) < 0.99 * lit.size:
        return whole
    outline = max(cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    hull = cv2.convexHull(outline)
    if cv2.contourArea(outline) < max(0.25 * lit.size, 0.8 * cv2.contourArea(hull)):
        return whole
    inside = cv2.fillConvexPoly(np.zeros_like(grey), hull, (255,))
    return cv2.erode(inside, np.ones((2 * _RIM_PX + 1,) * 2, np.uint8))
