"""Hold the tracks against the video: how much of what moves and looks like a cell has no track on it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from vivotrack.core.field import FieldOfView
from vivotrack.measures.recording import Recording
from vivotrack.measures.sightings import Sightings

_EXPLAINED_DIAMETERS = 0.8
_LEAST_SIGHTINGS = 3  # a shorter track gives no measure of its cell
_STRAYS = 5  # cells' worth of contrast that is taken as explained, so that a few strays alone withhold nothing


class Unexplained(NamedTuple):
    """The share by contrast, or the reason why it is unknown."""

    percent: float = np.nan
    reason: str | None = None


def unexplained(field: FieldOfView | None, cells: Sightings, recording: Recording, diameter: float) -> Unexplained:
    """In a field of one stage position and at most one vessel. The cells' diameter is in the recording's unit."""
    if field is None or field.spot_checks is None:
        return Unexplained(reason="the video is checked only where all its cells were looked for and some may roll")
    frames, pixels, contrasts = field.spot_checks[:, 0], field.spot_checks[:, 1:3], field.spot_checks[:, 3]
    is_here = field.observed()[frames.astype(int)] & (field.region is None or field.region.contains(pixels))
    if field.vessel is not None:
        is_here &= field.vessel.depth_px(pixels, frames) > 0
    if not is_here.any():
        return Unexplained(0.0)
    rows = cells.take(np.isin(cells.frame, frames) & (cells.per_row(cells.counts) >= _LEAST_SIGHTINGS))
    places = recording.positions(pixels[is_here])
    tree = KDTree(np.column_stack([rows.position.real, rows.position.imag, rows.frame * diameter]))
    distances = tree.query(np.column_stack([places.real, places.imag, frames[is_here] * diameter]))[0]
    missed = contrasts[is_here][distances > _EXPLAINED_DIAMETERS * diameter].sum()
    return Unexplained(float(100 * missed / (contrasts[is_here].sum() + _STRAYS * np.quantile(contrasts, 0.75))))
