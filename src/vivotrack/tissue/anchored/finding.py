"""Find lost supports again by searching the picture. Once a few are back, their neighbours follow."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.tissue.anchored import patches
from vivotrack.tissue.anchored.contrast import FLAT, UNUSABLE, unpacked
from vivotrack.tissue.anchored.nodes import COARSE, GOOD, LEAST_GUIDES, RECENT, SIDE, SPACING_PX, Record, Tables
from vivotrack.tissue.anchored.views import View

_SEARCH_PX = 30.0  # beyond three standard deviations
_MOST_SEARCHES = 3  # in a frame: one near where a support should be, and the rest anywhere for those with no guides
_GUIDED_SHARE = 0.2  # of frames; a support that has guides will mostly return by itself
_CARRIED_SHARE = 0.35
_TURN_SD_DEG = 22
_ZOOM_SD = 0.15
_TEMPLATE_SIDE = 15  # fits inside a patch when turned
_LEAST_PEAK = 0.6
_WITNESSES = 10
_MISFIT_COST = 50
_LEAST_CONFIRMED = 4
_LEAST_INFORMATION = 0.5  # its determinant; an edge matches anywhere along itself


class Finder:
    """Makes a few searches in each frame, for lost ones among the `wanted` supports. Its chance is seeded."""

    def __init__(self) -> None:
        self.wanted = np.empty(0, int)
        self._chance = np.random.default_rng(0)
        self._work = patches.workspace()

    def search(self, view: View, tables: Tables) -> None:
        lost = self.wanted[~tables.nodes["visible"][self.wanted]]
        if not len(lost):
            return
        for attempt, slot in enumerate(lost[self._chance.integers(len(lost), size=_MOST_SEARCHES)]):
            node = tables.nodes[slot]
            adrift = node["guides"] < LEAST_GUIDES
            if attempt == 0 and (adrift or self._chance.random() < _GUIDED_SHARE):
                shape, radius_px = node["pose"][2:].reshape(2, 2), _SEARCH_PX + 3 * np.sqrt(node["variance"])
            elif adrift:
                shape, radius_px = self._guessed_shape(node), np.inf
            else:
                continue
            if (place := _best_place(view, tables.looks[slot], node["pose"][:2], shape, radius_px)) is not None:
                self._confirm(view, tables, slot, place, shape)

    def _guessed_shape(self, node: Record) -> Array:
        """The camera may have turned and moved closer while the node was out of sight."""
        turn_deg, zoom = self._chance.normal(0, (_TURN_SD_DEG, _ZOOM_SD))
        shape = node["pose"][2:] if self._chance.random() < _CARRIED_SHARE else node["seen_shape"]
        return cv2.getRotationMatrix2D((0, 0), turn_deg, np.exp(zoom))[:, :2] @ shape.reshape(2, 2)

    def _confirm(self, view: View, tables: Tables, slot: int, place: Array, shape: Array) -> None:
        """One patch can be mistaken for another, so a find counts only if lost neighbours turn up beside it."""
        nodes, looks, ties = tables
        supports, offsets = ties[slot]["support"], np.column_stack([ties[slot]["u"], ties[slot]["v"]])
        lost = np.flatnonzero((supports >= 0) & ~nodes["visible"][supports])
        remoteness = (offsets[lost] ** 2).sum(axis=1) + _MISFIT_COST * ties[slot]["misfit"][lost]
        nearest = lost[np.argsort(remoteness)[:_WITNESSES]]
        group = np.append(slot, supports[nearest])

        trial = nodes[group]
        shapes = trial["seen_shape"].reshape(-1, 2, 2)
        trial["start"][:, :2] = place + np.vstack([(0, 0), offsets[nearest]]) @ shape.T
        trial["start"][:, 2:] = (shape @ _inverse(shapes[0]) @ shapes).reshape(-1, 4)
        trial["doubtful"] = True
        trial["likeness"] = trial["expected_variance"] = 0
        patches.match(view.levels, view.instruments, trial, looks[group], self._work)
        xx, xy, yy = trial["information"].T
        found = (trial["likeness"] > GOOD) & (xx * yy - xy * xy > _LEAST_INFORMATION)
        if found[0] and found.sum() >= _LEAST_CONFIRMED:
            trial["pose"] = trial["expected"] = trial["matched"]
            trial["visible"], trial["variance"], trial["frames_hidden"] = True, 1, 0
            nodes[group[found]] = trial[found]


def _inverse(shape: Array) -> Array:
    return cv2.invert(shape, flags=cv2.DECOMP_SVD)[1]


def _best_place(view: View, looks: Record, centre: Array, shape: Array, radius_px: float) -> Array | None:
    """Where a recent look, in the given 2x2 shape, correlates best with the coarse level, if well enough."""
    coarse, half = unpacked(view.levels[COARSE]), _TEMPLATE_SIDE // 2
    reach = radius_px / 2 + half
    (left, top), (right, bottom) = np.clip([centre / 2 - reach, centre / 2 + reach], 0, coarse.shape[::-1]).astype(int)
    if min(right - left, bottom - top) < _TEMPLATE_SIDE:
        return None
    window = coarse[top:bottom, left:right]
    window[window == UNUSABLE] = FLAT
    to_look = _inverse(shape @ looks["basis"][RECENT].reshape(2, 2) * SPACING_PX[COARSE] / 2)
    patch = looks["patches"][RECENT, COARSE].reshape(SIDE, SIDE)
    template = cv2.warpAffine(
        np.where(np.isnan(patch), 0, patch),
        np.column_stack([to_look, (SIDE - 1) / 2 - to_look @ (half, half)]),
        (_TEMPLATE_SIDE, _TEMPLATE_SIDE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    _, peak, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(window.astype(np.float32), template, cv2.TM_CCOEFF_NORMED))
    return 2.0 * np.array([left + x + half, top + y + half]) if peak > _LEAST_PEAK else None
