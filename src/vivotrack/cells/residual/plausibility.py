"""Tell a cell from a track that darts about, picking what it likes out of the red cells' flicker."""

import numpy as np

from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.cells.residual.whitening import DIAMETER_PX
from vivotrack.core.arrays import Array

LEAST_PROBABILITY = 0.2
_LEAST_FIT = 0.3  # and up to twice that for a track that darts
_DARTING, _FULLY_DARTING = 0.25, 0.5  # in diameters, by which a step differs from the last


def is_plausible(tracklet: Tracklet) -> bool:
    """Whether the detector could take it for a cell, and its template mostly explains the picture."""
    fits = tracklet.sightings["fit"]
    least_fit = _least_fit(_darts(tracklet.path).sum() / len(tracklet.path))
    return tracklet.probability > LEAST_PROBABILITY and bool(2 * np.count_nonzero(fits > least_fit) > len(fits))


def steady_part(tracklet: Tracklet) -> Tracklet:
    """Without any end in which it mostly darts, as before it has happened on a real cell, or after it has lost one."""
    if (darts := _darts(tracklet.path)).max(initial=0) < _DARTING:
        return tracklet
    frames, fits = tracklet.sightings["frame"], tracklet.sightings["fit"]
    darts = np.convolve(darts, np.ones(3) / 3)[frames - tracklet.first]
    votes = np.where((darts > _DARTING) & (fits < _least_fit(darts)), -1, 1)
    totals = np.cumsum(np.append(0, votes))
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return tracklet.part(frames[totals[:stop].argmin()], frames[stop - 1]) if stop else tracklet


def _darts(path: Array) -> Array:
    return np.asarray(np.hypot(*np.diff(path, 2, axis=0).T) / DIAMETER_PX)


def _least_fit(darts: Array) -> Array:
    return np.asarray(_LEAST_FIT * (1 + np.minimum(darts / _FULLY_DARTING, 1)))
