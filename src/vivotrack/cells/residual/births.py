"""Find the cells in a frame that no track accounts for."""

import cv2
import numpy as np

from vivotrack.cells.detect.network import PATCH_PX, TEACHER_FILE, apart, detect, judge, patches_at
from vivotrack.cells.residual.checks import with_probabilities
from vivotrack.cells.residual.fitting import NEIGHBOUR_PX
from vivotrack.cells.residual.log import PROBABILITY
from vivotrack.cells.residual.strip import MARGIN_PX, Strip
from vivotrack.cells.residual.whitening import DIAMETER_PX, RADIUS_PX, SAME_CELL_PX
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

_LEAST_PROBABILITY = 0.55
_MOST_CANCELLED = 0.6
_LEAST_POWER = 4.0  # over the noise's
_LEAST_SHARE = 0.1  # of a neighbour's energy; less may be the neighbour's own mismatch
_VIEW_DEPTH_PX = round(0.5 * RADIUS_PX)  # too little of a cell nearer the frame's edge shows to learn its appearance
_THOROUGH_EVERY = 5  # searches
_CELLS_PER_GUESS = 15
_NOISE_QUANTILE = 0.4
_SUMMIT_REACH = 2  # pixels at half the size
_SPARE_PX = MARGIN_PX - 2 * int(RADIUS_PX)  # of the strip's margin, beyond any cell's halo


