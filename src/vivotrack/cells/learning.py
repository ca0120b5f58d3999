"""Learn from the user's examples which cells are wanted."""

from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from vivotrack.cells.detect.appearance import describe, matched
from vivotrack.cells.detect.frames import by_network
from vivotrack.cells.detect.network import RADIUS_PX, judge_at
from vivotrack.cells.detect.selection import fit_weights, track_means, wanted_log_odds
from vivotrack.cells.layout import Layout
from vivotrack.core.affine import inverses, mapped
from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.progress import Progress
from vivotrack.core.provenance import CellType
from vivotrack.core.region import Region
from vivotrack.fields.survey import Survey

_MOST_FRAMES = 20  # of examples; more add nothing but time
_LEAST_FOUND = 0.3  # of the examples
_EDGE_RADII = 2.0  # people are not consistent about cells this near the edge
_JUDGED_EVERY_S, _JUDGED_TIMES = 0.5, 5


class Examples(NamedTuple):
    """What was learnt, and `x, y, frame` of the marks if they were made in this video."""

    cell_type: CellType
    marks: pd.DataFrame | None = None

    def chosen(self, tracks: list[Array], log_odds: Array, survey: Survey) -> list[Array]:
        """The tracks, as sightings, that are like the examples or are among them."""
        is_wanted = log_odds > 0
        if self.marks is not None and tracks:
            rows, track = np.concatenate(tracks), np.repeat(np.arange(len(tracks)), [*map(len, tracks)])
            for frame, here in self.marks.groupby("frame"):
                there, places = rows["frame"] == frame, survey.on_tissue(here)
                gaps = cdist(places, rows["place"][there]) / survey.pictures.radius_px.mean()
                is_wanted[track[there][gaps.argmin(axis=1)[gaps.min(axis=1) < 1]] if there.any() else []] = True
        return list(compress(tracks, is_wanted))


def learn(survey: Survey, layout: Layout, marks: pd.DataFrame, region: Region | None) -> Examples:
    """From marks on every wanted cell in some frames. Whatever else lies in the lumen or the region is unwanted."""
    pictures, poses = survey.pictures, survey.poses()
    to_plane, size = pictures.to_plane(RADIUS_PX), pictures.plane_size(RADIUS_PX)
    used = marks[marks.frame.isin(marks.frame.value_counts().index[:_MOST_FRAMES])]
    found, labels = [], []
    for frame, here in used.groupby("frame"):
        plane = pictures.on_plane(pictures.read(frame), RADIUS_PX)
        cells = describe(plane, by_network(frame, plane))
        is_wanted = np.isin(np.arange(len(cells)), matched(mapped(to_plane, here[["x", "y"]].to_numpy()), cells))
        counts = np.minimum(cells["place"], size - cells["place"]).min(axis=1) > _EDGE_RADII * RADIUS_PX
        on_tissue = mapped(inverses(poses[frame]), mapped(np.linalg.inv(to_plane), cells["place"]))
        counts &= layout.contains(on_tissue) & (region is None or region.contains(on_tissue))
        found.append(cells[counts | is_wanted])
        labels.append(is_wanted[counts | is_wanted])
    if (hits := int(np.concatenate(labels).sum())) < _LEAST_FOUND * len(used):
        raise InputError(
            f"only {hits} of {len(used)} examples lie on a cell: check that x and y are in pixels, that frames count "
            "from 0, and that they were marked in this video and channel"
        )
    diameter_px, pixel_size_um = 2 * np.sqrt(pictures.radius_px.prod()), pictures.video.calibration.pixel_size_um
    cell_type = CellType(
        example_count=len(used),
        diameter_px=diameter_px,
        diameter_um=pixel_size_um and diameter_px * np.sqrt(np.prod(pixel_size_um)),
        weights=fit_weights(np.concatenate(found), np.concatenate(labels)),
    )
    return Examples(cell_type, marks)


def like_examples(tracks: list[Array], examples: Examples, survey: Survey, progress: Progress) -> list[Array]:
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
        log_odds[here] = wanted_log_odds(describe(plane, judge_at(plane, places)), examples.cell_type.weights)
        progress("Comparing with the examples", done, len(frames))
    return examples.chosen(tracks, track_means(log_odds, track), survey)


def _samples(seen: Array, every: int) -> Array:
    """The surest few in frames that other tracks share, or else the one in the middle."""
    shared = seen[seen["frame"] % every == 0]
    return (
        shared[np.argsort(-shared["confidence"], kind="stable")[:_JUDGED_TIMES]]
        if len(shared)
        else seen[[len(seen) // 2]]
    )
