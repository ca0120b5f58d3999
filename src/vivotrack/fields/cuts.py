"""Whether the stage was moved between band-passed pictures, as far as they alone can tell.

A picture is split in two. Its texture is what most of its area holds, so that two vessels with like walls do not pass
for one. Its spots are what stands out from that, which over a bare field is all that there is.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from vivotrack.core.arrays import Array

_TEXTURE_LIMIT = 3.0  # times the median size of a pixel
_RIM = np.ones((3, 3), np.uint8)
_STEADY_TEXTURE, _STEADY_SPOTS = 0.3, 0.5  # correlations of successive pictures, below which a cut would not show
_BROKEN, _BROKEN_IF_STILL = 0.4, 0.7  # of the usual correlation; of a few spots, one or two always fit by chance
_MOST_CHANGE = 2.0  # in amplitude: four times as many cells, or a quarter as many
_SAME_SPOTS, _SAME_PICTURE = 0.65, 0.8


def is_cut(earlier: Sequence[Array], after: Array) -> bool:
    """The spots count only if the texture says nothing: over tissue that goes on, cells pass in and out of focus."""
    if len(earlier) < 2:
        return False
    goes_on = _texture_goes_on(earlier, after)
    return spots_break(earlier, after) if goes_on is None else not goes_on


def texture_breaks(earlier: Sequence[Array], after: Array) -> bool:
    """Whether a picture's is unlike that of the last of the earlier ones, which was like the one before it."""
    return len(earlier) > 1 and _texture_goes_on(earlier, after) is False


def _texture_goes_on(earlier: Sequence[Array], after: Array) -> bool | None:
    """None if it is too unsteady to tell."""
    if _in_place(last := _texture(earlier[-1]), after := _texture(after)) > _BROKEN:
        return True
    usual = _at_best_shift(_texture(earlier[-2]), last)
    return _at_best_shift(last, after) >= _BROKEN * usual if usual > _STEADY_TEXTURE else None


def spots_break(earlier: Sequence[Array], after: Array) -> bool:
    """The same, of its spots."""
    if len(earlier) < 2 or _in_place(last := spots(earlier[-1]), after := spots(after)) > _BROKEN:
        return False
    usual = _at_best_shift(before := spots(earlier[-2]), last)
    share = _BROKEN_IF_STILL if _in_place(before, last) > _STEADY_SPOTS else _BROKEN
    return usual > _STEADY_SPOTS and _at_best_shift(last, after) < share * usual


def are_as_full(one: Array, other: Array) -> bool:
    """Whether about as much stands out in both, unlike a field before and after its cells are washed away."""
    fainter, stronger = sorted(cv2.norm(spots(picture)) for picture in (one, other))
    return stronger < _MOST_CHANGE * fainter


def stays_put(last: Array, picture: Array) -> bool:
    """Whether a picture is all but the last one over again."""
    return _in_place(last, picture) > _SAME_PICTURE


def have_same_spots(one: Array, other: Array) -> bool:
    return _at_best_shift(spots(one), spots(other)) > _SAME_SPOTS


def spots(picture: Array) -> Array:
    """What stands out from the texture of a band-passed picture, with its sign. The rest is 0."""
    return np.asarray(picture - picture.clip(-(limit := _limit(picture)), limit))


def _texture(picture: Array) -> Array:
    is_spot = cv2.dilate((np.abs(picture) > _limit(picture)).view(np.uint8), _RIM)
    return np.where(is_spot, np.float32(0), picture)


def _limit(picture: Array) -> np.float32:
    return np.float32(_TEXTURE_LIMIT * np.median(np.abs(picture[::5, ::5])))


def _in_place(one: Array, other: Array) -> float:
    """Their correlation."""
    return float(np.vdot(one, other) / (cv2.norm(one) * cv2.norm(other) + 1e-20))


def _at_best_shift(one: Array, other: Array) -> float:
    rows, columns = (cv2.getOptimalDFTSize(side) - side for side in one.shape)
    spectra = [cv2.dft(np.pad(picture, ((0, rows), (0, columns)))) for picture in (one, other)]
    products = cv2.idft(cv2.mulSpectrums(spectra[0], spectra[1], 0, conjB=True), flags=cv2.DFT_SCALE)
    return float(products.max() / (cv2.norm(one) * cv2.norm(other) + 1e-20))
