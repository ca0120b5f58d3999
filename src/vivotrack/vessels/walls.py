"""Fit two smooth walls to a map of where the lumen may be."""

import cv2
import numpy as np
from scipy.linalg import solveh_banded

from vivotrack.core.arrays import Array
from vivotrack.vessels.guides import Guide
from vivotrack.vessels.lumen import RADIUS_PX, Lumen, normals

_STATION_PX = int(RADIUS_PX)  # between the places where the walls are looked for
_BEND_STIFFNESS, _TAPER_STIFFNESS = 60.0, 150.0
_LEAST_SPAN, _LEAST_CRISP_SPAN = 0.5, 0.2  # of the centreline in view
_LEAST_FILL = 0.75  # of the band, that has evidence for it
_BEYOND_PX = 1.5  # from an edge, which lies between two rows, to the row that must be in view for it to be seen
_PROFILE_STEP_PX = 0.25
_ROWS_AT_ONCE = 64  # a straight guide's whole grid is twice the field


def fit_band(evidence: Array, within: Array, guide: Guide) -> Lumen | None:
    """The smooth band along the guide that holds the most evidence, if both its walls are in view.

    The evidence is 0 where `within` is false.
    """
    rows, across = np.arange(2 * guide.reach_px + 1), normals(guide.points)[::_STATION_PX]
    turned, in_view = _straightened(evidence, within, guide)
    course = Lumen(guide.points[::_STATION_PX], np.empty(0), guide.overrun_px)
    in_view &= course.is_own()

    edges = _best_runs(np.where(in_view, turned, -0.01))
    stations = np.arange(edges.shape[1])
    beyond = np.clip((edges + _BEYOND_PX * np.array([[-1], [1]])).astype(int), 0, rows[-1])
    seen = in_view[beyond, stations] & (np.diff(edges, axis=0) > 2 * RADIUS_PX) & (beyond % rows[-1] > 0)
    if seen.sum(axis=1).min() < 4:
        return None
    centre, half_width, misses_px = _smooth_walls(edges, seen)
    crossing = in_view[np.clip(centre.round().astype(int), 0, rows[-1]), stations]
    inside = in_view & (np.abs(rows[:, None] - centre) < half_width)
    is_filled = np.count_nonzero(turned[inside] > 0) > _LEAST_FILL * np.count_nonzero(inside)
    if not (
        is_filled and all(_is_wall(miss[there], crossing.sum()) for miss, there in zip(misses_px, seen, strict=True))
    ):
        return None
    centreline = course.centreline + (centre - guide.reach_px)[:, None] * across
    return Lumen(centreline, half_width * np.abs(np.vecdot(normals(centreline), across)), guide.overrun_px)


def _straightened(evidence: Array, within: Array, guide: Guide) -> tuple[Array, Array]:
    """With a column across the guide at each station: the mean evidence round it, and what is in view."""
    shown = within.view(np.uint8) * np.uint8(255)
    points, across = (values.astype(np.float32) for values in (guide.points, normals(guide.points)))
    offsets_px = np.arange(-guide.reach_px, guide.reach_px + 1, dtype=np.float32)
    turned, in_view = [], []
    for start in range(0, len(offsets_px), _ROWS_AT_ONCE):
        grid = points + offsets_px[start : start + _ROWS_AT_ONCE, None, None] * across
        means = cv2.blur(cv2.remap(evidence, grid, None, cv2.INTER_LINEAR), (3 * _STATION_PX + 1, 1))
        turned.append(means[:, ::_STATION_PX].copy())
        in_view.append(cv2.remap(shown, grid[:, ::_STATION_PX], None, cv2.INTER_LINEAR) > 0.99 * 255)
    return np.concatenate(turned), np.concatenate(in_view)


def _is_wall(misses_px: Array, stations_in_view: int) -> bool:
    """A wall is seen along most of the vessel or else, where it leaves the field, very crisply along a part."""
    shares = [
        np.count_nonzero(misses_px < tolerance) / max(stations_in_view, 1) for tolerance in (RADIUS_PX, RADIUS_PX / 4)
    ]
    return bool(shares[0] >= _LEAST_SPAN or shares[1] >= _LEAST_CRISP_SPAN)


