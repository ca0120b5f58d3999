"""Places that look alike in two pictures, by which the eyes of a stereo pair are recognised and checked."""

from dataclasses import dataclass

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.video.display import display_range, to_uint8

LEAST_MATCHES = 8

PATCH_PX = 15
_ROW_REACH = 0.15  # of the height
_LEAST_CORRELATION = 0.6
_LEAST_LEAD = 0.1  # of the best correlation over that of any other place
_LEAST_MATCHED_SHARE = 0.3


@dataclass(frozen=True)
class Matches:
    """`(N, 2)` places that look alike in two pictures, each good to about `step_px`, out of so many `tried`."""

    left: Array
    right: Array
    step_px: float
    tried: int

    @property
    def are_enough(self) -> bool:
        """Whether the pictures show one scene."""
        return len(self.left) >= max(LEAST_MATCHES, _LEAST_MATCHED_SHARE * self.tried)


def find_matches(left: Array, right: Array, side_px: int, patches: int) -> Matches:
    """Look for a grid of the left picture's patches in a broad band of the right one's rows.

    The grey pictures are shrunk to about `side_px` a side first. A patch that fits in two places counts in neither.
    """
    step_px = max(1.0, np.sqrt(left.size) / side_px)
    size = np.maximum(PATCH_PX, np.rint(np.divide(left.shape[::-1], step_px))).astype(int)
    one, other = (texture_of(cv2.resize(eye, size.tolist(), interpolation=cv2.INTER_AREA)) for eye in (left, right))
    columns, rows = (np.unique(np.linspace(0, side - PATCH_PX, patches + 2)[1:-1].astype(int)) for side in size)
    reach, found, tried = round(_ROW_REACH * size[1]), [], 0
    for y, x in ((y, x) for y in rows for x in columns):
        patch, top = one[y : y + PATCH_PX, x : x + PATCH_PX], max(0, y - reach)
        if np.ptp(patch) > 1:
            tried += 1
            if peak := _lone_peak(cv2.matchTemplate(other[top : y + reach + PATCH_PX], patch, cv2.TM_CCOEFF_NORMED)):
                found.append([(x, y), (peak[0], top + peak[1])])
    places = (np.reshape(found, (-1, 2, 2)) + PATCH_PX / 2) * np.divide(left.shape[::-1], size) - 0.5
    return Matches(places[:, 0], places[:, 1], step_px, tried)


def texture_of(grey: Array, scale_px: float = 3) -> Array:
    """Detail finer than `scale_px` as uint8 of even contrast, in which neither the light nor a glint stands out."""
    levels = cv2.GaussianBlur(to_uint8(grey, display_range(grey)).astype(np.float32), (0, 0), scale_px / 4)
    detail = levels - cv2.GaussianBlur(levels, (0, 0), scale_px)
    strength = cv2.GaussianBlur(np.abs(detail), (0, 0), scale_px) + 0.5
    return np.asarray(128 + 127 * np.tanh(0.5 * detail / strength)).astype(np.uint8)


def _lone_peak(correlations: Array) -> tuple[int, int] | None:
    _, best, _, (x, y) = cv2.minMaxLoc(correlations)
    cv2.circle(correlations, (x, y), PATCH_PX // 4, (-1,), cv2.FILLED)
    return (x, y) if best > max(_LEAST_CORRELATION, correlations.max() + _LEAST_LEAD) else None
