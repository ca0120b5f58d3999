"""Sample another channel along the tracks."""

import cv2
import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.progress import Progress
from vivotrack.core.video import Video

_SPOKES = np.exp(2j * np.pi * np.arange(12) / 12)
_BODY, _AROUND = np.outer((0.2, 0.45, 0.7), _SPOKES).ravel(), np.outer((1.8, 2.3), _SPOKES).ravel()  # in cell radii


def label_intensities(table: pd.DataFrame, channel: Video, radius_px: Array, progress: Progress) -> Array:
    """For each row, the mean over the cell's body less the median round it. NaN where the cell is hidden."""
    intensities, places = np.full(len(table), np.nan), table[["x", "y"]].to_numpy()
    offsets = np.concatenate([_BODY, _AROUND]).view(float).reshape(-1, 2) * radius_px
    rows_in = table.groupby(table.frame.where(table.visible)).indices
    for frame in channel.frames(grey=True):
        if (rows := rows_in.get(frame.number)) is not None:
            grid = (places[rows, None] + offsets).astype(np.float32)
            samples = cv2.remap(
                frame.pixels.astype(np.float32), grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
            )
            intensities[rows] = samples[:, : len(_BODY)].mean(axis=1) - np.median(samples[:, len(_BODY) :], axis=1)
        progress("Reading the label", frame.number + 1, len(channel))
    return intensities
