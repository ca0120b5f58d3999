"""Carry any pixel from one frame to another, on a mesh that is fitted to the tracked points."""

from typing import Any

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.mesh import HIDDEN_WEIGHT, Mesh
from vivotrack.core.tracks import Tracks

_MOST_CELLS = 24  # along the longer side
_FEWEST_POINTS = 3


def map_pixels(tracks: Tracks, pixels: Any, from_frame: int, to_frame: int) -> Array:
    """Where pixels of one frame lie in another. The map is smooth and has no folds.

    It is as fine as the points are dense, so track a grid for a fine one. Beyond the points it is extrapolated.

    Parameters
    ----------
    tracks
        Points on the tissue.
    pixels
        `(..., 2)` x and y in `from_frame`. The answer has the same shape.
    """
    table = tracks.table
    pairs = table[table.frame == from_frame].merge(table[table.frame == to_frame], on="track_id", suffixes=("", "_to"))
    seen = (pairs.visible & pairs.visible_to).to_numpy()
    if seen.sum() < _FEWEST_POINTS:
        raise InputError(
            f"{seen.sum()} points are seen in both frame {from_frame} and frame {to_frame}, and a map needs "
            f"{_FEWEST_POINTS}: choose other frames, or track more points"
        )
    before, pixels = pairs[["x", "y"]].to_numpy(), np.asarray(pixels, float)
    cell_px = max(1, np.ptp(before, axis=0).max() / min(_MOST_CELLS, np.sqrt(len(pairs))))
    mesh = Mesh(before, cell_px).fit(pairs[["x_to", "y_to"]].to_numpy(), np.where(seen, 1, HIDDEN_WEIGHT))
    return mesh.mapped(pixels.reshape(-1, 2)).reshape(pixels.shape)
