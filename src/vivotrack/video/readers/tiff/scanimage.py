"""ScanImage, which writes channels and Z planes as one run of pages and says only in its settings how they repeat."""

import re
from typing import Any

import numpy as np
from tifffile import TiffPage, TiffPageSeries, matlabstr2py

from vivotrack.core.errors import UnsupportedFileError
from vivotrack.core.units import micrometres
from vivotrack.video.source import Metadata

_SETTING = re.compile(r"(?:^|(?<=\r))(?:state\.acq|(?:scanimage\.)?SI\d?)\.([\w.]+) ?= ?([^\r\n]*)", re.MULTILINE)
_UNCALIBRATED_UM_PER_DEGREE = 15  # ScanImage's objective until someone measures their own


class Acquisition:
    """The settings on a file's first page, under the names of versions 3, 4 and later. False for other files."""

    def __init__(self, page: TiffPage) -> None:
        self._page, self._settings = page, dict(_SETTING.findall(f"{page.description}\n{page.software}"))
        saved = self._value("hChannels.channelSave", "channelsSave")
        self.channels = int(self._value("numberOfChannelsSave") or np.size(saved))
        self.averaged = int(self._value("hScan2D.logAverageFactor", "acqNumAveragedFrames", "numAvgFramesSave") or 1)
        planes = self._value("hStackManager.actualNumSlices", "hStackManager.numSlices", "stackNumSlices")
        is_stack = self._value("hStackManager.enable") is not False
        self.planes = int(planes or self._value("numberOfZSlices") or 1) if is_stack else 1

    def __bool__(self) -> bool:
        return bool(self._settings)

    def arranged(self, series: TiffPageSeries) -> TiffPageSeries:
        """The whole volumes among the pages, without the frames that were scanned as the focus flew back."""
        per_volume = self._frames_per_volume() * self.channels
        pages = list(series)
        count = len(pages) // per_volume
        if not count:
            raise ValueError("it ends within its first frame or Z stack")
        kept = [pages[t * per_volume + index] for t in range(count) for index in range(self.planes * self.channels)]
        shape = (count, self.planes, self.channels, *self._page.shape)
        return TiffPageSeries(kept, shape, series.dtype, f"TZC{self._page.axes}", kind=series.kind)

    def describe(self, metadata: Metadata) -> None:
        metadata.format = "ScanImage TIFF"
        if self.planes == 1 and (rate := self._value("hRoiManager.scanFrameRate", "scanFrameRate", "frameRate")):
            metadata.offer_interval(self.averaged / rate, "ScanImage's frame rate")
        corners_um = self._value("hRoiManager.imagingFovUm")
        is_calibrated = self._value("objectiveResolution") not in (None, _UNCALIBRATED_UM_PER_DEGREE)
        if is_calibrated and np.shape(corners_um) == (4, 2) and not self._value("hRoiManager.mroiEnable"):
            sides_um = np.linalg.norm(np.diff(corners_um[:3], axis=0), axis=1) / self._page.shape[::-1]
            metadata.offer_pixel_size((micrometres(side, "um") for side in sides_um), "ScanImage's field of view")

    def _frames_per_volume(self) -> int:
        if self.planes == 1:
            return 1
        repeats = self._value("hStackManager.framesPerSlice", "acqNumFrames", "numberOfFrames") or 1
        is_fast = self._value("hFastZ.enable", "fastZEnable")
        if repeats > self.averaged and not self._value("averaging"):
            raise UnsupportedFileError(
                f"{self._page.parent.filename} is a ScanImage Z stack with {repeats} frames at each plane, "
                "which vivotrack does not read: save one plane's frames by themselves"
            )
        flyback = self._value("hFastZ.numDiscardFlybackFrames", "fastZNumDiscardFrames") if is_fast else 0
        return int(self._value("hStackManager.numFramesPerVolumeWithFlyback") or self.planes + (flyback or 0))

    def _value(self, *names: str) -> Any:
        return next((matlabstr2py(self._settings[name]) for name in names if name in self._settings), None)
