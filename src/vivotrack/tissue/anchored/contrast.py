"""Local contrast: the log-ratio of each pixel to the usable pixels round it, which no change of light alters.

It is made from a pair of float32 planes: the logarithm of grey where that is usable, and a weight that is 1 there.
"""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

Taps = tuple[np.float32, ...]  # as a tuple, so that loops over them are unrolled

_GLINT_GREY = 226  # in every channel
_LOG = np.log(np.arange(256, dtype=np.float32) + 8)  # the offset keeps the noise of dark parts from being magnified
_SMOOTHING, _HALVING = (tuple(np.array(taps, np.float32) / sum(taps)) for taps in ((1, 4, 1), (1, 4, 6, 4, 1)))
_PATCH_BOX, _FLOW_BOX = (tuple(np.ones(side, np.float32)) for side in (7, 11))
_PATCH_HALF_CONTRAST, _FLOW_HALF_CONTRAST = 0.06, 0.15  # the log-ratio that is compressed to half of the full range
_LEAST_WEIGHT = 0.6
UNUSABLE, FLAT = np.int64(0), np.int64(128)
MASKED = np.uint32(1)  # the bit of a packed square that marks an instrument


@kernel
def contrasts(colours: Array, grey: Array, scope: Array) -> tuple[tuple[Array, Array, Array], Array]:
    """For patches, packed, at the picture's size, a half and a quarter; and for the flow at a quarter, as uint8."""
    full = _usable_logarithm(grey, _dimmest_channel(colours), scope)
    half = _halved(full)
    fine = _contrast(_smoothed(full), _PATCH_BOX, _PATCH_HALF_CONTRAST, UNUSABLE)
    coarse = _contrast(half, _PATCH_BOX, _PATCH_HALF_CONTRAST, UNUSABLE)
    quarter = _halved(half)
    broad = _contrast(quarter, _PATCH_BOX, _PATCH_HALF_CONTRAST, UNUSABLE)
    return (_packed(fine), _packed(coarse), _packed(broad)), _contrast(quarter, _FLOW_BOX, _FLOW_HALF_CONTRAST, FLAT)


def unpacked(level: Array) -> Array:
    """A packed picture as plain uint8, in which instruments are unusable."""
    low_bytes = level[1:, 1:].astype(np.uint8)
    return np.asarray(low_bytes * (~low_bytes & np.uint8(MASKED)))


@kernel
def mark(level: Array, mask: Array, left: int, top: int) -> None:
    """Mark the squares of a packed picture that start on a pixel of a mask, whose corner is at `left, top`."""
    for y in range(len(mask)):
        squares, masked = level[top + y + 1, left + 1 :], mask[y]
        for x in range(len(masked)):
            squares[x] |= np.uint32((masked[x] > 0) & (squares[x] > 0)) * MASKED


@step
def _dimmest_channel(colours: Array) -> Array:
    """With a black rim of one pixel."""
    height, width, _ = colours.shape
    dimmest, lines = np.zeros((height + 2, width + 2), np.uint8), colours.reshape(height, -1)
    for y in range(height):
        for x in range(width):
            dimmest[y + 1, x + 1] = min(lines[y, 3 * x], lines[y, 3 * x + 1], lines[y, 3 * x + 2])
    return dimmest


@step
def _usable_logarithm(grey: Array, dimmest: Array, scope: Array) -> Array:
    """The pair of planes. What lies on the surround, or on or beside a glint, is not usable."""
    height, width = grey.shape
    planes = np.empty((2, height, width), np.float32)
    for y in range(height):
        for x in range(width):
            planes[0, y, x] = _LOG[grey[y, x]]
        for x in range(width):
            whitest = dimmest[y, x]
            for down in range(3):
                whitest = max(whitest, dimmest[y + down, x], dimmest[y + down, x + 1], dimmest[y + down, x + 2])
            weight = np.float32((whitest < _GLINT_GREY) & (scope[y, x] > 0))
            planes[0, y, x], planes[1, y, x] = weight * planes[0, y, x], weight
    return planes


