"""An opened video: a source, with the user's calibration and range applied."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import ChoiceNeededError, InputError, InputWarning, blaming
from vivotrack.core.video import Frame
from vivotrack.video.calibrating import calibrate, is_uneven
from vivotrack.video.options import VideoOptions
from vivotrack.video.readers import open_source
from vivotrack.video.readers.array import ArrayStack

_CLOCK_SLACK_S = 1e-9  # so that the frame at 0.1 s counts as being at 0.1 s


def open_video(
    path_or_array: Any,
    pixel_size: float | tuple[float, float] | None = None,
    fps: float | None = None,
    channel: int | str | None = None,
    *,
    series: int | str | None = None,
    z: int | None = None,
    frames: tuple[int | None, int | None] | None = None,
    seconds: tuple[float | None, float | None] | None = None,
) -> Clip:
    """Open a video file, a folder of images or an array. Frames are read only when asked for.

    Parameters
    ----------
    path_or_array
        A path, or an array of shape `(T, H, W)` or RGB `(T, H, W, 3)`.
    pixel_size
        Micrometres per pixel, as one number or `(x, y)`, instead of what the file says.
    fps
        Frames per second, instead of the file's own times.
    channel, series
        A name in any letter case, or a number from 0. Needed where there are several; RGB needs no channel.
    z
        The plane to read from a time series of Z stacks, instead of the maximum over planes.
    frames, seconds
        `(start, stop)`, of which either may be None. The stop is left out, and the clip counts its frames from 0.
    """
    options = VideoOptions(
        pixel_size=pixel_size, fps=fps, channel=channel, series=series, z=z, frames=frames, seconds=seconds
    )
    clip = Clip(path_or_array, options)
    for note in clip.notes:
        warnings.warn(note, InputWarning, stacklevel=2)
    return clip


def open_first_choice(path: Path, options: Mapping[str, Any]) -> Clip:
    """For looking at a file: where it has several series or channels and none is chosen, the first."""
    try:
        return open_video(path, **options)
    except ChoiceNeededError as error:
        warnings.warn(f"{path.name} is shown in {error.option} 0, the first of several.", InputWarning, stacklevel=2)
        return open_first_choice(path, {**options, error.option: 0})


class Clip:
    """The `Video` that `open_video` returns.

    Attributes
    ----------
    path
        The absolute path, or None for an array.
    options
        What it was opened with.
    first_frame
        The file's number for the clip's frame 0.
    stored_count
        The file's number of frames, of which the clip may be a stretch.
    notes
        Sentences on anything that was read in a way the user might not expect.
    """

    def __init__(self, origin: Any, options: VideoOptions) -> None:
        self.path = Path(origin).expanduser().absolute() if isinstance(origin, str | PathLike) else None
        self.name = self.path.name if self.path else "array"
        self.options, self._origin = options, self.path or origin
        with self._reading():
            self._source = open_source(self.path, options) if self.path else ArrayStack(origin, options)
        self.width, self.height = self._source.width, self._source.height
        metadata = self._source.metadata
        self.calibration, times_s, notes = calibrate(metadata, self._source.count, options)
        self._numbers = self._chosen_frames(times_s)
        self.first_frame = first = self._numbers.start
        self.stored_count = self._source.count
        self.times_s = None if times_s is None else times_s[first : self._numbers.stop] - times_s[first]
        if metadata.cut_off:
            notes.append(f"{self.name} is cut off after {self._source.count} frames.")
        self.notes = (*metadata.notes, *notes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Clip, (self._origin, self.options)

    def __len__(self) -> int:
        return len(self._numbers)

    def __repr__(self) -> str:
        return f"<Clip {self.name}: {len(self)} frames of {self.width}x{self.height} px>"

    @property
    def is_colour(self) -> bool:
        with self._reading():
            return self._source.is_colour

    @property
    def stored_planes(self) -> tuple[int, int]:
        """The channels and the Z planes that the file holds for each frame."""
        return self._source.channel_count, self._source.depth

    @property
    def stored_pixel_size_um(self) -> tuple[float, float] | None:
        """The file's own, by which other programs measure even if the user has given another."""
        return self._source.metadata.pixel_size_um

    @property
    def other_files(self) -> list[Path]:
        """Those that were not named, of a recording that is spread over several."""
        return sorted(file for file in self._source.metadata.files if self.path not in (file, *file.parents))

    def frames(self, start: int = 0, stop: int | None = None, step: int = 1, *, grey: bool = False) -> Iterator[Frame]:
        """Yield the frames of `range(start, stop, step)`, for a positive step. `grey` spares the colour conversion."""
        if not (numbers := self._numbers[start:stop:step]):
            return
        with self._reading():
            for stored, pixels in zip(numbers, self._source.read(numbers, grey), strict=True):
                number = stored - self.first_frame
                yield Frame(number, None if self.times_s is None else float(self.times_s[number]), pixels)

    def frame(self, number: int, *, grey: bool = False) -> Frame:
        """Read one frame: the same that `frames` yields."""
        if not 0 <= number < len(self):
            raise InputError(f"{self.name} has no frame {number}: give a frame from 0 to {len(self) - 1}")
        (frame,) = self.frames(number, number + 1, grey=grey)
        return frame

    def other_channel(self, channel: int | str) -> Clip:
        """The same frames of another channel."""
        return Clip(self._origin, VideoOptions(**self.options.model_dump() | {"channel": channel}))

    def info(self) -> dict[str, Any]:
        """What was read and where each value came from, as plain data. Unknown is None."""
        times_s, metadata = self.times_s, self._source.metadata
        return {
            "name": self.name,
            "format": metadata.format,
            "frames": len(self),
            "first_frame": self.first_frame,
            "width": self.width,
            "height": self.height,
            "colour": self.is_colour,
            "dtype": self.frame(0, grey=True).pixels.dtype.name,
            **self.calibration.model_dump(mode="json"),
            "last_frame_time_s": None if times_s is None else float(times_s[-1]),
            "variable_rate": None if times_s is None else is_uneven(times_s),
            "details": metadata.details,
            "notes": list(self.notes),
        }

    def _chosen_frames(self, times_s: Array | None) -> range:
        count, options = self._source.count, self.options
        start, stop = options.frames or (None, None)
        if options.seconds is not None:
            if options.frames is not None:
                raise InputError("both frames and seconds were given: choose the range with one of them")
            if times_s is None:
                raise InputError(f"{self.name} has no frame rate to count seconds by: give --fps, or use --frames")
            start, stop = (
                None if time is None else int(np.searchsorted(times_s, time - _CLOCK_SLACK_S))
                for time in options.seconds
            )
        if self._source.metadata.cut_off and (stop is None or stop > count or (options.seconds and stop == count)):
            remedy = f", or give --frames 0:{count} to use the frames that are intact" if count else ""
            raise InputError(f"{self.name} is cut off after {count} frames: copy it again{remedy}")
        if not (numbers := range(count)[start:stop]):
            length = f"{count} frames" + ("" if times_s is None or not count else f" over {times_s[-1]:g} s")
            raise InputError(f"no frame of {self.name} lies in the range: it has {length}")
        return numbers

    def _reading(self) -> AbstractContextManager[None]:
        return nullcontext() if self.path is None else blaming(self.path, "a video")
