"""Join the pieces of each cell's track, with the benefit of hindsight."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from vivotrack.cells.residual.log import Piece, chained, trust
from vivotrack.cells.residual.looks import lopsidedness
from vivotrack.cells.residual.stays import rehomed
from vivotrack.cells.residual.swaps import unswapped, without_echoes
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array

_LONGEST_GAP_FRAMES = 45
_END_FRAMES, _END_VERDICTS = 15, 4  # from which a piece's velocity and look at one end are taken
_PLACE_PX, _SWAY_PX_PER_FRAME, _JERK, _JERK_FRAMES = 1.5, 0.03, 0.6, 6
_LOPSIDED, _CLICK_ERROR_PX = 0.05, 0.25 * RADIUS_PX
_CLEAN_ERROR_PX, _MISFIT_ERROR_PX, _OVERLAP_ERROR_PX = 0.05, 1.0, 2.5
_FAINT_SHARES, _FAINT_CELLNESS = (0.01, 0.03, 0.25, 0.5), (0.98, 0.9, 0.75, 0.5)
_LOOK_COST = 5.0
_MOST_LINK_COST = 8.0


class Claim(NamedTuple):
    """A click, and the cell that was under it."""

    cell_id: int
    frame: int
    place: Array


def centred(piece: Piece) -> Piece:
    """With each place moved from the template's centre to the cell's, as the network saw it round that time."""
    verdicts, rows = piece.verdicts, piece.rows.copy()
    weight = trust(verdicts) * verdicts["cellness"] ** 2 + 1e-6
    nearness = np.maximum(np.exp(-np.abs(np.arange(-12, 13)) / 1.5), 1e-3)
    total = np.convolve(weight, nearness)[12:-12]
    order = np.argsort(verdicts["frame"], kind="stable")
    for axis in range(2):
        offset = np.convolve(weight * verdicts["offset"][:, axis], nearness)[12:-12] / total
        rows["place"][:, axis] += np.interp(rows["frame"], verdicts["frame"][order], offset[order])
    return Piece(rows, verdicts)


def smoothed(track: Piece) -> Piece:
    """With each doubtful place, as under another cell, drawn toward a steady course through the surer ones."""
    seen = np.flatnonzero(track.rows["seen"])
    if len(seen) < 3:
        return track
    rows, path = track.rows[seen], track.path
    at = rows["frame"] - track.rows["frame"][0]
    error_px = (
        _CLEAN_ERROR_PX
        + _MISFIT_ERROR_PX * (1 - rows["fit"]) / (rows["fit"] + 0.05)
        + _OVERLAP_ERROR_PX * rows["overlap"]
    )
    speed = np.hypot(*np.diff(path, axis=0).T).mean()
    result = track.rows.copy()
    for axis, jerk_px in enumerate((0.1 + 0.3 * speed, 0.1 + 0.05 * speed)):
        weights = np.full(len(path), 1e-6)
        weights[at] = (jerk_px / error_px) ** 2
        result["place"][seen, axis] = _steadied(path[:, axis], weights)[at]
    return Piece(result, track.verdicts)


def _steadied(values: Array, weights: Array) -> Array:
    """Whittaker's smoother: least weighted squares plus squared second differences."""
    bends = np.ones(len(values) - 2)
    bands = [np.r_[0, 0, bends], np.r_[0, np.convolve(bends, [-2, -2])], np.convolve(bends, [1, 4, 1]) + weights]
    return np.asarray(solveh_banded(np.array(bands), weights * values))


def cellness(piece: Piece) -> float:
    verdicts = piece.verdicts
    return float(np.average(verdicts["cellness"], weights=trust(verdicts)))


def is_cell(piece: Piece, least_cellness: float = 0.2) -> bool:
    return cellness(piece) > least_cellness and np.median(piece.rows["fit"][piece.rows["seen"]]) > 0.3


def linked(pieces: list[Piece], has_flow: bool, clicked: set[int]) -> list[Piece]:
    """Whole tracks, from the pieces that are cells or were clicked."""
    kept = [centred(piece) for piece in pieces if piece.rows["id"][0] in clicked or is_cell(piece)]
    kept = without_echoes(unswapped(_stitched(kept, has_flow), has_flow), clicked)
    return [smoothed(track) for track in _stitched(rehomed(kept), has_flow)]