class BirthDetector:
    """Gives rows of `x, y, radius, probability` for cells that lie in the lumen, in view and clear of those known.

    Attributes
    ----------
    noise_power
        The residual's variance where there are no cells.
    """

    def __init__(self, strip: Strip) -> None:
        self.noise_power = 0.0
        self._searches = 0
        lumen = strip.lumen()
        self._lumen, self._open = (
            lumen[:-1:2, :-1:2],
            np.pad(lumen[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX], MARGIN_PX),
        )

    def still(self, background: Array, in_view: Array, known: Array, near: Array | None = None) -> Array:
        """Cells that do not move, and so lie in the background: anywhere, or only at some `(N, 2)` places."""
        if near is None:  # a false one would stay, and count as adherent
            inner = np.s_[_SPARE_PX:-_SPARE_PX, _SPARE_PX:-_SPARE_PX]
            near_view = cv2.dilate((background != 0).view(np.uint8), np.ones((PATCH_PX + 1,) * 2, np.uint8))
            found = detect(background[inner], model=TEACHER_FILE, within=near_view[inner].view(bool))
        else:
            found = judge(patches_at(background, near))
        return self._new_cells(found, _SPARE_PX if near is None else near.round(), in_view, known)

    def moving(self, residual: Array, background: Array, in_view: Array, known: Array) -> Array:
        """Cells that are left in the residual. The detector is asked only where something is."""
        peaks = self._peaks(residual, in_view, known)
        if self._searches > 1 and self._searches % _THOROUGH_EVERY:  # a newcomer is nearly always among the strongest
            peaks = peaks[: 1 + len(known) // _CELLS_PER_GUESS]
        self._searches += 1
        found = self._new_cells(judge(patches_at(residual, peaks)), peaks, in_view, known)
        if not len(found):
            return found
        found = apart(found, radii=1.5)
        # Where a cell has left its trace in the background, the residual shows its negative and the frame nothing.
        left, behind = (patches_at(image, found[:, :2], int(DIAMETER_PX) + 3) for image in (residual, background))
        return found[
            [np.vdot(new, old) > -_MOST_CANCELLED * np.vdot(new, new) for new, old in zip(left, behind, strict=True)]
        ]

    def _new_cells(self, detections: Array, origins: Array | int, in_view: Array, known: Array) -> Array:
        """Those of the detector's rows that are likely cells and have room, placed in the strip."""
        found = with_probabilities(detections)
        found[:, :2] += origins
        found = found[found[:, PROBABILITY] > _LEAST_PROBABILITY]
        return np.asarray(found[_have_room(found, self._open, in_view, known)])

    def _peaks(self, residual: Array, in_view: Array, known: Array) -> Array:
        """Places where the residual has more power than noise or a neighbour would leave, strongest first."""
        power = cv2.GaussianBlur(_pooled_squares(residual), (9, 9), 0.3 * RADIUS_PX)
        if self._searches % _THOROUGH_EVERY == 0:
            self._measure_noise(power, in_view)
        peaks = _summits(power, max(_LEAST_POWER * self.noise_power / 4, 1e-4 * float(power.max()), 1e-20))
        peaks = peaks[_have_room(peaks, self._open, in_view, known)]
        surplus = peaks[:, 2] * (np.pi * RADIUS_PX**2) - _LEAST_SHARE * _shadows(peaks, known)
        return np.asarray(peaks[np.argsort(-surplus, kind="stable")[: np.count_nonzero(surplus > 0)], :2])

    def _measure_noise(self, power: Array, in_view: Array) -> None:
        samples = power[self._lumen & in_view[:-1:2, :-1:2]][::3]
        if len(samples):
            rank = int(_NOISE_QUANTILE * len(samples))
            self.noise_power = 4 * float(np.partition(samples, rank)[rank])  # a pixel there is the mean of four


@kernel
def _pooled_squares(residual: Array) -> Array:
    """At half the size, the square of the mean over two columns and four rows, in which noise is weak."""
    squares = np.empty((residual.shape[0] // 2, residual.shape[1] // 2), np.float32)
    for row in range(squares.shape[0]):
        for column in range(squares.shape[1]):
            total = np.float32(0)
            for down in range(-2, 2):
                y = abs(2 * row + down)
                total += residual[y, 2 * column] + residual[y, 2 * column + 1]
            squares[row, column] = (total * np.float32(1 / 8)) ** 2
    return squares


@kernel
def _summits(power: Array, least: float) -> Array:
    """Rows of `x, y, power`, in the strip's pixels, for the places at half the size that top their surroundings."""
    height, width = power.shape
    summits, count = np.empty((power.size // _SUMMIT_REACH**2, 3), np.float32), 0
    for row in range(_SUMMIT_REACH, height - _SUMMIT_REACH):
        for column in range(_SUMMIT_REACH, width - _SUMMIT_REACH):
            if power[row, column] >= least and _is_summit(power, row, column):
                summits[count, 0], summits[count, 1], summits[count, 2] = 2 * column, 2 * row, power[row, column]
                count += 1
    return summits[:count]


@step
def _is_summit(power: Array, row: int, column: int) -> bool:
    """Of equal neighbours, the first is the summit."""
    own = power[row, column]
    if own < max(power[row, column - 1], power[row, column + 1], power[row - 1, column], power[row + 1, column]):
        return False
    for y in range(row - _SUMMIT_REACH, row + _SUMMIT_REACH + 1):
        for x in range(column - _SUMMIT_REACH, column + _SUMMIT_REACH + 1):
            if power[y, x] > own or (power[y, x] == own and (y < row or (y == row and x < column))):
                return False
    return True


@kernel
def _have_room(places: Array, is_open: Array, in_view: Array, known: Array) -> Array:
    """Which of the rows that start with `x, y` lie in the open, in view, and clear of every cell that is seen."""
    x, y = np.empty(len(known), np.float32), np.empty(len(known), np.float32)
    for k, cell in enumerate(known):
        x[k], y[k] = cell.x if cell.seen else np.inf, cell.y
    have_room = np.zeros(len(places), np.bool_)
    for i in range(len(places)):
        row, column = round(places[i, 1]), round(places[i, 0])
        if not (0 <= row < is_open.shape[0] and 0 <= column < is_open.shape[1] and is_open[row, column]):
            continue
        if in_view[row, column - _VIEW_DEPTH_PX] and in_view[row, column + _VIEW_DEPTH_PX]:
            too_near = 0
            for k in range(len(known)):
                too_near += (x[k] - places[i, 0]) ** 2 + (y[k] - places[i, 1]) ** 2 <= np.float32(SAME_CELL_PX**2)
            have_room[i] = too_near == 0
    return have_room


@kernel
def _shadows(places: Array, known: Array) -> Array:
    """For each of the rows that start with `x, y`, the energy of the cells round it, weighted by nearness."""
    shadows = np.zeros(len(places), np.float32)
    x, y = places[:, 0].copy(), places[:, 1].copy()
    for cell in known:
        energy, cell_x, cell_y = np.float32(cell.energy * cell.gain**2), np.float32(cell.x), np.float32(cell.y)
        for i in range(len(places)):
            gap = np.sqrt((x[i] - cell_x) ** 2 + (y[i] - cell_y) ** 2)
            shadows[i] += energy * max(np.float32(1) - gap * np.float32(1 / NEIGHBOUR_PX), np.float32(0))
    return shadows
