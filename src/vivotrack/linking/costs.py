"""How unlikely it is that one tracklet continues another: by place, gap, velocity and appearance."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.linking.tracklets import STILL_DIAMETERS_S, Ends, Motion

_JERK, _JERK_MEMORY_S = 0.6, 0.3  # how much a cell's speed varies, and how soon it forgets
_SWERVE = 0.1  # how far it strays sideways, as a share of the way that it goes
_LANE_SWAY, _LANE_SLANT = 0.1, 0.02  # of a cell that jumps: in diameters, and as a share of the jump
_TAIL = 3.0  # degrees of freedom of a miss
_REACH_DIAMETERS, _REACH_SPREADS = 0.5, 3.0  # no link misses by more than both together
_FINEST_DIAMETERS = 0.1  # a spread this small costs nothing
_GAP_COST, _APPEARANCE_COST, _VELOCITY_COST, _SWITCH_COST = 0.7, 4.0, 3.0, 1.0
_HIDING_S, _MOST_ACCIDENTS, _ACCIDENT_WEIGHT = 5.0, 2, 2.0
_SURE_VELOCITY_S = 2.0  # a velocity taken over less counts for less
_MOST_VELOCITY_COST = 7.0  # cells do arrest, and let go


def link_costs(tails: Ends, heads: Ends, motion: Motion) -> Array:
    """For each tail and the head beside it. Infinite where the head is out of reach."""
    gap_s = heads.time_s - tails.time_s
    intervals = np.maximum(np.abs(gap_s) / motion.interval_s, 1)
    # At video rate a cell stays hidden for a while. In time-lapse each frame that misses it is a new accident.
    accidents = np.minimum(intervals - 1, _MOST_ACCIDENTS) * min(motion.interval_s / _HIDING_S, 1)
    unseen = np.log(intervals) + _ACCIDENT_WEIGHT * accidents
    unlike = np.log1p(((heads.appearance - tails.appearance) ** 2).sum(axis=1))
    motion_cost = _miss_cost(tails, heads, gap_s, motion) + _velocity_cost(tails, heads)
    if (in_flow := np.flatnonzero((tails.flow != 0) & (heads.flow != 0) & (gap_s > 0))).size:
        motion_cost[in_flow] = np.minimum(motion_cost[in_flow], _jump_cost(tails.take(in_flow), heads.take(in_flow)))
    return np.asarray(
        motion_cost + _GAP_COST * unseen + _APPEARANCE_COST * unlike + _SWITCH_COST * (tails.origin != heads.origin)
    )


def _miss_cost(tails: Ends, heads: Ends, gap_s: Array, motion: Motion) -> Array:
    """Student's t on the miss from a steady course, which is far less sure along the course than across it."""
    velocity = (tails.velocity * tails.span_s + heads.velocity * heads.span_s) / (tails.span_s + heads.span_s + 1e-12)
    on_course_s = np.minimum(gap_s, motion.persistence_s)
    miss = (heads.place - tails.place - on_course_s * velocity) * np.exp(-1j * np.angle(velocity))
    speed = np.maximum(np.abs(tails.velocity), np.abs(heads.velocity))
    gap_s, on_course_s = np.abs(gap_s), np.abs(on_course_s)
    variance = tails.scatter**2 + heads.scatter**2 + (tails.diffusion + heads.diffusion) / 2 * gap_s
    variance += speed**2 * on_course_s * (gap_s - on_course_s) / 2  # a random walk in legs of that length
    memory_s = max(_JERK_MEMORY_S, motion.interval_s)
    along = np.sqrt(variance + (_JERK * speed) ** 2 * gap_s * np.minimum(gap_s, memory_s))
    across = np.sqrt(variance + (_SWERVE * speed * on_course_s) ** 2)
    surprise = (_TAIL + 2) / 2 * np.log1p(((miss.real / along) ** 2 + (miss.imag / across) ** 2) / _TAIL)
    reach_along, reach_across = (_REACH_DIAMETERS + _REACH_SPREADS * spread for spread in (along, across))
    is_in_reach = np.hypot(miss.real / reach_along, miss.imag / reach_across) < 1
    return np.where(is_in_reach, surprise + np.log(along * across / _FINEST_DIAMETERS**2), np.inf)


def _jump_cost(tails: Ends, heads: Ends) -> Array:
    """For a cell that keeps to its lane, and goes any way down it: the distance is exponential about the flow's."""
    usual = (tails.flow + heads.flow) / 2 * (heads.time_s - tails.time_s)  # on a bend, this is the chord's direction
    jump, usual = (heads.place - tails.place) * np.exp(-1j * np.angle(usual)), np.abs(usual) + 1e-9
    across = np.sqrt(tails.scatter**2 + heads.scatter**2 + _LANE_SWAY**2 + (_LANE_SLANT * jump.real) ** 2)
    surprise = np.abs(jump.real) / usual + (_TAIL + 2) / 2 * np.log1p((jump.imag / across) ** 2 / _TAIL)
    is_in_reach = (jump.real > 0) & (np.abs(jump.imag) < _REACH_DIAMETERS + _REACH_SPREADS * across)
    return np.where(is_in_reach, surprise + np.log(usual * across / np.sqrt(2 * np.pi) / _FINEST_DIAMETERS**2), np.inf)


def _velocity_cost(tails: Ends, heads: Ends) -> Array:
    speeds = (np.abs(tails.velocity) + STILL_DIAMETERS_S) * (np.abs(heads.velocity) + STILL_DIAMETERS_S)
    change = _VELOCITY_COST * np.log1p(2 * np.abs(heads.velocity - tails.velocity) ** 2 / speeds)
    trust = np.minimum(np.minimum(tails.span_s, heads.span_s) / _SURE_VELOCITY_S, 1)
    return np.asarray(trust * np.minimum(change, _MOST_VELOCITY_COST))
