"""Where each program that writes TIFF puts the scale, the nominal interval and the channels' names."""

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from tifffile import RESUNIT, TiffFile

from vivotrack.core.units import micrometres, seconds
from vivotrack.video.readers.tiff.scanimage import Acquisition
from vivotrack.video.source import Metadata

_INCH_UM, _CENTIMETRE_UM = 25_400, 1e4
_MICROMETRES_PER = {
    RESUNIT.INCH: _INCH_UM,
    RESUNIT.CENTIMETER: _CENTIMETRE_UM,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1,
}
_PRINTING_DPI = (72, 96, 144, 150, 180, 300, 600)  # what picture editors fill in, in any unit
_MOST_PRINTING_DPI = 1200


def describe(tiff: TiffFile, image: Element | None, metadata: Metadata) -> None:
    """Fill in the scale and the nominal interval, from the most specific place that has each."""
    if imagej := tiff.imagej_metadata or {}:
        metadata.format = "ImageJ TIFF"
    if image is not None:
        _describe_ome(image, metadata)
    if tags := tiff.pages.first.tags.valueof("MicroManagerMetadata"):
        metadata.format = "Micro-Manager TIFF"
        size_um = micrometres(tags.get("PixelSizeUm"), "um")
        metadata.offer_pixel_size((size_um, size_um), "Micro-Manager's metadata")
        metadata.offer_interval(seconds(_summary(tiff).get("Interval_ms"), "ms"), "Micro-Manager's nominal interval")
    if lsm := tiff.lsm_metadata:
        metadata.format = "Zeiss LSM"
        sizes_um = (micrometres(lsm[f"VoxelSize{axis}"], "m") for axis in "XY")
        metadata.offer_pixel_size(sizes_um, "the LSM metadata")
        if lsm["DimensionTime"] > 1:
            metadata.offer_interval(seconds(lsm.get("TimeIntervall"), "s"), "the nominal interval in the LSM metadata")
    if is_metamorph := tiff.is_stk or tiff.is_metaseries:
        _describe_metamorph(tiff, metadata)
    if acquisition := Acquisition(tiff.pages.first):
        acquisition.describe(metadata)
    # ImageJ's "fps" is only the speed of playback.
    metadata.offer_interval(seconds(imagej.get("finterval"), imagej.get("tunit", "s")), "ImageJ's frame interval")
    if not (tags or is_metamorph):  # these fill the resolution tags even with no calibration
        _offer_resolution(tiff, imagej, metadata)


def channel_names(tiff: TiffFile, image: Element | None) -> list[str]:
    if image is not None:
        return [channel.get("Name") or channel.get("Fluor") or "" for channel in image.findall("{*}Channel")]
    if lsm := tiff.lsm_metadata:  # named in any case, or a spectral scan would be taken for frames
        names = (lsm.get("ChannelColors") or {}).get("ColorNames")
        return list(names or (f"Ch{number + 1}" for number in range(lsm["DimensionChannels"])))
    return list(_summary(tiff).get("ChNames", []))


def _summary(tiff: TiffFile) -> dict[str, Any]:
    return dict((tiff.micromanager_metadata or {}).get("Summary", {}))


def _describe_ome(image: Element, metadata: Metadata) -> None:
    metadata.format = "OME-TIFF"
    x_um, y_um = (micrometres(image.get(f"PhysicalSize{a}"), image.get(f"PhysicalSize{a}Unit", "um")) for a in "XY")
    if x_um and not _is_usual_dpi(x_um):  # converters carry those over
        metadata.offer_pixel_size((x_um, y_um), "the OME metadata")
    interval_s = seconds(image.get("TimeIncrement"), image.get("TimeIncrementUnit", "s"))
    metadata.offer_interval(interval_s, "the nominal interval in the OME metadata")


def _describe_metamorph(tiff: TiffFile, metadata: Metadata) -> None:
    if plane := (tiff.metaseries_metadata or {}).get("PlaneInfo"):
        is_on, unit, *sides = (plane.get(f"spatial-calibration-{key}") for key in ("state", "units", "x", "y"))
    else:
        keys = "SpatialCalibration", "CalibrationUnits", "XCalibration", "YCalibration"
        is_on, unit, *sides = map((tiff.stk_metadata or {}).get, keys)
    metadata.format = "MetaMorph TIFF"
    if is_on:
        metadata.offer_pixel_size((micrometres(side, unit) for side in sides), "MetaMorph's calibration")


def _offer_resolution(tiff: TiffFile, imagej: dict[str, Any], metadata: Metadata) -> None:
    page = tiff.pages.first
    x, y = page.resolution
    if "unit" in imagej:
        source, names = "ImageJ's calibration", (imagej["unit"], imagej.get("yunit", imagej["unit"]))
        x_unit_um, y_unit_um = (_INCH_UM if name == "inch" else micrometres(1, name) for name in names)
        if page.resolutionunit == RESUNIT.CENTIMETER and x_unit_um == 1:  # ImageJ reads these tags as centimetres
            x_unit_um = y_unit_um = _CENTIMETRE_UM
    else:
        source = "the TIFF's resolution tags"
        x_unit_um = y_unit_um = None if (x, y) == (1, 1) else _MICROMETRES_PER.get(RESUNIT(page.resolutionunit))
    if not (x_unit_um and y_unit_um and x > 0 and y > 0):
        return
    size_um = x_unit_um / x
    is_for_printing = _is_usual_dpi(size_um) or (x_unit_um == _INCH_UM and x <= _MOST_PRINTING_DPI)
    # Bio-Formats writes 1 um into the tags of an image whose OME metadata has no scale.
    is_filler = size_um == _CENTIMETRE_UM or (size_um == 1 and tiff.is_ome and not imagej)
    if not (is_for_printing or is_filler):
        metadata.offer_pixel_size((size_um, y_unit_um / y), source)


def _is_usual_dpi(size_um: float) -> bool:
    return bool(np.isclose(_INCH_UM / size_um, _PRINTING_DPI, rtol=0.005).any())
