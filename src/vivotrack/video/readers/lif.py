"""Leica's LIF."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

import numpy as np
from liffile import LifFile, LifImage

from vivotrack.core.units import micrometres, seconds
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series


class LifStack(Stack):
    def __init__(self, path: Path, options: VideoOptions) -> None:
        self._path, metadata = path, Metadata("Leica LIF")
        with LifFile(path) as file:
            tiles = [
                (index, tile) for index, image in enumerate(file.images) for tile in range(image.sizes.get("M", 1))
            ]
            names = [file.images[index].name for index, _ in tiles]
            self._image, self._tile = tiles[choose_series(options.series, names, metadata)]
            image = file.images[self._image]
            if image.memory_block.offset + image.memory_block.size > path.stat().st_size:
                raise ValueError("it ends before its last frame")
            self._loops = {axis: size for axis, size in image.sizes.items() if axis not in ("Y", "X", "S")}
            colours = [channel.get("LUTName", "") for channel in image.xml_element.iterfind("Data//ChannelDescription")]
            super().__init__(image.sizes | {"M": 1}, metadata, options, colours)
            steps = {
                axis: abs(places[1] - places[0])
                for axis, places in image.coords.items()
                if axis in "XYT" and len(places) > 1
            }
            stamps = image.timestamps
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
            image = file.images[self._image]
            assert isinstance(image, LifImage), "lifetime data are not frames"
            yield lambda position: image.frame(out=None, **self._place(position))

    def _place(self, position: Position) -> Position:
        return {axis: (position | {"M": self._tile}).get(axis, 0) for axis in self._loops}


open_source = LifStack
