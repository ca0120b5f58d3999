"""What trackers ask of a video."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from vivotrack.core.arrays import Array
from vivotrack.core.calibration import Calibration


class Frame(NamedTuple):
    """One picture: C-contiguous, `(H, W)` or RGB `(H, W, 3)`, as uint8, uint16 or float32. Treat it as read-only."""

    number: int
    time_s: float | None
    pixels: Array


class Video(Protocol):
    """A lazy sequence of frames, counted from 0, that pickles as its path and options."""

    @property
    def name(self) -> str:
        """What to call the video in messages and reports."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def is_colour(self) -> bool: ...

    @property
    def first_frame(self) -> int:
        """The file's number for frame 0, since a video may be a stretch of its file."""

    @property
    def stored_count(self) -> int:
        """The file's number of frames."""

    @property
    def calibration(self) -> Calibration: ...

    @property
    def times_s(self) -> Array | None:
        """Each frame's time since the first, or None where neither times nor a rate are known."""

    def __len__(self) -> int:
        """The true number of frames, whatever the header says."""

    def frames(self, start: int = 0, stop: int | None = None, step: int = 1, *, grey: bool = False) -> Iterator[Frame]:
        """Yield the frames of `range(start, stop, step)`, for a positive step. `grey` spares the colour conversion.

        Several of these iterators may be in use at once, each on its own thread.
        """

    def frame(self, number: int, *, grey: bool = False) -> Frame:
        """Read one frame: the same that `frames` yields."""

    def other_channel(self, channel: int | str) -> Video:
        """The same frames of another channel."""
