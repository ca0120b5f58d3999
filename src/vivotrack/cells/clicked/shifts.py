"""How far the tissue moves between one frame and the next."""

from collections.abc import Iterator

import cv2
import numpy as np

from vivotrack.core.video import Frame

Shift = tuple[float, float]
NO_SHIFT = (0.0, 0.0)

_WORKING_SIZE = (256, 192)
_LEAST_PEAK = 0.1  # of the phase correlation, which is 1 for a pure shift


def with_shifts(frames: Iterator[Frame]) -> Iterator[tuple[Frame, Shift]]:
    """Each grey frame with its shift from the one before, by phase correlation. Frames that do not match have none."""
    taper, before = cv2.createHanningWindow(_WORKING_SIZE, cv2.CV_32F), None
    for frame in frames:
        small = cv2.resize(frame.pixels.astype(np.float32), _WORKING_SIZE, interpolation=cv2.INTER_AREA)
        small = (small - small.mean()) * taper
        (x, y), peak = (NO_SHIFT, 0) if before is None else cv2.phaseCorrelate(before, small)
        scale_x, scale_y = np.divide(frame.pixels.shape[::-1], _WORKING_SIZE)
        yield frame, (x * scale_x, y * scale_y) if peak > _LEAST_PEAK else NO_SHIFT
        before = small
