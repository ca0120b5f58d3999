"""Follow points in space live, one pair of frames at a time."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.clock import NOMINAL_FPS
from vivotrack.core.errors import InputError
from vivotrack.core.stereo import StereoCalibration
from vivotrack.formats.stereo import as_calibration
from vivotrack.tissue.anchored.preprocessing import Preprocessor
from vivotrack.tissue.anchored.tracker import TissueState, TissueTracker
from vivotrack.tissue.stereo.checks import check_size, fitted, matched_places
from vivotrack.tissue.stereo.depth import Depths, DepthTracker
from vivotrack.tissue.stereo.surfaces import SURFACE
from vivotrack.tissue.stereo.tiles import Tiles


@dataclass(frozen=True, eq=False)
class StereoState(TissueState):
    """The left eye's `TissueState`, and where its points are in the right eye and in space. Unknown is NaN.

    Attributes
    ----------
    positions_mm
        `(N, 3)` in the frame of the left camera: x right, y down and z ahead. NaN with no calibration.
    z_sd_mm
        `(N,)` the standard deviation of z.
    positions_right, visible_right
        `(N, 2)` in pixels of the right frame, and `(N,)` whether the tissue there matched the left eye's.
    disparities_px
        `(N,)` between the rectified eyes.
    velocities_mm_s
        `(N, 3)`. NaN unless this step and the last had a time, and both eyes saw the point in both.
    outlines_mm
        Each outline's `(M, 3)` vertices, by its id.
    """

    positions_mm: Array
    z_sd_mm: Array
    positions_right: Array
    visible_right: Array
    disparities_px: Array
    velocities_mm_s: Array
    outlines_mm: dict[int, Array]


class _LeftEye(TissueTracker):
    """Hands each frame on as soon as it has been checked and shrunk, so that it need not be shrunk again."""

    on_shrunk: Callable[[Array], None]

    def _shrunk(self, preprocessor: Preprocessor, pixels: Array) -> Array:
        self.on_shrunk(small := super()._shrunk(preprocessor, pixels))
        return small


class StereoTracker:
    """Follows points on tissue through pairs of frames as they arrive, with no look-ahead and in constant memory.

    Parameters
    ----------
    calibration
        The cameras, or the path of their file. None for a pair that is already rectified. It is held against the
        first pair in which the eyes can be matched, and one that does not fit raises `InputError` there.

    Examples
    --------
    >>> tracker = StereoTracker("calibration.yaml")  # doctest: +SKIP
    >>> ids = tracker.add([(120, 80), (200, 150)])  # doctest: +SKIP
    >>> for left, right, time_s in camera:  # doctest: +SKIP
    ...     state = tracker.step(left, right, time_s=time_s)
    """

    def __init__(self, calibration: StereoCalibration | str | Path | None = None) -> None:
        self._calibration, self._left = as_calibration(calibration), _LeftEye()
        self._depth: DepthTracker | None = None
        self._beside = ThreadPoolExecutor(1, "vivotrack")  # matches the eyes while the left one is tracked
        self._last_time_s = np.nan
        self._ids, self._surfaces = np.empty(0, np.int64), np.zeros(0, SURFACE)
        self._last_seen_at_mm = np.empty((0, 3))
        self._outline_surfaces: dict[int, Array] = {}

    def step(self, left: Array, right: Array, mask: Array | None = None, time_s: float | None = None) -> StereoState:
        """Follow the points into the next pair of frames.

        Parameters
        ----------
        left, right
            As stored, not rectified; otherwise as for `TissueTracker.step`.
        mask
            `(H, W)`, nonzero where something covers the tissue in the left eye.
        time_s
            When the frames were taken, for the velocities.
        """
        left, right = np.asarray(left), np.asarray(right)
        _check_alike(left, right)
        state = self._advance(left, right, mask, time_s)
        now_s = np.nan if time_s is None else time_s
        interval_s, self._last_time_s = now_s - self._last_time_s, now_s
        elapsed_s = interval_s if np.isfinite(interval_s) else 1 / NOMINAL_FPS

        depths = self._follow(self._surfaces, state.positions, state.visible, elapsed_s)
        seen_at_mm = np.where((state.visible & depths.visible_right)[:, None], depths.positions_mm, np.nan)
        velocities, self._last_seen_at_mm = (seen_at_mm - self._last_seen_at_mm) / interval_s, seen_at_mm
        outlines_mm = {}
        for outline_id, (vertices, visible) in state.outlines.items():
            surfaces = self._outline_surfaces.setdefault(outline_id, np.zeros(len(vertices), SURFACE))
            outlines_mm[outline_id] = self._follow(surfaces, vertices, visible, elapsed_s).positions_mm
        return StereoState(**vars(state), **depths._asdict(), velocities_mm_s=velocities, outlines_mm=outlines_mm)

    def add(self, points: Any) -> Array:
        """Start following `(N, 2)` points of the left eye, as `TissueTracker.add` does, and return their ids."""
        ids = self._left.add(points)
        surfaces = np.zeros(len(ids), SURFACE)
        depths = self._follow(surfaces, np.array(points, float).reshape(-1, 2), np.ones(len(ids), bool), 0.0)
        seen_at_mm = np.where(depths.visible_right[:, None], depths.positions_mm, np.nan)
        self._ids, self._surfaces = np.append(self._ids, ids), np.append(self._surfaces, surfaces)
        self._last_seen_at_mm = np.concatenate([self._last_seen_at_mm, seen_at_mm])
        return ids

    def remove(self, ids: Any) -> None:
        """Stop following the points with these ids, or with this one."""
        ids = np.ravel(list(ids) if isinstance(ids, set) else ids)
        self._left.remove(ids)
        kept = ~np.isin(self._ids, ids)
        self._ids, self._surfaces = self._ids[kept], self._surfaces[kept]
        self._last_seen_at_mm = self._last_seen_at_mm[kept]

    def add_outline(self, corners: Any) -> int:
        """Start following a margin in the left eye, as `TissueTracker.add_outline` does, and return its id."""
        return self._left.add_outline(corners)

    def remove_outline(self, outline_id: int) -> None:
        """Stop following the outline with this id."""
        self._left.remove_outline(outline_id)
        self._outline_surfaces.pop(outline_id, None)

    def _follow(self, surfaces: Array, points: Array, visible: Array, interval_s: float) -> Depths:
        if self._depth is None:
            return Depths.unknown(len(points))
        return self._depth.follow(surfaces, points, visible, interval_s)

    def _advance(self, left: Array, right: Array, mask: Array | None, time_s: float | None) -> TissueState:
        """The left eye's tracker checks the arguments, and the depth moves on only if they pass."""
        left, right, depth = _plain(left), _plain(right), self._depth
        matching: list[Future[Tiles]] = []

        def start_matching(small_left: Array) -> None:
            if depth is not None:
                matching.append(self._beside.submit(depth.measure, small_left, right))

        self._left.on_shrunk = start_matching
        state = self._left.step(left, mask, time_s)
        if depth is None:
            self._start_depth(left, right)
        else:
            depth.advance(matching[0].result())
        return state

    def _start_depth(self, left: Array, right: Array) -> None:
        size = left.shape[1], left.shape[0]
        check_size(self._calibration, size)
        if (places := matched_places(left, right)) is not None:
            self._depth = depth = DepthTracker(fitted(self._calibration, size, places))
            depth.advance(depth.measure(depth.shrunk(left), right))


def _check_alike(left: Array, right: Array) -> None:
    if right.dtype.kind not in "uif" or (left.shape, left.dtype) != (right.shape, right.dtype):
        raise InputError(
            f"the left frame is {left.dtype} of shape {left.shape} and the right {right.dtype} of {right.shape}: "
            "give two that are alike, of numbers"
        )
    if right.dtype.kind == "f" and not np.isfinite(right).all():
        raise InputError("the right frame holds NaN or infinity: replace those pixels, as with numpy.nan_to_num")


def _plain(frame: Array) -> Array:
    """As a video would yield it."""
    frame = frame[..., 0] if frame.shape[2:] == (1,) else frame
    return np.ascontiguousarray(frame, frame.dtype if frame.dtype in (np.uint8, np.uint16) else np.float32)
