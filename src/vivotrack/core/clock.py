"""Frames' times, for thresholds that are set in seconds."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.video import Video

NOMINAL_FPS = 30  # sets a tracker's thresholds where the rate is unknown; no reported value is ever scaled by it
LONGEST_DROP_S = 0.7  # over more missing frames, cells cannot be told by their courses
_SLOWEST_VIDEO_FPS = 4


@dataclass(frozen=True, eq=False)
class Clock:
    """Each frame's time by the file and the typical interval, and whether those are known or only nominal.

    Attributes
    ----------
    dropped
        How many frames the file lacks before a frame without saying so. It is filled in as the cells show them.
    """

    stated_s: Array
    interval_s: float
    is_known: bool = True
    dropped: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, video: Video) -> Self:
        if video.times_s is None or len(video) < 2:
            return cls(np.arange(len(video)) / NOMINAL_FPS, 1 / NOMINAL_FPS, video.times_s is not None)
        return cls.stating(video.times_s, {})

    @classmethod
    def stating(cls, times_s: Array, dropped: dict[int, int]) -> Self:
        return cls(times_s.astype(float), float(np.median(np.diff(times_s))) or 1 / NOMINAL_FPS, True, dropped)

    @property
    def times_s(self) -> Array:
        """With the time of the dropped frames."""
        frames, counts = np.array([(0, 0), *self.dropped.items()]).T
        return np.asarray(self.stated_s + self.interval_s * np.bincount(frames, counts, len(self.stated_s)).cumsum())

    def intervals_between(self, earlier: int, later: int) -> float:
        dropped = sum(self.dropped.get(frame + 1, 0) for frame in range(earlier, later))
        return float(self.stated_s[later] - self.stated_s[earlier]) / self.interval_s + dropped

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
