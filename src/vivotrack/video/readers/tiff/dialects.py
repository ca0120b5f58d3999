"""Where each program that writes TIFF puts the scale, the times and the channels' names."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile

from vivotrack.core.arrays import Array
from vivotrack.core.units import micrometres, seconds
from vivotrack.video.source import Metadata
from vivotrack.video.stack import Position

MICRO_MANAGER_TIMES = "Micro-Manager's elapsed times"

_MICROMETRES_PER = {RESUNIT.INCH: 25_400, RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3, RESUNIT.MICROMETER: 1}
_PRINTING_DPI = (72, 96, 144, 150, 180, 300, 600)  # what picture editors fill in, in any unit
_MOST_PRINTING_DPI = 1200


def describe(tiff: TiffFile, image: Element | None, metadata: Metadata) -> None:
    """Fill in the scale and the nominal interval, from the most specific place that has each."""
    if image is not None:
        metadata.format = "OME-TIFF"
        sizes = (image.get(f"PhysicalSize{axis}") for axis in "XY")
        units = (image.get(f"PhysicalSize{axis}Unit", "um") for axis in "XY")
        metadata.offer_pixel_size(map(micrometres, sizes, units, strict=False), "the OME metadata")
        interval_s = seconds(image.get("TimeIncrement"), image.get("TimeIncrementUnit", "s"))
        metadata.offer_interval(interval_s, "the nominal interval in the OME metadata")
    if tags := micro_manager_tags(tiff):
        metadata.format = "Micro-Manager TIFF"
        size_um = micrometres(tags.get("PixelSizeUm"), "um")
        metadata.offer_pixel_size((size_um, size_um), "Micro-Manager's metadata")
        metadata.offer_interval(seconds(_summary(tiff).get("Interval_ms"), "ms"), "Micro-Manager's nominal interval")
    if lsm := tiff.lsm_metadata:
        metadata.format = "Zeiss LSM"
        sizes_um = (micrometres(lsm[f"VoxelSize{axis}"], "m") for axis in "XY")
        metadata.offer_pixel_size(sizes_um, "the LSM metadata")
        metadata.offer_interval(seconds(lsm.get("TimeIntervall"), "s"), "the nominal interval in the LSM metadata")
    if imagej := tiff.imagej_metadata:  # whose "fps" is only the speed of playback
        metadata.format = metadata.format if image is not None or tags else "ImageJ TIFF"
        metadata.offer_interval(seconds(imagej.get("finterval"), imagej.get("tunit", "s")), "ImageJ's frame interval")
    _offer_resolution(tiff, imagej or {}, metadata)


def ome_image(tiff: TiffFile, series: int) -> Element | None:
    """The OME `Pixels` element of a series."""
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels") if tiff.ome_metadata else []
    return images[series] if series < len(images) else None


def channel_names(tiff: TiffFile, image: Element | None) -> list[str]:
    if image is not None:
        return [channel.get("Name") or channel.get("Fluor") or "" for channel in image.findall("{*}Channel")]
    return list(_summary(tiff).get("ChNames", []))


def ome_times_s(image: Element, positions: Sequence[Position]) -> Array:
    """When the plane at each position was exposed; NaN where that is not recorded."""
    times_s = {}
    for plane in image.iterfind("{*}Plane[@DeltaT]"):
        place = tuple(int(plane.get(f"The{axis}", 0)) for axis in "TZC")
        times_s[place] = float(plane.attrib["DeltaT"]) * (seconds(1, plane.get("DeltaTUnit", "s")) or np.nan)
    return np.array([times_s.get(tuple(position.get(axis, 0) for axis in "TZC"), np.nan) for position in positions])


def micro_manager_times_s(places: Sequence[tuple[str, int]]) -> Array:
    """The elapsed time of the pages whose pixels lie at these offsets in these files."""
    elapsed_ms = {}
    for path in {path for path, _ in places}:
        with TiffFile(path) as tiff:
            for page in tiff.pages:
                tags = page.aspage().tags.valueof("MicroManagerMetadata", {})
                elapsed_ms[path, page.dataoffsets[0]] = tags.get("ElapsedTime-ms")
    return np.array([elapsed_ms.get(place) for place in places], float) / 1000


def micro_manager_tags(tiff: TiffFile) -> dict[str, Any]:
    return dict(tiff.pages.first.tags.valueof("MicroManagerMetadata", {}))


def _summary(tiff: TiffFile) -> dict[str, Any]:
    return dict((tiff.micromanager_metadata or {}).get("Summary", {}))


def _offer_resolution(tiff: TiffFile, imagej: dict[str, Any], metadata: Metadata) -> None:
    page = tiff.pages.first
    x, y = page.resolution
    if (x, y) == (1, 1) or not (x > 0 and y > 0):
        return
    if "unit" in imagej:
        sizes_um = micrometres(1 / x, imagej["unit"]), micrometres(1 / y, imagej.get("yunit", imagej["unit"]))
        metadata.offer_pixel_size(sizes_um, "ImageJ's calibration")
    elif unit_um := _MICROMETRES_PER.get(RESUNIT(page.resolutionunit)):
        dpi = x * _MICROMETRES_PER[RESUNIT.INCH] / unit_um
        for_printing = page.resolutionunit == RESUNIT.INCH and dpi <= _MOST_PRINTING_DPI
        if not (for_printing or np.isclose(dpi, _PRINTING_DPI, rtol=0.005).any()):
            metadata.offer_pixel_size((unit_um / x, unit_um / y), "the TIFF's resolution tags")
