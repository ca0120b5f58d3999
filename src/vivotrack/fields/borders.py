"""The black border of a letterboxed video, a screen capture, a registered stack or a round field stop."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.core.planes import outline_pixels
from vivotrack.core.region import Region

_BLACK = 0.03  # of the way from the darkest grey to the usual one
_USUAL_QUANTILE = 0.85  # it lies in the picture even when most of the frame is border, and below most cells
_LEAST_BORDER, _LEAST_FILL = 0.04, 0.95  # of the frame that is border, and of the rest that is not black
_LEAST_LIT = 0.2  # of the frame; a smaller patch of light is a thing in the dark
_LETTER = np.ones((7, 7), np.uint8)  # no stroke holds it
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_BLENDED_PX, _RINGING_PX = 2, 4  # so far does interpolation mix padding into the picture as a rule, and at most
_FAR_BELOW = 0.25  # of their range; vignetting alone darkens an edge a little
_SAMPLE, _SAMPLE_SIDE = np.s_[::8, ::8], 32  # for a padded frame; and pixels along a side, for every frame
_LEVELLED = 0.25  # of the steepest rise of light so far, at which a soft edge has ended
_EDGE_PX = 6  # of a thumbnail; so far does its filter spread a border's edge


def lit_area(pixels: Array) -> Region | None:
    """The convex part of a frame outside which all is black, unless black is the background within it too.

    A soft edge lies where the light is at half, as a blurred sharp one does.
    """
    if min(pixels[0, 0], pixels[0, -1], pixels[-1, 0], pixels[-1, -1]) > (black := _black(pixels[::4, ::4])):
        return None
    is_lit = _brighter(pixels, black)
    if not (lit_px2 := cv2.countNonZero(is_lit)):
        return None
    hull = cv2.convexHull(outline_pixels(is_lit))
    area_px2 = cv2.contourArea(hull)
    most_px2 = (1 - _LEAST_BORDER) * (pixels.shape[0] - 1) * (pixels.shape[1] - 1)
    is_bordered = _LEAST_LIT * pixels.size < area_px2 < most_px2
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


class Padding(NamedTuple):
    """What may be zeros round a frame's picture, however thin and on however many sides.

    Attributes
    ----------
    picture
        1 for each pixel that owes nothing to them.
    is_plain
        Whether they end in a step up to a picture that is lit all over. If not, they may be its own background.
    """

    picture: Array
    is_plain: bool

    @classmethod
    def of(cls, pixels: Array) -> Self | None:
        if min(pixels.shape) <= 2 * _RINGING_PX:
            return None
        sample = pixels[:: 1 + len(pixels) // _SAMPLE_SIDE, :: 1 + pixels.shape[1] // _SAMPLE_SIDE].ravel()
        black = _BLACK * float(np.sort(sample)[int(_USUAL_QUANTILE * len(sample))])
        if not _has_a_dark_edge(pixels, black):
            return None
        is_lit = _brighter(pixels, black)
        if (lit_px2 := cv2.countNonZero(is_lit)) < _LEAST_LIT * pixels.size:
            return cls(np.ones_like(is_lit), False)
        hull = cv2.fillConvexPoly(np.zeros_like(is_lit), cv2.convexHull(outline_pixels(is_lit)), (1,))
        is_filled = lit_px2 > _LEAST_FILL * cv2.countNonZero(hull)
        core = cv2.erode(hull, _NEIGHBOURS, iterations=_RINGING_PX, borderValue=(0,))
        rim = cv2.subtract(core, cv2.erode(core, _NEIGHBOURS))
        is_step = cv2.mean(pixels, rim)[0] > cv2.mean(pixels, core)[0] / 2
        # Further in, and along the frame's own edge, a pixel is lost only if it has left the picture's range.
        darkest, brightest = cv2.minMaxLoc(pixels, core)[:2]
        picture = cv2.erode(hull, _NEIGHBOURS, iterations=_BLENDED_PX)
        picture[(pixels < darkest) | (pixels > brightest)] = 0
        return cls(picture, is_filled and is_step)

    def filled(self, pixels: Array) -> Array:
        """With the picture's background carried on smoothly in its place.

        Only the usual greys are carried on, or a cell at the edge would be smeared into a second one.
        """
        if not (sample := pixels[_SAMPLE][self.picture[_SAMPLE] > 0]).size:
            return pixels
        usual = np.quantile(sample, (1 - _USUAL_QUANTILE, _USUAL_QUANTILE)).tolist()
        coarse, weights = (plane[::2, ::2].astype(np.float32) for plane in (pixels, self.picture))
        greys = cv2.resize(_carried_on(coarse.clip(*usual) * weights, weights), pixels.shape[::-1])
        filled, is_padding = pixels.copy(), self.picture == 0
        filled[is_padding] = greys[is_padding] + 0.5 * (pixels.dtype.kind != "f")
        return filled


def _brighter(pixels: Array, black: float) -> Array:
    """1 for each pixel above black, but for letters."""
    return cv2.morphologyEx((pixels > black).view(np.uint8), cv2.MORPH_OPEN, _LETTER)


@kernel
def _has_a_dark_edge(pixels: Array, black: float) -> bool:
    """This is asked of every frame."""
    return (
        _is_dark(pixels[0], pixels[_BLENDED_PX], black)
        or _is_dark(pixels[-1], pixels[-1 - _BLENDED_PX], black)
        or _is_dark(pixels[:, 0], pixels[:, _BLENDED_PX], black)
        or _is_dark(pixels[:, -1], pixels[:, -1 - _BLENDED_PX], black)
    )


@step
def _is_dark(edge: Array, inner: Array, black: float) -> bool:
    """Black near an end, or mostly far below the greys of a line further in, as after a shift of under a pixel.

    One black pixel in a corner is only a camera's stamp.
    """
    darkest, brightest, count = np.inf, -np.inf, 0
    for i in range(_RINGING_PX, len(inner) - _RINGING_PX):
        if inner[i] > black:
            darkest, brightest = min(darkest, inner[i]), max(brightest, inner[i])
    for grey in edge:
        count += grey < darkest - _FAR_BELOW * (brightest - darkest)
    return min(edge[:_RINGING_PX].max(), edge[-_RINGING_PX:].max()) <= black or 2 * count > len(edge)


def _carried_on(weighted: Array, weights: Array) -> Array:
    """What each pixel lacks in weight, it takes from the same picture at half the size."""
    if weights.min() > 0 or weights.size == 1:
        return np.asarray(weighted / np.maximum(weights, 1e-20))
    coarse = _carried_on(cv2.pyrDown(weighted), cv2.pyrDown(weights))
    return np.asarray(weighted + (1 - weights) * cv2.pyrUp(coarse, dstsize=weights.shape[::-1]))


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
    return darkest + _BLACK * (float(np.quantile(sample, _USUAL_QUANTILE)) - darkest)
