"""Make one track of two that share a cell.

A cell that comes into view is first seen in part, so its track may start off its centre, and a second track start on
the rest. Each then keeps the other from being re-centred.
"""

import numpy as np
from scipy.spatial import KDTree

from vivotrack.cells.residual.states import TrackStates, places_of
from vivotrack.cells.residual.whitening import SAME_CENTRE_PX
from vivotrack.core.arrays import Array

_SHARED_CHECKS = 2  # from its birth on; a track that has once had a centre of its own may only be passing over


def merge_duplicates(states: TrackStates) -> Array:
    """Just after a check, add to each cell's template those of its duplicates. Returns which records these were."""
    cells = states.cells
    centres = places_of(cells) + cells["detection"][:, :2] - cells["recentred"]
    pairs = KDTree(centres).query_pairs(SAME_CENTRE_PX, output_type="ndarray")  # the older of each comes first
    pairs = pairs[cells["seen"][pairs].all(axis=1)]
    is_shared, is_merged = np.zeros((2, len(cells)), bool)
    is_shared[pairs[:, 1]] = True
    cells["shared_checks"] = np.where(is_shared, cells["shared_checks"] + 1, -np.inf)
    is_due = (cells["shared_checks"] >= _SHARED_CHECKS) & ~cells["clicked"]
    for pair in sorted(pairs[is_due[pairs[:, 1]]].tolist()):
        if not is_merged[pair].any():
            centre = np.average(centres[pair], axis=0, weights=cells["energy"][pair] + 1e-30)
            states.recentre(pair, (centre - places_of(cells[pair])).round().astype(int))
            states.set_coefficients(pair[:1], states.coefficients[cells["slot"][pair]].sum(axis=0, keepdims=True))
            is_merged[pair[1]] = True
    return is_merged
