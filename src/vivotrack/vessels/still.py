"""Find a vessel in which nothing flickers and no cell rolls, as a band that is brighter or darker than the tissue."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import bdtrc

from vivotrack.core.arrays import Array
from vivotrack.core.threads import in_parallel
from vivotrack.vessels.bands import filled, sample
from vivotrack.vessels.glow import glowing_lumens
from vivotrack.vessels.lumen import RADIUS_PX, Lumen

_FAINT_SEPARATION, _CLEAR_SEPARATION = 1.0, 2.0  # the step from tissue to lumen, over the spread of the greys in each
_NARROW, _MOST_CHANCE = 0.4, 0.01  # the first is a share of the field, of which an uneven floor brightens about half
_QUARTILES_PER_SD = 1.35


class Band(NamedTuple):
    """Lumens, how far their grey stands out from that round them, and which other channel shows them, if any."""

    lumens: list[Lumen]
    separation: float
    channel: int | None

    @property
    def is_clear(self) -> bool:
        return self.separation > _CLEAR_SEPARATION


def clearest_band(still: Array, channels: Iterable[Array], within: Array, cells: Array) -> Band | None:
    """In the cells' own picture, or bright in another channel's. The `(N, 2)` places are those of the cells.

    A clear glow is a vessel wherever the cells lie. Any other band may be a scratch, a fibre or a cell-free gap, and
    counts only if cells are denser in it than round it.
    """

    def plausible(picture: Array, is_glow: bool, channel: int | None = None) -> Iterator[Band]:
        if lumens := glowing_lumens(picture, within):
            inside = filled(lumens, within.shape) & within
            band = Band(lumens, _separation(picture, inside, within & ~inside), channel)
            if (is_glow and band.is_clear) or _gathers(band, cells, inside.sum() / within.sum()):
                yield band

    found = [*chain(*in_parallel(list, [plausible(still, True), plausible(-still, False)]))]
    found += [band for number, picture in enumerate(channels) for band in plausible(picture, True, number)]
    return max(found, key=lambda band: band.separation, default=None)


def _gathers(band: Band, places: Array, area_share: float) -> bool:
    """Whether cells are denser in the band than round it: beyond chance, unless it looks like a vessel without them.

    Any mottled floor has some band in it, which holds more than its share of the cells half of the time.
    """
    count = np.count_nonzero(np.max([one.depth_px(places) for one in band.lumens], axis=0) > 0)
    if count <= area_share * len(places):
        return False
    stands_out = area_share < _NARROW and band.separation > _FAINT_SEPARATION
    return bool(stands_out or bdtrc(count - 1, len(places), area_share) < _MOST_CHANCE)


def _separation(picture: Array, inside: Array, outside: Array) -> float:
    if not (inside.any() and outside.any()):
        return 0.0
    smooth = cv2.GaussianBlur(picture, (0, 0), RADIUS_PX / 2)
    low, middle, high = np.transpose([np.quantile(sample(smooth, at), (0.25, 0.5, 0.75)) for at in (inside, outside)])
    return float((middle[0] - middle[1]) / (np.hypot(*(high - low)) / _QUARTILES_PER_SD + 1e-20))