@step
def _smoothed(planes: Array) -> Array:
    smoothed, line = np.empty_like(planes), np.empty(planes.shape[2] + len(_SMOOTHING), np.float32)
    for plane, y in np.ndindex(smoothed.shape[:2]):
        _filter_down(planes, plane, y, _SMOOTHING, line)
        for x in range(smoothed.shape[2]):
            smoothed[plane, y, x] = _filtered_at(line, x, _SMOOTHING)
    return smoothed


@step
def _halved(planes: Array) -> Array:
    _, height, width = planes.shape
    halved = np.empty((len(planes), (height + 1) // 2, (width + 1) // 2), np.float32)
    line = np.empty(width + len(_HALVING), np.float32)
    for plane, y in np.ndindex(halved.shape[:2]):
        _filter_down(planes, plane, 2 * y, _HALVING, line)
        for x in range(halved.shape[2]):
            halved[plane, y, x] = _filtered_at(line, 2 * x, _HALVING)
    return halved


@step
def _filter_down(planes: Array, plane: int, y: int, taps: Taps, line: Array) -> None:
    """One row, filtered down the picture, with room at its ends for the taps. The picture is mirrored at its edges."""
    (_, height, width), reach = planes.shape, len(taps) // 2
    for x in range(width):
        total = np.float32(0)
        for k in range(len(taps)):
            row = height - 1 - abs(height - 1 - abs(y + k - reach))
            total += taps[k] * planes[np.uint64(plane), np.uint64(row), x]
        line[reach + x] = total
    for k in range(1, reach + 1):
        line[reach - k], line[reach + width - 1 + k] = line[reach + k], line[reach + width - 1 - k]


@step
def _filtered_at(line: Array, x: int, taps: Taps) -> np.float32:
    total = np.float32(0)
    for k in range(len(taps)):
        total += taps[k] * line[np.uint64(x + k)]
    return total


@step
def _contrast(planes: Array, box: Taps, half_contrast: float, unusable: np.integer) -> Array:
    """Log-ratios to the mean in a box, squeezed into 1 to 255 so that no single strong edge rules a patch."""
    _, height, width = planes.shape
    contrast, lines = np.empty((height, width), np.uint8), np.empty((2, width + len(box)), np.float32)
    logarithms, weights = lines[0], lines[1]
    for y in range(height):
        for plane in range(2):
            _filter_down(planes, plane, y, box, lines[plane])
        for x in range(width):
            weight, box_weight = planes[1, y, x], _filtered_at(weights, x, box)
            # The ratio and the half contrast, both times the two weights, which spares two divisions.
            ratio = planes[0, y, x] * box_weight - _filtered_at(logarithms, x, box) * weight
            half = np.float32(half_contrast) * weight * box_weight
            level = np.float32(FLAT + 0.5) + np.float32(127) * ratio / (abs(ratio) + half)
            contrast[y, x] = np.int32(level if weight > np.float32(_LEAST_WEIGHT) else np.float32(unusable))
    return contrast


@step
def _packed(contrast: Array) -> Array:
    """Each uint32 holds the four pixels that one bilinear sample needs, or is 0 where one of them is unusable.

    Pixel (x + 1, y + 1) holds the square that starts at (x, y), so that a rim of zeros surrounds the picture.
    """
    height, width = contrast.shape
    quads = np.zeros((height + 1, width + 1), np.uint32)
    for y in range(height - 1):
        for x in range(width - 1):
            a, b, c, d = contrast[y, x], contrast[y, x + 1], contrast[y + 1, x], contrast[y + 1, x + 1]
            quad = np.uint32(a | b << 8 | c << 16 | d << 24) & ~MASKED
            quads[y + 1, x + 1] = quad if min(a, b, c, d) > 0 else np.uint32(0)
    return quads
