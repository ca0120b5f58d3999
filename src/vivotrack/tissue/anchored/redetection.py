"""Find lost supports again by searching the picture. Once a few are back, their neighbours follow."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.tissue.anchored import matching, sampling
from vivotrack.tissue.anchored.contrast import FLAT, UNUSABLE, unpacked
from vivotrack.tissue.anchored.nodes import COARSE, GOOD, LEAST_NEIGHBOURS, RECENT, SIDE, SPACING_PX, Record, Tables
from vivotrack.tissue.anchored.preprocessing import WorkingImage

_SEARCH_PX = 30.0  # beyond three standard deviations
_MOST_SEARCHES = 3  # in a frame: one near where a support should be, and the rest anywhere for those with no neighbours
_GUIDED_SHARE = 0.2  # of frames; a support that has neighbours will mostly return by itself
_PREDICTED_SHARE = 0.35
_TURN_SD_DEG = 22
_ZOOM_SD = 0.15
_TEMPLATE_SIDE = 15  # fits inside a patch when turned
_LEAST_PEAK = 0.6
_NEIGHBOURS_TRIED = 10
_MISFIT_COST = 50
_LEAST_CONFIRMED = 4
_LEAST_INFORMATION = 0.5  # its determinant; an edge matches anywhere along itself


class Redetector:
    """Makes a few searches in each frame, for lost ones among the `wanted` supports. Its draws are seeded."""

    def __init__(self) -> None:
        self.wanted = np.empty(0, int)
        self._random = np.random.default_rng(0)
        self._work = sampling.workspace()

    def search(self, image: WorkingImage, tables: Tables) -> None:
        lost = self.wanted[~tables.nodes["visible"][self.wanted]]
        if not len(lost):
            return
        for attempt, slot in enumerate(lost[self._random.integers(len(lost), size=_MOST_SEARCHES)]):
            node = tables.nodes[slot]
            adrift = node["neighbour_count"] < LEAST_NEIGHBOURS
            if attempt == 0 and (adrift or self._random.random() < _GUIDED_SHARE):
                shape, radius_px = node["pose"][2:].reshape(2, 2), _SEARCH_PX + 3 * np.sqrt(node["variance"])
            elif adrift:
                shape, radius_px = self._guessed_shape(node), np.inf
            else:
                continue
            if (place := _best_place(image, tables.templates[slot], node["pose"][:2], shape, radius_px)) is not None:
                self._confirm(image, tables, slot, place, shape)

    def _guessed_shape(self, node: Record) -> Array:
        """The camera may have turned and moved closer while the node was hidden."""
        turn_deg, zoom = self._random.normal(0, (_TURN_SD_DEG, _ZOOM_SD))
        shape = node["pose"][2:] if self._random.random() < _PREDICTED_SHARE else node["seen_shape"]
        return cv2.getRotationMatrix2D((0, 0), turn_deg, np.exp(zoom))[:, :2] @ shape.reshape(2, 2)

    def _confirm(self, image: WorkingImage, tables: Tables, slot: int, place: Array, shape: Array) -> None:
        """One patch can be mistaken for another, so a find counts only if lost neighbours turn up beside it."""
        nodes, templates, edges = tables
        supports, offsets = edges[slot]["support"], np.column_stack([edges[slot]["u"], edges[slot]["v"]])
        lost = np.flatnonzero((supports >= 0) & ~nodes["visible"][supports])
        remoteness = (offsets[lost] ** 2).sum(axis=1) + _MISFIT_COST * edges[slot]["misfit"][lost]
        nearest = lost[np.argsort(remoteness)[:_NEIGHBOURS_TRIED]]
        group = np.append(slot, supports[nearest])

        trial = nodes[group]
        shapes = trial["seen_shape"].reshape(-1, 2, 2)
        trial["start"][:, :2] = place + np.vstack([(0, 0), offsets[nearest]]) @ shape.T
        trial["start"][:, 2:] = (shape @ _inverse(shapes[0]) @ shapes).reshape(-1, 4)
        trial["needs_match"] = True
        trial["correlation"] = trial["expected_variance"] = 0
        matching.match(image.levels, image.instruments, trial, templates[group], self._work)
        xx, xy, yy = trial["information"].T
        found = (trial["correlation"] > GOOD) & (xx * yy - xy * xy > _LEAST_INFORMATION)
        if found[0] and found.sum() >= _LEAST_CONFIRMED:
            trial["pose"] = trial["expected"] = trial["matched"]
            trial["visible"], trial["variance"], trial["frames_hidden"] = True, 1, 0
            nodes[group[found]] = trial[found]


def _inverse(shape: Array) -> Array:
    return cv2.invert(shape, flags=cv2.DECOMP_SVD)[1]


def _best_place(image: WorkingImage, templates: Record, centre: Array, shape: Array, radius_px: float) -> Array | None:
    """Where a recent template, in the given 2x2 shape, correlates best with the coarse level, if well enough."""
    coarse, half = unpacked(image.levels[COARSE]), _TEMPLATE_SIDE // 2
    reach = radius_px / 2 + half
    (left, top), (right, bottom) = np.clip([centre / 2 - reach, centre / 2 + reach], 0, coarse.shape[::-1]).astype(int)
    if min(right - left, bottom - top) < _TEMPLATE_SIDE:
        return None
    window = coarse[top:bottom, left:right]
    window[window == UNUSABLE] = FLAT
    to_template = _inverse(shape @ templates["basis"][RECENT].reshape(2, 2) * SPACING_PX[COARSE] / 2)
    patch = templates["patches"][RECENT, COARSE].reshape(SIDE, SIDE)
    template = cv2.warpAffine(
        np.where(np.isnan(patch), 0, patch),
        np.column_stack([to_template, (SIDE - 1) / 2 - to_template @ (half, half)]),
        (_TEMPLATE_SIDE, _TEMPLATE_SIDE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    _, peak, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(window.astype(np.float32), template, cv2.TM_CCOEFF_NORMED))
    return 2.0 * np.array([left + x + half, top + y + half]) if peak > _LEAST_PEAK else None
