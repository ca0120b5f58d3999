"""Join the pieces of each cell's track, with the benefit of hindsight."""

import numpy as np

from vivotrack.cells.residual.log import Piece
from vivotrack.core.arrays import Array

_LONGEST_GAP_FRAMES = 45
_END_FRAMES = 15
_MOST_LINK_COST = 8.0


def centred(piece: Piece) -> Piece:
    """With each place moved from the template's centre to the cell's, as the network saw it round that time."""
    verdicts, rows = piece.verdicts, piece.rows.copy()
    weight = verdicts["sittings"] * verdicts["cellness"] ** 2 / (1 + (verdicts["crowding"] / 0.1) ** 2) + 1e-6
    nearness = np.maximum(np.exp(-np.abs(np.arange(-12, 13)) / 1.5), 1e-3)
    total = np.convolve(weight, nearness)[12:-12]
    order = np.argsort(verdicts["frame"], kind="stable")
    for axis in range(2):
        offset = np.convolve(weight * verdicts["offset"][:, axis], nearness)[12:-12] / total
        rows["place"][:, axis] += np.interp(rows["frame"], verdicts["frame"][order], offset[order])
    return Piece(rows, verdicts)


def cellness(piece: Piece) -> float:
    verdicts = piece.verdicts
    return float(
        np.average(verdicts["cellness"], weights=verdicts["sittings"] / (1 + (verdicts["crowding"] / 0.2) ** 2))
    )


def is_cell(piece: Piece, least_cellness: float = 0.2) -> bool:
    return cellness(piece) > least_cellness and np.median(piece.rows["fit"][piece.rows["seen"]]) > 0.2


def linked(pieces: list[Piece], has_flow: bool, clicked: set[int]) -> list[Piece]:
    """Whole tracks, from the pieces that are cells or were clicked."""
    kept = [centred(piece) for piece in pieces if piece.rows["id"][0] in clicked or is_cell(piece)]
    return stitched(kept, has_flow)


def convincing(tracks: list[Piece], frame_count: int) -> list[Piece]:
    """The tracks that are worth reporting though nobody clicked them."""
    least_frames = min(6, frame_count - frame_count // 3)
    return [track for track in tracks if track.rows["seen"].sum() >= least_frames and is_cell(track, 0.4)]


def _ends(pieces: list[Piece], last: bool) -> dict[str, Array]:
    ends = []
    for piece in pieces:
        rows = piece.rows[piece.rows["seen"]]
        rows, verdicts = (rows[::-1], piece.verdicts[::-1]) if last else (rows, piece.verdicts)
        far = rows[min(_END_FRAMES, len(rows) - 1)]
        span = far["frame"] - rows[0]["frame"]
        weights = verdicts["sittings"][:4] / (1 + (verdicts["crowding"][:4] / 0.05) ** 2)
        look = np.average(verdicts["look"][:4], axis=0, weights=weights)
        ends.append(
            (rows[0]["frame"], rows[0]["place"], (far["place"] - rows[0]["place"]) / (span or 1), abs(span), look)
        )
    return dict(
        zip(("frame", "place", "velocity", "span", "look"), map(np.array, zip(*ends, strict=True)), strict=True)
    )


def stitched(pieces: list[Piece], has_flow: bool) -> list[Piece]:
    """Join each piece to the one that most likely continues it, cheapest first."""
    if not pieces:
        return []
    tails, heads = _ends(pieces, last=True), _ends(pieces, last=False)
    links = []
    for i in range(len(pieces)):
        gap = heads["frame"] - tails["frame"][i]
        j = np.flatnonzero((gap > 0) & (gap <= _LONGEST_GAP_FRAMES))
        gap = gap[j, None]
        w0, w1 = tails["span"][i] + 0.01, heads["span"][j, None] + 0.01
        velocity = (w0 * tails["velocity"][i] + w1 * heads["velocity"][j]) / (w0 + w1)
        speed = np.maximum(np.hypot(*tails["velocity"][i]), np.hypot(*heads["velocity"][j].T))[:, None]
        if has_flow:
            velocity = velocity * (1, 0)
        spread = (
            1.5 + speed * np.minimum(gap, 2.5 * np.sqrt(gap)) * ((0.6, 0.0) if has_flow else (0.6, 0.6)) + 0.03 * gap
        )
        miss = (heads["place"][j] - tails["place"][i] - gap * velocity) / spread
        a, b = tails["look"][i], heads["look"][j]
        unlike = ((a - b) ** 2).sum(axis=1) / ((a * a).sum() + (b * b).sum(axis=1) + 1e-30)
        cost = (miss**2).sum(axis=1) / 2 + np.log(spread).sum(axis=1) + 5 * unlike
        links += [(c, i, k) for c, k in zip(cost, j, strict=True) if c < _MOST_LINK_COST]
    successor: dict[int, int] = {}
    continued = set()
    for _, i, k in sorted(links):
        if i not in successor and k not in continued:
            successor[i] = k
            continued.add(k)
    chains = []
    for first in sorted(set(range(len(pieces))) - continued):
        chain = [first]
        while chain[-1] in successor:
            chain.append(successor[chain[-1]])
        chains.append(
            Piece(np.concatenate([pieces[k].rows for k in chain]), np.concatenate([pieces[k].verdicts for k in chain]))
        )
    return chains
