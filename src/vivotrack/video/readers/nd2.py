"""Nikon's ND2."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from nd2 import ND2File
from nd2.structures import FrameMetadata, TimeLoop

from vivotrack.core.arrays import Array
from vivotrack.core.units import seconds
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series


class Nd2Stack(Stack):
    def __init__(self, path: Path, options: VideoOptions) -> None:
        self._path, metadata = path, Metadata("Nikon ND2")
        with ND2File(path) as file:
            sizes, channels = dict(file.sizes), file.metadata.channels or []
            self._loops = {axis: size for axis, size in sizes.items() if axis not in "CYXS"}
            self._has_channels = "C" in sizes
            self._place = choose_series(options.series, [""] * sizes.pop("P", 1), metadata)
            super().__init__(sizes, metadata, options, [channel.channel.name for channel in channels])
            if channels and all(channels[0].volume.axesCalibrated[:2]):  # otherwise the size reads as 1
                metadata.offer_pixel_size(channels[0].volume.axesCalibration[:2], "the ND2's calibration")
            for loop in file.experiment:
                if isinstance(loop, TimeLoop):
                    metadata.offer_interval(seconds(loop.parameters.periodMs, "ms"), "the ND2's nominal period")
            stamps = (file.frame_metadata(self._sequence(self.position(number))) for number in range(self.count))
            times_ms = [one.channels[0].time.relativeTimeMs for one in stamps if isinstance(one, FrameMetadata)]
        metadata.times_s, metadata.times_source = np.array(times_ms) / 1000, "the ND2's frame times"

    @contextmanager
    def planes(self) -> Iterator[PlaneReader]:
        with ND2File(self._path) as file:

            def plane_at(position: Position) -> Array:
                pixels = file.read_frame(self._sequence(position))
                plane = pixels[position["C"]] if self._has_channels else pixels
                return np.array(plane[..., ::-1] if plane.ndim == 3 else plane)  # a copy outlives the file's memory map

            yield plane_at

    def _sequence(self, position: Position) -> int:
        place = [(position | {"P": self._place}).get(axis, 0) for axis in self._loops]
        return int(np.ravel_multi_index(place, tuple(self._loops.values()))) if place else 0


open_source = Nd2Stack
