"""OME-TIFF, whose planes may be spread over files of which only one, or a companion, holds the metadata."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree
from tifffile import TiffFile

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError, UnsupportedFileError, blaming
from vivotrack.core.units import seconds
from vivotrack.video.source import check_plane_count
from vivotrack.video.stack import Position

COMPANION_ENDING = ".ome"


def set_of(path: Path) -> tuple[Path, str | None]:
    """The TIFF by which to open the set that a file belongs to, and the XML of its companion if it has one."""
    holder, root = _metadata(path)
    if root is None:
        return holder, None
    # tifffile would first make a list as long as the header claims.
    sizes = (prod(int(image.get(f"Size{axis}", 1)) for axis in "TZC") for image in root.iterfind(".//{*}Pixels"))
    runs = (int(run.get("PlaneCount", run.get("NumPlanes", 0))) for run in root.iterfind(".//{*}TiffData"))
    check_plane_count(max(sum(sizes), sum(runs)))
    if holder.suffix.lower() != COMPANION_ENDING:
        return holder, None
    if (first := root.find(".//{*}TiffData/{*}UUID[@FileName]")) is None:
        raise UnsupportedFileError(f"{holder.name} is OME-XML that names no TIFF files: save it as OME-TIFF")
    return _beside(holder, first.attrib["FileName"]), holder.read_text("utf-8-sig").strip()


def holder_of(path: Path) -> Path:
    """The file that holds the metadata of the set that this one belongs to."""
    return _metadata(path)[0] if COMPANION_ENDING in path.name.lower() else path


def repeats_another(path: Path) -> bool:
    """Whether a file is a companion or a later part, and so opens as the same video as the first of its set."""
    if COMPANION_ENDING not in path.name.lower():
        return False
    try:
        with blaming(path, "a video"):
            _, root = _metadata(path)
    except InputError:  # which is reported when it is opened
        return False
    images = () if root is None else root.iterfind("{*}Image")
    files = [[file.attrib["FileName"] for file in image.iterfind(".//{*}UUID[@FileName]")] for image in images]
    if path.suffix.lower() == COMPANION_ENDING:
        return any(files)
    return any(path.name in names for names in files) and not any(names[:1] == [path.name] for names in files)


def image_of(tiff: TiffFile, series: int) -> Element | None:
    """The `Pixels` element of a series."""
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels") if tiff.ome_metadata else []
    return images[series] if series < len(images) else None


def times_s(image: Element, positions: Sequence[Position]) -> Array:
    """When the plane at each position was exposed; NaN where that is not recorded."""
    known_s = {}
    for plane in image.iterfind("{*}Plane[@DeltaT]"):
        place = tuple(int(plane.get(f"The{axis}", 0)) for axis in "TZC")
        known_s[place] = float(plane.attrib["DeltaT"]) * (seconds(1, plane.get("DeltaTUnit", "s")) or np.nan)
    return np.array([known_s.get(tuple(position.get(axis, 0) for axis in "TZC"), np.nan) for position in positions])


def _metadata(path: Path) -> tuple[Path, Element | None]:
    """The file that holds the set's metadata, and that metadata."""
    if (root := _root(path)) is None or (pointer := root.find("{*}BinaryOnly")) is None:
        return path, root
    holder = _beside(path, pointer.attrib["MetadataFile"])
    return holder, _root(holder)


def _root(path: Path) -> Element | None:
    if path.suffix.lower() == COMPANION_ENDING:
        return ElementTree.parse(path).getroot()
    with TiffFile(path) as tiff:
        is_by_ome = tiff.is_ome and not tiff.is_mmstack  # Micro-Manager's own index finds its files
        return ElementTree.fromstring(tiff.ome_metadata) if is_by_ome else None


def _beside(path: Path, name: str) -> Path:
    if not (other := path.parent / Path(name).name).is_file():
        raise InputError(f"{path.name} is one file of a set, of which {name} is missing: put it back, under that name")
    return other
