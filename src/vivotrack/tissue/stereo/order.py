"""Which eye is the left one, where the pictures fit the calibration both ways round."""

import math
import re
from collections import Counter

from vivotrack.core.errors import InputError
from vivotrack.core.video import Video
from vivotrack.tissue.stereo.checks import SWAPPED, Fit
from vivotrack.video import Clip

_LEFT, _RIGHT = {"left", "l"}, {"right", "r"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def check_order(fit: Fit, left: Video, right: Video, distance_mm: float | None) -> None:
    """Go by the distance, or else by the files' names. Arrays are in the order that the program has given them."""
    if fit.swapped_disparity_px is None:
        return
    given_mm, swapped_mm = (
        fit.rectification.focal_baseline / disparity for disparity in (fit.disparity_px, fit.swapped_disparity_px)
    )
    if distance_mm is not None:
        if (distance_mm - math.sqrt(given_mm * swapped_mm)) * (swapped_mm - given_mm) > 0:
            raise InputError(f"the tissue lies at {given_mm:.0f} mm and not {distance_mm:g}, so {SWAPPED}")
        return
    if not (isinstance(left, Clip) and isinstance(right, Clip) and left.path and right.path):
        return
    one, other = (Counter(map(str.lower, _WORD.findall(str(path)))) for path in (left.path, right.path))
    first, second = set(one - other), set(other - one)
    if first & _RIGHT or second & _LEFT:
        raise InputError(f"by their names, {SWAPPED}")
    if not (first & _LEFT or second & _RIGHT):
        raise InputError(
            f"the pictures do not show which eye is the left one. As given, the tissue lies at {given_mm:.0f} mm, and "
            f"the other way round at {swapped_mm:.0f} mm: give --distance with the one that you expect"
        )
