"""Find vessels as the bands across the field in which passing red cells make the picture flicker."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.planes import sorted_by_pixel
from vivotrack.core.threads import in_parallel, mapped_ahead
from vivotrack.vessels.bands import bands, bodies_of, filled, sample
from vivotrack.vessels.lumen import RADIUS_PX, Lumen, arc_px
from vivotrack.vessels.stream import stream_px
from vivotrack.vessels.trails import drawn_out_along
from vivotrack.vessels.walls import snapped_to_walls

_LEAST_CONTRAST = 1.12  # of the flicker's amplitude, lumen over tissue
_LEAST_SIGNIFICANCE = 1.8  # the excess of that, times the root of the area in cells
_LEAST_WIDTHS = 2.0  # of length, unless it runs through much of the field
_MOST_GROWTH, _MOST_STREAKY_GROWTH, _GROWTH_PAIRS = 1.25, 1.75, 3  # steady motion doubles the change
_CALMEST_SHARE, _PASSING = 0.6, 8.0  # of the frames in which no cell passes; a passing one gives so much more power
_REPEATED = 0.3  # of the usual change; a frame that differs by less repeats the last
_BAND_PIXELS = 30_000
_SLOPES = ((1, 0), (0, 1))  # as OpenCV names the derivatives along x and y
_STREAKY = 0.25  # coherence of the flicker's slopes, above which they tell the flow's axis


class Flicker(NamedTuple):
    """What the differences between successive frames show: lumens or, with no walls in view, perhaps a flow's axis."""

    lumens: list[Lumen]
    streak_angle: float | None


def read_flicker(plane: Callable[[int], Array], starts: Sequence[int], within: Array) -> Flicker:
    """Find the vessels, looking only where `within` is true.

    `plane` gives a registered frame by its place in the video, at the scale at which a cell's radius is `RADIUS_PX`.
    Each of `starts` is compared with the one after it.
    """
    if min(within.shape) < 6 * RADIUS_PX or not within.any():
        return Flicker([], None)
    still, changes = _mean_and_changes(plane, starts)
    sizes = np.array([cv2.norm(change, cv2.NORM_L1) for change in changes])
    if not sizes.any():
        return Flicker([], None)
    is_new = sizes > _REPEATED * np.quantile(sizes[sizes > 0], 0.75)
    early = list(compress(zip(starts[:-1], changes, strict=False), is_new))[:_GROWTH_PAIRS]
    known = dict(zip(starts, changes, strict=True))
    successive = [
        (change, known[start + 1] if start + 1 in known else _change(plane(start + 1), plane(start + 2)))
        for start, change in early
    ]
    changes = list(compress(changes, is_new))
    amplitude = _amplitude(changes, still)
    calm, lively, bodies = bodies_of(amplitude, within)
    has_contrast = lively > _LEAST_CONTRAST * calm
    angle_of = partial(_streak_angle, changes, amplitude)
    # Red cells are all new in each frame, or move on as one. Where the change just keeps growing, cells crawl.
    growth = _growth(successive, bodies[0] & (amplitude >= np.median(sample(amplitude, bodies[0]))))
    is_blood = growth < _MOST_GROWTH or (growth < _MOST_STREAKY_GROWTH and angle_of(bodies[0]) is not None)
    found = bands(amplitude, (calm, lively), bodies, within, angle_of) if has_contrast else []
    found = [snapped_to_walls(one, still)[0]._replace(stream_px=stream_px(one, successive)) for one in found]
    lumens = [one for one in found if (is_blood or one.stream_px) and _is_no_accident(one, lively / calm, within)]
    return Flicker(lumens, angle_of(within) if growth < _MOST_GROWTH and not lumens else None)


def _mean_and_changes(plane: Callable[[int], Array], starts: Sequence[int]) -> tuple[Array, list[Array]]:
    def pair(start: int) -> tuple[Array, Array]:
        return (before := plane(start)), _change(before, plane(start + 1))

    still: Array = np.zeros((), np.float32)
    changes = []
    for before, change in mapped_ahead(pair, starts):
        still = still + before / len(starts)
        changes.append(change)
    return still, changes


