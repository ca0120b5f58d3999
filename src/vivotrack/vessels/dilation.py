"""Follow each wall of a lumen through time, as the vessel dilates or constricts."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d, median_filter

from vivotrack.core.arrays import Array
from vivotrack.vessels.lumen import RADIUS_PX, Lumen, normals

_STEP_PX = 0.25
_EDGE_STEPS, _REACH_STEPS = int(RADIUS_PX / _STEP_PX), int(4 * RADIUS_PX / _STEP_PX)  # to either side of a wall
_OFFSETS_PX = _STEP_PX * np.arange(-_REACH_STEPS - _EDGE_STEPS, _REACH_STEPS + _EDGE_STEPS + 1)
_MOST_STATIONS = 60
_LEAST_MATCH, _FURTHEST_COST = 0.7, 0.1  # the second favours the nearer of two edges that look alike
_LEAST_MOVE_PX = RADIUS_PX / 4  # a change of focus moves an edge by less


def wall_profiles(lumen: Lumen, plane: Array) -> Array:
    """`(2, K)`: the grey outward across each wall, as the median along it, which cells do not change."""
    stations = np.flatnonzero(lumen.is_own())
    stations = stations[:: 1 + len(stations) // _MOST_STATIONS]
    outward = np.multiply.outer([-1, 1], normals(lumen.centreline)[stations])
    distances_px = (lumen.half_width_px[stations, None] + _OFFSETS_PX).clip(0)
    places = (lumen.centreline[stations, None] + outward[:, :, None] * distances_px[..., None]).astype(np.float32)
    profiles = np.zeros((2, len(_OFFSETS_PX)))
    for profile, grid in zip(profiles, places, strict=True):
        is_shown = ((grid[:, len(_OFFSETS_PX) // 2] > 0) & (grid[:, len(_OFFSETS_PX) // 2] < plane.shape[::-1])).all(1)
        if is_shown.any():
            greys = cv2.remap(plane, grid[is_shown], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            profile[:] = np.median(greys, axis=0)
    return profiles


def wall_moves_px(profiles: Array) -> Array | None:
    """`(T, 2)`: how far outward each wall lies in each of the `(T, 2, K)` profiles. None if they stay put."""
    moves_px = np.column_stack([_moves_px(profiles[:, side]) for side in range(2)])
    return moves_px if np.abs(moves_px).max() >= _LEAST_MOVE_PX else None


def _moves_px(profiles: Array) -> Array:
    """The wall's look is taken from the profile that is steepest where the wall was found."""
    slopes = gaussian_filter1d(profiles, 0.7 / _STEP_PX, order=1)
    slopes /= np.ptp(profiles, axis=1, keepdims=True) + 1e-20  # a dye bleaches
    windows = sliding_window_view(slopes, 2 * _EDGE_STEPS + 1, axis=1)
    wall = windows[np.abs(slopes[:, len(_OFFSETS_PX) // 2]).argmax(), _REACH_STEPS]
    matches = 2 * (windows @ wall) / (np.vecdot(windows, windows) + wall @ wall + 1e-20)
    best = (matches - _FURTHEST_COST * np.abs(np.linspace(-1, 1, matches.shape[1]))).argmax(axis=1)
    if not len(seen := np.flatnonzero(matches.max(axis=1) > _LEAST_MATCH)):
        return np.zeros(len(profiles))
    moves_px = median_filter(_STEP_PX * (best[seen] - _REACH_STEPS), 3, mode="nearest")
    return np.asarray(np.interp(np.arange(len(profiles)), seen, moves_px))
