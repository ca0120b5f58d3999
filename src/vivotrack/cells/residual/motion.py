"""Where a cell will be next. Rolling is jerky along the flow and keeps closely to its lane."""

import math

import numpy as np

from vivotrack.cells.residual.states import CROWDED
from vivotrack.cells.residual.strip import MARGIN_PX
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_JITTER_PX, JERK = 0.3, 0.3  # the spread of a step along the flow: fixed, and per unit of speed
_SWAY_PX, SWERVE = 0.2, 0.04  # likewise across it
_LASTING_JERK = 0.5  # the share of the jerk's variance that holds from step to step
_NEWBORN_SPREAD_PX = 4.5  # wide, since a fast cell may arrive among slow ones
_FIRST_PACE_PX = 2.0  # expected of a cell before any has been followed
_VELOCITY_MEMORY_S, _PACE_MEMORY_S = 0.056, 0.65
_STEADY_S = 0.1  # for which a cell keeps its latest velocity
_SHADOWED_MISS = 0.25  # what a miss counts for in a crowd


class Motion:
    """Predicts and updates the cells' motion, and learns from them what to expect of a newcomer.

    Parameters
    ----------
    has_flow
        Whether cells keep to lanes along x. Otherwise they may go any way.
    shape
        Of the strip.
    interval_s
        Between frames. Velocities are kept as the step that a cell makes in this time.
    """

    def __init__(self, has_flow: bool, shape: tuple[int, int], interval_s: float) -> None:
        self._rates = -math.expm1(-interval_s / _VELOCITY_MEMORY_S), -math.expm1(-interval_s / _PACE_MEMORY_S)
        self._has_flow, self._shape, self._steady_frames = has_flow, shape, max(_STEADY_S / interval_s, 1.0)
        self._common, self._common_rate = np.array([0, 0, _FIRST_PACE_PX]), 1.0  # velocity, then pace

    def expect(self, cells: Array, elapsed_frames: float) -> None:
        """Set each cell's expected place, and its spread along x and along y."""
        _expect(cells, elapsed_frames, self._steady_frames, self._has_flow, *self._shape)

    def update(self, cells: Array, elapsed_frames: float) -> None:
        """Take in the step that each cell made, where it was seen at both ends of it."""
        settled, *sums = _update(cells, elapsed_frames, *self._rates)
        if settled:
            self._common += self._common_rate * (np.array(sums) / settled - self._common)
            self._common_rate = self._rates[1]

    def set_going(self, cells: Array) -> None:
        """Have newcomers move as the rest do."""
        cells["velocity"], cells["mean_velocity_x"], cells["pace"] = self._common[:2], self._common[0], self._common[2]


@kernel
def _expect(cells: Array, elapsed_frames: float, steady_frames: float, has_flow: bool, height: int, width: int) -> None:
    persistence_x, persistence_y = (1.0, 0.0) if has_flow else (0.5, 0.5)
    # Over a longer gap a cell goes at its mean velocity and not at its latest, and an error in that adds up.
    first_frames, later_frames = min(elapsed_frames, steady_frames), max(elapsed_frames - steady_frames, 0)
    jerk = JERK * math.sqrt(1 + later_frames * _LASTING_JERK)
    for cell in cells:
        speed = max(cell.pace, math.hypot(cell.velocity[0], cell.velocity[1]))
        doubt = math.sqrt(elapsed_frames * (1 + math.ceil(cell.misses)))
        cell.spread_x = doubt * (_NEWBORN_SPREAD_PX + speed if cell.age < 2 else _JITTER_PX + jerk * speed)
        cell.spread_y = doubt * (_SWAY_PX + SWERVE * speed) if has_flow else cell.spread_x
        x = cell.x + persistence_x * (first_frames * cell.velocity[0] + later_frames * cell.mean_velocity_x)
        y = cell.y + elapsed_frames * persistence_y * cell.velocity[1]
        cell.expected_x = min(max(x, MARGIN_PX), width - 1 - MARGIN_PX)
        cell.expected_y = min(max(y, MARGIN_PX), height - 1 - MARGIN_PX)
        cell.last_place[0], cell.last_place[1] = cell.x, cell.y


@kernel
def _update(
    cells: Array, elapsed_frames: float, velocity_rate: float, pace_rate: float
) -> tuple[int, float, float, float]:
    """Returns how many cells have a settled motion, and the sums of their velocities and paces."""
    settled, along, across, paces = 0, 0.0, 0.0, 0.0
    for cell in cells:
        if not cell.seen:
            cell.misses += _SHADOWED_MISS if cell.overlap > CROWDED else 1.0
            continue
        if cell.misses == 0:
            dx, dy = (cell.x - cell.last_place[0]) / elapsed_frames, (cell.y - cell.last_place[1]) / elapsed_frames
            rate = max(velocity_rate, 1 / cell.age)
            cell.velocity[0] += rate * (dx - cell.velocity[0])
            cell.velocity[1] += rate * (dy - cell.velocity[1])
            rate = max(pace_rate, 1 / (cell.age + 1))
            cell.pace += rate * (math.hypot(dx, dy) - cell.pace)
            cell.mean_velocity_x += rate * (dx - cell.mean_velocity_x)
        cell.misses, cell.age = 0, cell.age + 1
        if cell.age > 2:
            settled, paces = settled + 1, paces + cell.pace
            along, across = along + cell.velocity[0], across + cell.velocity[1]
    return settled, along, across, paces
