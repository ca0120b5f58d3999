"""Fit two smooth walls to a map of where the lumen may be."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.vessels.guides import Guide
from vivotrack.vessels.lumen import RADIUS_PX, Lumen, normals

_STATION_PX = int(RADIUS_PX)  # between the places where the walls are looked for
_BEND_STIFFNESS, _TAPER_STIFFNESS = 60.0, 150.0
_LEAST_SPAN, _LEAST_CRISP_SPAN = 0.5, 0.2  # of the centreline in view
_LEAST_FILL = 0.75  # of the band, that has evidence for it
_PROFILE_STEP_PX = 0.25


def fit_band(evidence: Array, within: Array, guide: Guide) -> Lumen | None:
    """The smooth band along the guide that holds the most evidence, if both its walls are in view."""
    rows, across = np.arange(2 * guide.reach_px + 1), normals(guide.points)
    grid = np.empty((len(rows), *across.shape), np.float32)
    for row in rows:  # one at a time, as a straight guide's grid is twice the whole field
        grid[row] = guide.points + (row - guide.reach_px) * across
    turned = cv2.blur(cv2.remap(evidence * within, grid, None, cv2.INTER_LINEAR), (3 * _STATION_PX + 1, 1))
    grid, across, turned = grid[:, ::_STATION_PX].copy(), across[::_STATION_PX], turned[:, ::_STATION_PX]
    course = Lumen(guide.points[::_STATION_PX], np.empty(0), guide.overrun_px)
    in_view = (cv2.remap(within.astype(np.float32), grid, None, cv2.INTER_LINEAR) > 0.99) & course.is_own()

    edges = _best_runs(np.where(in_view, turned, -0.01))
    stations = np.arange(edges.shape[1])
    beyond = np.clip(edges.astype(int) + np.array([[-2], [2]]), 0, rows[-1])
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
    count = edges.shape[1]
    bend, taper = np.diff(np.eye(count), 2, axis=0), np.diff(np.eye(count), axis=0)
    bend_cost = _BEND_STIFFNESS * bend.T @ bend + 1e-9 * np.eye(count)
    taper_cost = _TAPER_STIFFNESS * taper.T @ taper
    weights = seen.astype(float)
    for tolerance_px in RADIUS_PX * np.array([4, 2, 1, 0.5, 0.5]):
        (top, bottom), (pull_top, pull_bottom) = weights, weights * edges
        both, lean = np.diag(top + bottom), np.diag(bottom - top)
        system = np.block([[both + bend_cost, lean], [lean, both + taper_cost]])
        pulls = np.r_[pull_bottom + pull_top, pull_bottom - pull_top]
        centre, half_width = np.linalg.solve(system, pulls).reshape(2, -1)
        miss = np.abs(edges - [centre - half_width, centre + half_width])
        weights = seen / (1 + (miss / tolerance_px) ** 2) ** 2
    return centre, half_width, miss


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
