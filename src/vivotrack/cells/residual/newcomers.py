"""Find the cells in a frame that no track accounts for."""

import cv2
import numpy as np

from vivotrack.cells.residual.cellness import CELLNESS, apart, find_cells, judge, patches
from vivotrack.cells.residual.fitting import NEIGHBOUR_PX
from vivotrack.cells.residual.strip import MARGIN_PX, Strip
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array

_MOVING_CELLNESS, _STILL_CELLNESS = 0.6, 0.5
_MOST_CANCELLED = 0.6
_LEAST_POWER = 3.0  # over the noise's
_LEAST_SHARE = 0.1  # of a neighbour's energy; less may be the neighbour's own mismatch
_ELBOW_ROOM_PX = 0.7 * RADIUS_PX
_WALL_DEPTH_PX = 0.1 * RADIUS_PX
_VIEW_DEPTH_PX = 0.5 * RADIUS_PX  # too little of a cell nearer the frame's edge shows to learn its look
_NOISE_EVERY, _THOROUGH_EVERY = 10, 5  # searches
_CELLS_PER_GUESS = 15
_SPARE_PX = MARGIN_PX - 2 * int(RADIUS_PX)  # of the strip's margin, beyond any cell's halo


def is_in_view(in_view: Array, places: Array, reach_px: float) -> Array:
    """Which places are in view to this distance along the flow, both ways."""
    column, row = places.round().astype(int).T
    return np.asarray(in_view[row, column - round(reach_px)] * in_view[row, column + round(reach_px)] > 0)


class Lookout:
    """Gives rows of `x, y, radius, cellness` for cells that lie in the lumen, in view and clear of those known.

    Attributes
    ----------
    noise_power
        The residual's variance where there are no cells.
    """

    def __init__(self, strip: Strip) -> None:
        self.noise_power = 0.0
        self._strip, self._searches = strip, 0
        height, width = np.array(strip.shape) // 2
        self._even = np.s_[: 2 * height : 2, : 2 * width : 2]
        self._lumen = strip.depth_px(2 * np.moveaxis(np.indices((height, width))[::-1], 0, -1)) > 0

    def still(self, background: Array, in_view: Array, known: Array) -> Array:
        """Cells that do not move, and so lie in the background."""
        found = find_cells(background[_SPARE_PX:-_SPARE_PX, _SPARE_PX:-_SPARE_PX], _STILL_CELLNESS)
        found[:, :2] += _SPARE_PX
        return np.asarray(found[self._has_room(found[:, :2], in_view, known)])

    def moving(self, residual: Array, background: Array, in_view: Array, known: Array) -> Array:
        """Cells that are left in the residual. The network is asked only where something is."""
        peaks = self._peaks(residual, in_view, known)
        if self._searches > 1 and self._searches % _THOROUGH_EVERY:  # a newcomer is nearly always among the strongest
            peaks = peaks[: 1 + len(known) // _CELLS_PER_GUESS]
        self._searches += 1
        verdicts = judge(patches(residual, peaks))
        verdicts[:, :2] += peaks
        verdicts = verdicts[verdicts[:, CELLNESS] > _MOVING_CELLNESS]
        if not len(verdicts):
            return verdicts
        verdicts = apart(verdicts[self._has_room(verdicts[:, :2], in_view, known)], 1.5 * RADIUS_PX)
        # Where a cell has left its trace in the background, the residual shows its negative and the frame nothing.
        left, behind = (patches(image, verdicts[:, :2], int(RADIUS_PX) + 1) for image in (residual, background))
        return verdicts[
            [np.vdot(new, old) > -_MOST_CANCELLED * np.vdot(new, new) for new, old in zip(left, behind, strict=True)]
        ]

    def _peaks(self, residual: Array, in_view: Array, known: Array) -> Array:
        """Places where the residual has more power than noise or a neighbour would leave, strongest first."""
        height, width = self._lumen.shape
        half = cv2.resize(residual[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        half = cv2.blur(half, (1, 2))
        power = cv2.GaussianBlur(half * half, (9, 9), 0.3 * RADIUS_PX)
        if self._searches % _NOISE_EVERY == 0 and (usable := self._lumen & (in_view[self._even] > 0)).any():
            self.noise_power = 4 * float(np.quantile(power[usable][::3], 0.4))  # a pixel there is the mean of four
        least = max(_LEAST_POWER * self.noise_power / 4, 1e-4 * float(power.max()), 1e-20)
        summits = np.maximum(cv2.dilate(power, np.ones((5, 5), np.uint8)), least)
        rows, columns = np.divmod(np.flatnonzero(power >= summits), width)
        peaks = 2.0 * np.column_stack([columns, rows])
        shadow = np.maximum(1 - _gaps(peaks, known) / NEIGHBOUR_PX, 0) @ (known["energy"] * known["gain"] ** 2)
        surplus = power[rows, columns] * np.pi * RADIUS_PX**2 - _LEAST_SHARE * shadow
        peaks = peaks[np.argsort(-surplus, kind="stable")[: np.count_nonzero(surplus > 0)]]
        return np.asarray(peaks[self._has_room(peaks, in_view, known)]) if len(peaks) else peaks

    def _has_room(self, places: Array, in_view: Array, known: Array) -> Array:
        inner = self._strip.confined(places)
        is_shown = (inner == places).all(axis=1) & is_in_view(in_view, inner, _VIEW_DEPTH_PX)
        is_clear = ((_gaps(places, known) > _ELBOW_ROOM_PX) | ~known["seen"]).all(axis=1)
        return np.asarray(is_shown & is_clear & (self._strip.depth_px(places) > _WALL_DEPTH_PX))


def _gaps(places: Array, cells: Array) -> Array:
    return np.asarray(np.hypot(places[:, :1] - cells["x"], places[:, 1:] - cells["y"]))
