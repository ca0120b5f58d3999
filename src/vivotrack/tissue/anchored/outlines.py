"""Follow a drawn margin: points in and round it are tracked, and a mesh spreads their motion to its vertices."""

from typing import Any, NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.mesh import HIDDEN_WEIGHT, Mesh
from vivotrack.core.region import Region
from vivotrack.core.status import SEEN
from vivotrack.tissue.anchored.preprocessing import Preprocessor
from vivotrack.tissue.anchored.stepping import Report

_MOST_CELLS = 9  # along the longer side
_LEAST_CELL_PX = 12.0
_MOST_MARGIN_POINTS = 48
_LEAST_VARIANCE_PX2 = 0.2


class OutlineState(NamedTuple):
    """An outline's `(N, 2)` vertices in one frame, in the order given, and `(N,)` which of them are visible."""

    vertices: Array
    visible: Array


class Outline:
    """One margin, and the places in the image, `points`, that are to be tracked for it."""

    def __init__(self, region: Region, preprocessor: Preprocessor) -> None:
        self._preprocessor, self._vertices = preprocessor, preprocessor.to_working(np.array(region.corners))
        low, high = self._vertices.min(axis=0), self._vertices.max(axis=0)
        cell_px = max(_LEAST_CELL_PX, (high - low).max() / _MOST_CELLS)
        counts = np.ceil((high - low) / cell_px).astype(int) + 2
        grid = (low + high) / 2 + cell_px * (np.indices(counts.tolist()).reshape(2, -1).T - (counts - 1) / 2)
        margin = self._vertices[:: 1 + (len(self._vertices) - 1) // _MOST_MARGIN_POINTS]
        self.points = np.concatenate([margin, grid])
        self._nearest = np.linalg.norm(self._vertices[:, None] - self.points, axis=2).argmin(axis=1)
        self._mesh = Mesh(self.points, cell_px)

    def follow(self, report: Report) -> OutlineState:
        """The outline in pixels of the frame, given the report on its points."""
        seen = report.status == SEEN
        self._mesh.fit(report.places, np.where(seen, 1, HIDDEN_WEIGHT) / (_LEAST_VARIANCE_PX2 + report.variance_px2))
        return OutlineState(self.mapped(self._preprocessor.to_frame(self._vertices)), seen[self._nearest])

    def mapped(self, pixels: Array) -> Array:
        """Where `(N, 2)` pixels of the frame in which the outline was drawn now are."""
        return self._preprocessor.to_frame(self._mesh.mapped(self._preprocessor.to_working(pixels)))


def checked_outline(corners: Any, frame_size: tuple[int, int] | None) -> Region:
    """What the user gave as a region, which lies in the frame if the size of that is known."""
    region = corners if isinstance(corners, Region) else Region.polygon(corners)
    if frame_size is not None:
        FieldOfView(*frame_size, 1).check_inside(np.array(region.corners), "outline's corner")
    return region
