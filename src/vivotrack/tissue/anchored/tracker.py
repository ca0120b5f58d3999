"""Follow points live, one frame at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.core.limits import MAX_FRAME_SIDE_PX, MAX_SEEDS
from vivotrack.core.region import Region
from vivotrack.core.status import SEEN, STATUSES
from vivotrack.tissue.anchored.outlines import OutlineState, checked_outline
from vivotrack.tissue.anchored.preprocessing import Preprocessor
from vivotrack.tissue.anchored.targets import Targets

_STATUS_NAMES = np.array(STATUSES)


@dataclass(frozen=True, eq=False)
class TissueState:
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
        `(N,)`: the probability that the point is visible and precisely placed.
    status
        `(N,)`: "seen", "covered", "out_of_view" or "lost".
    velocities
        `(N, 2)` in pixels per second. NaN unless this step and the last had a time, and both saw the point.
    outlines
        The `vertices` of each outline and which are `visible`, by the id that `TissueTracker.add_outline` gave.
    """

    ids: Array
    positions: Array
    visible: Array
    confidence: Array
    status: Array
    velocities: Array
    outlines: dict[int, OutlineState]

    def __iter__(self) -> Iterator[Array]:
        """For `ids, positions, visible, confidence = tracker.step(frame)`."""
        return iter((self.ids, self.positions, self.visible, self.confidence))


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
        self._preprocessor: Preprocessor | None = None
        self._targets: Targets | None = None
        self._ids = np.empty(0, np.int64)
        self._last_seen_at = np.empty((0, 2))  # where each point was in the last frame; NaN if it was hidden
        self._last_time_s = np.nan
        self._next_id = self._next_outline_id = 0
        self._waiting_outlines: dict[int, Region] = {}  # added before the first frame

    def step(self, frame: Array, mask: Array | None = None, time_s: float | None = None) -> TissueState:
        """Follow the points into the next frame.

        Parameters
        ----------
        frame
            `(H, W)` grey or `(H, W, 3)` RGB, of any integer or float type, and of one size throughout.
            It is not kept, so its memory may be reused.
        mask
            `(H, W)`, nonzero where something covers the tissue. It adds to the instruments that are found.
        time_s
            When the frame was taken, for the velocities.
        """
        pixels = _checked_frame(frame)
        height, width = pixels.shape[:2]
        preprocessor = self._preprocessor or Preprocessor(width, height)
        if preprocessor.frame_size != (width, height):
            raise InputError(
                "this frame is {}x{}, but the earlier ones were {}x{}: ".format(width, height, *preprocessor.frame_size)
                + "resize it, or start a new TissueTracker"
            )
        if mask is not None and np.shape(mask) != (height, width):
            raise InputError(f"the mask has the shape {np.shape(mask)}: give one of {(height, width)}, as the frame")
        now_s = np.nan if time_s is None else float(time_s)
        if now_s <= self._last_time_s:
            raise InputError(f"the time {now_s:g} s is not after the last, {self._last_time_s:g} s: give rising times")
        is_first = self._targets is None
        if is_first:
            FieldOfView(width, height, 1).check_inside(self._last_seen_at, "point")
            for region in self._waiting_outlines.values():
                checked_outline(region, preprocessor.frame_size)

        self._preprocessor, self._targets = preprocessor, self._targets or Targets(preprocessor)
        small_mask = None if mask is None else preprocessor.shrunk_mask(mask)
        self._targets.advance(preprocessor.prepare(self._shrunk(preprocessor, pixels), small_mask))
        if is_first:
            self._targets.add_points(self._last_seen_at)
            for outline_id, region in self._waiting_outlines.items():
                self._targets.add_outline(outline_id, region)
        positions, status, confidence, outlines = self._targets.estimates()
        positions, visible = self._last_seen_at if is_first else positions, status == SEEN
        seen_at = np.where(visible[:, None], positions, np.nan)
        velocities = (seen_at - self._last_seen_at) / (now_s - self._last_time_s)
        self._last_seen_at, self._last_time_s = seen_at, now_s
        return TissueState(
            self._ids.copy(), positions, visible, confidence.astype(float), _STATUS_NAMES[status], velocities, outlines
        )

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
        if self._preprocessor is not None and self._targets is not None:
            FieldOfView(*self._preprocessor.frame_size, 1).check_inside(places, "point")
            self._targets.add_points(places)
        ids = self._next_id + np.arange(len(places))
        self._ids, self._last_seen_at = np.append(self._ids, ids), np.concatenate([self._last_seen_at, places])
        self._next_id += len(places)
        return ids

    def remove(self, ids: Any) -> None:
        """Stop following the points with these ids, or with this one."""
        unwanted = np.ravel(list(ids) if isinstance(ids, set) else ids)
        if len(unknown := unwanted[~np.isin(unwanted, self._ids)]):
            raise InputError(f"no point has the id {unknown[0]}: give ids that add returned and that are still in use")
        kept = ~np.isin(self._ids, unwanted)
        self._ids, self._last_seen_at = self._ids[kept], self._last_seen_at[kept]
        if self._targets is not None:
            self._targets.keep_points(kept)

    def add_outline(self, corners: Any) -> int:
        """Start following a margin, given as a `Region` or as `(N, 2)` corners, and return its id.

        It lies in the same frame as points do. Outlines are numbered apart from points.
        """
        given = corners if isinstance(corners, Region) else _checked_points(corners)
        region = checked_outline(given, None if self._preprocessor is None else self._preprocessor.frame_size)
        outline_id = self._next_outline_id
        if self._targets is None:
            self._waiting_outlines[outline_id] = region
        else:
            self._targets.add_outline(outline_id, region)
        self._next_outline_id += 1
        return outline_id

    def remove_outline(self, outline_id: int) -> None:
        """Stop following the outline with this id."""
        if outline_id not in (self._waiting_outlines if self._targets is None else self._targets.outlines):
            raise _unknown_outline(outline_id)
        if self._targets is None:
            del self._waiting_outlines[outline_id]
        else:
            self._targets.remove_outline(outline_id)

    def map_pixels(self, outline_id: int, pixels: Any) -> Array:
        """Where any `(N, 2)` pixels in or near an outline, in the frame that it was added in, now are."""
        if self._targets is None or outline_id not in self._targets.outlines:
            raise _unknown_outline(outline_id)
        return self._targets.outlines[outline_id].mapped(_checked_points(pixels))

    def _shrunk(self, preprocessor: Preprocessor, pixels: Array) -> Array:
        """The stereo tracker takes its left picture from here, so that a frame is shrunk once."""
        return preprocessor.shrunk(pixels)


def _unknown_outline(outline_id: int) -> InputError:
    return InputError(f"no outline with the id {outline_id} is being followed: give an id that add_outline returned")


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
