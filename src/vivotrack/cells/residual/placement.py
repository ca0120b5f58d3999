"""Improve where a track says that its cell is, once the whole track is known."""

import numpy as np
from scipy.linalg import solveh_banded

from vivotrack.cells.residual.log import Piece, trust
from vivotrack.core.arrays import Array

_NEAR_VERDICTS = 12  # to each side, that have a say in where the centre is
_NEARNESS = 1e-3 + np.exp(-np.abs(np.arange(-_NEAR_VERDICTS, _NEAR_VERDICTS + 1)) / 1.5)
_CLEAN_ERROR_PX, _MISFIT_ERROR_PX, _OVERLAP_ERROR_PX = 0.05, 1.0, 2.5  # the parts of a place's expected error
_JERK_PX, _JERK_PER_SPEED = 0.1, (0.3, 0.05)  # a path's usual bend from frame to frame, along x and along y


def centred(piece: Piece) -> Piece:
    """With each place moved from the template's centre to the cell's, as the network saw it round that time."""
    verdicts, rows = piece.verdicts, piece.rows.copy()
    weight = trust(verdicts) * verdicts["cellness"] ** 2 + 1e-6
    total = np.convolve(weight, _NEARNESS)[_NEAR_VERDICTS:-_NEAR_VERDICTS]
    order = np.argsort(verdicts["frame"], kind="stable")
    for axis in range(2):
        offset = np.convolve(weight * verdicts["offset"][:, axis], _NEARNESS)[_NEAR_VERDICTS:-_NEAR_VERDICTS] / total
        rows["place"][:, axis] += np.interp(rows["frame"], verdicts["frame"][order], offset[order])
    return Piece(rows, verdicts)


def smoothed(track: Piece) -> Piece:
    """With each doubtful place, as under another cell, drawn toward a steady course through the surer ones."""
    seen = np.flatnonzero(track.rows["seen"])
    if len(seen) < 3:
        return track
    rows, path = track.rows[seen], track.path
    at = rows["frame"] - track.rows["frame"][0]
    error_px = (
        _CLEAN_ERROR_PX
        + _MISFIT_ERROR_PX * (1 - rows["fit"]) / (rows["fit"] + 0.05)
        + _OVERLAP_ERROR_PX * rows["overlap"]
    )
    speed = np.hypot(*np.diff(path, axis=0).T).mean()
    result = track.rows.copy()
    for axis, per_speed in enumerate(_JERK_PER_SPEED):
        weights = np.full(len(path), 1e-6)
        weights[at] = ((_JERK_PX + per_speed * speed) / error_px) ** 2
        result["place"][seen, axis] = _steadied(path[:, axis], weights)[at]
    return Piece(result, track.verdicts)


def _steadied(values: Array, weights: Array) -> Array:
    """Whittaker's smoother: least weighted squares plus squared second differences."""
    bends = np.ones(len(values) - 2)
    bands = [np.r_[0, 0, bends], np.r_[0, np.convolve(bends, [-2, -2])], np.convolve(bends, [1, 4, 1]) + weights]
    return np.asarray(solveh_banded(np.array(bands), weights * values))
