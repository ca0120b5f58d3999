"""The units and the clock of a set of tracks: micrometres and seconds where known, else pixels and frames."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.field import FieldOfView
from vivotrack.core.tracks import Tracks

NO_SCALE = "the pixel size is unknown (give --pixel-size)"
NO_RATE = "the frame rate is unknown (give --fps)"


@dataclass(frozen=True)
class Recording:
    """How long and at what scale the tracks were recorded.

    Attributes
    ----------
    pixel
        A pixel's width and height in `length_unit`.
    interval, duration
        Of one frame and of the time observed, in `time_unit`. Each frame counts as lasting one interval.
    """

    length_unit: str
    time_unit: str
    pixel: tuple[float, float]
    interval: float
    duration: float

    @classmethod
    def of(cls, tracks: Tracks, duration_s: float | None = None) -> Self:
        """The duration is the video's; with no video it is that given, or else the time that the tracks span."""
        size = tracks.calibration.pixel_size_um if tracks.unit == "px" else (1.0, 1.0)
        field, table = tracks.field, tracks.table
        if field is None:
            frames, first_rows = np.unique(table.frame.to_numpy(), return_index=True)
            times = table.time_s.to_numpy(float)[first_rows]
        else:
            frames = np.arange(field.frame_count)
            times = field.times_s if field.times_s is not None else frames / (tracks.calibration.fps or np.nan)
        if len(times) > 1:
            is_timed = bool((np.diff(times) >= 0).all() and times[-1] > times[0])
            span = float(np.ptp(times if is_timed else frames))
            interval = span / float(np.ptp(frames))
        else:
            is_timed, span, interval = tracks.calibration.fps is not None, 0.0, 1 / (tracks.calibration.fps or 1)
        duration = span + interval
        if field is not None and not (is_observed := field.observed()).all():
            starts = times if is_timed else frames
            duration = float(np.diff(starts, append=starts[-1] + interval)[is_observed].sum())
        if field is None and is_timed and duration_s:
            if duration_s < span:
                raise InputError(
                    f"the tracks span {span:.4g} s, but duration_s is {duration_s:g}: give the whole clip's"
                )
            duration = duration_s
        return cls("um" if size else "px", "s" if is_timed else "frame", size or (1.0, 1.0), interval, duration)

    def times(self, tracks: Tracks) -> Array:
        """The time of each of the tracks' rows."""
        return np.asarray(tracks.table["frame" if self.no_rate else "time_s"].to_numpy(float))

    def frame_times(self, field: FieldOfView) -> Array:
        return np.arange(field.frame_count) * self.interval if field.times_s is None or self.no_rate else field.times_s

    def observed(self, tracks: Tracks) -> Array:
        """`(N, 2)`: the start and stop of each stretch of time that was observed."""
        if (field := tracks.field) is None:
            return np.array([[0, self.duration]]) + (self._start(self.times(tracks)) if len(tracks.table) else 0)
        times = self.frame_times(field)
        edges = np.flatnonzero(np.diff(field.observed(), prepend=False, append=False))
        return np.asarray(np.append(times, times[-1] + self.interval)[edges].reshape(-1, 2))

    def _start(self, times: Array) -> float:
        """As early as the duration allows, since frames count from the clip's first."""
        return float(np.clip(times.max() + self.interval - self.duration, min(times.min(), 0), times.min()))

    def positions(self, pixels: Array) -> Array:
        """`(..., 2)` pixel coordinates as complex positions, x + iy, in `length_unit`."""
        return np.asarray(pixels[..., 0] * self.pixel[0] + 1j * (pixels[..., 1] * self.pixel[1]))

    def pixels(self, positions: Array) -> Array:
        """The inverse of `positions`."""
        return np.stack([positions.real / self.pixel[0], positions.imag / self.pixel[1]], axis=-1)

    @property
    def pixel_side(self) -> float:
        """Of a square with a pixel's area."""
        return float(np.sqrt(np.prod(self.pixel)))

    @property
    def no_scale(self) -> str | None:
        """The reason why nothing can be given in micrometres, if there is one."""
        return NO_SCALE if self.length_unit == "px" else None

    @property
    def no_rate(self) -> str | None:
        """The reason why nothing can be given in seconds, if there is one."""
        return NO_RATE if self.time_unit == "frame" else None

    @property
    def length_symbol(self) -> str:
        return "px" if self.no_scale else "µm"

    @property
    def velocity_symbol(self) -> str:
        return f"{self.length_symbol}/{self.time_unit}"

    @property
    def velocity_unit(self) -> str:
        return f"{self.length_unit}_{self.time_unit}"

    def calibrated_key(self, key: str) -> str:
        """What a key such as `velocity_px_frame` would be called with a calibration."""
        return "_".join({"px": "um", "frame": "s"}.get(word, word) for word in key.split("_"))

    def lacks(self, key: str) -> str:
        """Why a key is not in micrometres and seconds."""
        return " and ".join(why for word, why in (("px", NO_SCALE), ("frame", NO_RATE)) if word in key.split("_"))

    def notes(self) -> list[str]:
        """A sentence for each part of the calibration that is missing."""
        missing = (("Lengths are in pixels", self.no_scale), ("Times are in frames", self.no_rate))
        return [f"{what}, because {why}." for what, why in missing if why]
