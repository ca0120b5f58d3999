"""The default cell tracker, which explains each frame as a background plus a sum of cells."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from vivotrack.core.method import Method
from vivotrack.core.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video


class Residual(Method):
    """Find and follow every cell, each in what is left of the picture once the tissue and the other cells are gone."""

    name: ClassVar[str] = "residual"
    sentence: ClassVar[str] = (
        "by registering the frames on the tissue, subtracting the background, and fitting an adaptive template of "
        "each cell to what the other cells left unexplained"
    )

    cell_diameter_um: float = Field(7.0, gt=0, description="Diameter of a typical cell. Needs the pixel size.")
    cell_diameter_px: float | None = Field(
        None, ge=3, description="The same in pixels, which wins if given. With neither, it is estimated from the video."
    )

    def track(self, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress) -> Tracks:
        from vivotrack.cells.residual.run import track

        return track(self, video, seeds, region, progress)
