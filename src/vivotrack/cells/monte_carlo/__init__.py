"""A weighted sample of centres, in the style of Cui, Acton and Lin (2006)."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from vivotrack.cells.clicked import ClickedMethod, Follower

if TYPE_CHECKING:
    from vivotrack.cells.clicked.picture import Window
    from vivotrack.core.arrays import Array


class MonteCarlo(ClickedMethod):
    """Samples centres round a prediction, weighs them by their edges and grey levels, and takes the weighted mean."""

    name: ClassVar[str] = "monte-carlo"
    sentence: ClassVar[str] = (
        "by a weighted sample of centres in registered frames, in the style of Cui et al. (2006), each from one click"
    )
    registers_frames: ClassVar[bool] = True

    samples: int = Field(100, ge=1, le=100_000, description="Centres tried in each frame.")
    spread_radii: float = Field(
        0.25, gt=0, le=10, description="Sigma of the samples round the prediction, in cell radii."
    )
    edge_tolerance_radii: float = Field(
        0.08, gt=0, description="Sigma of the edges' distance from the circle, in cell radii."
    )
    grey_tolerance: float = Field(
        0.5, gt=0, description="Sigma of the grey levels' difference from the first frame's, over the cell's contrast."
    )
    random_seed: int = Field(0, ge=0, description="The same seed gives the same tracks.")

    def follower(self, outline: Array, window: Window) -> Follower:
        from vivotrack.cells.monte_carlo.follower import SampleFollower

        return SampleFollower(self, outline, window)
