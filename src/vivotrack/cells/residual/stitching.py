"""Bridge the breaks in tracks."""

from typing import NamedTuple

import numpy as np

from vivotrack.cells.residual.pieces import Piece, chained, usual_look
from vivotrack.core.arrays import Array

_LONGEST_GAP_FRAMES = 45
_END_FRAMES, _END_VERDICTS = 15, 4  # from which a piece's velocity and look at one end are taken
_PLACE_PX, _SWAY_PX_PER_FRAME = 1.5, 0.03  # how far a cell may be from its course after a gap
_JERK, _JERK_FRAMES = 0.6, 6  # how much a rolling cell's speed varies, and how soon it forgets
_LOOK_COST, _MOST_LINK_COST = 5.0, 8.0


class _End(NamedTuple):
    """How a piece begins or ends. For many pieces, each field is an array."""

    frame: Array
    place: Array
    velocity: Array
    velocity_frames: Array
    look: Array


def _end(piece: Piece, inward: int) -> _End:
    """The beginning if `inward` is 1, and the end if it is -1."""
    rows, verdicts = piece.sightings[::inward], piece.verdicts[::inward][:_END_VERDICTS]
    outer, inner = rows[0], rows[min(_END_FRAMES, len(rows) - 1)]
    frames = inner["frame"] - outer["frame"]
    velocity = (inner["place"] - outer["place"]) / (frames or 1)
    return _End(outer["frame"], outer["place"], velocity, abs(frames) + 0.01, usual_look(verdicts))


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


def stitched(pieces: list[Piece], has_flow: bool) -> list[Piece]:
    """Join each piece to the one that most likely continues it, cheapest first."""
    if not pieces:
        return []
    pieces = sorted(pieces, key=lambda piece: piece.first)
    heads = _End(*map(np.array, zip(*(_end(piece, 1) for piece in pieces), strict=True)))
    births = np.array([piece.first for piece in pieces])
    links = []
    for i, piece in enumerate(pieces):
        start, stop = np.searchsorted(births, (piece.last, piece.last + _LONGEST_GAP_FRAMES), "right")
        if start < stop:
            costs = _link_costs(_end(piece, -1), _End(*(values[start:stop] for values in heads)), has_flow)
            links += [(costs[k], i, start + k) for k in np.flatnonzero(costs < _MOST_LINK_COST)]
    return chained(pieces, [(earlier, later) for _, earlier, later in sorted(links)])
