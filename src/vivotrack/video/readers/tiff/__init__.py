"""TIFF stacks: plain, ImageJ, OME and Micro-Manager."""

import logging
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from tifffile import TiffFile, TiffPageSeries

from vivotrack.core.errors import InputError
from vivotrack.video.options import VideoOptions
from vivotrack.video.readers.tiff import dialects
from vivotrack.video.readers.tiff.pages import Pages, structure_is_whole
from vivotrack.video.source import Metadata
from vivotrack.video.stack import MOST_UNNAMED_CHANNELS, PlaneReader, Stack, choose_series

# What tifffile logs about a damaged file is said here in one line instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffStack(Stack):
    def __init__(self, path: Path, options: VideoOptions) -> None:
        metadata = Metadata("TIFF")
        with TiffFile(path) as tiff:
            choices = [
                (index, series, place)
                for index, series in enumerate(_all_series(tiff))
                for place in range(_sizes(series).get("P", 1))
            ]
            if not choices:
                raise _cut_off(path)
            names = [series.name for _, series, _ in choices]
            index, series, self._place = choices[choose_series(options.series, names, metadata)]
            sizes, image = _sizes(series), dialects.ome_image(tiff, index)
            self._pages = Pages(tiff, series, sizes)
            if not (structure_is_whole(tiff, series) and self._pages.is_whole()):
                raise _cut_off(path)
            dialects.describe(tiff, image, metadata)
            super().__init__(sizes | {"P": 1}, metadata, options, dialects.channel_names(tiff, image))
            from_micro_manager = bool(dialects.micro_manager_tags(tiff))
        self._stop_at_missing_planes()
        positions = [self.position(number) | {"P": self._place} for number in range(self.count)]
        if from_micro_manager:
            metadata.times_s = dialects.micro_manager_times_s([self._pages.place(one) for one in positions])
            metadata.times_source = dialects.MICRO_MANAGER_TIMES
        elif image is not None:
            metadata.times_s, metadata.times_source = dialects.ome_times_s(image, positions), "the OME plane times"

    def planes(self) -> AbstractContextManager[PlaneReader]:
        return nullcontext(lambda position: self._pages.plane(position | {"P": self._place}))

    def _stop_at_missing_planes(self) -> None:
        for number in range(self.count):
            if any(self._pages.is_missing(one | {"P": self._place}) for one in self.positions(number)):
                self.count, self.metadata.cut_off = number, True
                return


open_source = TiffStack


def _cut_off(path: Path) -> InputError:
    return InputError(f"{path.name} is cut off, as it lacks frames or metadata that it declares: copy it again")


def _all_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """Without thumbnails. Frames that were appended one at a time look like a series each, and are joined."""
    found = [series for series in tiff.series if not series.keyframe.is_reduced] or list(tiff.series)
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
