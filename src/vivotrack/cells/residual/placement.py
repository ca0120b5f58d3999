"""Improve where a track says that its cell is, once the whole track is known."""

import numpy as np
from scipy.linalg import solveh_banded

from vivotrack.cells.residual.motion import JERK, SWERVE
from vivotrack.cells.residual.tracklets import Tracklet
from vivotrack.core.arrays import Array

_NEAR_CHECKS = 12  # to each side, that have a say in where the centre is
_NEARNESS = 1e-3 + np.exp(-np.abs(np.arange(-_NEAR_CHECKS, _NEAR_CHECKS + 1)) / 1.5)
_CLEAN_ERROR_PX, _MISFIT_ERROR_PX, _OVERLAP_ERROR_PX = 0.05, 1.0, 2.5  # the parts of a place's expected error
_BEND_PX = 0.1  # of a still cell's path from frame to frame; a moving cell's grows with its speed


def centred(tracklet: Tracklet) -> Tracklet:
    """With each place moved from the template's centre to the cell's, as the detector saw it round that time."""
    checks, rows = tracklet.checks, tracklet.rows.copy()
    weight = checks["trust"] * checks["probability"] ** 2 + 1e-6
    total = np.convolve(weight, _NEARNESS)[_NEAR_CHECKS:-_NEAR_CHECKS]
    order = np.argsort(checks["frame"], kind="stable")
    for axis in range(2):
        offset = np.convolve(weight * checks["offset"][:, axis], _NEARNESS)[_NEAR_CHECKS:-_NEAR_CHECKS] / total
        rows["place"][:, axis] += np.interp(rows["frame"], checks["frame"][order], offset[order])
    return Tracklet(rows, checks)


def smoothed_places(track: Tracklet) -> Array:
    """Of its sightings. A doubtful one, as under another cell, is drawn toward a steady course through the surer."""
    seen, path = track.sightings, track.path
    if len(seen) < 3:
        return np.asarray(seen["place"])
    at, fit = seen["frame"] - track.first, seen["fit"]
    error_px = _CLEAN_ERROR_PX + _MISFIT_ERROR_PX * (1 - fit) / (fit + 0.05) + _OVERLAP_ERROR_PX * seen["overlap"]
    speed = np.hypot(*(path[1:] - path[:-1]).T).sum() / (len(path) - 1)
    places = np.empty((len(seen), 2))
    for axis, per_speed in enumerate((JERK, SWERVE)):
        weights = np.full(len(path), 1e-6)
        weights[at] = ((_BEND_PX + per_speed * speed) / error_px) ** 2
        places[:, axis] = _steadied(path[:, axis], weights)[at]
    return places


def _steadied(values: Array, weights: Array) -> Array:
    """Whittaker's smoother: least weighted squares plus squared second differences."""
    bends, bands = np.ones(len(values) - 2), np.zeros((3, len(values)))
    bands[0], bands[1, :-1], bands[2, :-2] = weights + np.convolve(bends, (1, 4, 1)), np.convolve(bends, (-2, -2)), 1
    return np.asarray(solveh_banded(bands, weights * values, lower=True, check_finite=False))
