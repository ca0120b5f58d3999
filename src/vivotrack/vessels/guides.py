"""Rough courses of vessels, along which their walls are then looked for."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d
from scipy.spatial import KDTree

from vivotrack.core.arrays import Array
from vivotrack.core.planes import outline_pixels
from vivotrack.core.runs import run_starts
from vivotrack.vessels.lumen import OPEN, RADIUS_PX, arc_px, resampled

_LEAST_ISLAND_PX = 4 * RADIUS_PX  # in radius; a smaller hole in a lumen is a clump of still cells
_MOST_BANKS, _NO_BANK = 12, 255
_CAPILLARY = 0.5  # of the widest segment's width; a narrower branch makes no junction
_EQUAL_PX = 3.0  # distances that differ by less are equal, on a grid of whole pixels
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_DRIFT_MARGIN = 0.1  # of the field's longer side, for the part of a vessel that drifts into view


class Guide(NamedTuple):
    """`(N, 2)` points one pixel apart, how far to either side the walls may lie, and the overruns of a `Lumen`."""

    points: Array
    reach_px: int
    overrun_px: tuple[float, float] = (OPEN, OPEN)


class _Ridge(NamedTuple):
    """The line half-way between two banks of tissue, with the distance to them, and which ends meet a third bank."""

    banks: tuple[int, int]
    points: Array
    half_width_px: Array
    at_junction: Array

    @property
    def overrun_px(self) -> Array:
        return np.where(self.at_junction, self.half_width_px[[0, -1]], OPEN)

    @property
    def width_px(self) -> float:
        return float(2 * np.median(self.half_width_px))

    @property
    def bore_px(self) -> float:
        """A branch's width at its narrowest. It flares where it meets other vessels, perhaps for most of its way."""
        along_px = arc_px(self.points)
        is_inner = np.minimum(along_px, along_px[-1] - along_px) > self.width_px / 2  # it may fade at the field's edge
        return float(2 * self.half_width_px[is_inner].min(initial=self.width_px / 2))

    @property
    def is_stub(self) -> bool:
        """Whether it is shorter than it is wide, once its junctions are left out."""
        return bool(arc_px(self.points)[-1] - self.overrun_px.clip(0).sum() < self.width_px)


class _Banks:
    """The areas of tissue with the chosen labels, and the field shared out among them.

    Attributes
    ----------
    nearest
        For each pixel, the number of the nearest bank.
    """

    def __init__(self, labels: Array, chosen: Array) -> None:
        numbers = np.full(labels.max() + 1, _NO_BANK, np.uint8)
        numbers[chosen] = np.arange(len(chosen))
        banks = numbers[labels]
        self.nearest = banks[*distance_transform_edt(banks == _NO_BANK, return_distances=False, return_indices=True)]
        # Distances are kept for the outlines alone, since a whole map for each bank of a huge field is a gigabyte.
        is_outline = cv2.morphologyEx(self.nearest, cv2.MORPH_GRADIENT, _NEIGHBOURS) > 0
        is_outline[[0, -1]] = is_outline[:, [0, -1]] = True
        self._pixels = np.flatnonzero(is_outline)
        places = np.column_stack(np.unravel_index(self._pixels, banks.shape)[::-1])
        self._distances_px = [
            np.where(banks.take(self._pixels) == bank, 0, KDTree(outline_pixels(banks == bank)).query(places)[0])
            for bank in range(len(chosen))
        ]

    def __len__(self) -> int:
        return len(self._distances_px)

    def distances_px(self, x: Array, y: Array) -> Array:
        """`(banks, N)`, from pixels on the outline of a bank's share of the field."""
        columns = self._pixels.searchsorted(np.ravel_multi_index((y, x), self.nearest.shape))
        return np.array([to_bank_px[columns] for to_bank_px in self._distances_px])

    def join(self, one: int, later: int) -> None:
        """Count two banks as one."""
        self._distances_px[one] = np.minimum(self._distances_px[one], self._distances_px.pop(later))
        self.nearest[self.nearest == later] = one
        self.nearest -= self.nearest > later


def straight(shape: tuple[int, ...], angle: float) -> Guide:
    """Through the middle of a picture, reaching all of it."""
    reach_px = int(np.hypot(shape[0], shape[1])) // 2 + 2
    along = np.outer(np.arange(-reach_px, reach_px), (np.cos(angle), np.sin(angle)))
    return Guide(along + np.array(shape[::-1]) / 2, reach_px)


