"""Clicked things of any appearance, carried along by their texture."""

from typing import TYPE_CHECKING, ClassVar

from vivotrack.cells.settings import SizedMethod

if TYPE_CHECKING:
    import pandas as pd

    from vivotrack.core.progress import Progress
    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video


class OpticalFlow(SizedMethod):
    """Follow clicked cells that the detector does not know for cells, each from its own frame on."""

    name: ClassVar[str] = "optical-flow"
    sentence: ClassVar[str] = (
        "by pyramidal Lucas-Kanade optical flow with a pull toward the middle of each cell, each from one click"
    )
    needs_seeds: ClassVar[bool] = True

    def track(self, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress) -> Tracks:
        from vivotrack.cells.pipeline import track

        return track(self, video, seeds, region, progress)
