"""Learn from the user's examples which cells are wanted."""

import numpy as np
import pandas as pd

from vivotrack.cells.detect.appearance import describe, matched
from vivotrack.cells.detect.frames import by_network
from vivotrack.cells.detect.network import RADIUS_PX, judge_at
from vivotrack.cells.detect.selection import fit_weights, likeness, track_means
from vivotrack.core.affine import mapped
from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.progress import Progress
from vivotrack.core.provenance import CellType
from vivotrack.core.region import Region
from vivotrack.fields.pictures import Pictures
from vivotrack.fields.survey import Survey

_MOST_FRAMES = 20  # of examples; more add nothing but time
_LEAST_FOUND = 0.3  # of the examples
_EDGE_RADII = 2.0  # people are not consistent about cells this near the edge
_JUDGED_EVERY_S, _JUDGED_TIMES = 0.5, 5


def learn_cell_type(pictures: Pictures, marks: pd.DataFrame, region: Region | None) -> CellType:
    """From `x, y, frame` of every wanted cell in some frames, or in the region. Whatever else is there is unwanted."""
    to_plane, size = pictures.to_plane(RADIUS_PX), pictures.plane_size(RADIUS_PX)
    marks = marks[marks.frame.isin(marks.frame.value_counts().index[:_MOST_FRAMES])]
    found, labels = [], []
    for frame, here in marks.groupby("frame"):
        plane = pictures.on_plane(pictures.read(frame), RADIUS_PX)
        cells = describe(plane, by_network(frame, plane))
        is_wanted = np.isin(np.arange(len(cells)), matched(mapped(to_plane, here[["x", "y"]].to_numpy()), cells))
        counts = np.minimum(cells["place"], size - cells["place"]).min(axis=1) > _EDGE_RADII * RADIUS_PX
        if region is not None:
            counts &= region.contains(mapped(np.linalg.inv(to_plane), cells["place"]))
        found.append(cells[counts | is_wanted])
        labels.append(is_wanted[counts | is_wanted])
    if (hits := int(np.concatenate(labels).sum())) < _LEAST_FOUND * len(marks):
        raise InputError(
            f"only {hits} of {len(marks)} examples lie on a cell: check that x and y are in pixels, that frames count "
            "from 0, and that they were marked in this video and channel"
        )
    diameter_px, pixel_size_um = 2 * np.sqrt(pictures.radius_px.prod()), pictures.video.calibration.pixel_size_um
    return CellType(
        example_count=len(marks),
        diameter_px=diameter_px,
        diameter_um=pixel_size_um and diameter_px * np.sqrt(np.prod(pixel_size_um)),
        weights=fit_weights(np.concatenate(found), np.concatenate(labels)),
    )


def of_cell_type(tracks: list[Array], cell_type: CellType, survey: Survey, progress: Progress) -> list[Array]:
    """The tracks, as sightings, that look like the examples in a few plain frames, which are read again."""
    if not tracks:
        return []
    pictures, every, poses = survey.pictures, survey.clock.frames(_JUDGED_EVERY_S), survey.poses()
    samples = [_samples(seen, every) for seen in tracks]
    track, rows = np.repeat(np.arange(len(tracks)), [*map(len, samples)]), np.concatenate(samples)
    log_odds, frames = np.empty(len(rows)), np.unique(rows["frame"]).tolist()
    for done, frame in enumerate(frames, 1):
        plane, here = pictures.on_plane(pictures.read(frame), RADIUS_PX), rows["frame"] == frame
        places = mapped(pictures.to_plane(RADIUS_PX), mapped(poses[frame], rows["place"][here]))
        log_odds[here] = likeness(describe(plane, judge_at(plane, places)), cell_type.weights)
        progress("Comparing with the examples", done, len(frames))
    return [seen for seen, mean in zip(tracks, track_means(log_odds, track), strict=True) if mean > 0]


def _samples(seen: Array, every: int) -> Array:
    """The surest few in frames that other tracks share, or else the one in the middle."""
    shared = seen[seen["frame"] % every == 0]
    return (
        shared[np.argsort(-shared["confidence"], kind="stable")[:_JUDGED_TIMES]]
        if len(shared)
        else seen[[len(seen) // 2]]
    )
