"""What is known of the cells' motion before any is linked: which rest, and how far a flow takes the others."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter, label
from scipy.spatial import KDTree

from vivotrack.cells.detect.network import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.vessels.lumen import Lumen

_FURTHEST, _BIN = 16.0, 0.5  # diameters
_STILL, _NEAR_FRAMES = 0.3, (1, 2, 3)  # diameters, and frames to either side
_MOST_PAIRS, _MOST_FRAMES = 200_000, 400
_LEAST_SPREADS, _LEAST_SHARE = 4.0, 0.3  # by which a flow stands out from chance, and of the moving cells


def times_at_rest(frames: Array, places: Array) -> Array:
    """`(2, N)`: in how many of the few frames before each detection, and after it, another lies at nearly its place.

    The places are complex, in diameters.
    """
    turns = np.unique(frames, return_inverse=True)[1]
    points = np.column_stack([places.real, places.imag, turns * 2 * _STILL])
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    shifts = np.multiply.outer(np.outer((-1, 1), _NEAR_FRAMES), (0, 0, 2 * _STILL))
    return np.array(
        [sum(tree.query(points + one, distance_upper_bound=_STILL)[1] < tree.n for one in side) for side in shifts]
    )


def usual_steps(cells: Array, may_move: Array, lumens: Sequence[Lumen]) -> Array:
    """For each `CELL` record, the step in diameters that the flow there gives in a frame. Each lumen has its own."""
    frames, places = cells["frame"], cells["place"] @ np.array([1, 1j]) / (2 * RADIUS_PX)
    if not lumens:
        return np.full(len(cells), _common_step(frames[may_move], places[may_move]))
    steps, depths_px = np.zeros(len(cells), complex), np.array([lumen.depth_px(cells["place"]) for lumen in lumens])
    for number, lumen in enumerate(lumens):
        own = (depths_px.argmax(axis=0) == number) & (depths_px[number] > -RADIUS_PX)
        straightened_px, tangents = lumen.coordinates(cells["place"][own])
        step = _common_step(frames[own & may_move], straightened_px[may_move[own]] / (2 * RADIUS_PX))
        steps[own] = step.real * tangents
    return steps


def _common_step(frames: Array, places: Array) -> complex:
    """From detections that are not at rest, in order of frame. 0 unless most of them jump the same way.

    Pairs of unrelated cells lie as often one way round as the other, so what is left over one way is the flow.
    """
    bounds = np.flatnonzero(np.diff(frames, prepend=-1, append=-1))[: _MOST_FRAMES + 1]
    points, steps, movers = np.column_stack([places.real, places.imag]), [np.empty((0, 2))], 0
    for start, middle, stop in zip(bounds, bounds[1:], bounds[2:], strict=False):
        before, after = points[start:middle], points[middle:stop]
        pairs = KDTree(before).sparse_distance_matrix(KDTree(after), _FURTHEST, output_type="ndarray")
        steps.append(after[pairs["j"]] - before[pairs["i"]])
        movers += len(before)
        if sum(map(len, steps)) > _MOST_PAIRS:
            break
    edges = np.arange(-_FURTHEST - _BIN / 2, _FURTHEST + _BIN, _BIN)
    halves = [np.histogramdd(np.concatenate(steps)[start::2], (edges, edges))[0] for start in range(2)]
    # Each half of the pairs is counted in the other's hill. In its own, a few chance pairs would pass for a flow.
    hills = [_hill(counts) > 0 for counts in halves[::-1]]
    along, against = (
        sum(counts[::way, ::way][hill].sum() for counts, hill in zip(halves, hills, strict=True)) for way in (1, -1)
    )
    if along - against <= max(_LEAST_SPREADS * np.sqrt(along + against), _LEAST_SHARE * movers):
        return 0j
    grid = (edges[:-1, None] + _BIN / 2) + 1j * (edges[:-1] + _BIN / 2)
    return complex(np.average(grid, weights=_hill(halves[0] + halves[1])))


def _hill(counts: Array) -> Array:
    """By how much each step outnumbers its opposite, round the one that does so most, and 0 elsewhere."""
    excess = gaussian_filter(counts - counts[::-1, ::-1], 1.5)
    hills = label(excess > excess.max() / 8)[0]
    return np.asarray(excess * (hills == hills.flat[excess.argmax()]))
