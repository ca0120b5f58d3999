"""What a reader finds in a file, before the user's calibration and range are applied."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vivotrack.core.arrays import Array
from vivotrack.core.errors import ChoiceNeededError, InputError
from vivotrack.core.limits import MAX_FRAME_SIDE_PX, MAX_PLANES

RGB = ("red", "green", "blue")


@dataclass
class Metadata:
    """What a file says of itself. A reader fills in what it finds; each `_source` names the place, for the user.

    Attributes
    ----------
    times_s
        Each frame's measured time, from any origin. Times that do not rise count as unknown.
    interval_s
        The nominal time between frames, which is used only for want of measured times.
    ticks
        Where frames are missing from an evenly timed run, the place in it of each that is there.
    pixel_aspect
        A pixel's width over its height, in files that state its shape but not its size.
    cut_off
        Whether the file ends early. The frames that it offers are then the intact ones.
    files
        The files that hold the frames and what is known of them, where there are several.
    details
        Further lines for `vivotrack info`.
    notes
        Sentences on anything that was read in a way the user might not expect.
    """

    format: str
    pixel_size_um: tuple[float, float] | None = None
    pixel_size_source: str | None = None
    times_s: Array | None = None
    times_source: str | None = None
    interval_s: float | None = None
    interval_source: str | None = None
    ticks: Array | None = None
    pixel_aspect: float = 1.0
    cut_off: bool = False
    files: set[Path] = field(default_factory=set)
    details: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def offer_pixel_size(self, sides_um: Iterable[float | None], source: str) -> None:
        """Take this width and height if both are known, and no earlier ones were."""
        x_um, y_um = sides_um
        if self.pixel_size_um is None and x_um and y_um:
            self.pixel_size_um, self.pixel_size_source = (x_um, y_um), source

    def offer_interval(self, interval_s: float | None, source: str) -> None:
        """Take this nominal interval if it is known, and no earlier one was."""
        if self.interval_s is None and interval_s:
            self.interval_s, self.interval_source = interval_s, source


class Source(ABC):
    """The frames of one channel, series and plane of a file. It keeps no file open between reads.

    Attributes
    ----------
    channel_count, depth
        The channels and the Z planes that the file holds for each frame. RGB is one channel.
    """

    channel_count = depth = 1

    def __init__(self, width: int, height: int, count: int, metadata: Metadata) -> None:
        check_frame_size(width, height)
        self.width, self.height, self.count, self.metadata = width, height, count, metadata

    @property
    @abstractmethod
    def is_colour(self) -> bool: ...

    @abstractmethod
    def read(self, numbers: range, grey: bool) -> Iterator[Array]:
        """Yield the pixels of these frames, as `Frame` describes them. The range rises and is not empty."""


def check_frame_size(width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIDE_PX:
        raise InputError(
            f"frames of {width}x{height} px are past the limit of {MAX_FRAME_SIDE_PX:,} px a side: crop or bin them"
        )


def check_plane_count(count: int) -> None:
    if count > MAX_PLANES:
        raise InputError(
            f"the video claims {count:,} planes, past the limit of {MAX_PLANES:,}: split it, or mend its header"
        )


def choose(option: str, choice: int | str | None, names: Sequence[str]) -> int:
    """The index of the chosen channel or series. An only one need not be chosen; a name may be empty."""
    folded = [name.strip().casefold() for name in names]
    if choice is None and len(names) == 1:
        return 0
    if isinstance(choice, int) and 0 <= choice < len(names):
        return choice
    if choice is not None and folded.count(wanted := str(choice).strip().casefold()) == 1:
        return folded.index(wanted)
    remedy = f"give --{option} with one of {', '.join(numbered(names))}"
    if choice is not None:
        raise InputError(f"the video has no {option} {choice}: {remedy}")
    error = ChoiceNeededError(f"the video has {len(names)} {option.removesuffix('s')}s: {remedy}")
    error.option = option
    raise error


def numbered(names: Sequence[str]) -> list[str]:
    return [f"{index} ({name})" if name else str(index) for index, name in enumerate(names)]
