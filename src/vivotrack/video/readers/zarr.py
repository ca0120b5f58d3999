"""OME-Zarr up to version 0.5, at its full resolution, and plain Zarr arrays."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, cast

import numpy as np
import zarr

from vivotrack.core.errors import UnsupportedFileError
from vivotrack.core.units import micrometres, seconds
from vivotrack.video.options import VideoOptions
from vivotrack.video.readers.array import ArrayStack
from vivotrack.video.source import Metadata, Source
from vivotrack.video.stack import PlaneReader, Stack, choose_series, plane_index

_AXIS_OF_TYPE = {"time": "T", "channel": "C"}


def open_source(path: Path, options: VideoOptions) -> Source:
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        return ArrayStack(root, options)
    if not (images := list(_images(root))):
        raise UnsupportedFileError(
            f"{path.name} is a Zarr store with no OME image: give the folder of an image or array"
        )
    metadata = Metadata("OME-Zarr")
    image = images[choose_series(options.series, [image.path for image in images], metadata)]
    if "coordinateSystems" in _ome(image)["multiscales"][0]:
        raise UnsupportedFileError(f"{path.name} is OME-Zarr of a version after 0.5: save it as version 0.5")
    return OmeZarrStack(image, metadata, options)


class OmeZarrStack(Stack):
    def __init__(self, image: zarr.Group, metadata: Metadata, options: VideoOptions) -> None:
        pyramid = _ome(image)["multiscales"][0]
        level = pyramid["datasets"][0]
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid.get("axes", "tczyx")]
        self._axes = [_AXIS_OF_TYPE.get(axis.get("type", ""), axis["name"].upper()) for axis in axes]
        self._array = cast(Any, image[level["path"]])
        self.not_time = tuple((axis, axis.lower()) for axis in self._axes if axis not in ("T", "C", "Z", "Y", "X"))
        channels = [channel.get("label", "") for channel in _ome(image).get("omero", {}).get("channels", [])]
        sizes = dict(zip(self._axes, self._array.shape, strict=True))
        super().__init__(sizes, metadata, options, channels)
        scales = np.ones(len(axes))
        for step in (*level.get("coordinateTransformations", ()), *pyramid.get("coordinateTransformations", ())):
            scales *= step.get("scale", 1)
        steps = dict(zip(self._axes, zip(scales, (axis.get("unit") for axis in axes), strict=True), strict=True))
        metadata.offer_pixel_size((micrometres(*steps[axis]) for axis in "XY"), "the OME-Zarr's scale")
        if sizes.get("T", 1) > 1 and steps["T"] != (1, "millisecond"):  # what writers fill in for an unknown interval
            metadata.offer_interval(seconds(*steps["T"]), "the OME-Zarr's scale")

    def planes(self) -> AbstractContextManager[PlaneReader]:
        return nullcontext(lambda position: self._array[plane_index(self._axes, position)])


def _ome(group: zarr.Group) -> Any:
    return group.attrs.get("ome", group.attrs)


def _images(group: zarr.Group) -> Iterator[zarr.Group]:
    """The group itself, or the series or wells inside it."""
    if "multiscales" in _ome(group):
        yield group
        return
    for _, member in sorted(group.groups(), key=lambda named: (len(named[0]), named[0])):  # 2 before 10
        yield from _images(member)
