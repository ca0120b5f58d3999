"""What the user asked to have followed, points and outlines, and which of the stepper's points belong to each."""

from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.region import Region
from vivotrack.tissue.anchored.outlines import Outline, OutlineState
from vivotrack.tissue.anchored.preprocessing import Preprocessor, WorkingImage
from vivotrack.tissue.anchored.stepping import Report, Stepper

_POINT = -1  # the owner of what belongs to no outline


class Estimates(NamedTuple):
    """The points in pixels of one frame, in the order in which they were added, and the outlines by their ids."""

    positions: Array
    status: Array
    confidence: Array
    outlines: dict[int, OutlineState]


class Targets:
    """The live tracker and the tracker of whole videos both step this."""

    def __init__(self, preprocessor: Preprocessor) -> None:
        self.outlines: dict[int, Outline] = {}
        self._preprocessor, self._stepper = preprocessor, Stepper()
        self._owners = np.empty(0, int)
        self._image: WorkingImage

    def advance(self, image: WorkingImage) -> bool:
        """Move on to the next image, and say whether it follows a cut."""
        self._image = image
        return self._stepper.advance(image)

    def add_points(self, pixels: Array, on_tissue: bool = False) -> None:
        self._add(self._preprocessor.to_working(pixels), _POINT, on_tissue)

    def add_outline(self, outline_id: int, region: Region) -> None:
        self.outlines[outline_id] = Outline(region, self._preprocessor)
        self._add(self.outlines[outline_id].points, outline_id, on_tissue=True)

    def keep_points(self, kept: Array) -> None:
        rows = self._owners != _POINT
        rows[~rows] = kept
        self._keep(rows)

    def remove_outline(self, outline_id: int) -> None:
        del self.outlines[outline_id]
        self._keep(self._owners != outline_id)

    def estimates(self) -> Estimates:
        report = self._stepper.report(self._image)

        def part(owner: int) -> Report:
            return Report(*(column[self._owners == owner] for column in report)) if self.outlines else report

        points = part(_POINT)
        outlines = {outline_id: outline.follow(part(outline_id)) for outline_id, outline in self.outlines.items()}
        return Estimates(self._preprocessor.to_frame(points.places), points.status, points.confidence, outlines)

    def _add(self, places: Array, owner: int, on_tissue: bool) -> None:
        self._stepper.add(self._image, places, on_tissue)
        self._owners = np.append(self._owners, np.full(len(places), owner))

    def _keep(self, rows: Array) -> None:
        self._stepper.keep(rows)
        self._owners = self._owners[rows]
