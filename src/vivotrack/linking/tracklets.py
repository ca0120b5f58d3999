"""What the linker is told. A tracklet is a run of one cell's sightings, and may be a single detection."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from vivotrack.core.arrays import Array

STILL_DIAMETERS_S = 0.15  # below this speed a cell counts as still
_LEAST_GAP_INTERVALS = 3  # however slow the camera is, a cell may be missed twice


class Ends(NamedTuple):
    """How each tracklet begins, or how each ends.

    Attributes
    ----------
    velocity, span_s
        The mean velocity near that end, and the time over which it was taken. With no span it is unknown.
    flow
        The usual velocity of rolling cells there, where they jump far between frames. Elsewhere 0.
    scatter
        The place's standard error.
    diffusion
        The variance that the place gains in a second along each axis, whatever the velocity.
    appearance
        `(N, K)`, scaled so that cells at a distance of 1 are plainly unlike.
    origin
        The number of the track that it was cut from, which it keeps to in a close call. All 0 if none was cut.
    """

    time_s: Array
    place: Array
    velocity: Array
    span_s: Array
    flow: Array
    scatter: Array
    diffusion: Array
    appearance: Array
    origin: Array

    def take(self, which: Array) -> Self:
        return type(self)(*(values[which] for values in self))


class Tracklets(NamedTuple):
    """Tracklets, with what it costs to drop each, to start a track with it and to end a track with it."""

    first: Ends
    last: Ends
    false_cost: Array
    birth_cost: Array
    death_cost: Array


class Gaps(NamedTuple):
    """For how long a moving cell and a still one may go unseen."""

    moving_s: float
    still_s: float

    def across(self, lapse_s: float) -> Self:
        """In a video that shows nothing for so long. A still cell will be there afterwards."""
        return self._replace(still_s=self.still_s + lapse_s)

    def after(self, ends: Ends, interval_s: float) -> Array:
        """The longest gap after each of the ends."""
        is_still = (np.abs(ends.velocity) < STILL_DIAMETERS_S) & (ends.span_s >= interval_s / 2)
        moving_s = max(self.moving_s, _LEAST_GAP_INTERVALS * interval_s)
        return (
            np.where(is_still, max(self.still_s, moving_s), moving_s) if self.moving_s else 0 * ends.time_s + interval_s
        )


class Motion(NamedTuple):
    """How the cells move, and how long they may go unseen.

    Attributes
    ----------
    interval_s
        Between frames.
    longest_gap_s
        After each tracklet, or after any.
    longest_overlap_s
        For which the next tracklet may have begun already.
    persistence_s
        For which a cell keeps its course. A flow holds it for good, but a crawling cell soon turns.
    """

    interval_s: float
    longest_gap_s: Array | float
    longest_overlap_s: float = 0.0
    persistence_s: float = np.inf


def velocities(
    rows: Array, bounds: tuple[ArrayLike, ArrayLike], time_s: Array, place: Array, reach_s: float
) -> tuple[Array, Array]:
    """The velocity and its span at the given rows, over `reach_s` after them or, if that is negative, before them.

    The rows of all tracks stand one track after another; `bounds` are the first and last row of each given row's track.
    """
    clock = np.cumsum(np.abs(np.diff(time_s, prepend=0)))  # rises through all tracks, so that one search serves
    far = np.searchsorted(clock, clock[rows] + reach_s, "left" if reach_s > 0 else "right") - (reach_s < 0)
    far = np.clip(far, *bounds)
    span_s = time_s[far] - time_s[rows]
    return (place[far] - place[rows]) / np.where(span_s == 0, 1, span_s), np.abs(span_s)
