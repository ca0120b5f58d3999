"""Scale bars and labels that are burnt into the frames. They stand still while the tissue breathes under them."""

from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.core.arrays import Array

_LEAST_MOTION_PX = 1.5  # with less, a mark is just part of the background
_INK_LEVEL = 0.8  # of the way from the usual grey to the brightest
_LEAST_STEADY = 0.85  # of a mark's pixels, that are inked in every picture
_RIM_PX = 2


class Marks(NamedTuple):
    """The pixels of the marks, and the greys of their surroundings to paint them over with."""

    where: tuple[Array, ...]
    greys: Array

    def painted_over(self, pixels: Array) -> Array:
        picture = pixels.astype(np.float32)
        picture[self.where] = self.greys
        return picture


def find_marks(pictures: list[Array], motion_px: float) -> Marks:
    """The shapes that are near white in just the same pixels of every picture, as no bright cell would be."""
    covered: Array = np.zeros(pictures[0].shape, np.uint8)
    if motion_px > _LEAST_MOTION_PX:
        darkest, brightest = np.min(pictures, axis=0), np.max(pictures, axis=0)
        usual = float(np.median(darkest[::4, ::4]))
        ink = usual + _INK_LEVEL * (float(brightest.max()) - usual)
        count, shapes = cv2.connectedComponents((brightest > ink).view(np.uint8))
        steady = np.bincount(shapes[darkest > ink], minlength=count) / np.bincount(shapes.ravel()).clip(1)
        covered = cv2.dilate((steady > _LEAST_STEADY)[shapes].view(np.uint8), np.ones((2 * _RIM_PX + 1,) * 2, np.uint8))
    where = np.nonzero(covered)
    if not len(where[0]):
        return Marks(where, np.empty(0))
    clear = 1 - covered.astype(np.float32)
    greys, weights = (
        cv2.GaussianBlur(image, (0, 0), 3 * _RIM_PX) for image in (clear * np.mean(pictures, axis=0), clear)
    )
    return Marks(where, (greys[where] + 1e-6 * usual) / (weights[where] + 1e-6))
