"""Olympus's OIF, a file beside a folder of planes, and OIB, which packs both into one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from oiffile import OifFile, SettingsFile

from vivotrack.core.errors import InputError
from vivotrack.core.units import micrometres
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series


class OifStack(Stack):
    not_time = (("L", "wavelength"), ("A", "angle"))

    def __init__(self, path: Path, options: VideoOptions) -> None:
        self._path, metadata = path, Metadata(f"Olympus {path.suffix[1:].upper()}")
        if path.suffix.lower() == ".oif" and not Path(f"{path}.files").is_dir():
            raise InputError(f"{path.name} keeps its frames in the folder {path.name}.files: copy that beside it")
        choose_series(options.series, [""], metadata)
        with OifFile(path) as file:
            sizes, settings = dict(zip(file.axes, file.shape, strict=True)), file.mainfile
            channels = (settings.get(f"Channel {number + 1} Parameters", {}) for number in range(sizes.get("C", 1)))
            super().__init__(sizes, metadata, options, [str(channel.get("CH Name", "")) for channel in channels])
            self._loops, planes = file.axes[:-2], file.series[0]
            self._names = dict(zip(map(tuple, planes.indices), planes, strict=True))
            self.stop_at_missing_planes(lambda position: self._place(position) not in self._names)
            if sizes.get("T", 1) > 1:
                names = (self._names[self._place(self.position(number))] for number in range(self.count))
                metadata.times_s = np.array([_time_ms(file, name) for name in names], float) / 1000
                metadata.times_source = "the times in Olympus's plane properties"
        scale = settings.get("Reference Image Parameter", {})
        sides = ((scale.get(f"{side}ConvertValue"), scale.get(f"{side}Unit")) for side in ("Width", "Height"))
        metadata.offer_pixel_size((micrometres(*side) for side in sides), "Olympus's settings")

    @contextmanager
    def planes(self) -> Iterator[PlaneReader]:
        with OifFile(self._path) as file:
            yield lambda position: file.asarray(self._names[self._place(position)])

    def _place(self, position: Position) -> tuple[int, ...]:
        return tuple(position.get(axis, 0) for axis in self._loops)


open_source = OifStack


def _time_ms(file: OifFile, plane: str) -> float | None:
    try:
        properties = SettingsFile(file.open_file(f"{plane.removesuffix('.tif')}.pty"))
    except FileNotFoundError:
        return None
    return properties.get("Axis 4 Parameters", {}).get("AbsPositionValue")
