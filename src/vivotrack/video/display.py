"""Bring pixels of any depth to 8 bits, for showing and for OpenCV."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.video import Video

_OUTLIER_SHARE = 1e-4  # of the pixels at each end: more than a camera's hot ones, fewer than one small cell's
_LEAST_OUTLIERS = 3  # one RGB pixel


def display_range(pixels: Array) -> tuple[float, float]:
    """The values to show as black and white: 0 and 255 for uint8, otherwise all but the most extreme few."""
    if pixels.dtype == np.uint8:
        return 0.0, 255.0
    values = pixels.ravel()
    outliers = min(max(int(values.size * _OUTLIER_SHARE), _LEAST_OUTLIERS), (values.size - 1) // 2)
    # NumPy finds one rank with vector instructions, but two at once without them.
    low, high = (float(np.partition(values, rank)[rank]) for rank in (outliers, values.size - 1 - outliers))
    return low, high if high > low else low + 1


def display_range_of(video: Video) -> tuple[float, float]:
    """The `display_range` that covers the first, the middle and the last frame, any of which may be blank."""
    first = video.frame(0).pixels
    if first.dtype == np.uint8:
        return display_range(first)
    later = (video.frame(number).pixels for number in (len(video) // 2, len(video) - 1))
    lows, highs = zip(*map(display_range, [first, *later]), strict=True)
    return min(lows), max(highs)


def to_uint8(pixels: Array, value_range: tuple[float, float]) -> Array:
    """Map a range from `display_range` onto 0 to 255. uint8 pixels are returned as they are."""
    if pixels.dtype == np.uint8:
        return pixels
    import cv2

    low, high = value_range
    gain = 255 / (high - low)
    return cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U)  # scales and saturates in one pass
