"""STAR keypoints: extrema of a centre-surround filter over place and size (Agrawal, Konolige and Blas 2008).

A star is an upright square laid over a diamond. The sizes and limits are those of OpenCV's contrib module, whose
keypoints these reproduce.
"""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

# Half-widths of the squares of each filter's inner and outer star.
_FILTERS = np.array(
    [(1, 2), (2, 4), (3, 6), (4, 8), (6, 12), (8, 16), (11, 22), (16, 32), (23, 46), (32, 64), (45, 90), (64, 128)]
)
_PEAK_RADIUS_PX = 2
_RESPONSE_LINE_RATIO = 10
_SIZE_LINE_RATIO = 8
_LINE_SAMPLES = 4  # either side of the keypoint


def star_keypoints(grey: Array, threshold: float, largest_px: int) -> tuple[Array, Array]:
    """Places `(N, 2)` and responses `(N,)` of the keypoints of a uint8 image. A dark spot's response is negative.

    The image is mirrored at its edges, so that keypoints are found right up to them.
    """
    filters = _FILTERS[: np.searchsorted(_FILTERS[:, 1], largest_px) + 1]
    rim = int(filters[-1, 1])  # room for the test for lines
    border = rim + rim // 2 + 1
    padded = np.pad(grey, rim + border, "reflect")
    # Large arrays are made here: NumPy asks for huge pages, where a kernel would fault on every small one.
    pointed, blunt = np.zeros((2, *padded.shape), np.int32)
    shape = np.add(grey.shape, 2 * rim)
    response, size, crests = np.zeros(shape, np.float32), np.zeros(shape, np.int32), np.zeros(shape, bool)
    _sum_cones(padded, pointed, blunt)
    _keep_strongest(cv2.integral(padded), pointed, blunt, filters, response, size)
    _mark_crests(response, size, threshold, int(filters[0, 1]), rim, crests)
    rows, columns = np.divmod(np.flatnonzero(crests), shape[1])
    blobs = _are_blobs(response, size, rows, columns)
    rows, columns = rows[blobs], columns[blobs]
    return np.column_stack([columns, rows]) - float(rim), response[rows, columns]


@kernel
def _sum_cones(grey: Array, pointed: Array, blunt: Array) -> None:
    """Sums over the right-angled cones that open upwards from each pixel, and from each pixel with its right neighbour.

    Four of them give the sum over a diamond. What the edges leave out cancels in that sum, as does overflow.
    """
    height, width = grey.shape
    for y in range(1, height):
        row, blunt_row, above, blunt_above = pointed[y], blunt[y], pointed[y - 1], blunt[y - 1]
        for x in range(width - 1):
            row[x + 1] = blunt_above[x] + blunt_above[x + 1] - above[x + 1] + grey[y, x + 1]
        for x in range(width - 1):
            blunt_row[x] = row[x] + row[x + 1] - blunt_above[x]


@step
def _star_sums(square: Array, pointed: Array, blunt: Array, y: int, left: int, half: int, sums: Array) -> int:
    """Fill `sums` with the sums under the stars along row `y`, from column `left` on. Return a star's area."""
    tip = half + half // 2
    above, below = square[y - half], square[y + half + 1]
    top_left, top_right = above[left - half :], above[left + half + 1 :]
    bottom_left, bottom_right = below[left - half :], below[left + half + 1 :]
    north, south = pointed[y - tip - 1, left:], pointed[y + tip, left:]
    west, east = blunt[y - 1, left - tip - 1 :], blunt[y - 1, left + tip :]
    for x in range(len(sums)):
        sums[x] = (
            bottom_right[x] - bottom_left[x] - top_right[x] + top_left[x] + south[x] - west[x] - east[x] + north[x]
        )
    return (2 * half + 1) ** 2 + tip**2 + (tip + 1) ** 2


