"""Detections from another program's label images, as Cellpose, StarDist and ilastik write them."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.video import Video
from vivotrack.video.masks import MaskStack

_CERTAIN_LOG_ODDS = 20.0
_SIZED_FRAMES = 5
_SCATTERED = 4.0  # a label whose spread is this many times a disc's of its area is a class of cells, not a cell


class Masks:
    """One label image for each frame of the video, or of the file that it is a stretch of."""

    def __init__(self, path: Path, video: Video) -> None:
        self._labels, self._count = MaskStack(path, video), len(video)

    def cells(self, frame: int) -> Array:
        """The frame's detections, in its pixels."""
        labels = self._read(frame)
        rows, columns = np.nonzero(labels)
        areas, x, y, spreads = _moments(labels[rows, columns], columns, rows)
        if len(areas) == 1 or (spreads > _SCATTERED * areas / (2 * np.pi)).mean() > 0.5:
            areas, x, y, _ = _moments(_separated(labels)[rows, columns], columns, rows)
        found = [x, y, np.sqrt(areas / np.pi), np.full(len(x), _CERTAIN_LOG_ODDS), np.zeros(len(x))]
        return np.column_stack(found).astype(np.float32)

    def diameter_px(self) -> float | None:
        frames = np.unique(np.linspace(0, self._count - 1, _SIZED_FRAMES).astype(int))
        radii = np.concatenate([self.cells(frame)[:, 2] for frame in frames.tolist()])
        return max(2 * float(np.median(radii)), 3) if len(radii) else None

    def _read(self, frame: int) -> Array:
        """With 0 for the background."""
        labels = self._labels.picture(frame)
        if labels.ndim == 3 or (labels.dtype.kind == "f" and (labels % 1).any()):
            raise InputError(
                f"{self._labels.name} holds colours or probabilities, not labels: "
                "export images in which each cell has a whole number"
            )
        if labels.min() == 0:
            return labels
        values, counts = np.unique(labels, return_counts=True)  # ilastik numbers the background like any other class
        return np.where(labels == values[counts.argmax()], 0, labels)


def _moments(labels: Array, x: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """Each label's area, centroid, and mean squared distance from that."""
    _, cell, areas = np.unique(labels, return_inverse=True, return_counts=True)
    mean_x, mean_y, squares = (np.bincount(cell, values) / areas for values in (x, y, x * x + y * y))
    return areas, mean_x, mean_y, squares - mean_x**2 - mean_y**2


def _separated(labels: Array) -> Array:
    """With a label of its own for each connected part of each label."""
    parts = ndimage.label(labels > 0, np.ones((3, 3)))[0]
    return np.asarray(parts * (labels.max() + 1.0) + labels)
