"""An entry for SurgT (github.com/Cartucho/SurgT_benchmarking): import this `Tracker` in place of its sample one.

SurgT hands over rectified BGR frames, and boxes as (u, v, width, height).
"""

import numpy as np

from vivotrack import StereoTracker

Box = tuple[int, int, int, int]


class Tracker:
    def __init__(self, im1: np.ndarray, im2: np.ndarray, bbox1: Box, bbox2: Box) -> None:
        boxes = np.array([bbox1, bbox2], float)
        self._sizes, centres = boxes[:, 2:], boxes[:, :2] + boxes[:, 2:] / 2
        self._tracker = StereoTracker()
        self._tracker.add(centres[:1])
        first = self._tracker.step(im1[..., ::-1], im2[..., ::-1])
        # The given boxes say where the target is in each eye, so only the motion is taken from the tracker.
        self._offsets = centres - [first.positions[0], first.positions_right[0]]

    def tracker_update(self, im1: np.ndarray, im2: np.ndarray) -> tuple[Box | None, Box | None]:
        """The box in each eye, or None for an eye that does not see the target."""
        state = self._tracker.step(im1[..., ::-1], im2[..., ::-1])
        centres = np.array([state.positions[0], state.positions_right[0]]) + np.nan_to_num(self._offsets)
        boxes = np.column_stack([centres - self._sizes / 2, self._sizes])
        left, right = (
            tuple(box.round().astype(int).tolist()) if seen else None
            for box, seen in zip(boxes, (state.visible[0], state.visible_right[0]), strict=True)
        )
        return left, right