def _is_no_accident(lumen: Lumen, contrast: float, within: Array) -> bool:
    """Noise makes faint patches, and a bright cell short ones, which may happen to cut a corner of the field."""
    cell_areas = np.count_nonzero(filled([lumen], within.shape) & within) / (np.pi * RADIUS_PX**2)
    is_shown = ((lumen.centreline >= 0) & (lumen.centreline < within.shape[::-1])).all(axis=1)
    length_px = np.diff(arc_px(lumen.centreline)) @ is_shown[1:]
    is_long = length_px > min(_LEAST_WIDTHS * 2 * lumen.half_width_px.mean(), min(within.shape) / 2)
    return bool(is_long and (contrast - 1) * np.sqrt(cell_areas) > _LEAST_SIGNIFICANCE)


def _change(before: Array, after: Array) -> Array:
    """The difference of two frames, less pixel noise and changes of light."""
    gain = (cv2.sumElems(before)[0] + 1e-20) / (cv2.sumElems(after)[0] + 1e-20)
    change = cv2.GaussianBlur(cv2.addWeighted(after, gain, before, -1, 0), (5, 5), 0.9)
    change = cv2.subtract(change, cv2.blur(change, (21, 21)), change)
    return change - np.median(change[:, ::4], axis=1, keepdims=True)  # a flickering lamp leaves bands of whole rows


def _growth(successive: list[tuple[Array, Array]], where: Array) -> float:
    """The typical change over two frames, relative to that over one."""
    sizes = [[np.median(np.abs(sample(change, where))) for change in (one, one + next_)] for one, next_ in successive]
    return float(np.median([two / one for one, two in sizes if one > 0] or [1]))


def _amplitude(changes: list[Array], still: Array) -> Array:
    """The flicker that is there most of the time, unlike a passing cell, and that no quivering edge explains."""
    steepness, power = _steepness(still), _calm_power(changes)
    steep = steepness > np.quantile(steepness[::2, ::2], 0.9)
    beyond_noise = (power[steep] - np.quantile(power[::2, ::2], 0.1)).clip(0)
    quiver = np.quantile(beyond_noise / steepness[steep], 0.2) if steep.any() else 0
    unexplained = cv2.scaleAdd(steepness, -float(quiver), power, steepness)
    return np.asarray(np.sqrt(np.maximum(unexplained, 0.3 * np.abs(power), out=unexplained), out=unexplained))


def _steepness(still: Array) -> Array:
    """The mean square of the slope round each pixel."""
    smooth = cv2.GaussianBlur(still, (5, 5), 0.9)
    return cv2.blur(cv2.magnitude(*(cv2.Sobel(smooth, -1, *order, ksize=1) for order in _SLOPES)) ** 2, (3, 3)) / 4


def _calm_power(changes: list[Array]) -> Array:
    """Each pixel's mean power in its calmer frames, worked out in bands of rows that fit in the cache."""
    band_rows = 1 + _BAND_PIXELS // changes[0].shape[1]

    def in_band(top: int) -> Array:
        above = min(top, 1)  # the blur reaches one row to each side
        parts = (change[top - above : top + band_rows + 1] for change in changes)
        powers = sorted_by_pixel([cv2.blur(part * part, (3, 3))[above:][:band_rows] for part in parts])
        # Where leukocytes pass, the same share of all frames would reach higher into the noise, and pass for flicker.
        counts = np.ceil(_CALMEST_SHARE * np.count_nonzero(powers <= _PASSING * powers[len(powers) // 4], axis=0))
        totals = np.take_along_axis(powers.cumsum(axis=0), counts.astype(int)[None] - 1, axis=0)[0]
        return np.asarray(totals / counts.astype("f4"))

    return np.concatenate(in_parallel(in_band, range(0, len(changes[0]), band_rows)))


def _streak_angle(changes: list[Array], amplitude: Array, where: Array) -> float | None:
    """The axis along which the flicker is drawn out, if it is."""
    limit = 3 * float(np.median(sample(amplitude, where)))  # keeps moving cells from having a say
    left, top, width, height = cv2.boundingRect(where.view(np.uint8))
    box = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]  # a slope reaches one pixel
    return drawn_out_along((np.clip(change[box], -limit, limit) for change in changes[:8]), where[box].copy(), _STREAKY)
