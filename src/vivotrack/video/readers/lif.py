"""Leica's LIF."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import cast

import numpy as np
from liffile import LifFile, LifImage

from vivotrack.core.units import micrometres, seconds
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series, not_frames


class LifStack(Stack):
    not_time = (("λ", "wavelength"), ("Λ", "excitation wavelength"), ("A", "angle"))

    def __init__(self, path: Path, options: VideoOptions) -> None:
        self._path, metadata = path, Metadata("Leica LIF")
        with LifFile(path) as file:
            tiles = [
                (index, tile) for index, image in enumerate(file.images) for tile in range(image.sizes.get("M", 1))
            ]
            names = [file.images[index].name for index, _ in tiles]
            self._image, self._tile = tiles[choose_series(options.series, names, metadata)]
            image = file.images[self._image]
            if not isinstance(image, LifImage):
                raise not_frames("a measurement of lifetimes")
            if image.memory_block.offset + image.memory_block.size > path.stat().st_size:
                raise ValueError("it ends before its last frame")
            self._ours = _our_axes(list(image.sizes))
            self._loops = {axis: size for axis, size in image.sizes.items() if self._ours[axis] not in ("Y", "X", "S")}
            colours = [channel.get("LUTName", "") for channel in image.xml_element.iterfind("Data//ChannelDescription")]
            sizes = {self._ours[axis]: size for axis, size in image.sizes.items()}
            super().__init__(sizes | {"M": 1}, metadata, options, colours)
            steps = {
                self._ours[axis]: abs(places[1] - places[0])
                for axis, places in image.coords.items()
                if axis in "XYZT" and len(places) > 1
            }
            stamps = image.timestamps
        if self._ours.get("Z") in ("X", "Y"):
            metadata.details["section"] = "vertical: one side of each frame runs along Z"
        metadata.offer_pixel_size((micrometres(steps.get(axis), "m") for axis in "XY"), "the LIF's dimensions")
        metadata.offer_interval(seconds(steps.get("T"), "s"), "the LIF's nominal interval")
        if stamps is not None and len(stamps) == prod(self._loops.values()) > 1:  # one per plane, in stored order
            by_plane = (stamps - stamps[0]).reshape(*self._loops.values()) / np.timedelta64(1, "s")
            places = (self._place(self.position(number)) for number in range(self.count))
            metadata.times_s = np.array([by_plane[tuple(place.values())] for place in places])
            metadata.times_source = "the LIF's time stamps"

    @contextmanager
    def planes(self) -> Iterator[PlaneReader]:
        with LifFile(self._path) as file:
            image = cast(LifImage, file.images[self._image])
            yield lambda position: image.frame(out=None, **self._place(position))

    def _place(self, position: Position) -> Position:
        return {axis: (position | {"M": self._tile}).get(self._ours[axis], 0) for axis in self._loops}


open_source = LifStack


def _our_axes(stored: list[str]) -> dict[str, str]:
    """The two innermost axes are the frame's, even in a vertical section, and a third of space is then its depth."""
    inner = [axis for axis in stored if axis != "S"][-2:]
    if len(set(inner) & set("XYZ")) < 2:
        raise not_frames("a line scan")
    return {axis: "Z" if axis in "XYZ" else axis for axis in stored} | dict(zip(inner, "YX", strict=True))
