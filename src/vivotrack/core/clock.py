"""Frames' times, for thresholds that are set in seconds."""

from typing import NamedTuple, Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.video import Video

NOMINAL_FPS = 30  # sets a tracker's thresholds where the rate is unknown; no reported value is ever scaled by it
_SLOWEST_VIDEO_FPS = 4


class Clock(NamedTuple):
    """Each frame's time and the typical interval, and whether those are known or only nominal.

    The times are the trackers' own copy. Where frames are found to be missing, the later times are moved on in place.
    """

    times_s: Array
    interval_s: float
    is_known: bool = True

    @classmethod
    def of(cls, video: Video) -> Self:
        if video.times_s is None or len(video) < 2:
            return cls(np.arange(len(video)) / NOMINAL_FPS, 1 / NOMINAL_FPS, video.times_s is not None)
        return cls(video.times_s.astype(float), float(np.median(np.diff(video.times_s))) or 1 / NOMINAL_FPS)

    @property
    def is_video_rate(self) -> bool:
        """Whether a rolling cell moves little between frames."""
        return self.interval_s < 1.01 / _SLOWEST_VIDEO_FPS

    @property
    def is_known_video_rate(self) -> bool:
        return self.is_known and self.is_video_rate

    def frames(self, duration_s: float, least: int = 1) -> int:
        """How many frames last that long."""
        return max(round(duration_s / self.interval_s), least)
