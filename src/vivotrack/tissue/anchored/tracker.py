"""Follow points live, one frame at a time."""

from typing import Any, NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.core.limits import MAX_FRAME_SIDE_PX, MAX_SEEDS
from vivotrack.tissue.anchored.network import Network
from vivotrack.tissue.anchored.views import Lens, View


class TissueState(NamedTuple):
    """Where the points are in one frame, in the order in which they were added.

    Attributes
    ----------
    ids
        `(N,)`, as `TissueTracker.add` gave them.
    positions
        `(N, 2)` x and y in pixels of the frame. For a hidden point, the best estimate.
    visible
        `(N,)`: false while a point is covered, out of view or lost.
    confidence
        `(N,)` from 0 to 1. It falls as the expected error grows.
    """

    ids: Array
    positions: Array
    visible: Array
    confidence: Array


class TissueTracker:
    """Follows points on tissue through frames as they arrive, with no look-ahead and in constant memory.

    Examples
    --------
    >>> tracker = TissueTracker()
    >>> ids = tracker.add([(120, 80), (200, 150)])
    >>> for frame in camera:  # doctest: +SKIP
    ...     state = tracker.step(frame)
    """

    def __init__(self) -> None:
        self._network = Network()
        self._lens: Lens | None = None
        self._view: View | None = None
        self._ids = np.empty(0, np.int64)
        self._next_id = 0
        self._waiting = np.empty((0, 2))  # added before the first frame

    def step(self, frame: Array) -> TissueState:
        """Follow the points into the next frame.

        Parameters
        ----------
        frame
            `(H, W)` grey or `(H, W, 3)` RGB, of any integer or float type, and of one size throughout.
            It is not kept, so its memory may be reused.
        """
        pixels = _checked_frame(frame)
        height, width = pixels.shape[:2]
        lens = self._lens or Lens(width, height)
        if lens.frame_size != (width, height):
            raise InputError(
                "this frame is {}x{}, but the earlier ones were {}x{}: ".format(width, height, *lens.frame_size)
                + "resize it, or start a new TissueTracker"
            )
        FieldOfView(width, height, 1).check_inside(self._waiting, "point")
        self._lens, self._view = lens, lens.view(lens.shrunk(pixels))
        self._network.advance(self._view)
        self._network.add(self._view, lens.to_view(self._waiting))
        places, visible, confidence = self._network.report(self._view)
        positions = self._waiting if len(self._waiting) else lens.to_frame(places)
        self._waiting = np.empty((0, 2))
        return TissueState(self._ids.copy(), positions, visible, confidence)

    def add(self, points: Any) -> Array:
        """Start following points, and return their ids. No id is ever given twice.

        Parameters
        ----------
        points
            `(N, 2)` x and y in the frame last stepped or, before the first step, in the first frame.
        """
        places = _checked_points(points)
        if len(self._ids) + len(places) > MAX_SEEDS:
            raise InputError(f"the tracker follows at most {MAX_SEEDS:,} points: add fewer, or remove some first")
        if self._lens is None or self._view is None:
            self._waiting = np.concatenate([self._waiting, places])
        else:
            FieldOfView(*self._lens.frame_size, 1).check_inside(places, "point")
            self._network.add(self._view, self._lens.to_view(places))
        ids = self._next_id + np.arange(len(places))
        self._ids = np.concatenate([self._ids, ids])
        self._next_id += len(places)
        return ids

    def remove(self, ids: Any) -> None:
        """Stop following the points with these ids, or with this one."""
        unwanted = np.ravel(list(ids) if isinstance(ids, set) else ids)
        if len(unknown := unwanted[~np.isin(unwanted, self._ids)]):
            raise InputError(f"no point has the id {unknown[0]}: give ids that add returned and that are still in use")
        kept = ~np.isin(self._ids, unwanted)
        self._ids = self._ids[kept]
        if self._view is None:
            self._waiting = self._waiting[kept]
        else:
            self._network.keep(kept)


def _checked_frame(frame: Any) -> Array:
    pixels = np.asarray(frame)
    if pixels.dtype.kind not in "uif" or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,)) or not pixels.size:
        raise InputError(
            f"a frame cannot be {pixels.dtype} of shape {pixels.shape}: give numbers of shape (H, W) or (H, W, 3)"
        )
    if max(pixels.shape) > MAX_FRAME_SIDE_PX:
        raise InputError(f"the frame has a side of over {MAX_FRAME_SIDE_PX:,} px: crop or shrink it")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32, copy=False)
        if not np.isfinite(pixels).all():
            raise InputError("the frame holds NaN or infinity: replace those pixels, as with numpy.nan_to_num")
    return np.ascontiguousarray(pixels)


def _checked_points(points: Any) -> Array:
    advice = "give rows of (x, y)"
    try:
        places = np.array(points, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError(f"the points are not a table of numbers: {advice}") from error
    if places.size and places.shape[1:] != (2,):
        raise InputError(f"the points have the shape {places.shape}: {advice}")
    if not np.isfinite(places).all():
        raise InputError(f"a point is NaN or infinite: {advice}")
    return places.reshape(-1, 2)
