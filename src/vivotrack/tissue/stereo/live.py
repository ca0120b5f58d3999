"""Follow points in space live, one pair of frames at a time."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.clock import NOMINAL_FPS
from vivotrack.core.errors import InputError
from vivotrack.core.stereo import StereoCalibration
from vivotrack.formats.stereo import as_calibration
from vivotrack.tissue.anchored.tracker import TissueState, TissueTracker
from vivotrack.tissue.stereo.checks import check_size, fitted, matched_places
from vivotrack.tissue.stereo.depth import Depths, DepthTracker
from vivotrack.tissue.stereo.surfaces import SURFACE


class StereoState(NamedTuple):
    """Where the points are in one pair of frames, in the order in which they were added. Unknown is NaN.

    Attributes
    ----------
    ids, positions, visible, confidence
        In the left eye, as in `TissueState`.
    positions_mm
        `(N, 3)` in the frame of the left camera: x right, y down and z ahead. NaN with no calibration.
    z_sd_mm
        `(N,)` the standard deviation of z.
    positions_right, visible_right
        `(N, 2)` in pixels of the right frame, and whether the tissue there matched the left eye's.
    disparities_px
        `(N,)` between the rectified eyes.
    velocities_mm_s
        `(N, 3)` since the last step. NaN unless both steps had a time.
    left
        The whole state of the left eye's tracker.
    """

    ids: Array
    positions: Array
    visible: Array
    confidence: Array
    positions_mm: Array
    z_sd_mm: Array
    positions_right: Array
    visible_right: Array
    disparities_px: Array
    velocities_mm_s: Array
    left: TissueState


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
        self._calibration, self._left = as_calibration(calibration), TissueTracker()
        self._depth: DepthTracker | None = None
        self._time_s: float | None = None
        self._ids, self._surfaces, self._places_mm = np.empty(0, np.int64), np.zeros(0, SURFACE), np.empty((0, 3))

    def step(self, left: Array, right: Array, *, time_s: float | None = None) -> StereoState:
        """Follow the points into the next pair of frames.

        Parameters
        ----------
        left, right
            As stored, not rectified; otherwise as for `TissueTracker.step`.
        time_s
            When they were taken, on any clock that rises.
        """
        left, right = np.asarray(left), np.asarray(right)
        _check_alike(left, right)
        if time_s is not None and not (np.isfinite(time_s) and (self._time_s is None or time_s > self._time_s)):
            raise InputError(f"the time cannot be {time_s}: give seconds that rise from step to step")
        state = self._left.step(left)  # which checks the frame
        left, right = _plain(left), _plain(right)
        depth = self._depth or self._started(left, right)
        interval_s = np.nan if time_s is None or self._time_s is None else time_s - self._time_s
        depths = Depths.unknown(len(self._ids))
        if depth is not None:
            depth.advance(left, right)
            elapsed_s = interval_s if interval_s > 0 else 1 / NOMINAL_FPS
            depths = depth.follow(self._surfaces, state.positions, state.visible, elapsed_s)
        velocities = (depths.positions_mm - self._places_mm) / interval_s
        self._depth, self._time_s, self._places_mm = depth, time_s, depths.positions_mm.copy()
        return StereoState(state.ids, state.positions, state.visible, state.confidence, *depths, velocities, state)

    def add(self, points: Any) -> Array:
        """Start following `(N, 2)` points of the left eye, as `TissueTracker.add` does, and return their ids."""
        ids = self._left.add(points)
        surfaces, places_mm = np.zeros(len(ids), SURFACE), np.full((len(ids), 3), np.nan)
        if self._depth is not None:
            places = np.array(points, float).reshape(-1, 2)
            places_mm = self._depth.follow(surfaces, places, np.ones(len(ids), bool), 0.0).positions_mm
        self._ids, self._surfaces = np.append(self._ids, ids), np.append(self._surfaces, surfaces)
        self._places_mm = np.concatenate([self._places_mm, places_mm])
        return ids

    def remove(self, ids: Any) -> None:
        """Stop following the points with these ids, or with this one."""
        ids = np.ravel(list(ids) if isinstance(ids, set) else ids)
        self._left.remove(ids)
        kept = ~np.isin(self._ids, ids)
        self._ids, self._surfaces, self._places_mm = self._ids[kept], self._surfaces[kept], self._places_mm[kept]

    def _started(self, left: Array, right: Array) -> DepthTracker | None:
        size = left.shape[1], left.shape[0]
        check_size(self._calibration, size)
        places = matched_places(left, right)
        return None if places is None else DepthTracker(fitted(self._calibration, size, places))


def _check_alike(left: Array, right: Array) -> None:
    if (left.shape, left.dtype) != (right.shape, right.dtype):
        raise InputError(
            f"the left frame is {left.dtype} of shape {left.shape} and the right {right.dtype} of {right.shape}: "
            "give two that are alike"
        )
    if right.dtype.kind == "f" and not np.isfinite(right).all():
        raise InputError("the right frame holds NaN or infinity: replace those pixels, as with numpy.nan_to_num")


def _plain(frame: Array) -> Array:
    """As a video would yield it."""
    frame = frame[..., 0] if frame.shape[2:] == (1,) else frame
    return np.ascontiguousarray(frame, frame.dtype if frame.dtype in (np.uint8, np.uint16) else np.float32)
