"""From the pieces that were followed to the tracks that are reported, with the benefit of hindsight."""

from typing import NamedTuple

import numpy as np

from vivotrack.cells.residual.looks import lopsidedness
from vivotrack.cells.residual.pieces import Piece, usual_look
from vivotrack.cells.residual.placement import centred
from vivotrack.cells.residual.stays import rehomed, undoubled
from vivotrack.cells.residual.stitching import stitched
from vivotrack.cells.residual.swaps import unswapped, without_echoes
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array

_LEAST_CELLNESS, _LEAST_FIT, _LEAST_FRAMES = 0.2, 0.3, 6
_FAINT_SHARES, _FAINT_CELLNESS = (0.01, 0.03, 0.25, 0.5), (0.98, 0.9, 0.75, 0.5)  # by energy, of the upper quartile
_LOPSIDED, _CLICK_ERROR_PX = 0.05, 0.25 * RADIUS_PX


class Claim(NamedTuple):
    """A click, and the cell that was under it."""

    cell_id: int
    frame: int
    place: Array


def is_cell(piece: Piece, least_cellness: float = _LEAST_CELLNESS) -> bool:
    fits = piece.sightings["fit"]
    return piece.cellness > least_cellness and bool(2 * np.count_nonzero(fits > _LEAST_FIT) > len(fits))


def linked(pieces: list[Piece], has_flow: bool, clicked: set[int]) -> list[Piece]:
    """Whole tracks, from the pieces that are cells or were clicked."""
    kept = [centred(piece) for piece in pieces if piece.rows["id"][0] in clicked or is_cell(piece)]
    kept = without_echoes(unswapped(stitched(kept, has_flow), has_flow), clicked)
    kept = stitched(rehomed(undoubled(kept, clicked)), has_flow)
    return rehomed(undoubled(kept, clicked))  # a stay that was broken often may have been joined up as two


def holders(tracks: list[Piece], claims: list[Claim]) -> list[Piece]:
    """The track of each clicked cell."""
    holder_of = {}
    for frame in {claim.frame for claim in claims}:
        for track in tracks:
            if track.first <= frame <= track.last:
                row = track.rows[track.rows["frame"].searchsorted(frame)]
                holder_of[row["id"], row["frame"]] = track, row["place"]
    return [_nudged(*holder_of[claim.cell_id, claim.frame], claim.place) for claim in claims]


def _nudged(track: Piece, found: Array, clicked: Array) -> Piece:
    """A cell with a bright spot to one side has no plain centre, so there a click well off the one found has a say."""
    if lopsidedness(usual_look(track.verdicts)) < _LOPSIDED:
        return track
    moved, offset = track.rows.copy(), clicked - found
    moved["place"] += offset * max(0, 1 - _CLICK_ERROR_PX / (np.hypot(*offset) + 1e-9))
    return Piece(moved, track.verdicts)


def convincing(tracks: list[Piece], frame_count: int) -> list[Piece]:
    """The tracks that are worth reporting though nobody clicked them."""
    least_frames = min(_LEAST_FRAMES, frame_count - frame_count // 3)
    lasting = [track for track in tracks if len(track.sightings) >= least_frames]
    if not lasting:
        return []
    # One that is far fainter than the rest must look all the more like a cell.
    energies = np.array([track.energy for track in lasting])
    bars = np.interp(energies / (np.quantile(energies, 0.75) + 1e-30), _FAINT_SHARES, _FAINT_CELLNESS)
    return [track for track, bar in zip(lasting, bars, strict=True) if is_cell(track, bar)]
