"""Files with no reader of ours: FFmpeg's rarer formats, and whatever the installed plugins of bioio read."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import numpy as np

from vivotrack.core.errors import UnsupportedFileError
from vivotrack.core.units import micrometres, seconds
from vivotrack.video.options import VideoOptions
from vivotrack.video.readers import OTHER_MICROSCOPES
from vivotrack.video.readers.movie import Movie
from vivotrack.video.source import Metadata, Source
from vivotrack.video.stack import PlaneReader, Stack, choose_series, plane_index


def open_source(path: Path, options: VideoOptions) -> Source:
    maker = OTHER_MICROSCOPES.get(path.suffix.lower())
    if maker is None:
        with suppress(av.InvalidDataError, av.EOFError, UnsupportedFileError):
            return Movie(path, options)
    kind = f"the {maker} format, which vivotrack does not read" if maker else "no format that vivotrack reads"
    advice = "if it is a recording, save it as OME-TIFF, or install bioio and its plugin for the format"
    try:
        from bioio import BioImage
        from bioio_base.exceptions import UnsupportedFileFormatError
    except ImportError as error:
        broken = "" if error.name == "bioio" else f" (bioio is there, but fails to import {error.name})"
        raise UnsupportedFileError(f"{path.name} is in {kind}: {advice}{broken}") from error
    try:
        return BioioStack(BioImage(path), options)
    except UnsupportedFileFormatError as error:
        raise UnsupportedFileError(f"{path.name} is in {kind}: {advice}") from error


class BioioStack(Stack):
    def __init__(self, image: Any, options: VideoOptions) -> None:
        metadata = Metadata(f"read by {type(image.reader).__module__.partition('.')[0]}")
        image.set_scene(choose_series(options.series, image.scenes, metadata))
        self._array, self._axes = image.dask_data, image.dims.order
        sizes = dict(zip(self._axes, self._array.shape, strict=True))
        super().__init__(sizes, metadata, options, [str(name) for name in image.channel_names])
        sides_um = image.physical_pixel_sizes.X, image.physical_pixel_sizes.Y
        if sides_um != (1, 1):  # what many plugins say of a file that has no scale
            metadata.offer_pixel_size((micrometres(side, "um") for side in sides_um), "bioio's pixel size")
        if sizes.get("T", 1) > 1 and image.time_interval:
            metadata.offer_interval(seconds(image.time_interval.total_seconds(), "s"), "bioio's time interval")

    @contextmanager
    def planes(self) -> Iterator[PlaneReader]:
        yield lambda position: np.asarray(self._array[plane_index(self._axes, position)])
