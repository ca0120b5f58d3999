"""Find the vessel: the band across the field in which passing red cells make the picture flicker."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.planes import sorted_by_pixel

FLICKER_ZOOM = 2 / 3  # flicker is mapped at this fraction of the plane's scale
_RADIUS = RADIUS_PX * FLICKER_ZOOM
_STATION_PX = int(_RADIUS)  # between the places where the walls are looked for
_LEAST_CONTRAST = 1.12  # of the flicker's amplitude, lumen over tissue
_MOST_GROWTH, _GROWTH_PAIRS = 1.25, 3
_SLOPES = ((1, 0), (0, 1))  # as OpenCV names the derivatives along x and y
_SAMPLE_PIXELS = 20_000
_STREAKY = 0.25  # coherence of the flicker's slopes, above which they tell the flow's axis
_BEND_STIFFNESS, _TAPER_STIFFNESS = 60.0, 150.0
_LEAST_SPAN, _LEAST_CRISP_SPAN = 0.5, 0.2  # of the centreline in view
_LEAST_FILL = 0.75  # of the band, that flickers


class Lumen(NamedTuple):
    """A vessel in the plane: `(N, 2)` points of its centreline, and its half-width at each."""

    centreline: Array
    half_width_px: Array


class Flicker(NamedTuple):
    """What the differences between successive frames show. Either part may be missing."""

    lumen: Lumen | None
    streak_angle: float | None


def read_flicker(plane: Callable[[int], Array], starts: Sequence[int], within: Array) -> Flicker:
    """Find the vessel, looking only where `within` is true.

    `plane` gives a registered frame by its place in the video. Each of `starts` is compared with the one after it.
    """
    if min(within.shape) < 6 * _RADIUS or not within.any():
        return Flicker(None, None)
    still, changes = np.zeros(within.shape, np.float32), []
    for start in starts:
        changes.append(_change(before := plane(start), plane(start + 1)))
        cv2.scaleAdd(before, 1 / len(starts), still, still)
    sizes = np.array([cv2.norm(change, cv2.NORM_L1) for change in changes])
    if not sizes.any():
        return Flicker(None, None)
    early = [
        (start, change) for start, change in zip(starts[:_GROWTH_PAIRS], changes, strict=False) if start < starts[-1]
    ]
    changes = list(compress(changes, sizes > 0.3 * np.quantile(sizes[sizes > 0], 0.75)))  # not repeated frames
    amplitude = _amplitude(changes, still)
    calm, lively, body = _liveliest_body(amplitude, within)
    streak_angle = _streak_angle(changes, amplitude, body if lively > _LEAST_CONTRAST * calm else within)
    # Red cells are all new in each frame. Where the change keeps growing, it is cells that crawl.
    is_blood = _growth(plane, early, body) < _MOST_GROWTH
    no_vessel = Flicker(None, streak_angle if is_blood else None)
    if lively <= _LEAST_CONTRAST * calm or not (is_blood or streak_angle is not None):
        return no_vessel
    evidence = np.clip((amplitude - calm) / (lively - calm), 0, 0.8) - 0.4
    lumen = _fit_band(evidence, within, _long_axis(body) if streak_angle is None else streak_angle)
    if lumen is None:
        return no_vessel
    centreline, half_width = _snapped_to_walls(lumen, still)
    return Flicker(Lumen((centreline + 0.5) / FLICKER_ZOOM - 0.5, half_width / FLICKER_ZOOM), streak_angle)


def normals(centreline: Array) -> Array:
    """Unit vectors across a line of `(N, 2)` points."""
    dx, dy = np.gradient(centreline, axis=0).T
    return np.asarray(np.column_stack([-dy, dx]) / np.hypot(dx, dy)[:, None])


def _change(before: Array, after: Array) -> Array:
    """The difference of two frames, less pixel noise and changes of light."""
    gain = (cv2.sumElems(before)[0] + 1e-20) / (cv2.sumElems(after)[0] + 1e-20)
    change = cv2.GaussianBlur(cv2.addWeighted(after, gain, before, -1, 0), (5, 5), 0.9)
    return cv2.subtract(change, cv2.blur(change, (21, 21)), change)


def _growth(plane: Callable[[int], Array], changes: list[tuple[int, Array]], where: Array) -> float:
    """The typical change over two frames, relative to that over one, given the start of each of those."""
    sizes = [
        [np.median(np.abs(_sample(change, where))) for change in (over_one, _change(plane(start), plane(start + 2)))]
        for start, over_one in changes
    ]
    return float(np.median([two / one for one, two in sizes if one > 0] or [1]))


def _sample(picture: Array, where: Array) -> Array:
    """Enough of the picture's values there to take their quantiles."""
    values = picture[where]
    return values[:: 1 + len(values) // _SAMPLE_PIXELS]


def _amplitude(changes: list[Array], still: Array) -> Array:
    """The flicker that is there most of the time, unlike a passing cell, and that no quivering edge explains."""
    powers = sorted_by_pixel([cv2.blur(change * change, (3, 3)) for change in changes])
    power = powers[: (len(powers) + 1) // 2 + len(powers) // 8].mean(axis=0)
    smooth = cv2.GaussianBlur(still, (5, 5), 0.9)
    steepness = cv2.blur(cv2.magnitude(*(cv2.Sobel(smooth, -1, *order, ksize=1) for order in _SLOPES)) ** 2, (3, 3)) / 4
    steep = steepness > np.quantile(steepness[::2, ::2], 0.9)
    quiver = np.quantile(power[steep] / steepness[steep], 0.2) if steep.any() else 0
    return np.asarray(np.sqrt(np.maximum(power - quiver * steepness, 0.3 * np.abs(power))), np.float32)


def _liveliest_body(amplitude: Array, within: Array) -> tuple[float, float, Array]:
    """The tissue's flicker, the lumen's, and the largest lively area that is wider than a capillary."""
    smooth = cv2.GaussianBlur(amplitude, (0, 0), _RADIUS / 2)
    level = np.log(smooth + 1e-3 * smooth.max() + 1e-20)
    low, high = np.quantile(_sample(level, within), (0.01, 0.99))
    grades = (255 * np.clip((level - low) / (high - low + 1e-9), 0, 1)).astype(np.uint8)
    lively = within & (grades > cv2.threshold(grades[within], 0, 255, cv2.THRESH_OTSU)[0])
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(_RADIUS) + 1,) * 2)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(lively.view(np.uint8), cv2.MORPH_OPEN, disc)
    )
    if count < 2 or not (within & ~lively).any():
        return 1.0, 1.0, within
    body = labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    return float(np.median(_sample(smooth, within & ~lively))), float(np.median(_sample(smooth, body))), body


