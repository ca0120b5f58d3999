"""The black border of a letterboxed video, a screen capture or a round field stop."""

import cv2
import numpy as np

from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.planes import outline_pixels
from vivotrack.core.region import Region

_BLACK = 0.03  # of the way from the darkest grey to the usual one
_LEAST_BORDER, _LEAST_FILL = 0.04, 0.95  # of the frame that is border, and of the rest that is not black
_LEVELLED = 0.25  # of the steepest rise of light so far, at which a soft edge has ended
_EDGE_PX = 6  # of a thumbnail; so far does its filter spread a border's edge


def lit_area(pixels: Array) -> Region | None:
    """The convex part of a frame outside which all is black, unless black is the background within it too.

    A soft edge lies where the light is at half, as a blurred sharp one does.
    """
    if min(pixels[0, 0], pixels[0, -1], pixels[-1, 0], pixels[-1, -1]) > (black := _black(pixels[::4, ::4])):
        return None
    is_lit = cv2.morphologyEx((pixels > black).view(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))  # no letters
    if not (lit_px2 := cv2.countNonZero(is_lit)):
        return None
    hull = cv2.convexHull(outline_pixels(is_lit))
    area_px2 = cv2.contourArea(hull)
    is_bordered = pixels.size / 5 < area_px2 < (1 - _LEAST_BORDER) * (pixels.shape[0] - 1) * (pixels.shape[1] - 1)
    is_bordered &= lit_px2 > _LEAST_FILL * area_px2
    if not is_bordered:
        return None
    depth_px = cv2.distanceTransform(cv2.fillConvexPoly(np.zeros_like(is_lit), hull, (1,)), cv2.DIST_L2, 5)
    hull = cv2.convexHull(outline_pixels(depth_px > _half_lit_depth_px(pixels, depth_px, black)))
    return Region.polygon(cv2.approxPolyDP(hull, 1, True).reshape(-1, 2))


def clear_of_border(lit: Region, to_picture: Array, size: Array, edge_px: int = _EDGE_PX) -> Array:
    """1 for each pixel of a picture that the border leaves alone, and 0 for the rest."""
    corners = mapped(to_picture, np.array(lit.corners)).round().astype(np.int32)
    inside = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [corners], (1,))
    return cv2.erode(inside, np.ones((2 * edge_px + 1,) * 2, np.uint8))


def _half_lit_depth_px(pixels: Array, depth_px: Array, black: float) -> float:
    """Only the first rise from the border counts, since vignetting or a vessel may brighten the field further in."""
    rings = depth_px.round().astype(int).ravel()
    light = (np.bincount(rings, pixels.ravel()) / np.bincount(rings).clip(min=1))[: rings.max() // 2 + 2]
    light, rises = light[1:] - light[0], np.diff(light)
    is_level = (rises < _LEVELLED * np.maximum.accumulate(rises)) & (light > 2 * (black - pixels[::4, ::4].min()))
    if not is_level.any():
        return 0.0
    return float(np.argmax(light >= light[is_level.argmax()] / 2))


def _black(sample: Array) -> float:
    darkest = float(sample.min())
    return darkest + _BLACK * (float(np.quantile(sample, 0.85)) - darkest)
