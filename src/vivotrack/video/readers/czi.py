"""Zeiss's CZI."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from czifile import CziFile
from defusedxml import ElementTree

from vivotrack.core.arrays import Array
from vivotrack.core.units import micrometres, seconds
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series


class CziStack(Stack):
    not_time = (("H", "phase"), ("I", "illumination"), ("R", "rotation"), ("V", "view"))

    def __init__(self, path: Path, options: VideoOptions) -> None:
        self._path, metadata = path, Metadata("Zeiss CZI")
        with CziFile(path) as file:
            root, stamps_s, scenes = ElementTree.fromstring(file.metadata()), file.timestamps, list(file.scenes.items())
            named = {scene.get("Index"): scene.get("Name", "") for scene in root.iterfind(".//S/Scenes/Scene")}
            names = [named.get(str(number), "") for number, _ in scenes]
            self._scene, image = scenes[choose_series(options.series, names, metadata)]
            sizes, starts = dict(image.sizes), zip(image.dims, image.start, strict=True)
        self._starts = {axis: start for axis, start in starts if axis not in ("Y", "X", "S")}
        channels = root.iterfind(".//Image/Dimensions/Channels/Channel")
        super().__init__(sizes, metadata, options, [channel.get("Name", "") for channel in channels])
        sizes_m = (root.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
        metadata.offer_pixel_size((micrometres(size, "m") for size in sizes_m), "the CZI's scaling")
        if sizes.get("T", 1) > 1:
            increment = root.findtext(".//Image/Dimensions/T/Positions/Interval/Increment")
            metadata.offer_interval(seconds(increment, "s"), "the CZI's nominal interval")
            metadata.times_s, metadata.times_source = stamps_s, "the CZI's time stamps"

    @contextmanager
    def planes(self) -> Iterator[PlaneReader]:
        with CziFile(self._path) as file:
            image = file.scenes[self._scene]

            def plane_at(position: Position) -> Array:
                plane: dict[str, Any] = {axis: start + position.get(axis, 0) for axis, start in self._starts.items()}
                return image(**plane).asarray()

            yield plane_at


open_source = CziStack
