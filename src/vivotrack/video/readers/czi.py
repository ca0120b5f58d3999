"""Zeiss's CZI."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from defusedxml import ElementTree
from pylibCZIrw.czi import open_czi

from vivotrack.core.arrays import Array
from vivotrack.core.units import micrometres, seconds
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series

# Byte offsets in the ZISRAW container, for the one thing that pylibCZIrw does not read.
_SEGMENT_HEADER, _ATTACHMENT_HEADER, _DIRECTORY_POSITION = 32, 256, 104
_ATTACHMENT_ENTRY = struct.Struct("<12xq28x80s")


class CziStack(Stack):
    def __init__(self, path: Path, options: VideoOptions) -> None:
        self._path, metadata = path, Metadata("Zeiss CZI")
        with open_czi(str(path)) as file:
            root, bounds = ElementTree.fromstring(file.raw_metadata), file.total_bounding_box
            scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
            is_rgb = any(kind.startswith("Bgr") for kind in file.pixel_types.values())
        named = {scene.get("Index"): scene.get("Name", "") for scene in root.iterfind(".//S/Scenes/Scene")}
        chosen = choose_series(options.series, [named.get(str(scene), "") for scene in scenes], metadata)
        self._scene, self._rectangle = list(scenes.items())[chosen]
        self._starts = {axis: start for axis, (start, _) in bounds.items() if axis not in "XY"}
        sizes = {axis: bounds[axis][1] - start for axis, start in self._starts.items()}
        sizes |= {"Y": self._rectangle.h, "X": self._rectangle.w, "S": 3 if is_rgb else 1}
        channels = root.iterfind(".//Image/Dimensions/Channels/Channel")
        super().__init__(sizes, metadata, options, [channel.get("Name", "") for channel in channels])
        sizes_m = (root.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
        metadata.offer_pixel_size((micrometres(size, "m") for size in sizes_m), "the CZI's scaling")
        if sizes.get("T", 1) > 1:
            increment = root.findtext(".//Image/Dimensions/T/Positions/Interval/Increment")
            metadata.offer_interval(seconds(increment, "s"), "the CZI's nominal interval")
            metadata.times_s, metadata.times_source = _time_stamps_s(path), "the CZI's time stamps"

    @contextmanager
    def planes(self) -> Iterator[PlaneReader]:
        with open_czi(str(self._path)) as file:

            def plane_at(position: Position) -> Array:
                plane = {axis: start + position.get(axis, 0) for axis, start in self._starts.items()}
                return np.asarray(file.read(self._rectangle, plane, self._scene)[..., ::-1])

            yield plane_at


open_source = CziStack


def _time_stamps_s(path: Path) -> Array | None:
    """The "TimeStamps" attachment: two 32-bit counts, then one double per time point."""
    with path.open("rb") as file:

        def read(offset: int, size: int) -> bytes:
            file.seek(offset)
            return file.read(size)

        if not (directory := int.from_bytes(read(_DIRECTORY_POSITION, 8), "little")):
            return None
        count = int.from_bytes(read(directory + _SEGMENT_HEADER, 4), "little")
        entries = read(directory + _SEGMENT_HEADER + _ATTACHMENT_HEADER, count * _ATTACHMENT_ENTRY.size)
        for position, name in _ATTACHMENT_ENTRY.iter_unpack(entries):
            if name.rstrip(b"\0") == b"TimeStamps":
                start = position + _SEGMENT_HEADER + _ATTACHMENT_HEADER
                return np.frombuffer(read(start + 8, 8 * int.from_bytes(read(start + 4, 4), "little")), "<f8")
    return None