def _best_runs(columns: Array) -> Array:
    """`(2, N)`: where the run of rows with the greatest sum starts and ends in each column."""
    sums = np.cumsum(columns, axis=0)
    bottom = (sums - np.minimum.accumulate(sums, axis=0)).argmax(axis=0)
    top = np.where(np.arange(len(sums))[:, None] <= bottom, sums, np.inf).argmin(axis=0)
    return np.stack([top, bottom]) + 0.5


def _smooth_walls(edges: Array, seen: Array) -> tuple[Array, Array, Array]:
    """A centre and a half-width for each station, and how far they miss each edge. Side branches are outliers."""
    stiffness = _stiffness(edges.shape[1])
    weights = seen.astype(float)
    for tolerance_px in RADIUS_PX * np.array([4, 2, 1, 0.5, 0.5]):
        (top, bottom), (pull_top, pull_bottom) = weights, weights * edges
        system = stiffness.copy()
        system[-1] += np.repeat(top + bottom, 2)
        system[-2, 1::2] = bottom - top
        pulls = np.column_stack([pull_bottom + pull_top, pull_bottom - pull_top]).ravel()
        centre, half_width = solveh_banded(system, pulls).reshape(-1, 2).T
        miss = np.abs(edges - [centre - half_width, centre + half_width])
        weights = seen / (1 + (miss / tolerance_px) ** 2) ** 2
    return centre, half_width, miss


def _stiffness(count: int) -> Array:
    """The cost of bending and tapering, as a matrix's upper diagonals. Centres and half-widths take turns in it."""
    diagonals = np.zeros((5, count, 2))
    centre, half_width = diagonals[::-2, :, 0], diagonals[::-2, :, 1]  # by how many stations apart the terms are
    bends, tapers = np.full(count - 2, _BEND_STIFFNESS), np.full(count - 1, _TAPER_STIFFNESS)
    centre[0], centre[1, 1:], centre[2, 2:] = np.convolve(bends, (1, 4, 1)), np.convolve(bends, (-2, -2)), bends
    half_width[0], half_width[1, 1:] = np.convolve(tapers, (1, 1)), -tapers
    diagonals[-1] += 1e-9
    return diagonals.reshape(5, -1)


def snapped_to_walls(lumen: Lumen, still: Array, reach_px: float = RADIUS_PX) -> tuple[Lumen, float]:
    """Move each side to the innermost clear edge near it, since flicker fades a little short of the wall.

    Also gives how many times steeper the fainter of the two edges is than the picture usually is beside it.
    """
    offsets = np.arange(-0.5 * RADIUS_PX, reach_px, _PROFILE_STEP_PX)
    outward = np.multiply.outer([-1, 1], normals(lumen.centreline))
    moves, clarity = [], np.inf
    for side in outward:
        places = lumen.centreline[:, None] + side[:, None] * (lumen.half_width_px[:, None] + offsets)[..., None]
        profiles = cv2.remap(still, places.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=np.nan)
        profiles = profiles[np.isfinite(profiles).all(axis=1) & lumen.is_own()]
        if not len(profiles):
            return lumen, 0.0
        slope = np.abs(np.gradient(profiles.mean(axis=0)))
        is_peak = (slope[1:-1] >= slope[:-2]) & (slope[1:-1] > slope[2:]) & (slope[1:-1] > 0.5 * slope.max())
        moves.append(offsets[1 + is_peak.argmax()] if is_peak.any() else 0.0)
        clarity = min(clarity, is_peak.any() * slope.max() / (np.median(np.abs(np.diff(profiles))) + 1e-20))
    centreline = lumen.centreline + outward[1] * (moves[1] - moves[0]) / 2
    return lumen._replace(centreline=centreline, half_width_px=lumen.half_width_px + np.mean(moves)), float(clarity)
