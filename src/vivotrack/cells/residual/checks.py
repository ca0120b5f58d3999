"""Ask the detector, now and then, whether each track is on a cell at all and where its centre lies.

Here a detection is a row of `x, y, radius, probability`.
"""

import numpy as np
from scipy.special import expit

from vivotrack.cells.detect.network import LOG_ODDS, RADIUS, judge, patches_at
from vivotrack.cells.detect.size import size_cost
from vivotrack.cells.residual.log import PROBABILITY, Log
from vivotrack.cells.residual.states import CROWDED, PATCH_FIELDS, TrackStates, places_of
from vivotrack.cells.residual.strip import View
from vivotrack.cells.residual.whitening import RADIUS_PX, SAME_CELL_PX
from vivotrack.core.arrays import Array

DOUBTFUL = 0.15  # a probability, or a fit, below which a cell is only guessed at
_CROWDED_DOUBT = 0.4  # what a check counts for in a crowd
_PLAIN_BENEFIT = 0.35  # clutter and neighbours lower a real cell's probability too
_CREEP_S = 2.0  # a flaw that a template keeps alive takes at least so long to wander by a radius
_SURE_PROBABILITY = 0.8  # a cell that is plainly one is re-centred, and next checked when it is twice as old
_REUSES = 3, 12  # the fewest and the most checks for which that detection then stands in


def with_probabilities(found: Array) -> Array:
    """From the detector's rows. A cell must also be of a size that the templates fit."""
    found[:, PROBABILITY] = expit(found[:, LOG_ODDS] - size_cost(found[:, RADIUS] / RADIUS_PX))
    return found[:, : PROBABILITY + 1].copy()


def check(states: TrackStates, which: Array, frame: int, view: View, log: Log, interval_s: float) -> None:
    """Log a detection on the mean patch of each of these cells, count their doubts, and begin new patches."""
    if not which.any():
        return
    states.cells["reuses"] -= which
    _detect_again(states, np.flatnonzero(which & (states.cells["reuses"] < 0)), view, interval_s)
    cells = states.cells[which]
    counts, crowding = cells["frame_count"], cells["crowding"] / cells["frame_count"]
    coefficients = states.coefficients[cells["slot"]]
    log.note_checks(frame - (counts - 1) / 2, cells["id"], cells["detection"], counts, crowding, coefficients)
    doubtful = np.minimum(cells["detection"][:, PROBABILITY], cells["fits"] / counts) < DOUBTFUL
    cells["doubts"] = doubtful * (cells["doubts"] + np.where(crowding < CROWDED, 1, _CROWDED_DOUBT))
    for name, *_ in PATCH_FIELDS:
        cells[name] = 0
    states.cells[which], states.patches[cells["slot"]] = cells, 0


def _detect_again(states: TrackStates, chosen: Array, view: View, interval_s: float) -> None:
    """Renew these cells' detections, and re-centre those that have strayed by over a pixel."""
    if not len(chosen):
        return
    cells = states.cells[chosen]
    found = with_probabilities(judge(states.patches[cells["slot"]]))
    _confirm_in_frame(found, cells, view, interval_s)
    off_centre = found[:, :2] - cells["off_pixel"] / cells["frame_count"][:, None]
    found[:, :2] = off_centre + cells["recentred"]
    is_sure = (cells["crowding"] < CROWDED * cells["frame_count"]) & (found[:, PROBABILITY] > _SURE_PROBABILITY)
    moves = np.sign(off_centre) * (np.abs(off_centre) > 1) * is_sure[:, None]
    cells["detection"] = found
    has_strayed = moves.any(axis=1)
    cells["reuses"] = np.clip(cells["age"] // cells["frame_count"], *_REUSES) * (is_sure & ~has_strayed)
    states.cells[chosen] = cells
    states.recentre(chosen[has_strayed], moves[has_strayed].astype(int))


def _confirm_in_frame(found: Array, cells: Array, view: View, interval_s: float) -> None:
    """A track that has hardly moved may be a flaw in the background, so it must look like a cell in the frame too."""
    places = places_of(cells)
    creep_px = RADIUS_PX * np.maximum(cells["age"] * interval_s / _CREEP_S, 1)
    unmoved = np.hypot(*(places - cells["birthplace"]).T) < creep_px
    if unmoved.any():
        pixels, in_view = (patches_at(plane, places[unmoved]) for plane in (view.whitened, view.in_view))
        plain = with_probabilities(judge(pixels * in_view))
        is_same = np.hypot(*(plain[:, :2] - found[unmoved, :2]).T) < SAME_CELL_PX
        found[unmoved, PROBABILITY] *= (_PLAIN_BENEFIT + is_same * plain[:, PROBABILITY]).clip(max=1)
