"""Tissue in millimetres. Any method follows the points in the left eye, and the right eye gives them their depth."""

from typing import TYPE_CHECKING, Any, ClassVar

from vivotrack.core.progress import Progress, ignore_progress
from vivotrack.tissue.methods import METHODS

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    import pandas as pd

    from vivotrack.core.method import Method
    from vivotrack.core.region import Region
    from vivotrack.core.stereo import StereoCalibration
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video

_SENTENCE = (
    ". Disparity between the rectified eyes came from semi-global matching and the alignment of slanted tiles, "
    "through a quadric surface round each point, which a Kalman filter carried from frame to frame"
)


def track_stereo(
    left: Video,
    right: Video,
    calibration: StereoCalibration | str | Path | None = None,
    seeds: Any = None,
    method: str | Method | None = None,
    *,
    distance_mm: float | None = None,
    region: Region | None = None,
    progress: Progress = ignore_progress,
) -> Tracks:
    """Follow points as `track_tissue` does, and give them a place in the right eye and in space.

    The table gains `x_right, y_right, visible_right, disparity_px` and, with a calibration, `x_mm, y_mm, z_mm` and
    `z_sd_mm` in the frame of the left camera.

    Parameters
    ----------
    left, right
        From `open_video`, or from `split_eyes` for a file that holds both.
    calibration
        The cameras, or the path of their file. None for a pair that is already rectified.
    distance_mm
        Roughly how far the tissue is. It is asked for if nothing else shows which file is the left eye.
    seeds, method, region, progress
        As for `track_tissue`, in the left eye.
    """
    from vivotrack.formats.stereo import as_calibration
    from vivotrack.video.eyes import check_pair

    check_pair(left, right)
    tracker = in_stereo(METHODS.choose(method), lambda: (left, right), as_calibration(calibration), distance_mm)
    return tracker.run(left, seeds, region, progress)


def in_stereo(
    method: Method,
    open_eyes: Callable[[], tuple[Video, Video]],
    calibration: StereoCalibration | None,
    distance_mm: float | None,
) -> Method:
    """The same method, by name and settings, but one that adds depth to the tracks that it finds in the left eye."""

    class InStereo(type(method)):  # type: ignore[misc]
        sentence: ClassVar[str] = method.sentence + _SENTENCE

        def track(self, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress) -> Tracks:
            from vivotrack.tissue.stereo.passes import checked_fit, with_depth

            eyes = open_eyes()
            fit = checked_fit(*eyes, calibration, distance_mm)  # first, so that a refusal comes at once
            return with_depth(super().track(video, seeds, region, progress), *eyes, fit, progress)

    return InStereo(**dict(method))
