"""What a cell may look like: smooth rings, each free to be lopsided, as whitening leaves them."""

from functools import cache

import numpy as np

from vivotrack.cells.residual.whitening import RADIUS_PX, whiten
from vivotrack.core.arrays import Array

HEIGHT, WIDTH = 20, 32  # of a template; whitening spreads a cell along x
SIZE = HEIGHT * WIDTH
MIDDLE_ROW, MIDDLE_COLUMN = HEIGHT // 2, WIDTH // 2

# Each ring's radius and width, in cell radii, and the highest angular harmonic that it has.
_RINGS = (
    (0.0, 0.16, 0),
    (0.25, 0.15, 2),
    (0.5, 0.15, 3),
    (0.72, 0.13, 4),
    (0.92, 0.13, 4),
    (1.13, 0.14, 4),
    (1.38, 0.15, 2),
)
TERMS = sum(1 + 2 * highest for _, _, highest in _RINGS)


@cache
def basis() -> Array:
    """`TERMS` orthonormal rows of `SIZE` pixels. A cell's template is given by its coefficients on them."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    place = (x - MIDDLE_COLUMN + 1j * (y - MIDDLE_ROW)) / RADIUS_PX
    shapes = []
    for radius, width, highest in _RINGS:
        ring = np.exp(-0.5 * ((np.abs(place) - radius) / width) ** 2)
        shapes.append(ring)
        for order in range(1, highest + 1):
            lopsided = ring * np.exp(1j * order * np.angle(place)) * (place != 0)
            shapes += [lopsided.real, lopsided.imag]
    whitened = np.array([whiten(shape.astype(np.float32)).ravel() for shape in shapes])
    return np.ascontiguousarray(np.linalg.qr(whitened.T)[0].T, np.float32)


def lopsidedness(coefficients: Array) -> float:
    """The share of a template's energy that changes sign when it is turned half round."""
    template = (coefficients @ basis()).reshape(HEIGHT, WIDTH)[1:, 1:]
    return float(((template - template[::-1, ::-1]) ** 2).sum() / (4 * (template**2).sum() + 1e-30))


def window(image: Array, x: float, y: float) -> Array:
    """The view of an image that a template at this place covers."""
    top, left = round(y) - MIDDLE_ROW, round(x) - MIDDLE_COLUMN
    return image[top : top + HEIGHT, left : left + WIDTH]
