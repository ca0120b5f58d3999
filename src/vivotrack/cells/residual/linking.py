"""Join the pieces of each cell's track, with the benefit of hindsight."""

from typing import NamedTuple

import numpy as np

from vivotrack.cells.residual.log import Piece, trust
from vivotrack.cells.residual.swaps import unswapped, without_echoes
from vivotrack.core.arrays import Array

_LONGEST_GAP_FRAMES = 45
_END_FRAMES, _END_VERDICTS = 15, 4  # from which a piece's velocity and look at one end are taken
_PLACE_PX, _SWAY_PX_PER_FRAME, _JERK, _JERK_FRAMES = 1.5, 0.03, 0.6, 6
_LOOK_COST = 5.0
_MOST_LINK_COST = 8.0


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


def cellness(piece: Piece) -> float:
    verdicts = piece.verdicts
    return float(np.average(verdicts["cellness"], weights=trust(verdicts)))


def is_cell(piece: Piece, least_cellness: float = 0.2) -> bool:
    return cellness(piece) > least_cellness and np.median(piece.rows["fit"][piece.rows["seen"]]) > 0.2


def linked(pieces: list[Piece], has_flow: bool, clicked: set[int]) -> list[Piece]:
    """Whole tracks, from the pieces that are cells or were clicked."""
    kept = [centred(piece) for piece in pieces if piece.rows["id"][0] in clicked or is_cell(piece)]
    if 1:
        kept = unswapped(_stitched(kept, has_flow), has_flow)
    if 1:
        kept = without_echoes(kept, clicked)
    return _stitched(kept, has_flow)


def convincing(tracks: list[Piece], frame_count: int) -> list[Piece]:
    """The tracks that are worth reporting though nobody clicked them."""
    least_frames = min(6, frame_count - frame_count // 3)
    return [track for track in tracks if track.rows["seen"].sum() >= least_frames and is_cell(track, 0.4)]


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
    successor: dict[int, int] = {}
    continued = set()
    for _, i, k in sorted(links):
        if i not in successor and k not in continued:
            successor[i] = k
            continued.add(k)
    chains = [[first] for first in range(len(pieces)) if first not in continued]
    for chain in chains:
        while chain[-1] in successor:
            chain.append(successor[chain[-1]])
    return [Piece.joined([pieces[k] for k in chain]) for chain in chains]
