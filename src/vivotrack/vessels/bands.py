"""From any map that is high in the lumens, such as flicker or the glow of a dye, to each vessel's walls."""

from collections.abc import Callable

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.vessels.lumen import Lumen
from vivotrack.vessels.walls import RADIUS_PX, fit_band, snapped_to_walls

_LEAST_CELL_AREAS = 10  # a smaller area may be a few cells that move
_SAMPLE_PIXELS = 20_000
_MOST_BODIES = 6
_FULL_EVIDENCE = 0.8  # of the way from the tissue's level to the lumen's; half of it is neutral


def bodies_of(level_map: Array, within: Array) -> tuple[float, float, list[Array]]:
    """The tissue's level, the lumen's, and the high areas that are wider than a capillary, largest first.

    Where there is none, both levels are 1 and the one area is `within`.
    """
    smooth = cv2.GaussianBlur(level_map, (0, 0), RADIUS_PX / 2)
    level = np.log(smooth + 1e-3 * smooth.max() + 1e-20)
    low, high = np.quantile(sample(level, within), (0.01, 0.99))
    grades = (255 * np.clip((level - low) / (high - low + 1e-9), 0, 1)).astype(np.uint8)
    is_high = within & (grades > cv2.threshold(grades[within], 0, 255, cv2.THRESH_OTSU)[0])
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(RADIUS_PX) + 1,) * 2)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(is_high.view(np.uint8), cv2.MORPH_OPEN, disc)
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


def bands(
    level_map: Array,
    levels: tuple[float, float],
    bodies: list[Array],
    within: Array,
    still: Array,
    flow_angle: Callable[[Array], float | None] = lambda body: None,
) -> list[Lumen]:
    """The vessels through the bodies, one after another. Something that crosses a vessel may have cut it in two.

    Parameters
    ----------
    levels
        Of the tissue and of a lumen.
    still
        The plain picture, in which the walls show.
    """
    evidence = np.clip((level_map - levels[0]) / (levels[1] - levels[0]), 0, _FULL_EVIDENCE) - _FULL_EVIDENCE / 2
    lumens: list[Lumen] = []
    taken = np.zeros(within.shape, bool)
    for body in bodies:
        if taken[body].mean() > 0.5:
            continue
        angle = _long_axis(body) if (streaks := flow_angle(body)) is None else streaks
        aside = np.any([other for other in bodies if not _is_in_line(other, body, angle)] + [taken], axis=0)
        lumen = fit_band(np.where(aside, np.float32(-_FULL_EVIDENCE / 2), evidence), within, angle)
        if lumen is not None and (inside := _filled(lumen, within.shape))[body].mean() > 0.5 > taken[inside].mean():
            lumens.append(snapped_to_walls(lumen, still))
            taken |= inside
    return lumens


def sample(picture: Array, where: Array) -> Array:
    """Enough of the picture's values there to take their quantiles."""
    values = picture[where]
    return values[:: 1 + len(values) // _SAMPLE_PIXELS]


def _is_in_line(other: Array, body: Array, angle: float) -> bool:
    """Whether the other body is this one, or lies before or behind it and not beside it."""
    (start, stop), (other_start, other_stop) = (
        np.quantile(np.argwhere(one)[::7] @ (np.sin(angle), np.cos(angle)), (0, 1)) for one in (body, other)
    )
    return other is body or min(stop, other_stop) - max(start, other_start) < (other_stop - other_start) / 2


def _filled(lumen: Lumen, shape: tuple[int, ...]) -> Array:
    one, other = lumen.walls()
    return cv2.fillPoly(np.zeros(shape, np.uint8), [np.vstack([one, other[::-1]]).round().astype(np.int32)], (1,)) > 0


def _long_axis(body: Array) -> float:
    moments = cv2.moments(body.view(np.uint8), True)
    return float(np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2)
