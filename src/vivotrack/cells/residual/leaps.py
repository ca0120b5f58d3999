"""Frames that a file lacks without saying so, as the tracked cells show them.

Each rolling cell is then missing from its expected place, and lies down its lane by as many of its own steps as the
others. This works over tissue, where `fields.dropped` cannot pick out the cells.
"""

from collections.abc import Callable

import numpy as np

from vivotrack.cells.residual.strip import MARGIN_PX, View
from vivotrack.cells.residual.templates import HEIGHT, WIDTH
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.cells.residual.windows import correlate
from vivotrack.core.arrays import Array
from vivotrack.core.clock import LONGEST_DROP_S, Clock
from vivotrack.core.jit import kernel, step

_MOST_WITNESSES, _LEAST_WITNESSES = 64, 3
_LEAST_STEP_PX, _LEAST_WAY_PX = 0.1, 0.5 * RADIUS_PX  # of a cell that rolls: in a frame, and since its birth
_SLACK_PX, _SLACK_SHARE, _SLACK_SPREADS = 1.0, 0.25, 2.5  # a leap is unsure by the first, and by a share of its length
_LEAST_AGE = 5  # sightings, from which its velocity is its own
_LANES = 3  # rows, round the cell's own
# Shares of the witnesses that are found: with no leap, to spare the search; after one; and the second less the first.
_IN_PLACE, _ON_COURSE, _LEAST_GAIN = 0.55, 0.4, 0.2
_CHANCE_GAIN = 0.7  # over the root of their number; a few may lurch together
_SETTLING_S = 1.0  # after the cells have sped up, until their paces are known again

Evidence = Callable[[Array], Array]
"""What `evidence` gives for some numbers of intervals."""


class Leaps:
    """Tells the clock of the frames that are missing, and takes that back if the cells have only sped up."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._missing = clock, np.arange(clock.frames(LONGEST_DROP_S) + 1.0)
        self._doubtful: int | None = None
        self._resumes = 0

    def check(self, last: int, frame: int, evidence: Evidence) -> None:
        """Before the cells are moved on from the last frame to this."""
        doubtful, self._doubtful = self._doubtful, None
        if frame < self._resumes or not (count := self._missing_count(last, frame, evidence)):
            return
        if doubtful is None:
            self._doubtful, self._clock.dropped[frame] = frame, count
        else:
            del self._clock.dropped[doubtful]
            self._resumes = frame + self._clock.frames(_SETTLING_S)

    def _missing_count(self, last: int, frame: int, evidence: Evidence) -> int:
        if frame in self._clock.dropped:
            return 0
        intervals = self._clock.intervals_between(last, frame) + self._missing
        (found,), (witnesses,) = evidence(intervals[:1])
        if witnesses < _LEAST_WITNESSES or found > _IN_PLACE * witnesses:
            return 0
        found, witnesses = evidence(intervals)
        shares = found / np.maximum(witnesses, _LEAST_WITNESSES)
        count = int(shares.argmax())
        least_gain = max(_LEAST_GAIN, _CHANCE_GAIN / np.sqrt(max(witnesses[count], 1)))
        return count if shares[count] > max(_ON_COURSE, shares[0] + least_gain) else 0


@kernel
def evidence(view: View, background: Array, cells: Array, templates: Array, intervals: Array) -> Array:
    """For each of the rising numbers of intervals: how many rolling cells are found so far on, of how many in view."""
    totals = np.zeros((2, len(intervals)))
    for cell in cells[:: 1 + len(cells) // _MOST_WITNESSES]:
        is_rolling = abs(cell.mean_velocity_x) > _LEAST_STEP_PX and abs(cell.x - cell.birthplace[0]) > _LEAST_WAY_PX
        if cell.misses or cell.age < _LEAST_AGE or not is_rolling:
            continue
        leaps_px = cell.mean_velocity_x * intervals
        reach_px = _SLACK_SPREADS * _slack_px(leaps_px[-1])
        left = max(int(cell.x + min(leaps_px[0], leaps_px[-1]) - reach_px), MARGIN_PX)
        right = min(int(cell.x + max(leaps_px[0], leaps_px[-1]) + reach_px) + 1, background.shape[1] - 1 - MARGIN_PX)
        if left > right:
            continue
        row = round(cell.y)
        gains = _gains(view.whitened, background, templates[cell.slot], row, left, right) / cell.energy
        for i, leap_px in enumerate(leaps_px):
            column = round(cell.x + leap_px)
            if left <= column <= right and view.in_view[row, column]:
                totals[0, i] += _best_near(gains, cell.x + leap_px - left, _slack_px(leap_px))
                totals[1, i] += 1
    return totals


@step
def _slack_px(leap_px: float) -> float:
    return _SLACK_PX + _SLACK_SHARE * abs(leap_px)


@step
def _gains(whitened: Array, background: Array, template: Array, row: int, left: int, right: int) -> Array:
    """A template's product with the residual, at each column in the best of the lanes."""
    columns = right - left + 1
    band, matches = np.empty((HEIGHT + _LANES) * WIDTH, np.float32), np.empty((2, _LANES * columns), np.float32)
    correlate(whitened, (row - _LANES // 2, left), (_LANES, columns), template, band, matches[0])
    correlate(background, (row - _LANES // 2, left), (_LANES, columns), template, band, matches[1])
    best = np.full(columns, -np.inf)
    for at in range(_LANES * columns):
        best[at % columns] = max(best[at % columns], matches[0, at] - matches[1, at])
    return best


@step
def _best_near(gains: Array, expected: float, slack_px: float) -> float:
    """From 0 to 1: how far the cell shows at its own contrast, near the expected place."""
    best, reach_px = 0.0, _SLACK_SPREADS * slack_px
    for column in range(max(int(expected - reach_px), 0), min(int(expected + reach_px) + 1, len(gains))):
        best = max(best, (1 - abs(gains[column] - 1)) * np.exp(-0.5 * ((column - expected) / slack_px) ** 2))
    return best
