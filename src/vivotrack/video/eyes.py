"""The two eyes of a stereo video: as two files, or as the halves of one."""

from collections.abc import Iterator
from typing import Any, get_args

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.stereo import Layout
from vivotrack.core.video import Frame, Video
from vivotrack.video.clip import Clip
from vivotrack.video.matches import PATCH_PX, find_matches

LAYOUTS: tuple[Layout, ...] = get_args(Layout)
_GLANCE_SIDE_PX, _GLANCE_PATCHES = 128, 6  # each way
_SAME_ROW_PX = 2.0
_BLANK_SD_GREY = 8
_OPTIONS_FOR_STEREO = (
    "give --layout {layout}, with --calibration FILE for millimetres (or --layout single if it is one picture)"
)


class Eye(Clip):
    """One half of a clip that holds both eyes. Its pixels count from its own corner."""

    def __init__(self, both: Clip, layout: Layout, is_right: bool) -> None:
        vars(self).update(vars(both))
        self._both, self._layout, self._is_right = both, layout, is_right
        self.width //= 1 + (layout == "side-by-side")
        self.height //= 1 + (layout == "stacked")

    def __reduce__(self) -> tuple[Any, ...]:
        return Eye, (self._both, self._layout, self._is_right)

    def frames(self, start: int = 0, stop: int | None = None, step: int = 1, *, grey: bool = False) -> Iterator[Frame]:
        for frame in self._both.frames(start, stop, step, grey=grey):
            yield frame._replace(pixels=np.ascontiguousarray(halves(frame.pixels, self._layout)[self._is_right]))

    def other_channel(self, channel: int | str) -> Eye:
        return Eye(self._both.other_channel(channel), self._layout, self._is_right)


def split_eyes(video: Clip, layout: str | None = None) -> tuple[Eye, Eye]:
    """The left and the right eye of a video that holds both, the left one on the left or on top.

    Parameters
    ----------
    layout
        "side-by-side" or "stacked". By default it is recognised from the picture.
    """
    if not isinstance(video, Clip):
        raise InputError(f"a {type(video).__name__} is not a video: pass it through vivotrack.open_video first")
    if layout not in (None, *LAYOUTS):
        raise InputError(f"the layout cannot be {layout}: choose from {', '.join(LAYOUTS)}")
    if (found := layout or recognised_layout(video)) is None:
        raise InputError(
            f"no second eye is to be seen in {video.name}: give --right VIDEO, or --layout side-by-side or stacked"
        )
    return Eye(video, found, False), Eye(video, found, True)


def halves(pixels: Array, layout: Layout) -> tuple[Array, Array]:
    """Views of the two eyes in one frame. An odd last row or column belongs to neither."""
    height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
    if layout == "stacked":
        return pixels[:height], pixels[height : 2 * height]
    return pixels[:, :width], pixels[:, width : 2 * width]


def refuse_if_stereo(video: Video, remedy: str = _OPTIONS_FOR_STEREO) -> None:
    """Tracked as one picture, a stereo file would give the gap between the eyes as a part of the tissue."""
    if not isinstance(video, Eye) and (layout := recognised_layout(video)):
        raise InputError(f"{video.name} holds two eyes, {layout}: {remedy.format(layout=layout)}")


def recognised_layout(video: Video) -> Layout | None:
    """How the video holds two views of one scene, if it does. The middle frame stands in for a blank first one."""
    if min(video.width, video.height) < 2 * PATCH_PX:
        return None
    pixels = video.frame(0, grey=True).pixels
    if pixels.dtype == np.uint8 and cv2.meanStdDev(pixels)[1].item() < _BLANK_SD_GREY:
        pixels = video.frame(len(video) // 2, grey=True).pixels
    for layout in LAYOUTS:
        matches = find_matches(*halves(pixels, layout), _GLANCE_SIDE_PX, _GLANCE_PATCHES)
        rows_px = (matches.right - matches.left)[:, 1] / matches.step_px
        if matches.are_enough and np.median(np.abs(rows_px - np.median(rows_px))) < _SAME_ROW_PX:
            return layout
    return None


def check_pair(left: Video, right: Video) -> None:
    """Refuse two videos that cannot be the eyes of one recording."""
    if not all(hasattr(eye, "frames") for eye in (left, right)):
        raise InputError("each eye must be a video: pass it through vivotrack.open_video first")
    if (left.width, left.height) != (right.width, right.height):
        raise InputError(
            f"the left eye is {left.width}x{left.height} px and the right {right.width}x{right.height}: "
            "give the two videos of one recording"
        )
    if len(left) != len(right):
        raise InputError(
            f"the left eye has {len(left)} frames and the right {len(right)}: give the two videos of one recording "
            f"or, if they start together, --frames :{min(left.first_frame + len(left), right.first_frame + len(right))}"
        )


def paired_frames(left: Video, right: Video) -> Iterator[tuple[Array, Array]]:
    """The pixels of both eyes, frame by frame. A file that holds both is decoded once."""
    if isinstance(left, Eye) and isinstance(right, Eye) and left._both is right._both:
        for frame in left._both.frames():
            eyes = [np.ascontiguousarray(eye) for eye in halves(frame.pixels, left._layout)]
            yield eyes[left._is_right], eyes[right._is_right]
    else:
        yield from ((one.pixels, other.pixels) for one, other in zip(left.frames(), right.frames(), strict=True))
