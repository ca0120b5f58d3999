"""What the trackers of one clicked cell at a time share: the first outline, the loop over frames and visibility."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Protocol

from pydantic import Field

from vivotrack.core.method import Method

if TYPE_CHECKING:
    import pandas as pd

    from vivotrack.cells.clicked.picture import Picture, Window
    from vivotrack.core.arrays import Array
    from vivotrack.core.progress import Progress
    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video


class Follower(Protocol):
    """One cell's tracker. An outline is `(2, N)`: the x and then the y of its vertices, in order round the cell."""

    def follow(self, picture: Picture) -> tuple[Array, Window]:
        """The cell's outline in the next frame, and the window in which it was found."""


class ClickedMethod(Method):
    """A method that outlines each clicked cell by GICOV, and follows it with no regard to the others."""

    needs_seeds: ClassVar[bool] = True
    registers_frames: ClassVar[bool] = False

    radius_px: float | None = Field(
        None, ge=2, le=200, description="The cells' radius, roughly. If not given, it is found at each click."
    )
    vertices: int = Field(20, ge=8, le=200, description="Points on an outline.")
    smoothing_px: float = Field(1.5, gt=0, le=20, description="Sigma of the Gaussian that smooths each frame.")

    @abstractmethod
    def follower(self, outline: Array, window: Window) -> Follower:
        """A tracker for the cell that has this outline in this window of its first frame."""

    def track(self, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress) -> Tracks:
        from vivotrack.cells.clicked.loop import follow_clicks

        return follow_clicks(self, video, seeds, progress)
