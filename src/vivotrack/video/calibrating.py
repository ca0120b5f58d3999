"""Whom to believe about scale and time: the user, then what was measured, then what was planned."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.calibration import Calibration
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata

GIVEN = "given by the user"
_UNEVEN = 1.4  # the ratio of two intervals past which a frame was dropped or the rate changed


def calibrate(metadata: Metadata, count: int, options: VideoOptions) -> tuple[Calibration, Array | None, list[str]]:
    """The calibration, each frame's time since the first, and notes for the user."""
    size_um, size_source = _pixel_size(metadata, options)
    measured = _rising(metadata.times_s, count)
    notes = []
    if options.fps:
        fps, fps_source = options.fps, GIVEN
        if measured is not None and is_uneven(measured):
            notes.append(f"The file's frames are unevenly timed, but are taken as {fps:g} frames/s throughout.")
    elif measured is not None:
        fps, fps_source = typical_rate(np.diff(measured)), metadata.times_source or ""
    elif metadata.interval_s:
        fps, fps_source = 1 / metadata.interval_s, metadata.interval_source or ""
    else:
        return Calibration(pixel_size_um=size_um, pixel_size_source=size_source), None, notes
    ticks = np.arange(count) if metadata.ticks is None else metadata.ticks
    times_s = ticks / fps if options.fps or measured is None else measured
    calibration = Calibration(pixel_size_um=size_um, pixel_size_source=size_source, fps=fps, fps_source=fps_source)
    return calibration, times_s, notes


def typical_rate(intervals: Array) -> float:
    """Frames per second: the mean over the intervals near the median, which evens out a coarse clock."""
    ratio = intervals / np.quantile(intervals, 0.5, method="lower")
    return float(f"{1 / intervals[(ratio < _UNEVEN) & (ratio > 1 / _UNEVEN)].mean():.10g}")


def is_uneven(times_s: Array) -> bool:
    intervals = np.diff(times_s)
    return bool(len(intervals) and intervals.max() > _UNEVEN * intervals.min())


def _pixel_size(metadata: Metadata, options: VideoOptions) -> tuple[tuple[float, float] | None, str | None]:
    given, aspect = options.pixel_size, metadata.pixel_aspect
    if given is None:
        return metadata.pixel_size_um, metadata.pixel_size_source
    if isinstance(given, tuple):
        return given, GIVEN
    if aspect != 1:  # players keep the height and stretch the width, so a size measured on screen is the height
        return (given * aspect, given), f"height {GIVEN}; width from the file's pixel aspect ratio of {aspect:.4g}"
    return (given, given), GIVEN


def _rising(times_s: Array | None, count: int) -> Array | None:
    """Measured times from zero, if they can be believed. Frames that share a tick of a coarse clock are spread out."""
    if times_s is None or count < 2 or len(times_s) < count:
        return None
    times_s = times_s[:count] - times_s[0]
    if not (np.diff(times_s) >= 0).all():
        return None
    ticks, first = np.unique(times_s, return_index=True)
    if len(ticks) == count:
        return times_s
    if len(ticks) < max(3, count / 2):
        return None
    overhang = np.maximum(np.arange(count) - first[-1], 0) * ticks[-1] / first[-1]
    return np.asarray(np.interp(np.arange(count), first, ticks) + overhang)
