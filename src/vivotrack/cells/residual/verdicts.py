"""Ask the network, now and then, whether each track is a cell at all and where its centre lies."""

import numpy as np

from vivotrack.cells.residual.cellness import CELLNESS, judge, patches
from vivotrack.cells.residual.log import Log
from vivotrack.cells.residual.looks import HEIGHT, WIDTH, basis
from vivotrack.cells.residual.roster import PORTRAIT_FIELDS, Roster, places_of
from vivotrack.cells.residual.strip import View
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array

_LEAST_CELLNESS, _LEAST_FIT = 0.15, 0.15
_CROWDED, _CROWDED_DOUBT = 0.15, 0.4  # the overlap past which a verdict is shaky, and what it then counts for
_RECENTRE_PX, _RECENTRE_CELLNESS = 1.0, 0.7
_SAME_CELL_PX, _PLAIN_BENEFIT = 0.7 * RADIUS_PX, 0.35  # clutter and neighbours lower a real cell's verdict too
_SETTLED_CELLNESS, _CREDIT = 0.9, 2  # a cell that is plainly one is judged less often


def pass_verdicts(roster: Roster, which: Array, frame: int, view: View, log: Log) -> None:
    """Log a verdict on the portrait of each of these cells, count their doubts, and begin new portraits."""
    if not which.any():
        return
    roster.cells["credit"] -= which
    _judge(roster, np.flatnonzero(which & (roster.cells["credit"] < 0)), view)
    cells = roster.cells[which]
    sittings, crowding = cells["sittings"], cells["crowding"] / cells["sittings"]
    middle_frames = frame - (sittings - 1) / 2
    log.note_verdicts(middle_frames, cells["id"], cells["verdict"], sittings, crowding, roster.looks[cells["slot"]])
    doubtful = (cells["verdict"][:, CELLNESS] < _LEAST_CELLNESS) | (cells["fits"] < _LEAST_FIT * sittings)
    cells["doubts"] = doubtful * (cells["doubts"] + np.where(crowding < _CROWDED, 1, _CROWDED_DOUBT))
    for name, *_ in PORTRAIT_FIELDS:
        cells[name] = 0
    roster.cells[which], roster.portraits[cells["slot"]] = cells, 0


def _judge(roster: Roster, chosen: Array, view: View) -> None:
    """Renew these cells' verdicts, and re-centre those that have strayed."""
    if not len(chosen):
        return
    cells = roster.cells[chosen]
    verdicts = judge(roster.portraits[cells["slot"]])
    _check_in_frame(verdicts, cells, view)
    off_centre = verdicts[:, :2] - cells["off_pixel"] / cells["sittings"][:, None]
    verdicts[:, :2] = off_centre + cells["recentred"]
    is_clear = cells["crowding"] < _CROWDED * cells["sittings"]
    moves = np.sign(off_centre) * (np.abs(off_centre) > _RECENTRE_PX)
    moves *= (is_clear & (verdicts[:, CELLNESS] > _RECENTRE_CELLNESS))[:, None]
    cells["verdict"] = verdicts
    cells["credit"] = _CREDIT * (is_clear & (verdicts[:, CELLNESS] > _SETTLED_CELLNESS) & ~moves.any(axis=1))
    _recentre(roster, cells, moves.astype(int))
    roster.cells[chosen] = cells


def _check_in_frame(verdicts: Array, cells: Array, view: View) -> None:
    """A track that has never moved may be a piece of the background, so it must look like a cell there too."""
    places = places_of(cells)
    unmoved = np.hypot(*(places - cells["birthplace"]).T) < RADIUS_PX
    if unmoved.any():
        plain = judge(patches(view.whitened, places[unmoved]) * patches(view.in_view, places[unmoved]))
        is_same = np.hypot(*(plain[:, :2] - verdicts[unmoved, :2]).T) < _SAME_CELL_PX
        verdicts[unmoved, CELLNESS] *= (_PLAIN_BENEFIT + is_same * plain[:, CELLNESS]).clip(max=1)


def _recentre(roster: Roster, cells: Array, moves: Array) -> None:
    """Move cells' centres by whole pixels, and their templates the other way."""
    for i in np.flatnonzero(moves.any(axis=1)):
        slot, (dx, dy) = cells["slot"][i], moves[i]
        look = basis() @ np.roll(roster.templates[slot].reshape(HEIGHT, WIDTH), (-dy, -dx), axis=(0, 1)).ravel()
        roster.looks[slot], roster.templates[slot], cells["energy"][i] = look, look @ basis(), look @ look
    cells["x"] += moves[:, 0]
    cells["y"] += moves[:, 1]
    cells["recentred"] += moves