def holder(tracks: list[Piece], claim: Claim) -> Piece:
    """The track of a clicked cell.

    A cell with a bright spot to one side has no plain centre, so there a click well off the one found has a say.
    """
    for track in tracks:
        rows, _ = track.between(claim.frame, claim.frame)
        if len(rows) and rows["id"][0] == claim.cell_id:
            break
    offset = claim.place - rows["place"][0]
    look = np.average(track.verdicts["look"], axis=0, weights=trust(track.verdicts))
    if lopsidedness(look) < _LOPSIDED:
        return track
    moved = track.rows.copy()
    moved["place"] += offset * max(0, 1 - _CLICK_ERROR_PX / (np.hypot(*offset) + 1e-9))
    return Piece(moved, track.verdicts)


def convincing(tracks: list[Piece], frame_count: int) -> list[Piece]:
    """The tracks that are worth reporting though nobody clicked them."""
    least_frames = min(6, frame_count - frame_count // 3)
    lasting = [track for track in tracks if track.rows["seen"].sum() >= least_frames]
    if not lasting:
        return []
    # One that is far fainter than the rest must look all the more like a cell.
    energies = np.array([track.energy for track in lasting])
    bars = np.interp(energies / (np.quantile(energies, 0.75) + 1e-30), _FAINT_SHARES, _FAINT_CELLNESS)
    return [track for track, bar in zip(lasting, bars, strict=True) if is_cell(track, bar)]


class _End(NamedTuple):
    """How a piece begins or ends. For many pieces, each field is an array."""

    frame: Array
    place: Array
    velocity: Array
    velocity_frames: Array
    look: Array


def _end(piece: Piece, inward: int) -> _End:
    """The beginning if `inward` is 1, and the end if it is -1."""
    rows, verdicts = piece.rows[piece.rows["seen"]][::inward], piece.verdicts[::inward][:_END_VERDICTS]
    outer, inner = rows[0], rows[min(_END_FRAMES, len(rows) - 1)]
    frames = inner["frame"] - outer["frame"]
    velocity = (inner["place"] - outer["place"]) / (frames or 1)
    look = np.average(verdicts["look"], axis=0, weights=trust(verdicts))
    return _End(outer["frame"], outer["place"], velocity, abs(frames) + 0.01, look)


def _link_costs(tail: _End, heads: _End, has_flow: bool) -> Array:
    """How unlikely each head is to continue the tail, in nats."""
    gap = (heads.frame - tail.frame)[:, None]
    share = (heads.velocity_frames / (heads.velocity_frames + tail.velocity_frames))[:, None]
    axes = np.array([1, 0 if has_flow else 1])
    velocity = axes * (tail.velocity + share * (heads.velocity - tail.velocity))
    speed = np.maximum(np.hypot(*tail.velocity), np.hypot(*heads.velocity.T))[:, None]
    spread = _PLACE_PX + _SWAY_PX_PER_FRAME * gap + axes * _JERK * speed * np.minimum(gap, np.sqrt(_JERK_FRAMES * gap))
    miss = (heads.place - tail.place - gap * velocity) / spread
    energies = tail.look @ tail.look + (heads.look**2).sum(axis=1) + 1e-30
    unlike = ((heads.look - tail.look) ** 2).sum(axis=1) / energies
    return np.asarray((miss**2 / 2 + np.log(spread)).sum(axis=1) + _LOOK_COST * unlike)


def _stitched(pieces: list[Piece], has_flow: bool) -> list[Piece]:
    """Join each piece to the one that most likely continues it, cheapest first."""
    if not pieces:
        return []
    pieces = sorted(pieces, key=lambda piece: piece.rows["frame"][0])
    heads = _End(*map(np.array, zip(*(_end(piece, 1) for piece in pieces), strict=True)))
    births = np.array([piece.rows["frame"][0] for piece in pieces])
    links = []
    for i, piece in enumerate(pieces):
        start, stop = np.searchsorted(births, piece.rows["frame"][-1] + np.array([0, _LONGEST_GAP_FRAMES]), "right")
        costs = _link_costs(_end(piece, -1), _End(*(values[start:stop] for values in heads)), has_flow)
        links += [(costs[k], i, start + k) for k in np.flatnonzero(costs < _MOST_LINK_COST)]
    return chained(pieces, [(earlier, later) for _, earlier, later in sorted(links)])
