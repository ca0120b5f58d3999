"""In time-lapse, cells crawl over each other for many frames. How each moved before tells them apart afterwards."""

import numpy as np
from scipy.spatial import KDTree

from vivotrack.core.arrays import Array
from vivotrack.linking import Ends

_MEETING = 1.5  # diameters, within which two cells may be taken for one
_PACE_STEPS = 8
_STILL_STEP, _SPREAD_PER_STEP, _PACE_WEIGHT = 0.05, 0.7, 0.8  # the first is in diameters


def are_meeting(frames: Array, places: Array, spreads: Array) -> Array:
    """Which detections lie so close to another of their frame that a step of each could join them.

    The places are complex. They and the spread of each one's step are in diameters.
    """
    steps = spreads / _SPREAD_PER_STEP
    furthest = _MEETING + 2 * steps.max()
    points = np.column_stack([places.real, places.imag, 2 * furthest * frames])
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    gaps, others = tree.query(points, [2, 3], distance_upper_bound=furthest)
    return np.asarray((gaps < _MEETING + steps[:, None] + steps.take(others, mode="clip")).any(axis=1))


def with_own_pace(ends: Ends, rows: Array, bounds: tuple[Array, Array], side: int, interval_s: float) -> Ends:
    """With each detection's diffusion, and a part of its appearance, from its track's steps to one side of it.

    `rows` are the detections track by track, and `bounds` each one's first and last among them.
    """
    window = np.clip(
        np.arange(len(rows))[:, None] + side * np.arange(_PACE_STEPS + 1), *(one[:, None] for one in bounds)
    )
    counts = np.count_nonzero(np.diff(window), axis=1)
    steps = np.sort(np.where(np.diff(window) != 0, np.abs(np.diff(ends.place[rows][window])), np.inf))
    is_known = counts > 1
    if not is_known.any():
        return ends._replace(appearance=np.column_stack([ends.appearance, np.zeros(len(ends.appearance))]))
    medians = steps[is_known, counts[is_known] // 2]
    paces, diffusion = np.full(len(ends.appearance), np.median(medians)), ends.diffusion.copy()
    paces[rows[is_known]], diffusion[rows[is_known]] = medians, (_SPREAD_PER_STEP * medians) ** 2 / interval_s
    appearance = np.column_stack([ends.appearance, _PACE_WEIGHT * np.log(paces + _STILL_STEP)])
    return ends._replace(diffusion=diffusion, appearance=appearance)
