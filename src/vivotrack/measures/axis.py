"""The line that distances are measured along: the vessel's centreline, or else the cells' common direction."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vivotrack.core.arrays import Array

SEGMENTS = 32
_TANGENT_SPAN = 2  # segments to either side, so that a ragged centreline does not turn the tangent


@dataclass(frozen=True, eq=False)
class Axis:
    """A line that runs downstream through evenly spaced complex `points`, in a band `width` wide."""

    points: Array
    width: float

    @classmethod
    def of_vessel(cls, walls: Array) -> Self:
        """The centreline between `(2, N)` walls. The width is their median distance, square to that line."""
        centre = walls.mean(axis=0)
        arc = np.concatenate([[0], np.cumsum(abs(np.diff(centre)))])
        even = np.linspace(0, arc[-1], SEGMENTS + 1)
        points, span = np.interp(even, arc, centre), np.interp(even, arc, walls[1] - walls[0])
        return cls(points, float(np.median(abs((span / _tangents(points)).imag))))

    @classmethod
    def straight(cls, direction: complex, covering: Array) -> Self:
        """The line in a direction of length 1, through the middle of the band that just covers some points."""
        turned = covering / direction if len(covering) else np.zeros(1, complex)
        along = np.linspace(turned.real.min(), max(turned.real.max(), turned.real.min() + 1), SEGMENTS + 1)
        across = (turned.imag.min() + turned.imag.max()) / 2
        return cls((along + 1j * across) * direction, float(np.ptp(turned.imag)))

    def reversed(self) -> Self:
        return type(self)(self.points[::-1], self.width)

    @property
    def length(self) -> float:
        return float(abs(np.diff(self.points)).sum())

    def place(self, coordinates: Array) -> Array:
        """The positions of coordinates `along + i across`. Past its ends the line runs straight on."""
        foot, tangent = self._at(coordinates.real)
        return np.asarray(foot + 1j * coordinates.imag * tangent)

    def coordinates(self, positions: Array) -> Array:
        """`along + i across` for each position: the inverse of `place`."""
        along = abs(positions[:, None] - self.points).argmin(axis=1) * (self.length / SEGMENTS)
        for _ in range(3):
            foot, tangent = self._at(along)
            offset = (positions - foot) / tangent
            along = along + offset.real
        return np.asarray(along + 1j * offset.imag)

    def advance(self, origins: Array, destinations: Array) -> Array:
        """`along + i across` between positions, in each cell's own lane, which is shorter on a bend's inside."""
        start, end = self.coordinates(origins), self.coordinates(destinations)
        turn = np.angle(self._at(end.real)[1] / self._at(start.real)[1])
        return np.asarray(end - start - turn * (start.imag + end.imag) / 2)

    def _at(self, along: Array) -> tuple[Array, Array]:
        arc = np.linspace(0, self.length, SEGMENTS + 1)
        tangent = np.interp(along, arc, _tangents(self.points))
        tangent /= abs(tangent)
        return np.interp(along, arc, self.points) + (along - along.clip(0, arc[-1])) * tangent, tangent


def _tangents(points: Array) -> Array:
    index = np.arange(len(points))
    chords = points.take(index + _TANGENT_SPAN, mode="clip") - points.take(index - _TANGENT_SPAN, mode="clip")
    return np.asarray(chords / abs(chords))
