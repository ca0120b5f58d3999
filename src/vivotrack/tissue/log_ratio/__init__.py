"""The distance-weighted log-ratio matcher of Karim, Mustafa and Zulkifley, and the matchers it was compared with."""

from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, model_validator

from vivotrack.core.method import Method

if TYPE_CHECKING:
    import pandas as pd

    from vivotrack.core.progress import Progress
    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video


class LogRatio(Method):
    """Matches STAR keypoints from frame to frame by a t-test on log-ratios of grey levels, weighted by distance.

    References
    ----------
    Karim RA, Mustafa MM, Zulkifley MA. Tracking of tissue movement using distance-weighted log ratio similarity
    matching algorithm.
    """

    name: ClassVar[str] = "log-ratio"
    sentence: ClassVar[str] = (
        "by matching STAR keypoints on descriptors made of log-ratios of grey levels (Karim, Mustafa and Zulkifley)"
    )

    matching: Literal["t-test", "thres", "dr", "nnt", "nndr"] = Field(
        "t-test", description="The paper's hypothesis test, or one of its four Euclidean baselines."
    )
    distance_rule: Literal["none", "thd", "dw"] = Field(
        "dw", description="How the t-test treats a far candidate: as any other, cut off (thd) or weighted down (dw)."
    )
    normality: Literal["lilliefors", "jarque-bera", "both", "either"] = Field(
        "either", description="The tests of normality that a candidate must pass before the t-test."
    )
    cutoff_px: float = Field(4.5, ge=0, description="CF: candidates this near have full weight.")
    reach_px: float = Field(20.0, gt=0, description="Td: candidates farther than this have no weight.")
    candidates: int = Field(10, ge=2, le=100, description="The nearest keypoints that are considered.")
    near_px: float = Field(10.0, ge=0, description="Radius of region A, in which the normality tests are lenient.")
    near_level: float = Field(0.01, ge=0, le=0.1, description="Significance level of the normality tests in region A.")
    far_level: float = Field(0.05, ge=0, le=0.1, description="Significance level of the normality tests beyond it.")
    match_threshold: float = Field(0.6, gt=0, le=2, description="Tau: the baselines' limit on a distance or a ratio.")
    renew: bool = Field(False, description="Whether a point takes on the descriptor of the keypoint that it matched.")
    pairs: int = Field(64, ge=8, le=100, description="Pairs of pixels in a descriptor.")
    spread_px: float = Field(6.0, ge=1, le=100, description="Sigma of the pixels' places round the keypoint.")
    smoothing_px: float = Field(2.0, gt=0, le=20, description="Sigma of the Gaussian applied before describing.")
    star_threshold: float = Field(10.0, gt=0, description="The least STAR response, in grey levels out of 255.")
    star_size_px: int = Field(16, ge=6, le=128, description="Half-width of the largest STAR filter.")
    points: int = Field(
        300, ge=1, le=20_000, description="How many of the strongest keypoints to follow, given no seeds."
    )

    @model_validator(mode="after")
    def _weights_fall(self) -> Self:
        if self.cutoff_px >= self.reach_px:
            raise ValueError("cutoff_px must be less than reach_px")
        return self

    def track(self, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress) -> Tracks:
        from vivotrack.tissue.log_ratio.tracker import follow_points

        return follow_points(self, video, seeds, region, progress)
