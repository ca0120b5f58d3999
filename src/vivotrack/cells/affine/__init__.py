"""The affine transformation invariance tracker of Cui, Ray, Acton and Lin (2008)."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from vivotrack.cells.clicked import ClickedMethod, Follower

if TYPE_CHECKING:
    from vivotrack.cells.clicked.picture import Window
    from vivotrack.core.arrays import Array


class Affine(ClickedMethod):
    """A particle filter over outlines, which favours changes of shape that are affine. The defaults are the paper's.

    References
    ----------
    Cui J, Ray N, Acton ST, Lin Z. An affine transformation invariance approach to cell tracking.
    Computerized Medical Imaging and Graphics 32 (2008) 554-565.
    """

    name: ClassVar[str] = "affine"
    sentence: ClassVar[str] = (
        "by a particle filter over their outlines that is invariant to affine changes of shape (Cui et al. 2008), "
        "each from one click"
    )

    particles: int = Field(100, ge=1, le=100_000, description="M: outlines tried in each frame.")
    affine_weight: float = Field(1.0, ge=0, le=1e6, description="Lambda: how firmly a change of shape must be affine.")
    edge_weight: float = Field(0.25, gt=0, description="Gamma: how closely edges must match the first frame's.")
    shape_sigma_px: float = Field(1.0, gt=0, le=100, description="Sigma: a vertex's own step in one frame.")
    step_x_px: float = Field(2.0, ge=0, le=1000, description="Sigma x: the cell's step across the image in one frame.")
    step_y_px: float = Field(2.0, ge=0, le=1000, description="Sigma y: the cell's step down the image in one frame.")
    random_seed: int = Field(0, ge=0, description="The same seed gives the same tracks.")

    def follower(self, outline: Array, window: Window) -> Follower:
        from vivotrack.cells.affine.particles import ParticleFilter

        return ParticleFilter(self, outline, window)
