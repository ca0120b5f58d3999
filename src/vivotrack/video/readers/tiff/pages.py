"""Reach any plane of a TIFF series without parsing the file again, and tell whether the file is whole."""

import struct
from math import prod
from pathlib import Path
from threading import Lock

import numpy as np
from tifffile import TiffFile, TiffFrame, TiffPage, TiffPageSeries

from vivotrack.core.arrays import Array
from vivotrack.video.stack import Position, plane_index

Page = TiffPage | TiffFrame
_DESCRIPTION_TAG = 270


class Pages:
    """The pages of one series, under the given names for its axes. Usable after the `TiffFile` is closed."""

    def __init__(self, tiff: TiffFile, series: TiffPageSeries, sizes: dict[str, int]) -> None:
        self._path, self._lock = Path(tiff.filehandle.path), Lock()
        self._dtype, self._page_size = series.dtype.newbyteorder(tiff.byteorder), series.keyframe.size
        shape = list(sizes.values())
        split = next(index for index in range(len(shape)) if prod(shape[index:]) == self._page_size)
        self._across, self._within = dict(list(sizes.items())[:split]), dict(list(sizes.items())[split:])
        # ImageJ files over 4 GB describe their first page only, and the other pages' pixels follow it.
        self._start = None if series.is_multifile else series.dataoffset
        self._pages = list(series) if self._start is None else []

    def is_whole(self) -> bool:
        """Whether every page's pixels lie within the file."""
        count = prod(self._across.values())
        if self._start is not None:
            return self._start + count * self._page_size * self._dtype.itemsize <= self._path.stat().st_size
        return len(self._pages) >= count and all(
            page is None or page.dataoffsets[-1] + page.databytecounts[-1] <= page.parent.filehandle.size
            for page in self._pages
        )

    def files(self) -> set[Path]:
        return {Path(path) for path in {page.parent.filehandle.path for page in self._pages if page is not None}}

    def is_missing(self, position: Position) -> bool:
        """Whether a plane was planned but never recorded, or is in a companion file that is absent."""
        return self._start is None and self._pages[self._number(position)] is None

    def place(self, position: Position) -> tuple[str, int]:
        """The file that holds a plane, and the offset of its pixels."""
        if self._start is not None:
            return str(self._path), self._start + self._number(position) * self._page_size * self._dtype.itemsize
        page = self._pages[self._number(position)]
        assert page is not None
        return page.parent.filehandle.path, page.dataoffsets[0]

    def plane(self, position: Position) -> Array:
        if self._start is not None:
            pixels = np.fromfile(self._path, self._dtype, self._page_size, offset=self.place(position)[1])
        else:
            pixels = self._decoded(self._pages[self._number(position)])
        axes = [axis for axis in self._within if axis in ("Y", "X", "S")]
        index = plane_index(self._within, position)
        return pixels.reshape(*self._within.values())[index].transpose([axes.index(a) for a in "YXS" if a in axes])

    def _number(self, position: Position) -> int:
        number = 0
        for axis, size in self._across.items():
            number = number * size + position.get(axis, 0)
        return number

    def _decoded(self, page: Page | None) -> Array:
        assert page is not None
        with self._lock:  # tifffile's handles are not safe across threads
            page.parent.filehandle.open()
            try:
                return page.asarray()
            finally:
                page.parent.filehandle.close()


def structure_is_whole(tiff: TiffFile, series: TiffPageSeries) -> bool:
    """tifffile reads what it can of a cut-off file, often as one frame. This looks for what it passed over."""
    if series.kind not in ("generic", "uniform", "shaped"):
        return True  # the series has the shape that its metadata declares
    if series.kind != "shaped" and (tiff.is_imagej or tiff.is_shaped):
        return False

    def number_at(offset: int, layout: str) -> int | None:
        tiff.filehandle.seek(offset)
        data = tiff.filehandle.read(struct.calcsize(layout))
        return struct.unpack(layout, data)[0] if len(data) == struct.calcsize(layout) else None

    first = tiff.pages.first
    lost_tags = number_at(first.offset, tiff.tiff.tagnoformat) != len(first.tags)
    chain_ends = number_at(tiff.pages.next_page_offset or 0, tiff.tiff.offsetformat) == 0
    return chain_ends and not (lost_tags and _DESCRIPTION_TAG not in first.tags)
