"""Olympus's OIR, from the FV3000 and FVMPE-RS."""

import glob
import logging
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np
from oirfile import OirFile

from vivotrack.core.arrays import Array
from vivotrack.core.errors import UnsupportedFileError
from vivotrack.core.units import micrometres
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Stack, choose_series, plane_index

logging.getLogger("oirfile").addHandler(logging.NullHandler())


class OirStack(Stack):
    not_time = (("L", "wavelength"),)

    def __init__(self, path: Path, options: VideoOptions) -> None:
        self._path, metadata = path, Metadata("Olympus OIR")
        # A long recording goes on in numbered files.
        metadata.files = set(path.parent.glob(f"{glob.escape(path.stem)}_{'[0-9]' * 5}"))
        choose_series(options.series, [""], metadata)
        try:
            file = OirFile(path)
        except NotImplementedError as error:
            raise ValueError("it lacks the index that ends such a file") from error
        with file:
            self._sizes, scales, stamps_s = dict(file.sizes), file.coord_scales, file.timestamps
            if not self._sizes:
                raise UnsupportedFileError(f"{path.name} is a map with no frames: give the OIR file of a recording")
            super().__init__(self._sizes, metadata, options, [str(name) for name in file.coords.get("C", ())])
        metadata.offer_pixel_size((micrometres(scales.get(axis), "um") for axis in "XY"), "the OIR's pixel length")
        loops = self._sizes.get("T", 1), self._sizes.get("Z", 1)
        if stamps_s is not None and loops[0] > 1 and len(stamps_s) == prod(loops):
            metadata.times_s = stamps_s.reshape(loops)[:, self.position(0).get("Z", 0)]
            metadata.times_source = "the OIR's time stamps"

    @cached_property
    def _unpacked(self) -> Array:
        """oirfile reads all the planes or none, so they go to a temporary file and not into memory."""
        with OirFile(self._path) as file:
            return file.asarray(out="memmap")

    def planes(self) -> AbstractContextManager[PlaneReader]:
        def plane_at(position: dict[str, int]) -> Array:
            plane = np.array(self._unpacked[plane_index(self._sizes, position)])
            return np.moveaxis(plane, 0, -1) if "S" in self._sizes else plane

        return nullcontext(plane_at)


open_source = OirStack
