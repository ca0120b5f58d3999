"""Scale bars, labels and clocks that are burnt into the frames. They stay put while the tissue breathes under them."""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from vivotrack.core.arrays import Array

_LEAST_MOTION_PX = 1.5  # with less, a steady mark is just part of the background
_INK_LEVEL = 0.8  # of the way from the usual grey to the brightest
_LEAST_STEADY, _LEAST_STEADY_LETTERS = 0.85, 0.15  # of a mark's pixels, that are inked in every picture
_STROKE_PX, _MOST_THICK = 5, 0.3  # a stroke is thinner than this, and a cell is not; letters overlaid are partly thick
_LETTER_GAP_PX, _LEAST_LETTERS, _LETTER_HEIGHTS_PX = 11, 3, (6, 60)
_RIM = np.ones((5, 5), np.uint8)


class Marks(NamedTuple):
    """Where there may be ink, the grey above which there is, and the surroundings to paint it over with."""

    box: tuple[slice, slice]
    zone: Array
    ink: float
    greys: Array

    def painted_over(self, pixels: Array) -> Array:
        picture = pixels.astype(np.float32)
        if self.zone.size:
            part = picture[self.box]
            np.copyto(part, self.greys, where=cv2.dilate((self.zone & (part > self.ink)).view(np.uint8), _RIM) > 0)
        return picture

    def are_near(self, points: Array, reach_px: float) -> Array:
        """Which of a picture's `(N, 2)` points lie on a mark or beside it."""
        if not self.zone.size:
            return np.zeros(len(points), bool)
        inked = np.argwhere(self.zone[::2, ::2])[:, ::-1] * 2 + (self.box[1].start, self.box[0].start)
        return np.isfinite(KDTree(inked).query(points, distance_upper_bound=reach_px)[0])


def find_marks(pictures: list[Array], motion_px: float) -> Marks:
    """The shapes that are near white in just the same pixels of every picture, and the lines of thin white letters."""
    darkest, brightest = reduce(np.minimum, pictures), reduce(np.maximum, pictures)
    usual = float(np.median(darkest[::4, ::4]))
    ink = usual + _INK_LEVEL * (float(brightest.max()) - usual)
    ever, always = brightest > ink, darkest > ink
    zone = _lettering(ever, always, pictures[0] > ink)
    if motion_px > _LEAST_MOTION_PX:
        shapes = cv2.connectedComponents(ever.view(np.uint8))[1][ever].astype(int)
        steady_shares = np.bincount(shapes, always[ever]) / np.bincount(shapes).clip(1)
        zone[ever] |= steady_shares[shapes] > _LEAST_STEADY
    covered = cv2.dilate(zone.view(np.uint8), _RIM)
    left, top, width, height = cv2.boundingRect(covered)
    box = np.s_[top : top + height, left : left + width]
    if not width:
        return Marks(box, zone[box], ink, np.empty(0))
    clear = 1 - np.minimum(covered, cv2.dilate(ever.view(np.uint8), _RIM)).astype(np.float32)
    greys, weights = (
        cv2.GaussianBlur(image, (0, 0), len(_RIM)) for image in (clear * np.mean(pictures, axis=0), clear)
    )
    return Marks(box, zone[box], ink, ((greys + 1e-6 * usual) / (weights + 1e-6))[box].astype(np.float32))


def _lettering(ever: Array, always: Array, inked: Array) -> Array:
    """The boxes of level rows of several thin shapes, of which some change and some do not."""
    rows = cv2.morphologyEx(ever.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, _LETTER_GAP_PX), np.uint8))
    thick = cv2.morphologyEx(inked.view(np.uint8), cv2.MORPH_OPEN, np.ones((_STROKE_PX,) * 2, np.uint8))
    zone, (lowest, highest) = np.zeros(ever.shape, bool), _LETTER_HEIGHTS_PX
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(rows)[2][1:].tolist():
        box = np.s_[top : top + height, left : left + width]
        if not (lowest <= height <= highest and width >= _LEAST_LETTERS * height):
            continue
        is_thin = thick[box].sum() < _MOST_THICK * inked[box].sum()
        letters = cv2.connectedComponents(inked[box].astype(np.uint8))[0] - 1
        zone[box] |= (
            is_thin and letters > _LEAST_LETTERS and always[box].sum() > _LEAST_STEADY_LETTERS * ever[box].sum()
        )
    return zone
