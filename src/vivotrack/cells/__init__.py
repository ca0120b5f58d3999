"""Follow leukocytes and other cells."""

from typing import TYPE_CHECKING, Any

from vivotrack.cells.methods import METHODS
from vivotrack.core.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from vivotrack.core.method import Method
    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video


def track_cells(
    video: Video,
    seeds: Any = None,
    method: str | Method | None = None,
    *,
    region: Region | None = None,
    progress: Progress = ignore_progress,
) -> Tracks:
    """Follow the clicked cells or, with no seeds, find and follow every cell.

    Parameters
    ----------
    video
        From `open_video`.
    seeds
        A table of `x, y` with optional `frame` and `track_id`, or rows of `(x, y[, frame])`.
    method
        A name that `vivotrack settings` lists, or a method with settings of your own. None is the default method.
    region
        Where to look for cells, instead of in the vessel that is found.
    progress
        Called as the work goes on; raise from it to cancel.
    """
    return METHODS.choose(method).run(video, seeds, region, progress)
