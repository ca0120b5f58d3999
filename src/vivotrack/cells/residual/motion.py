"""Where a cell will be next. Rolling is jerky along the flow and keeps closely to its lane."""

import numpy as np

from vivotrack.core.arrays import Array

MOTION_FIELDS = [
    ("age", "i8"),  # frames in which it was seen
    ("misses", "f8"),  # frames since then; those in a neighbour's shadow count for less
    ("velocity", "f8", 2),  # lately, in pixels per frame
    ("pace", "f8"),  # its usual speed
]

_JITTER_PX, _JERK = 0.3, 0.3  # the spread of a step along the flow: fixed, and per unit of speed
_SWAY_PX, _SWERVE = 0.2, 0.04  # likewise across it
_NEWBORN_SPREAD_PX = 4.5  # wide, since a fast cell may arrive among slow ones
_FIRST_PACE_PX = 2.0  # expected of a cell before any has been followed
_VELOCITY_RATE, _PACE_RATE = 0.45, 0.05
_SHADOW_OVERLAP, _SHADOWED_MISS = 0.1, 0.25


class Motion:
    """Predicts and updates records with `MOTION_FIELDS`, and learns from them what to expect of a newcomer.

    Parameters
    ----------
    has_flow
        Whether cells keep to lanes along x. Otherwise they may go any way.
    """

    def __init__(self, has_flow: bool) -> None:
        self._has_flow = has_flow
        self._persistence = np.array([1, 0] if has_flow else [0.5, 0.5])
        self.common_velocity, self.common_pace = np.zeros(2), _FIRST_PACE_PX
        self._common_rate = 1.0

    def expect(self, lives: Array, elapsed_frames: float) -> tuple[Array, Array, Array]:
        """Each cell's step, and its spread along x and along y."""
        speed = np.maximum(lives["pace"], np.hypot(*lives["velocity"].T))
        doubt = np.sqrt(elapsed_frames * (1 + np.ceil(lives["misses"])))
        along = doubt * np.where(lives["age"] < 2, _NEWBORN_SPREAD_PX + speed, _JITTER_PX + _JERK * speed)
        across = doubt * (_SWAY_PX + _SWERVE * speed) if self._has_flow else along
        return elapsed_frames * self._persistence * lives["velocity"], along, across

    def update(self, lives: Array, cells: Array, velocity: Array) -> None:
        """Take in the step that each cell made, where it was seen at both ends of it."""
        seen, age = cells["seen"], lives["age"]
        measured = seen & (lives["misses"] == 0)
        lives["velocity"] += (measured * np.maximum(_VELOCITY_RATE, 1 / age))[:, None] * (velocity - lives["velocity"])
        lives["pace"] += measured * np.maximum(_PACE_RATE, 1 / (age + 1)) * (np.hypot(*velocity.T) - lives["pace"])
        lives["misses"] = ~seen * (lives["misses"] + np.where(cells["overlap"] > _SHADOW_OVERLAP, _SHADOWED_MISS, 1))
        age += seen
        settled = seen & (age > 2)
        if count := np.count_nonzero(settled):
            self.common_velocity += self._common_rate * (settled @ lives["velocity"] / count - self.common_velocity)
            self.common_pace += self._common_rate * (settled @ lives["pace"] / count - self.common_pace)
            self._common_rate = _PACE_RATE
