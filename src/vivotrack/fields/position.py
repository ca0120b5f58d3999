"""One position of the stage: which pictures show its field, and with what pose."""

from collections import deque
from functools import partial

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.clock import Clock
from vivotrack.core.field import LapseReason
from vivotrack.fields.cuts import are_as_full, have_same_spots, is_cut, spots_break, stays_put, texture_breaks
from vivotrack.fields.dropped import DroppedFrames
from vivotrack.fields.jolts import Jolts
from vivotrack.fields.pictures import Picture
from vivotrack.fields.registration import Registration

_BLURRED = 0.6  # of the usual contrast; a fainter picture that does not match is out of focus
_LEAP_PX = 1.0  # of a thumbnail, from one picture to the next
_FURTHEST_SHIFT = 0.25  # of the field; further on, it is another position even if a part still matches


class StagePosition:
    """Poses are 2x3 maps from the thumbnail of the position's first picture to that of another.

    At video rate tissue keeps its look, so a picture that does not match it shows something else. Over a time-lapse
    it may change past recognition and drift a long way, and only a sudden change is a move of the stage.

    Attributes
    ----------
    unmatched
        How many pictures were taken to show this field, but could not be aligned.
    """

    def __init__(self, follower: Registration | Jolts | None, clock: Clock, usual_contrast: float) -> None:
        self._follower, self._clock, self._usual_contrast = follower, clock, usual_contrast
        self._pose, self._is_away = np.eye(2, 3), False
        self._recent: deque[Picture] = deque(maxlen=2)
        self.unmatched, self._dropped = 0, DroppedFrames(clock)

    def follow(self, picture: Picture) -> Array | LapseReason:
        """The pose of the video's next picture, or why it does not show this field. The first always does."""
        if isinstance(self._follower, Registration):
            found = self._by_tissue(self._follower, picture)
        else:
            found = self._by_cells(self._follower, picture)
        if isinstance(found, str):
            self._is_away |= found == "moving"
            return found
        if not (self._recent and picture.thumbnail is self._recent[-1].thumbnail):  # a repeat shows no usual change
            self._recent.append(picture)
            if not isinstance(self._follower, Registration):
                self._dropped.remember(picture)
        self._pose, self._is_away = found, False
        return found

    def recognises(self, picture: Picture) -> bool:
        """Whether the stage, having left, is back here. If so, this picture is sure to be followed."""
        if isinstance(self._follower, Registration):
            is_back = self._fits(self._follower.follow(picture.thumbnail), picture)
        else:
            is_back = have_same_spots(self._thumbnails[-1], picture.thumbnail)
        if is_back:
            self._recent.clear()
        return is_back

    @property
    def _thumbnails(self) -> list[Array]:
        return [picture.thumbnail for picture in self._recent]

    def _by_tissue(self, registration: Registration, picture: Picture) -> Array | LapseReason:
        pose = registration.follow(picture.thumbnail)
        if self._fits(pose, picture) or not self._recent:
            return self._pose if pose is None else pose
        usual_contrast = self._usual_contrast if self._clock.is_known_video_rate else self._recent[-1].contrast
        if picture.contrast < _BLURRED * usual_contrast:
            return "blurred"
        # Cells may hide the few landmarks of a bare floor.
        has_changed = self._clock.is_known_video_rate and not stays_put(self._thumbnails[-1], picture.thumbnail)
        if pose is not None or has_changed or self._is_away or is_cut(self._thumbnails, picture.thumbnail):
            return "moving"
        self.unmatched += 1
        return self._pose

    def _by_cells(self, jolts: Jolts | None, picture: Picture) -> Array | LapseReason:
        """Over a bare field. After frames that were left out, cells that move may all be others."""
        were_frames_dropped = partial(self._dropped.explain, picture)
        if spots_break(self._thumbnails, picture.thumbnail):
            last = self._recent[-1]
            is_sudden = picture.number == last.number + 1 and are_as_full(last.thumbnail, picture.thumbnail)
            if self._is_away or (is_sudden and not were_frames_dropped()):
                return "moving"
        return self._pose if jolts is None else jolts.follow(picture.thumbnail, were_frames_dropped)

    def _fits(self, pose: Array | None, picture: Picture) -> bool:
        """Another vessel's walls may be aligned to this one's, but only by a leap."""
        if pose is None or self._is_far(pose, picture):
            return False
        leaps = self._is_away or np.abs(pose[:, 2] - self._pose[:, 2]).max() > _LEAP_PX
        return not (leaps and texture_breaks(self._thumbnails, picture.thumbnail))

    def _is_far(self, pose: Array, picture: Picture) -> bool:
        shift_px = pose[:, 2] if self._clock.is_video_rate else pose[:, 2] - self._pose[:, 2]
        return bool(np.abs(shift_px / picture.thumbnail.shape[::-1]).max() > _FURTHEST_SHIFT)
