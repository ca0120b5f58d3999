"""From any map that is high in the lumens, such as flicker or the glow of a dye, to each vessel's walls."""

from collections.abc import Callable
from functools import partial, reduce
from operator import call

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.planes import outline_pixels
from vivotrack.core.threads import in_parallel
from vivotrack.vessels.guides import Guide, between_banks, straight
from vivotrack.vessels.lumen import RADIUS_PX, Lumen, arc_px
from vivotrack.vessels.walls import fit_band

_LEAST_CELL_AREAS = 10  # a smaller area may be a few cells that move
_SAMPLE_PIXELS = 20_000
_MOST_BODIES = 6
_MOST_STRAYING = 0.6  # of the share of places that chance would leave off the bodies
_OVERLAP_WIDTHS = 2
_FULL_EVIDENCE = 0.8  # of the way from the tissue's level to the lumen's; half of it is neutral


def bodies_of(level_map: Array, within: Array) -> tuple[float, float, list[Array]]:
    """The tissue's level, the lumen's, and the high areas that are wider than a capillary, largest first.

    Where there is none, both levels are 1 and the one area is `within`.
    """
    smooth = cv2.GaussianBlur(level_map, (0, 0), RADIUS_PX / 2)
    is_high = _are_high(smooth, within)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(is_high.view(np.uint8), cv2.MORPH_OPEN, disc(RADIUS_PX))
    )
    areas = stats[1:, cv2.CC_STAT_AREA]
    bodies = [
        labels == 1 + i
        for i in np.argsort(-areas)[:_MOST_BODIES]
        if areas[i] >= _LEAST_CELL_AREAS * np.pi * RADIUS_PX**2
    ]
    if not bodies or not (within & ~is_high).any():
        return 1.0, 1.0, [within]
    return float(np.median(sample(smooth, within & ~is_high))), float(np.median(sample(smooth, bodies[0]))), bodies


def _are_high(smooth: Array, within: Array) -> Array:
    """By Otsu's threshold on a logarithmic scale."""
    level = np.log(smooth + 1e-3 * smooth.max() + 1e-20)
    low, high = np.quantile(sample(level, within), (0.01, 0.99)).tolist()
    level -= low
    level *= 255 / (high - low + 1e-9)
    grades = level.clip(0, 255, level).astype(np.uint8)
    return np.asarray(within & (grades > cv2.threshold(grades[within], 0, 255, cv2.THRESH_OTSU)[0]))


def bands(
    level_map: Array,
    levels: tuple[float, float],
    bodies: list[Array],
    within: Array,
    flow_angle: Callable[[Array], float | None] = lambda body: None,
) -> list[Lumen]:
    """The vessels through the bodies, given the level of the tissue and that of a lumen.

    Each body is read in two ways, and that which holds more evidence wins: as segments between banks, of any course; or
    as a part of one nearly straight vessel, which may be very wide, or cut in two by something that crosses it.
    """
    evidence = np.clip((level_map - levels[0]) / (levels[1] - levels[0]), 0, _FULL_EVIDENCE) - _FULL_EVIDENCE / 2
    lumens: list[Lumen] = []
    taken, outlines = np.zeros(within.shape, bool), [*map(outline_pixels, bodies)]

    def fitted(guide: Guide, aside: list[Array]) -> list[Lumen]:
        own = np.where(reduce(np.logical_or, aside, taken), np.float32(-_FULL_EVIDENCE / 2), evidence)
        own *= within
        return [] if (lumen := fit_band(own, within, guide)) is None else [lumen]

    def segments(body: Array, aside: list[Array]) -> list[Lumen]:
        return [lumen for guide in between_banks(body, within) for lumen in fitted(guide, aside)]

    for body, outline in zip(bodies, outlines, strict=True):
        if taken[body].mean() > 0.5:
            continue
        others = [other for other in bodies if other is not body]
        angle = long_axis(body) if (streaks := flow_angle(body)) is None else streaks
        beside = [
            other
            for other, its_outline in zip(bodies, outlines, strict=True)
            if other is not body and _is_beside(its_outline, outline, angle)
        ]
        readings = partial(segments, body, others), partial(fitted, straight(body.shape, angle), beside)
        found = max(in_parallel(call, readings), key=lambda some: evidence[filled(some, within.shape)].sum())
        if (inside := filled(found, within.shape))[body].mean() > 0.5 > taken[inside].mean():
            lumens += [lumen for lumen in found if not _may_be_overlap(lumen)]
            taken |= inside
    return lumens


def _may_be_overlap(lumen: Lumen) -> bool:
    """Whether it is a short segment between two junctions, as where two vessels cross at a slant."""
    length_px = arc_px(lumen.centreline)[-1] - sum(lumen.overrun_px)
    return bool(length_px < _OVERLAP_WIDTHS * 2 * np.median(lumen.half_width_px))


def confine(bodies: list[Array], places: Array) -> bool:
    """Whether few of the `(N, 2)` places lie over a cell's width from the bodies, for the room that there is."""
    near = cv2.dilate(reduce(np.logical_or, bodies).view(np.uint8), disc(2 * RADIUS_PX))
    columns, rows = np.clip(places.round().astype(int), 0, np.array(near.shape[::-1]) - 1).T
    return bool(1 - near[rows, columns].mean() <= _MOST_STRAYING * (1 - near.mean()))


def sample(picture: Array, where: Array) -> Array:
    """Enough of the picture's values there to take their quantiles."""
    values = picture[where]
    return values[:: 1 + len(values) // _SAMPLE_PIXELS]


def long_axis(body: Array) -> float:
    moments = cv2.moments(body.view(np.uint8), True)
    return float(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2)


def disc(radius_px: float) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(radius_px) + 1,) * 2)


def _is_beside(other: Array, body: Array, angle: float) -> bool:
    """And not before or behind it. Each is given by its outline."""
    (start, stop), (other_start, other_stop) = (
        np.sort(outline @ (np.cos(angle), np.sin(angle)))[[0, -1]] for outline in (body, other)
    )
    return bool(min(stop, other_stop) - max(start, other_start) >= (other_stop - other_start) / 2)


def filled(lumens: list[Lumen], shape: tuple[int, ...]) -> Array:
    inside = np.zeros(shape, np.uint8)
    for one, other in (lumen.walls() for lumen in lumens):
        cv2.fillPoly(inside, [np.vstack([one, other[::-1]]).round().astype(np.int32)], (1,))
    return inside > 0