def between_banks(body: Array, within: Array) -> list[Guide]:
    """One for each segment of a lumen that crosses the field, and so cuts the tissue into banks.

    A segment lies between two banks and ends where a third is as near. A bulge in a wall makes none.
    """
    labels, chosen = _banks(body, within)
    if len(chosen) < 2:
        return []
    banks = _Banks(labels, chosen)
    while (least := _least_of_a_false_junction(ridges := list(_ridges(banks, within)))) is not None:
        banks.join(*least.banks)
    if not (segments := [ridge for ridge in ridges if not ridge.is_stub]):
        return []
    to_edge_px = _distance_px(np.pad(within, 1))[1:-1, 1:-1]
    guides = (_along(ridge, to_edge_px) for ridge in segments)
    return [guide for guide in guides if guide is not None]


def smoothed(line: Array, scale_px: float, beyond_px: Array) -> Array:
    """A line without its kinks, in steps of one pixel, that runs straight on for so far past either end."""
    line = resampled(line, 1)
    mirrored = np.pad(line, ((len(line) - 1,) * 2, (0, 0)), "reflect", reflect_type="odd")
    line = gaussian_filter1d(mirrored, scale_px, axis=0)[len(line) - 1 : 2 * len(line) - 1]
    outward = line[[0, -1]] - line[[1, -2]]
    ends = line[[0, -1]] + outward * (beyond_px / np.hypot(*outward.T))[:, None]
    return resampled(np.vstack([ends[0], line, ends[1]]), 1)


def _least_of_a_false_junction(ridges: list[_Ridge]) -> _Ridge | None:
    """The narrowest limb, where one is a capillary or leaves the field too soon to be a segment."""
    limbs = sorted((ridge for ridge in ridges if not ridge.at_junction.all()), key=lambda ridge: ridge.width_px)
    for limb in limbs:
        least = next(other for other in limbs if {*other.banks} & {*limb.banks})
        width_px = least.bore_px if least.at_junction.any() else least.width_px
        if limb.is_stub or width_px < _CAPILLARY * max(ridge.width_px for ridge in ridges):
            return least
    return None


def _distance_px(mask: Array) -> Array:
    """From each pixel to the nearest that is false."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _banks(body: Array, within: Array) -> tuple[Array, Array]:
    """A map of the areas of tissue round a body, and the labels of those that are banks, widest first."""
    is_tissue = within & ~body
    count, labels = cv2.connectedComponents(is_tissue.view(np.uint8), connectivity=4)
    if count - 1 < 2:
        return labels, np.arange(1, count)
    radii_px, each = np.zeros(count, np.float32), np.asarray(labels, np.int32).ravel()
    np.maximum.at(radii_px, each, (_distance_px(~body) * is_tissue).ravel())
    is_inner = cv2.erode(within.view(np.uint8), _NEIGHBOURS, borderValue=(0,)).view(bool)
    is_outer = np.isin(np.arange(count), labels[~is_inner])
    banks = np.flatnonzero(radii_px > np.where(is_outer, RADIUS_PX, _LEAST_ISLAND_PX))
    return labels, banks[np.argsort(-radii_px[banks])[:_MOST_BANKS]]


def _ridges(banks: _Banks, within: Array) -> Iterator[_Ridge]:
    for bank in range(len(banks) - 1):
        share = (banks.nearest == bank).view(np.uint8)
        for outline in cv2.findContours(share, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
            x, y = outline[:, 0].T
            distances_px = banks.distances_px(x, y)
            further_px = distances_px - distances_px[bank]
            further_px[bank] = np.inf
            facing = np.where((further_px.min(axis=0) < _EQUAL_PX) & within[y, x], further_px.argmin(axis=0), -1)
            order = np.roll(np.arange(len(x)), -run_starts(facing)[-1])  # an outline may begin in the midst of a ridge
            for run in np.split(order, run_starts(facing[order])[1:]):
                if facing[run[0]] > bank:
                    at_junction = (further_px[:, run[[0, -1]]] < 2 * _EQUAL_PX).sum(axis=0) > 1
                    yield _Ridge((bank, facing[run[0]]), outline[run, 0], distances_px[bank, run], at_junction)


def _along(ridge: _Ridge, to_edge_px: Array) -> Guide | None:
    """Near the field's edge a ridge veers, since a wall is out of view. There the guide runs straight on."""
    half_width_px, along_px = ridge.width_px / 2, arc_px(ridge.points)
    is_sound = to_edge_px[ridge.points[:, 1], ridge.points[:, 0]] >= ridge.half_width_px
    is_sound[[0, -1]] |= ridge.at_junction
    if not is_sound.any() or np.ptp(along_px[is_sound]) < half_width_px:
        return None
    first, last = np.flatnonzero(is_sound)[[0, -1]]
    margin_px = 2 * half_width_px + _DRIFT_MARGIN * max(to_edge_px.shape)
    beyond_px = ~ridge.at_junction * (margin_px + np.array([along_px[first], along_px[-1] - along_px[last]]))
    points = smoothed(ridge.points[first : last + 1], half_width_px, beyond_px)
    return Guide(points, int(2 * half_width_px + 4 * RADIUS_PX), tuple(ridge.overrun_px.tolist()))
