"""Where a picture must not be aligned, since a cell's motion would be taken for the tissue's."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array

_TEXTURED_SHARE = 0.27  # the median of the local contrast over its highest
_CELL_REACH_RADII = (1.7, 6.0)  # of a cell's body, and of its halo and branches over a bare floor
_CUT_CELL_SHARE = 0.3  # of a plain cell's contrast
_BEYOND_TEXTURE = 20  # times the usual contrast; only a thing that stands out so far can outvote the rest


def near_cells(thumbnail: Array, centres: Array, radius_px: float) -> Array:
    """Which pixels a cell could colour. On a bare floor even a halo's fringe would outvote all else."""
    sizes, is_cell = np.abs(thumbnail), np.zeros(thumbnail.shape, bool)
    columns, rows = np.clip(centres.round().astype(int), 0, np.array(thumbnail.shape[::-1]) - 1).T
    is_cell[rows, columns] = True
    usual, busiest = np.quantile(cv2.blur(sizes, (7, 7))[::3, ::3], (0.5, 0.98))
    is_bare = usual <= _TEXTURED_SHARE * busiest
    if len(centres):
        is_cell |= _cut_by_edge(sizes, is_cell, int(np.ceil(radius_px))) & (sizes > _BEYOND_TEXTURE * usual)
    distance_px = cv2.distanceTransform((~is_cell).view(np.uint8), cv2.DIST_L2, 3)
    wanted_px = np.quantile(distance_px[::3, ::3], 0.6) if is_bare else 0
    return np.asarray(distance_px < np.clip(wanted_px, *(radius_px * np.array(_CELL_REACH_RADII) + 3)))


def _cut_by_edge(sizes: Array, is_centre: Array, radius_px: int) -> Array:
    """The detector misses a cell that is half out of view, so whatever is nearly as plain there is taken for one."""
    contrasts = cv2.dilate(sizes, np.ones((2 * radius_px + 1,) * 2, np.uint8))[is_centre]
    is_plain = sizes > _CUT_CELL_SHARE * np.quantile(contrasts, 0.75)
    is_plain[radius_px:-radius_px, radius_px:-radius_px] = False
    return np.asarray(is_plain)
