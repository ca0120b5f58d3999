"""An active contour with constraints on shape and size, in the style of Ray, Acton and Ley (2002)."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from vivotrack.cells.clicked import ClickedMethod, Follower

if TYPE_CHECKING:
    from vivotrack.cells.clicked.picture import Window
    from vivotrack.core.arrays import Array


class Snake(ClickedMethod):
    """A contour drawn to edges by gradient vector flow and held near a circle, with a Kalman filter for occlusions."""

    name: ClassVar[str] = "snake"
    sentence: ClassVar[str] = (
        "by active contours with constraints on shape and size, in the style of Ray et al. (2002), each from one click"
    )

    shape_weight: float = Field(0.5, ge=0, le=10, description="The pull towards a circle.")
    size_weight: float = Field(0.5, ge=0, le=1, description="The pull of the mean radius towards the first frame's.")
    spacing_weight: float = Field(0.5, ge=0, le=10, description="The pull of the vertices towards even spacing.")
    rigidity: float = Field(0.5, ge=0, le=100, description="The contour's resistance to bending.")
    flow_smoothness: float = Field(0.005, gt=0, le=10, description="Mu: how far the pull of an edge spreads.")
    iterations: int = Field(40, ge=1, le=1000, description="Steps of the contour in each frame.")
    occluded_below: float = Field(
        0.2, ge=0, le=1, description="The share of its usual edge strength under which a cell is taken to be covered."
    )

    def follower(self, outline: Array, window: Window) -> Follower:
        from vivotrack.cells.snake.follower import SnakeFollower

        return SnakeFollower(self, outline, window)
