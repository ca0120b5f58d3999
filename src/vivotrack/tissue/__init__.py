"""Follow points on deforming tissue."""

from typing import TYPE_CHECKING, Any

from vivotrack.core.progress import Progress, ignore_progress
from vivotrack.tissue.methods import METHODS

if TYPE_CHECKING:
    from vivotrack.core.method import Method
    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video


def track_tissue(
    video: Video,
    seeds: Any = None,
    method: str | Method | None = None,
    *,
    region: Region | None = None,
    progress: Progress = ignore_progress,
    single: bool = False,
) -> Tracks:
    """Follow the given points on the tissue or, with no seeds, choose good ones.

    Parameters
    ----------
    video
        From `open_video`.
    seeds
        A table of `x, y` with optional `frame` and `track_id`, or rows of `(x, y[, frame])`.
    method
        A name that `vivotrack settings` lists, or a method with settings of your own. None is the default method.
    region
        Where to choose points, when there are no seeds.
    progress
        Called as the work goes on; raise from it to cancel.
    single
        Track the video as one picture even if it looks like two eyes, which are otherwise left to `track_stereo`.
    """
    from vivotrack.video.eyes import refuse_if_stereo

    if not single and hasattr(video, "frame"):  # `run` says what is wrong with anything else
        refuse_if_stereo(video, "pass it through split_eyes to track_stereo (or give single=True if it is one picture)")
    return METHODS.choose(method).run(video, seeds, region, progress)
