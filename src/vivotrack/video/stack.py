"""Make a video of an image stack with named axes, as microscopes store them."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, reduce
from math import prod

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError, UnsupportedFileError
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import RGB, Metadata, Source, check_plane_count, choose, numbered

Position = dict[str, int]
"""An index along each axis other than Y, X and S. An axis that is left out is at 0."""
PlaneReader = Callable[[Position], Array]

MOST_UNNAMED_CHANNELS = 4  # more than this, with no other axis, are frames that a program labelled as channels


class Stack(Source):
    """A source made of planes. A subclass opens its file and reads one plane; the axes are sorted out here.

    Parameters
    ----------
    sizes
        The length of each axis: X, Y, T, Z, C, S for the colours of an RGB plane, and any other name for the rest.
    channel_names
        Where the file has them.
    """

    not_time: Iterable[tuple[str, str]] = ()
    """The format's letters for axes that must never be taken for time, each with what it runs over."""

    def __init__(
        self, sizes: Mapping[str, int], metadata: Metadata, options: VideoOptions, channel_names: Sequence[str] = ()
    ) -> None:
        axes = {axis: size for axis, size in sizes.items() if size != 1 and axis not in ("Y", "X", "S")}
        check_plane_count(prod(axes.values()))
        if "Y" not in sizes or "X" not in sizes:
            raise not_frames("a line scan")
        if swept := [meaning for axis, meaning in self.not_time if axis in axes]:
            raise not_frames(f"a sweep over {swept[0]}")
        self._is_rgb = sizes.get("S", 1) >= len(RGB)
        self._time_axis = _time_axis(axes, options, named_channels=any(channel_names))
        super().__init__(sizes["X"], sizes["Y"], axes.pop(self._time_axis, 1), metadata)
        if self._time_axis in ("Z", "C") and self.count > 1:
            metadata.details["time axis"] = f"{self._time_axis}, as the file has no T"
        self._colour: int | None = None
        self._fixed: list[Position] = [{}]
        self.channel_count, self.depth = axes.pop("C", 1), axes.pop("Z", 1)
        self._choose_channel(self.channel_count, channel_names, options.channel)
        self._choose_planes(self.depth, options.z)
        if axes:
            shape = ", ".join(f"{axis}={size}" for axis, size in sizes.items())
            raise UnsupportedFileError(f"it is not clear which axis is time ({shape}): save it as an ImageJ hyperstack")

    @abstractmethod
    def planes(self) -> AbstractContextManager[PlaneReader]:
        """Open the file for one pass, as a function from a position to its `(H, W)` or RGB `(H, W, S)` plane."""

    def positions(self, number: int) -> list[Position]:
        """Where the planes lie whose maximum is this frame."""
        return [fixed | {self._time_axis: number} for fixed in self._fixed]

    def position(self, number: int) -> Position:
        """Where a frame's first plane lies, by which a subclass can look up its time."""
        return self.positions(number)[0]

    def stop_at_missing_planes(self, is_missing: Callable[[Position], bool]) -> None:
        """End the video before the first frame of which a plane was planned but is not there."""
        for number in range(self.count):
            if any(map(is_missing, self.positions(number))):
                self.count, self.metadata.cut_off = number, True
                return

    @cached_property
    def is_colour(self) -> bool:
        if not self._is_rgb or self._colour is not None:
            return False
        with self.planes() as plane_at:
            samples = (plane_at(self.position(number)) for number in {0, self.count // 2, self.count - 1})
            return any((plane[..., :2] != plane[..., 1:3]).any() for plane in samples)

    def read(self, numbers: range, grey: bool) -> Iterator[Array]:
        grey = grey or not self.is_colour
        with self.planes() as plane_at:
            for number in numbers:
                yield self._pixels(reduce(np.maximum, map(plane_at, self.positions(number))), grey)

    def _choose_channel(self, count: int, names: Sequence[str], choice: int | str | None) -> None:
        if count == 1 and self._is_rgb:
            self._colour = None if choice is None else choose("channel", choice, RGB)
            return
        names = names if len(names) == count else [""] * count
        channel = choose("channel", choice, names)
        if count > 1:
            self._fixed = [{"C": channel}]
            self.metadata.details["channel"] = _chosen_among(names, channel)

    def _choose_planes(self, count: int, choice: int | None) -> None:
        if choice is not None and choice >= count:
            raise InputError(f"the video has no Z plane {choice}: give --z from 0 to {count - 1}")
        if count > 1:
            self._fixed = [self._fixed[0] | {"Z": z} for z in (range(count) if choice is None else [choice])]
            self.metadata.details["Z plane"] = f"{'maximum' if choice is None else choice} of {count}"
            if choice is None:
                self.metadata.notes.append(f"Each frame is the maximum over {count} Z planes; --z chooses one plane.")

    def _pixels(self, plane: Array, grey: bool) -> Array:
        if plane.ndim == 3:
            plane = plane[..., :3] if self._is_rgb and self._colour is None else plane[..., self._colour or 0]
        pixels = _in_standard_type(plane)
        if grey and pixels.ndim == 3:
            import cv2

            return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return pixels


def choose_series(choice: int | str | None, names: Sequence[str], metadata: Metadata) -> int:
    """The index of the chosen series, which is noted for `info`."""
    series = choose("series", choice, names)
    if len(names) > 1:
        metadata.details["series"] = _chosen_among(names, series)
    return series


def _chosen_among(names: Sequence[str], chosen: int) -> str:
    labels = numbered(names)
    return f"{labels.pop(chosen)} of {len(names)}; also {', '.join(labels)}"


def plane_index(axes: Iterable[str], position: Position) -> tuple[int | slice, ...]:
    """What picks a plane out of an array with these axes."""
    return tuple(slice(None) if axis in ("Y", "X", "S") else position.get(axis, 0) for axis in axes)


def not_frames(kind: str) -> UnsupportedFileError:
    return UnsupportedFileError(
        f"the recording is {kind}, which vivotrack does not read: give a series of whole frames over time"
    )


def _time_axis(axes: Mapping[str, int], options: VideoOptions, named_channels: bool) -> str:
    """T; for want of it an unnamed axis, then Z, then a long run of unnamed channels."""
    candidates = [axis for axis in axes if axis == "T"] + [axis for axis in axes if axis not in ("Z", "C")]
    if "Z" in axes and options.z is None:
        candidates.append("Z")
    if axes.get("C", 1) > MOST_UNNAMED_CHANNELS and not named_channels and options.channel is None:
        candidates.append("C")
    return candidates[0] if candidates else "T"


def _in_standard_type(plane: Array) -> Array:
    """Contiguous uint8, uint16 or finite float32, in this machine's byte order, copied only if need be."""
    if plane.dtype == bool:
        return np.ascontiguousarray(plane * np.uint8(255))
    if plane.dtype.kind == "u" and plane.itemsize <= 2:
        return np.ascontiguousarray(plane, plane.dtype.newbyteorder("="))
    pixels = np.ascontiguousarray(plane, np.float32)
    return pixels if np.isfinite(pixels).all() else np.nan_to_num(pixels, posinf=0, neginf=0)
