"""Bruker's Prairie View: a folder of TIFFs, and an XML file that says which is which."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from math import dist
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree
from tifffile import TiffFile

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError, UnsupportedFileError
from vivotrack.core.units import micrometres
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series

_HEAD_BYTES = 500
_SAME_FIELD_UM = 10  # a stage that comes back to a field reports a slightly different place


def scan_file(path: Path) -> Path | None:
    """Prairie View's XML file, if the path is that or the folder that holds it."""
    for file in sorted(path.glob("[!.]*.xml")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as text:
                if b"<PVScan" in text.read(_HEAD_BYTES):
                    return file
    return None


class PrairieStack(Stack):
    def __init__(self, path: Path, options: VideoOptions) -> None:
        xml, metadata = scan_file(path) or path, Metadata("Bruker Prairie View")
        scan, self._folder = ElementTree.parse(xml).getroot(), xml.parent
        fields = _by_field(scan)
        kinds = " ".join(cycle.get("type", "") for cycle in scan.iter("Sequence")).casefold()
        if not fields or "linescan" in kinds:
            raise UnsupportedFileError(f"{xml.name} is of a line or point scan, not of frames: give a T-series")
        volumes = _volumes(fields[choose_series(options.series, [""] * len(fields), metadata)])
        channels = {file.get("channel"): file.get("channelName", "") for file in volumes[0][0].iter("File")}
        self._pages = {
            (t, z, list(channels).index(file.get("channel"))): (file.attrib["filename"], int(file.get("page", 1)) - 1)
            for t, volume in enumerate(volumes)
            for z, frame in enumerate(volume)
            for file in frame.iter("File")
        }
        present = {file.name for file in self._folder.iterdir()}
        if self._pages[0, 0, 0][0] not in present:
            raise InputError(
                f"the TIFFs that {xml.name} lists are not beside it: convert Prairie View's raw data first"
            )
        with self.planes() as plane_at:
            height, width = plane_at({}).shape
        sizes = {"T": len(volumes), "Z": len(volumes[0]), "C": len(channels), "Y": height, "X": width}
        super().__init__(sizes, metadata, options, list(channels.values()))
        self.stop_at_missing_planes(lambda position: self._pages.get(_place(position), [None])[0] not in present)
        metadata.files = {self._folder / name for name, _ in self._pages.values() if name in present}
        frames = [volumes[t][z] for t, z, _ in map(_place, map(self.position, range(self.count)))]
        metadata.times_s = np.array([frame.get("absoluteTime", "nan") for frame in frames], float)
        metadata.times_source = "Prairie View's frame times"
        sides_um = (_stated(volumes[0][0], scan, "micronsPerPixel", axis) for axis in "XY")
        metadata.offer_pixel_size((micrometres(side, "um") for side in sides_um), "Prairie View's XML")

    @contextmanager
    def planes(self) -> Iterator[PlaneReader]:
        with ExitStack() as files:

            @lru_cache(1)
            def opened(name: str) -> TiffFile:
                files.close()
                return files.enter_context(TiffFile(self._folder / name))

            def plane_at(position: Position) -> Array:
                name, page = self._pages[_place(position)]
                return opened(name).pages[page].asarray()

            yield plane_at


open_source = PrairieStack


def _place(position: Position) -> tuple[int, int, int]:
    return position.get("T", 0), position.get("Z", 0), position.get("C", 0)


def _by_field(scan: Element) -> list[list[Element]]:
    """The cycles that were recorded at each place of the stage."""
    fields: dict[tuple[float, ...], list[Element]] = {}
    for cycle in scan.iter("Sequence"):
        if (frame := cycle.find("Frame[File]")) is not None:
            place = tuple(float(_stated(frame, scan, "positionCurrent", axis) or 0) for axis in "XY")
            place = next((known for known in fields if dist(known, place) < _SAME_FIELD_UM), place)
            fields.setdefault(place, []).append(cycle)
    return list(fields.values())


def _volumes(cycles: list[Element]) -> list[list[Element]]:
    """For each time, the frames of its Z planes."""
    volumes = []
    for number, cycle in enumerate(cycles):
        frames = cycle.findall("Frame[File]")
        if "ZSeries" not in cycle.get("type", ""):
            volumes += [[frame] for frame in frames]
        else:
            volumes.append(frames[::-1] if number % 2 and cycle.get("bidirectionalZ") == "True" else frames)
    return volumes


def _stated(frame: Element, scan: Element, key: str, axis: str) -> str | None:
    """A setting along an axis. From version 5.2 a frame states only what differs from the scan's own settings."""
    places = (
        f"PVStateShard/Key[@key='{key}_{axis}Axis']",
        f"PVStateShard/PVStateValue[@key='{key}']/*[@index='{axis}Axis']",
    )
    found = (element for owner in (frame, scan) for place in places for element in owner.iterfind(place))
    return next((part.get("value") for element in found for part in element.iter() if part.get("value")), None)
