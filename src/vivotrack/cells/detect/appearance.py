"""How each detection looks, in a few numbers that neither the light nor the way it is turned can change."""

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import expit

from vivotrack.cells.detect.network import BLUR, LOG_ODDS, RADIUS, RADIUS_PX
from vivotrack.core.arrays import Array

_BODY_RINGS, _OUTER_RINGS = (0.2, 0.5, 0.8, 1.1), (1.7, 2.1, 2.5)  # in the cell's own radii
_SPOKES = 12
_SAMPLES = np.outer(_BODY_RINGS + _OUTER_RINGS, np.exp(2j * np.pi * np.arange(_SPOKES) / _SPOKES)).ravel()
_AT_ONCE = 30_000  # OpenCV's remap takes no more rows
_CLICK_REACH_RADII = 1.5

CELL = np.dtype(
    [
        ("frame", "i4"),
        ("place", "f4", 2),
        ("radius", "f4"),
        ("log_odds", "f4"),
        ("blur", "f4"),
        ("contrast", "f4"),  # the root mean square of the body, less its surroundings, in grey levels
        ("clutter", "f4"),  # the same of the surroundings
        ("texture", "f4"),  # the median size of the whole picture's detail, at about a cell's scale
        ("profile", "f4", len(_BODY_RINGS)),  # each ring's mean, over the contrast
    ]
)


def describe(picture: Array, detections: Array, frame: int = 0) -> Array:
    """A `CELL` record for each of the detections in a float32 picture."""
    cells = np.zeros(len(detections), CELL)
    cells["frame"], cells["place"], cells["radius"] = frame, detections[:, :2], detections[:, RADIUS]
    cells["log_odds"], cells["blur"] = detections[:, LOG_ODDS], detections[:, BLUR]
    smooth = cv2.GaussianBlur(picture, (5, 5), 0.8)
    coarse = (
        cv2.resize(smooth, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_NEAREST)
        if min(smooth.shape) > 3
        else smooth
    )
    detail = np.abs(coarse - cv2.blur(coarse, (5, 5)))
    cells["texture"] = np.median(detail[::2, ::2]) + 1e-3 * detail.max() + 1e-12
    for start in range(0, len(cells), _AT_ONCE):
        _measure(smooth, cells[start : start + _AT_ONCE])
    return cells


def matched(places: Array, cells: Array) -> Array:
    """For each of the `(N, 2)` places that someone clicked, the number of the cell that it means, or -1."""
    gaps = cdist(places, cells["place"]) / np.maximum(cells["radius"], RADIUS_PX)
    costs = np.where(gaps < _CLICK_REACH_RADII, gaps**2 + expit(-cells["log_odds"]), 2 * _CLICK_REACH_RADII**2)
    (clicks, meant), found = linear_sum_assignment(costs), np.full(len(places), -1)
    found[clicks] = np.where(gaps[clicks, meant] < _CLICK_REACH_RADII, meant, -1)
    return found


def _measure(picture: Array, cells: Array) -> None:
    places = (cells["place"] @ np.array([1, 1j]))[:, None] + cells["radius"][:, None] * _SAMPLES
    maps = places.astype(np.complex64).view(np.float32).reshape(len(cells), -1, 2)
    samples = cv2.remap(picture, maps, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    body, outer = np.split(samples, [len(_BODY_RINGS) * _SPOKES], axis=1)
    level = np.median(outer, axis=1, keepdims=True)
    cells["contrast"] = np.sqrt(((body - level) ** 2).mean(axis=1)) + 1e-12
    cells["clutter"] = np.median(np.abs(outer - level), axis=1) + 0.01 * cells["contrast"]
    cells["profile"] = (body - level).reshape(len(cells), -1, _SPOKES).mean(axis=2) / cells["contrast"][:, None]
