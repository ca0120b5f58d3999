"""TIFF stacks: plain, ImageJ, OME, Micro-Manager, ScanImage, MetaMorph and Zeiss LSM."""

import logging
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
from tifffile import TIFF, TiffFile, TiffPageSeries

from vivotrack.core.errors import InputError
from vivotrack.video.options import VideoOptions
from vivotrack.video.readers.tiff import clocks, dialects, ome
from vivotrack.video.readers.tiff.pages import Pages, structure_is_whole
from vivotrack.video.readers.tiff.scanimage import Acquisition
from vivotrack.video.source import Metadata
from vivotrack.video.stack import MOST_UNNAMED_CHANNELS, PlaneReader, Position, Stack, choose_series, not_frames

# What tifffile logs about a damaged file is said here in one line instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_OLD_SCANIMAGE_BYTES = 2**31  # past this its offsets are wrong


class TiffStack(Stack):
    not_time = (("E", "wavelength"), ("H", "lifetime"), ("A", "angle"), ("L", "exposure"), ("M", "tiles"))

    def __init__(self, path: Path, options: VideoOptions, of_folder: bool = False) -> None:
        """`of_folder` says that the user named the whole folder, and so no one series in it."""
        metadata = Metadata("TIFF")
        with _opened(path) as tiff:
            choices = [
                (index, series, place)
                for index, series in enumerate(_all_series(tiff))
                for place in range(_sizes(series).get("P", 1))
            ]
            if not choices:
                raise _cut_off(path)
            names = [series.name for _, series, _ in choices]
            choice = options.series
            if choice is None and not of_folder:
                choice = _own_series(path, [series for _, series, _ in choices])
            index, series, self._place = choices[choose_series(choice, names, metadata)]
            sizes, image = _sizes(series), ome.image_of(tiff, index)
            _refuse_unreadable(tiff, series)
            self._pages = Pages(tiff, series, sizes)
            if not (structure_is_whole(tiff, series) and self._pages.is_whole()):
                raise _cut_off(path)
            metadata.files = {*self._pages.files(), Path(tiff.filehandle.path), ome.holder_of(path)}
            dialects.describe(tiff, image, metadata)
            super().__init__(sizes | {"P": 1}, metadata, options, dialects.channel_names(tiff, image))
            clock, listed = clocks.page_clock(tiff), clocks.listed_times_s(tiff)
        self.stop_at_missing_planes(lambda position: self._pages.is_missing(self._placed(position)))
        positions = [self._placed(self.position(number)) for number in range(self.count)]
        if clock:
            clock.offer_times(map(self._pages.place, positions), metadata)
        elif listed:
            metadata.times_s, metadata.times_source = listed
        elif image is not None:
            metadata.times_s, metadata.times_source = ome.times_s(image, positions), "the OME plane times"

    def planes(self) -> AbstractContextManager[PlaneReader]:
        return nullcontext(lambda position: self._pages.plane(self._placed(position)))

    def _placed(self, position: Position) -> Position:
        return position | {"P": self._place}


open_source = TiffStack


def _opened(path: Path) -> TiffFile:
    main, companion_xml = ome.set_of(path)
    # tifffile reckons where ScanImage's pages lie instead of reading that, and so loses the last.
    is_scanimage = None if main.stat().st_size >= _OLD_SCANIMAGE_BYTES else False
    return TiffFile(main, omexml=companion_xml, is_scanimage=is_scanimage)


def _own_series(path: Path, found: list[TiffPageSeries]) -> int | None:
    """In a set with a file for each series, the one whose planes are in this file."""
    if len({series.keyframe.parent.filename for series in found}) == 1:
        return None
    own = [n for n, series in enumerate(found) if any(page and page.parent.filename == path.name for page in series)]
    return own[0] if len(own) == 1 else None


def _refuse_unreadable(tiff: TiffFile, series: TiffPageSeries) -> None:
    if "Y" not in series.axes:
        raise not_frames("a line scan")
    if len(np.unique((tiff.stk_metadata or {}).get("Wavelengths", ()))) > 1:
        raise not_frames("a sweep over wavelength")
    if (compression := series.keyframe.compression) not in TIFF.DECOMPRESSORS:
        raise NotImplementedError(f"TIFF compression {getattr(compression, 'name', compression)}")


def _cut_off(path: Path) -> InputError:
    return InputError(f"{path.name} is cut off, as it lacks frames or metadata that it declares: copy it again")


def _all_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """Without thumbnails. Frames that were appended one at a time look like a series each, and are joined."""
    found = [series for series in tiff.series if not series.keyframe.is_reduced] or list(tiff.series)
    if found and found[0].kind != "ome" and not tiff.is_imagej and (acquisition := Acquisition(tiff.pages.first)):
        return [acquisition.arranged(found[0])]
    kinds = {(series.kind, series.name, series.shape, series.dtype, len(series)) for series in found}
    if len(found) > 1 and len(kinds) == 1 and found[0].kind == "shaped" and len(found[0]) == 1:
        first, pages = found[0], [series.keyframe for series in found]
        return [TiffPageSeries(pages, (len(pages), *first.shape), first.dtype, f"I{first.axes}", kind="shaped")]
    return found


def _sizes(series: TiffPageSeries) -> dict[str, int]:
    """The series' axes in stored order, renamed to what they must mean; P is the stage position."""
    axes = [(axis.upper(), size) for axis, size in zip(series.axes, series.shape, strict=True)]
    axes = [(axis, size) for axis, size in axes if size > 1 or axis in "YX"]
    sizes: dict[str, int] = {}
    for axis, size in axes:
        is_few = size <= MOST_UNNAMED_CHANNELS
        is_second_unnamed = axis in "QI" and sizes and "C" not in series.axes
        if axis == "S" and len(axes) == 3 and not sizes:  # three or four grey frames get saved as one RGB picture
            axis = "Q"
        elif (axis == "S" and not is_few) or (is_second_unnamed and is_few):
            axis = "C"
        elif axis == "R":
            axis = "P"
        sizes[f"{axis}{len(sizes)}" if axis in sizes else axis] = size
    return sizes
