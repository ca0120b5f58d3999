"""Arithmetic on windows of a template's size, each held as one run of `SIZE` pixels."""

import numpy as np

from vivotrack.cells.residual.templates import HEIGHT, MIDDLE_COLUMN, MIDDLE_ROW, SIZE, WIDTH
from vivotrack.core.arrays import Array
from vivotrack.core.jit import step


@step
def copy_rows(image: Array, top: int, left: int, count: int, out: Array) -> None:
    """So many rows of an image, as wide as a template, one after another."""
    width = min(WIDTH, image.shape[1])  # a loop of a known length would be unrolled, and not vectorised
    for row in range(count):
        for column in range(width):
            out[np.uint64(row * WIDTH + column)] = image[np.uint64(top + row), np.uint64(left + column)]


@step
def correlate(
    image: Array, first: tuple[int, int], shape: tuple[int, int], template: Array, band: Array, out: Array
) -> None:
    """A template's product with the image at a block of places, row by row from the first.

    The band of the image under each column of places is copied out, so that each product runs over one stretch.
    """
    rows, columns = shape
    for column in range(columns):
        copy_rows(image, first[0] - MIDDLE_ROW, first[1] - MIDDLE_COLUMN + column, rows + HEIGHT - 1, band)
        for row in range(rows):
            total = np.float32(0)
            for at in range(SIZE):
                total += template[at] * band[np.uint64(row * WIDTH + at)]
            out[row * columns + column] = total


@step
def dot(one: Array, other: Array) -> float:
    total = np.float32(0)
    for at in range(SIZE):
        total += one[at] * other[at]
    return float(total)


@step
def shift(template: Array, dx: float, dy: float, gain: float, between: Array, out: Array) -> None:
    """Move a template by under a pixel. Its rim is all but zero, so rows may run on into each other."""
    _slide(template, dx, 1, gain, between)
    _slide(between, dy, WIDTH, 1.0, out)


@step
def _slide(values: Array, by: float, stride: int, gain: float, out: Array) -> None:
    """Catmull-Rom interpolation along one axis."""
    ahead, t = (stride, -by) if by < 0 else (-stride, by)
    behind_weight = np.float32(gain * t * (t * (1 - t / 2) - 0.5))
    here_weight = np.float32(gain * (1 + t * t * (1.5 * t - 2.5)))
    ahead_weight = np.float32(gain * t * (0.5 + t * (2 - 1.5 * t)))
    beyond_weight = np.float32(gain * t * t * (t - 1) / 2)
    for at in range(SIZE):
        out[at] = np.float32(gain) * values[at]
    for at in range(2 * stride, SIZE - 2 * stride):
        out[np.uint64(at)] = (
            behind_weight * values[np.uint64(at - ahead)]
            + here_weight * values[np.uint64(at)]
            + ahead_weight * values[np.uint64(at + ahead)]
            + beyond_weight * values[np.uint64(at + 2 * ahead)]
        )