@kernel
def _keep_strongest(square: Array, pointed: Array, blunt: Array, filters: Array, response: Array, size: Array) -> None:
    """At each pixel within the border, the strongest of the filters' centre less surround, and that filter's size."""
    height, width = response.shape
    border = (len(pointed) - height) // 2
    inner, outer = np.empty(width, np.int32), np.empty(width, np.int32)
    for y in range(height):
        for f in range(len(filters)):
            inner_area = _star_sums(square, pointed, blunt, y + border, border, filters[f, 0], inner)
            outer_area = _star_sums(square, pointed, blunt, y + border, border, filters[f, 1], outer)
            _keep_stronger(inner, outer, inner_area, outer_area, np.int32(filters[f, 1]), response[y], size[y])


@step
def _keep_stronger(
    inner: Array, outer: Array, inner_area: int, outer_area: int, half: np.int32, response: Array, size: Array
) -> None:
    per_centre, per_surround = np.float32(1 / inner_area), np.float32(1 / (outer_area - inner_area))
    for x in range(len(response)):
        contrast = np.float32(inner[x]) * per_centre - np.float32(np.int32(outer[x] - inner[x])) * per_surround
        stronger = abs(contrast) > abs(response[x])
        response[x] = contrast if stronger else response[x]
        size[x] = half if stronger else size[x]


@kernel
def _mark_crests(response: Array, size: Array, threshold: float, smallest: int, largest: int, found: Array) -> None:
    """A quick sieve: strong responses, of a size within the range, that top the pixels to their left and right.

    A rim of `largest` pixels is left out.
    """
    for y in range(largest, response.shape[0] - largest):
        row, sizes, crests = response[y, largest - 1 :], size[y, largest:], found[y, largest:-largest]
        for x in range(len(crests)):
            left, own, right = row[x], row[x + 1], row[x + 2]
            tops = ((own - left) * own > 0) & ((own - right) * own > 0)
            crests[x] = tops & (abs(own) > threshold) & (sizes[x] > smallest) & (sizes[x] < largest)


@kernel
def _are_blobs(response: Array, size: Array, rows: Array, columns: Array) -> Array:
    blobs = np.empty(len(rows), np.bool_)
    for k in range(len(rows)):
        blobs[k] = _is_peak(response, rows[k], columns[k]) and not _is_on_line(response, size, rows[k], columns[k])
    return blobs


@step
def _is_peak(response: Array, y: int, x: int) -> bool:
    peak = response[y, x]
    for row in range(y - _PEAK_RADIUS_PX, y + _PEAK_RADIUS_PX + 1):
        for column in range(x - _PEAK_RADIUS_PX, x + _PEAK_RADIUS_PX + 1):
            if (response[row, column] - peak) * peak >= 0 and (row != y or column != x):
                return False
    return True


@step
def _is_on_line(response: Array, size: Array, y: int, x: int) -> bool:
    """Whether the response, or the patch in which this size is the strongest, is drawn out in one direction."""
    own = size[y, x]
    stride = own // _LINE_SAMPLES
    reach = stride * _LINE_SAMPLES
    of_response = of_size = (0.0, 0.0, 0.0)
    for row in range(y - reach, y + reach + 1, stride):
        for column in range(x - reach, x + reach + 1, stride):
            across = response[row, column + 1] - response[row, column - 1]
            down = response[row + 1, column] - response[row - 1, column]
            of_response = _with_gradient(of_response, float(across), float(down))
            across = int(size[row, column + 1] == own) - int(size[row, column - 1] == own)
            down = int(size[row + 1, column] == own) - int(size[row - 1, column] == own)
            of_size = _with_gradient(of_size, float(across), float(down))
    return _is_elongated(of_response, _RESPONSE_LINE_RATIO) or _is_elongated(of_size, _SIZE_LINE_RATIO)


@step
def _with_gradient(moments: tuple[float, float, float], across: float, down: float) -> tuple[float, float, float]:
    xx, yy, xy = moments
    return xx + across * across, yy + down * down, xy + across * down


@step
def _is_elongated(moments: tuple[float, float, float], ratio: float) -> bool:
    xx, yy, xy = moments
    return (xx + yy) ** 2 >= ratio * (xx * yy - xy * xy)
