"""Dense optical flow between consecutive pictures, which tells each template where to start."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array

FLOW_STEP_PX = 4

_PATCH_STRIDE, _ITERATIONS = 5, 8


class Flow:
    """Dense inverse search, on pictures that have a pixel for each `FLOW_STEP_PX`."""

    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(0)
        self._search.setPatchStride(_PATCH_STRIDE)
        self._search.setGradientDescentIterations(_ITERATIONS)
        self._last: Array | None = None

    def step(self, picture: Array) -> Array:
        """The motion since the last picture, in units of the step."""
        last, self._last = self._last, picture
        if last is None:
            return no_flow(picture)
        return np.asarray(self._search.calc(last, picture, None))  # type: ignore[call-overload]


def no_flow(picture: Array) -> Array:
    return np.zeros((*picture.shape, 2), np.float32)
