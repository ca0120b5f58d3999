"""Improve where a track says that its cell is, once the whole track is known."""

import numpy as np

from vivotrack.cells.residual.pieces import Piece
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_NEAR_VERDICTS = 12  # to each side, that have a say in where the centre is
_NEARNESS = 1e-3 + np.exp(-np.abs(np.arange(-_NEAR_VERDICTS, _NEAR_VERDICTS + 1)) / 1.5)
_CLEAN_ERROR_PX, _MISFIT_ERROR_PX, _OVERLAP_ERROR_PX = 0.05, 1.0, 2.5  # the parts of a place's expected error
_JERK_PX, _JERK_PER_SPEED = 0.1, (0.3, 0.05)  # a path's usual bend from frame to frame, along x and along y


def centred(piece: Piece) -> Piece:
    """With each place moved from the template's centre to the cell's, as the network saw it round that time."""
    verdicts, rows = piece.verdicts, piece.rows.copy()
    weight = verdicts["trust"] * verdicts["cellness"] ** 2 + 1e-6
    total = np.convolve(weight, _NEARNESS)[_NEAR_VERDICTS:-_NEAR_VERDICTS]
    order = np.argsort(verdicts["frame"], kind="stable")
    for axis in range(2):
        offset = np.convolve(weight * verdicts["offset"][:, axis], _NEARNESS)[_NEAR_VERDICTS:-_NEAR_VERDICTS] / total
        rows["place"][:, axis] += np.interp(rows["frame"], verdicts["frame"][order], offset[order])
    return Piece(rows, verdicts)


def smoothed_places(track: Piece) -> Array:
    """Of its sightings. A doubtful one, as under another cell, is drawn toward a steady course through the surer."""
    seen, path = track.sightings, track.path
    if len(seen) < 3:
        return np.asarray(seen["place"])
    at, fit = seen["frame"] - track.first, seen["fit"]
    error_px = _CLEAN_ERROR_PX + _MISFIT_ERROR_PX * (1 - fit) / (fit + 0.05) + _OVERLAP_ERROR_PX * seen["overlap"]
    speed = np.hypot(*(path[1:] - path[:-1]).T).sum() / (len(path) - 1)
    places = np.empty((len(seen), 2))
    for axis, per_speed in enumerate(_JERK_PER_SPEED):
        weights = np.full(len(path), 1e-6)
        weights[at] = ((_JERK_PX + per_speed * speed) / error_px) ** 2
        places[:, axis] = _steadied(weights * path[:, axis], weights)[at]
    return places


@kernel
def _steadied(weighted: Array, weights: Array) -> Array:
    """Whittaker's smoother: least weighted squares plus squared second differences. Both arrays are used up.

    Its equations have five bands, and are solved by elimination.
    """
    count = len(weights)
    diagonal, next_band, last_band = weights, np.zeros(count), np.zeros(count)
    for i in range(count - 2):  # each second difference ties three values together
        diagonal[i], diagonal[i + 1], diagonal[i + 2] = diagonal[i] + 1, diagonal[i + 1] + 4, diagonal[i + 2] + 1
        next_band[i], next_band[i + 1], last_band[i] = next_band[i] - 2, -2, 1
    for i in range(count - 1):
        near, far = next_band[i] / diagonal[i], last_band[i] / diagonal[i]
        diagonal[i + 1] -= near * next_band[i]
        next_band[i + 1] -= near * last_band[i]
        weighted[i + 1] -= near * weighted[i]
        if i + 2 < count:
            diagonal[i + 2] -= far * last_band[i]
            weighted[i + 2] -= far * weighted[i]
    values = np.zeros(count + 2)
    for i in range(count - 1, -1, -1):
        values[i] = (weighted[i] - next_band[i] * values[i + 1] - last_band[i] * values[i + 2]) / diagonal[i]
    return values[:count]
