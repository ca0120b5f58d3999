"""Templates, backed by the motion of their neighbours: the default tracker of tissue."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from vivotrack.core.method import Method

if TYPE_CHECKING:
    import pandas as pd

    from vivotrack.core.progress import Progress
    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video


def _corners(outline: Any) -> Any:
    """A `Region` stands for its corners."""
    return getattr(outline, "corners", outline)


class Anchored(Method):
    """Match each point's first and recent appearance, and let the tissue round it carry it while it is covered."""

    name: ClassVar[str] = "anchored"
    sentence: ClassVar[str] = (
        "by affine alignment of log-contrast patches to their first and their recent appearance, "
        "combined with the motion of the surrounding tissue, which also carried points while they were hidden"
    )
    colour_sentence: ClassVar[str] = "instruments were found by a network trained on drawings, and were masked"

    grid_spacing_px: float | None = Field(
        None, ge=1, description="With no seeds, follow a grid of this spacing instead of well-textured points."
    )
    outlines: tuple[Annotated[tuple[tuple[float, float], ...], BeforeValidator(_corners)], ...] = Field(
        (), description="Margins to follow, each as its corners in the first frame."
    )
    masks: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] | None = Field(
        None, description="Masks of what covers the tissue, one for each frame, as a TIFF or a folder."
    )

    def track(self, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress) -> Tracks:
        from vivotrack.tissue.anchored.passes import track_video

        return track_video(video, seeds, region, self, progress)
