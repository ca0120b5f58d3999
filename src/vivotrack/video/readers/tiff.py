"""TIFF stacks: plain, ImageJ, OME and Micro-Manager."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

import numpy as np
from tifffile import TiffFile

from vivotrack.core.arrays import Array
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series


class TiffStack(Stack):
    def __init__(self, path: Path, options: VideoOptions) -> None:
        self._path = path
        with TiffFile(path) as tiff:
            metadata = Metadata("TIFF")
            self._series = choose_series(options.series, [s.name for s in tiff.series], metadata)
            self._sizes = dict(zip(tiff.series[self._series].axes, tiff.series[self._series].shape))
        super().__init__(self._sizes, metadata, options)

    @contextmanager
    def planes(self) -> Iterator[PlaneReader]:
        with TiffFile(self._path) as tiff:
            data = tiff.series[self._series].asarray()
            yield lambda position: data[tuple(position.get(a, slice(None)) for a in self._sizes)]


open_source = TiffStack
