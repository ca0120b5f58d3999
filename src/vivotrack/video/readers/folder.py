"""A folder with one image file per frame."""

import re
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import cv2
import numpy as np
from tifffile import TiffFile

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError, UnsupportedFileError
from vivotrack.video.options import VideoOptions
from vivotrack.video.readers.tiff import TiffStack, clocks, dialects, ome
from vivotrack.video.source import Metadata, Source
from vivotrack.video.stack import PlaneReader, Position, Stack, choose_series

_TIFFS = (".tif", ".tiff")
_IMAGES = (*_TIFFS, ".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".jp2", ".webp")
# What microscopes put before a number that does not count time.
_LABELS = {
    **dict.fromkeys(["c", "ch", "channel", "w"], "C"),
    **dict.fromkeys(["z", "slice"], "Z"),
    **dict.fromkeys(["s", "xy", "pos", "position"], "P"),
}


Numbers = dict[str, tuple[int, ...]]
"""The numbers in a file's name, by the axis that they count."""


def open_source(folder: Path, options: VideoOptions) -> Source:
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in _IMAGES and file.is_file()]
    if not files:
        raise UnsupportedFileError(f"{folder} holds no images: give a video, or a folder of TIFF, PNG or JPEG frames")
    files.sort(key=_natural_order)
    if files[0].suffix.lower() in _TIFFS and (len(files) == 1 or _is_data_set(files[0])):
        return TiffStack(files[0], options, of_folder=True)
    return ImageFolder(files, options)


def _is_data_set(file: Path) -> bool:
    """Whether a TIFF's own metadata says which files belong with it."""
    if ome.set_of(file) != (file, None):
        return True
    with TiffFile(file) as tiff:
        return bool(tiff.is_ndtiff or tiff.is_mmstack or any(series.is_multifile for series in tiff.series))


class ImageFolder(Stack):
    def __init__(self, files: list[Path], options: VideoOptions) -> None:
        metadata = Metadata("folder of images")
        series = _by_series(files, metadata)
        names = list(series.values())[choose_series(options.series, list(series), metadata)]
        self._values = {axis: sorted({name[axis] for name in names.values()}) for axis in "TZC"}
        self._files = {tuple(name[axis] for axis in "TZC"): file for file, name in names.items()}
        first = next(iter(names))
        if len(self._files) < len(names):
            raise InputError(f"{first.parent.name} holds the same frame under two names: keep one kind of file in it")
        picture = _read_image(first)
        self._layout = picture.shape, picture.dtype
        sizes = {axis: len(values) for axis, values in self._values.items()}
        super().__init__(sizes | dict(zip("YXS", picture.shape, strict=False)), metadata, options)
        frames = [self._file(self.position(number)) for number in range(self.count)]
        metadata.details["files"] = f"{frames[0].name} to {frames[-1].name}"
        _keep_gaps(self._values["T"], metadata)
        if first.suffix.lower() in _TIFFS:
            _describe_tiffs(frames, metadata)

    def planes(self) -> AbstractContextManager[PlaneReader]:
        return nullcontext(self._plane)

    def _file(self, position: Position) -> Path:
        key = tuple(values[position.get(axis, 0)] for axis, values in self._values.items())
        if key not in self._files:
            raise InputError(f"frame {position.get('T', 0)} lacks a channel or a plane: copy the folder again")
        return self._files[key]

    def _plane(self, position: Position) -> Array:
        picture = _read_image(file := self._file(position))
        if (picture.shape, picture.dtype) != self._layout:
            raise InputError(f"{file.name} differs from the first frame in size or depth: move it out of the folder")
        return picture


def _natural_order(file: Path) -> list[int | str]:
    """f2 before f10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", file.stem.casefold())]


def _parsed(file: Path) -> tuple[str, Numbers]:
    """The series that a file belongs to, which is its name with # for each number, and those numbers."""
    *pairs, ending = _natural_order(file)
    series = ""
    numbers: Numbers = dict.fromkeys("TZC", ())
    for text, number in zip(pairs[::2], pairs[1::2], strict=True):
        axis = _LABELS.get(re.split(r"[^a-z]", str(text).rstrip("_-= "))[-1], "T")
        series += f"{text}{number if axis == 'P' else '#'}"
        if axis != "P":
            numbers[axis] += (int(number),)
    return f"{series}{ending}", numbers


def _by_series(files: list[Path], metadata: Metadata) -> dict[str, dict[Path, Numbers]]:
    """The files of each run of like names. Where no two names are alike, all are frames, in their order."""
    runs: dict[str, dict[Path, Numbers]] = defaultdict(dict)
    for file in files:
        series, numbers = _parsed(file)
        runs[series][file] = numbers
    strays = [file.name for run in runs.values() if len(run) == 1 for file in run]
    if 2 * len(strays) > len(files):
        return {"": {file: {"T": (number,), "Z": (), "C": ()} for number, file in enumerate(files)}}
    if strays:
        metadata.notes.append(f"Images that are not named like the frames are left out: {', '.join(strays[:5])}.")
    return {series: run for series, run in runs.items() if len(run) > 1}


def _keep_gaps(numbers: list[tuple[int, ...]], metadata: Metadata) -> None:
    """A file that is missing from a run of numbers leaves a gap in time. Numbers that keep no step only give order."""
    counters = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    if len(counters) != 1 or len(set(steps := np.diff(counters[0]))) == 1:
        return
    step = steps.min()
    if np.median(steps) < 2 * step and not (steps % step).any():
        metadata.ticks = np.cumulative_sum(steps // step, include_initial=True)
        after = counters[0][int(np.argmax(steps > step))]
        metadata.notes.append(f"The files' numbers skip after {after}, so the missing frames count as a gap in time.")


def _describe_tiffs(frames: list[Path], metadata: Metadata) -> None:
    metadata.format = "TIFF"
    with TiffFile(frames[0]) as tiff:
        dialects.describe(tiff, ome.image_of(tiff, 0), metadata)
        clock = clocks.page_clock(tiff)
    metadata.format = f"folder of {metadata.format} images"
    if clock:
        clock.offer_times(map(_first_page, frames), metadata)


def _first_page(file: Path) -> tuple[str, int]:
    with TiffFile(file) as tiff:
        return str(file), tiff.pages.first.dataoffsets[0]


def _read_image(file: Path) -> Array:
    """`(H, W)`, or `(H, W, S)` with red first."""
    if file.suffix.lower() in _TIFFS:
        with TiffFile(file) as tiff:
            page = tiff.pages.first
            if tiff.series[0].size > page.size and not tiff.series[0].is_multifile:
                raise InputError(f"{file.name} is a stack, not one frame: give one file instead of the folder")
            return np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
    data = np.fromfile(file, np.uint8)
    picture = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if len(data) else None
    if picture is None:
        raise InputError(f"{file.name} is cut off or damaged: copy it again")
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