def _streak_angle(changes: list[Array], amplitude: Array, where: Array) -> float | None:
    """The axis along which the flicker is drawn out, if it is."""
    limit = 3 * float(np.median(_sample(amplitude, where)))  # keeps moving cells from having a say
    moments = np.zeros(3)
    for change in changes[:8]:
        clipped = np.clip(change, -limit, limit)
        dx, dy = ((cv2.Scharr(clipped, -1, *order) * where).ravel() for order in _SLOPES)
        moments += dx @ dx, dy @ dy, dx @ dy
    xx, yy, xy = moments
    if np.hypot(yy - xx, 2 * xy) <= _STREAKY * (xx + yy):
        return None
    return float(np.arctan2(-2 * xy, yy - xx) / 2)


def _long_axis(body: Array) -> float:
    moments = cv2.moments(body.view(np.uint8), True)
    return float(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2)


def _fit_band(evidence: Array, within: Array, angle: float) -> Lumen | None:
    """The smooth band along the angle that holds the most evidence, if both its walls are in view."""
    side = int(np.hypot(*evidence.shape)) + 4
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    corner = np.array(evidence.shape[::-1]) / 2 - side / 2 * (along + across)
    turn, flags = np.column_stack([along, across, corner]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    in_view = cv2.warpAffine(within.astype(np.float32), turn, (side, side), flags=flags)[:, ::_STATION_PX] > 0.99
    turned = cv2.warpAffine(evidence * within, turn, (side, side), flags=flags)
    turned = cv2.blur(turned, (3 * _STATION_PX + 1, 1))[:, ::_STATION_PX]

    edges = _best_runs(np.where(in_view, turned, -0.01))
    stations = np.arange(edges.shape[1])
    beyond = np.clip(edges.astype(int) + np.array([[-2], [2]]), 0, side - 1)
    seen = in_view[beyond, stations] & (np.diff(edges, axis=0) > 2 * _RADIUS)
    if seen.sum(axis=1).min() < 4:
        return None
    centre, half_width, misses_px = _smooth_walls(edges, seen)
    crossing = in_view[np.clip(centre.round().astype(int), 0, side - 1), stations]
    inside = in_view & (np.abs(np.arange(side)[:, None] - centre) < half_width)
    is_filled = np.count_nonzero(turned[inside] > 0) > _LEAST_FILL * np.count_nonzero(inside)
    if not (
        is_filled and all(_is_wall(miss[there], crossing.sum()) for miss, there in zip(misses_px, seen, strict=True))
    ):
        return None
    centreline = corner + np.outer(stations * _STATION_PX, along) + np.outer(centre, across)
    return Lumen(centreline, half_width * np.abs(normals(centreline) @ across))


def _is_wall(misses_px: Array, stations_in_view: int) -> bool:
    """A wall is seen along most of the vessel or else, where it leaves the field, very crisply along a part."""
    shares = [
        np.count_nonzero(misses_px < tolerance) / max(stations_in_view, 1) for tolerance in (_RADIUS, _RADIUS / 4)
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
    for tolerance_px in _RADIUS * np.array([4, 2, 1, 0.5, 0.5]):
        (top, bottom), (pull_top, pull_bottom) = weights, weights * edges
        both, lean = np.diag(top + bottom), np.diag(bottom - top)
        system = np.block([[both + bend_cost, lean], [lean, both + taper_cost]])
        pulls = np.r_[pull_bottom + pull_top, pull_bottom - pull_top]
        centre, half_width = np.linalg.solve(system, pulls).reshape(2, -1)
        miss = np.abs(edges - [centre - half_width, centre + half_width])
        weights = seen / (1 + (miss / tolerance_px) ** 2) ** 2
    return centre, half_width, miss


def _snapped_to_walls(lumen: Lumen, still: Array) -> Lumen:
    """Move each side to the innermost clear edge near it, since flicker fades a little short of the wall."""
    offsets = np.arange(-0.5 * _RADIUS, _RADIUS, 0.25)
    outward = np.multiply.outer([-1, 1], normals(lumen.centreline))
    moves = []
    for side in outward:
        places = lumen.centreline[:, None] + side[:, None] * (lumen.half_width_px[:, None] + offsets)[..., None]
        profiles = cv2.remap(still, places.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=np.nan)
        profiles = profiles[np.isfinite(profiles).all(axis=1)]
        if not len(profiles):
            return lumen
        slope = np.abs(np.gradient(profiles.mean(axis=0)))
        is_peak = (slope[1:-1] >= slope[:-2]) & (slope[1:-1] > slope[2:]) & (slope[1:-1] > 0.5 * slope.max())
        moves.append(offsets[1 + is_peak.argmax()] if is_peak.any() else 0.0)
    return Lumen(lumen.centreline + outward[1] * (moves[1] - moves[0]) / 2, lumen.half_width_px + np.mean(moves))
