"""What the user asked to have followed, points and outlines, and which of the network's points belong to each."""

from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.region import Region
from vivotrack.tissue.anchored.network import Network, Report
from vivotrack.tissue.anchored.outlines import Outline, OutlineState
from vivotrack.tissue.anchored.views import Lens, View

_POINT = -1  # the owner of what belongs to no outline


class Sighting(NamedTuple):
    """The points in pixels of one frame, in the order in which they were added, and the outlines by their ids."""

    positions: Array
    status: Array
    confidence: Array
    outlines: dict[int, OutlineState]


class Targets:
    """The live tracker and the tracker of whole videos both step this."""

    def __init__(self, lens: Lens) -> None:
        self.outlines: dict[int, Outline] = {}
        self._lens, self._network = lens, Network()
        self._owners = np.empty(0, int)
        self._view: View

    def advance(self, view: View) -> bool:
        """Move on to the next view, and say whether it follows a cut."""
        self._view = view
        return self._network.advance(view)

    def add_points(self, pixels: Array, on_tissue: bool = False) -> None:
        self._add(self._lens.to_view(pixels), _POINT, on_tissue)

    def add_outline(self, outline_id: int, region: Region) -> None:
        self.outlines[outline_id] = Outline(region, self._lens)
        self._add(self.outlines[outline_id].points, outline_id, on_tissue=True)

    def keep_points(self, kept: Array) -> None:
        rows = self._owners != _POINT
        rows[~rows] = kept
        self._keep(rows)

    def remove_outline(self, outline_id: int) -> None:
        del self.outlines[outline_id]
        self._keep(self._owners != outline_id)

    def sighting(self) -> Sighting:
        report = self._network.report(self._view)

        def part(owner: int) -> Report:
            return Report(*(column[self._owners == owner] for column in report)) if self.outlines else report

        points = part(_POINT)
        outlines = {outline_id: outline.follow(part(outline_id)) for outline_id, outline in self.outlines.items()}
        return Sighting(self._lens.to_frame(points.places), points.status, points.confidence, outlines)

    def _add(self, places: Array, owner: int, on_tissue: bool) -> None:
        self._network.add(self._view, places, on_tissue)
        self._owners = np.append(self._owners, np.full(len(places), owner))

    def _keep(self, rows: Array) -> None:
        self._network.keep(rows)
        self._owners = self._owners[rows]
