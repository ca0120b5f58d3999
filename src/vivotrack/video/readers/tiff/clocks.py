"""The time at which each plane was exposed, in TIFFs whose programs record it."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np
from tifffile import TiffFile, TiffPage

from vivotrack.core.arrays import Array
from vivotrack.video.source import Metadata

_METAMORPH = "MetaMorph's plane times"
_DAY_S, _JULIAN_DAY_OF_2000 = 86_400, 2_451_545


class PageClock(NamedTuple):
    """A program that stamps each page: its name for the user, and how to get seconds from any origin."""

    source: str
    read: Callable[[TiffPage], float | None]

    def offer_times(self, places: Iterable[tuple[str, int]], metadata: Metadata) -> None:
        """Take the times of the pages whose pixels lie at these offsets in these files."""
        places = list(places)
        stamps_s: dict[tuple[str, int], float | None] = {}
        for path in {path for path, _ in places}:
            with TiffFile(path, is_scanimage=False) as tiff:
                stamps_s |= {(path, page.dataoffsets[0]): self.read(page.aspage()) for page in tiff.pages}
        metadata.times_s = np.array([stamps_s.get(place) for place in places], float)
        metadata.times_source = self.source


def page_clock(tiff: TiffFile) -> PageClock | None:
    return next((clock for clock in _CLOCKS if clock.read(tiff.pages.first) is not None), None)


def listed_times_s(tiff: TiffFile) -> tuple[Array, str] | None:
    """The times along the time axis and their source, in files whose header lists them."""
    if lsm := tiff.lsm_metadata:
        stamps_s = np.asarray(lsm.get("TimeStamps", ()), float)
        return (stamps_s, "the LSM's time stamps") if len(stamps_s) == lsm["DimensionTime"] > 1 else None
    stamps_s = _stk_times_s(tiff.pages.first)
    return (stamps_s, _METAMORPH) if len(stamps_s) > 1 else None


def _micro_manager_s(page: TiffPage) -> float | None:
    elapsed_ms = page.tags.valueof("MicroManagerMetadata", {}).get("ElapsedTime-ms")
    return None if elapsed_ms is None else float(elapsed_ms) / 1000


def _scanimage_s(page: TiffPage) -> float | None:
    stamp = re.search(r"frameTimestamps_sec = +([\d.]+)", page.description)
    return float(stamp[1]) if stamp else None


def _metamorph_s(page: TiffPage) -> float | None:
    if stamp := re.search(r'id="acquisition-time-local"[^>]*value="(\d{8} [\d:.]+)"', page.description):
        return (datetime.fromisoformat(stamp[1]) - datetime(2000, 1, 1)).total_seconds()
    stamps_s = _stk_times_s(page)
    return float(stamps_s[0]) if len(stamps_s) == 1 else None


def _stk_times_s(page: TiffPage) -> Array:
    if (planes := page.tags.valueof("UIC2tag")) is None:
        return np.empty(0)
    days = planes["DateCreated"].astype(float) - _JULIAN_DAY_OF_2000
    return np.asarray(days * _DAY_S + planes["TimeCreated"] / 1000)


_CLOCKS = (
    PageClock("Micro-Manager's elapsed times", _micro_manager_s),
    PageClock("ScanImage's time stamps", _scanimage_s),
    PageClock(_METAMORPH, _metamorph_s),
)
