"""Find lost supports again by searching the picture. Once a few are back, their neighbours follow."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.tissue.anchored import patches
from vivotrack.tissue.anchored.nodes import COARSE, RECENT, SIDE
from vivotrack.tissue.anchored.views import View

_TEMPLATE_SIDE = 13
_LEAST_PEAK = 0.6
_CONFIRMED = 0.7
_WITNESSES = 10
_LEAST_CONFIRMED = 4.0


def find(
    view: View, tables: tuple[Array, Array, Array], slot: int, shape: Array, radius_px: float, work: Array
) -> None:
    """Look for a hidden support near its place, in the given 2x2 shape.

    One patch can be mistaken for another, so a find counts only if hidden neighbours turn up beside it as they should.
    """
    nodes, looks, ties = tables
    place = _best_place(view, looks[slot], nodes["pose"][slot, :2], shape, radius_px)
    if place is None:
        return
    tie = ties[slot]
    offsets = np.column_stack([tie["u"], tie["v"]])
    hidden = np.flatnonzero((tie["support"] >= 0) & ~nodes["visible"][tie["support"]])
    nearest = hidden[np.argsort((offsets[hidden] ** 2).sum(axis=1) + 50 * tie["misfit"][hidden])[:_WITNESSES]]
    group = np.append(slot, tie["support"][nearest])
    trial = nodes[group]
    shapes = trial["pose"][:, 2:].reshape(-1, 2, 2)
    trial["start"][:, :2] = place + np.vstack([(0, 0), offsets[nearest]]) @ shape.T
    trial["start"][:, 2:] = (shape @ np.linalg.inv(shapes[0]) @ shapes).reshape(-1, 4)
    trial["doubtful"], trial["likeness"] = True, 0
    patches.match(view.levels, trial, looks[group], work)
    found = (trial["likeness"] > _CONFIRMED) & (
        trial["information"][:, 0] * trial["information"][:, 2] - trial["information"][:, 1] ** 2 > 0.5
    )
    if found[0] and found.sum() >= _LEAST_CONFIRMED:
        trial["pose"] = trial["expected"] = trial["matched"]
        trial["visible"], trial["variance"], trial["frames_hidden"] = True, 1, 0
        nodes[group[found]] = trial[found]


def _best_place(view: View, look: np.void, centre: Array, shape: Array, radius_px: float) -> Array | None:
    """Where a recent look correlates best with the coarse level, if well enough."""
    quads, half = view.levels[COARSE], _TEMPLATE_SIDE // 2
    reach = radius_px / 2 + half
    left, top = np.clip(centre / 2 - reach, 0, quads.shape[::-1]).astype(int)
    right, bottom = np.clip(centre / 2 + reach, 0, quads.shape[::-1]).astype(int)
    window = quads[1:, 1:][top:bottom, left:right].astype(np.uint8)  # the low byte is the pixel itself
    if min(window.shape) < _TEMPLATE_SIDE:
        return None
    window[window == 0] = 128
    to_look = np.linalg.inv(shape @ look["basis"][RECENT].reshape(2, 2) * patches.coarse_spacing() / 2)
    patch = look["patches"][RECENT, COARSE].reshape(SIDE, SIDE)
    template = cv2.warpAffine(
        np.where(np.isnan(patch), 0, patch),
        np.column_stack([to_look, (SIDE - 1) / 2 - to_look @ (half, half)]),
        (_TEMPLATE_SIDE, _TEMPLATE_SIDE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    scores = cv2.matchTemplate(window.astype(np.float32), template, cv2.TM_CCOEFF_NORMED)
    _, peak, _, (x, y) = cv2.minMaxLoc(scores)
    return 2.0 * np.array([left + x + half, top + y + half]) if peak > _LEAST_PEAK else None
