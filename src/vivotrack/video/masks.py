"""Another program's masks, one for each frame of a video."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError, InputWarning
from vivotrack.core.video import Video
from vivotrack.video import open_video


class MaskStack:
    """One picture for each frame of the video, or of the file that it is a stretch of."""

    def __init__(self, path: Path, video: Video) -> None:
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # on a calibration that is not used
            self._masks = open_video(path)
        self.name = self._masks.name
        self._first = 0 if len(self._masks) == len(video) else video.first_frame
        if (self._masks.width, self._masks.height) != (video.width, video.height):
            raise InputError(
                f"the masks in {path.name} are {self._masks.width}x{self._masks.height} px, but {video.name} is "
                f"{video.width}x{video.height}: export them at the video's own size"
            )
        if len(self._masks) not in (len(video), video.stored_count):
            raise InputError(
                f"{path.name} holds {len(self._masks)} masks, but {video.name} has {len(video)} frames: "
                "give one for each frame, and nothing else"
            )

    def picture(self, frame: int) -> Array:
        return self._masks.frame(self._first + frame).pixels

    def pictures(self, start: int, stop: int) -> Iterator[Array]:
        return (frame.pixels for frame in self._masks.frames(self._first + start, self._first + stop))
