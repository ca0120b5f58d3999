"""The outlines of cells, and where they lie: scattered, in chains, or packed until they flatten each other."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from training.chance import log_uniform, sometimes
from vivotrack.core.arrays import Array

SIDE_PX = 96
_Y, _X = np.mgrid[:SIDE_PX, :SIDE_PX].astype(np.float32)
_MOST_CELLS = 70


class Kind(NamedTuple):
    """What the cells of one picture have in common. All but the radius are the most that any of them has."""

    radius_px: float
    size_spread: float
    aspect: float
    bend: float
    taper: float
    points: float
    lobes: float
    branches: int


class Shape(NamedTuple):
    """One cell, over a window of the picture.

    Attributes
    ----------
    rho
        0 at the middle and 1 on the outline.
    place
        In the cell's own frame, as complex numbers in which the plain outline is the unit circle.
    branches
        The thickness of its thin processes, from 0 to 1.
    label
        `x, y, radius, aspect, heading`: the centroid, and the radius of a disc of equal area.
    """

    window: tuple[slice, slice]
    rho: Array
    place: Array
    branches: Array | float
    label: Array


def round_kind(rng: Generator, radius_px: float) -> Kind:
    return Kind(radius_px, rng.uniform(0.03, 0.2), rng.uniform(1.05, 1.5), 0, 0.1, 0, rng.uniform(0, 0.05), 0)


def amoeboid_kind(rng: Generator, radius_px: float) -> Kind:
    return Kind(radius_px, rng.uniform(0.08, 0.25), rng.uniform(1.3, 4), 0.5, 0.6, 0.2, rng.uniform(0.06, 0.22), 1)


def any_kind(rng: Generator, radius_px: float) -> Kind:
    if rng.random() < 0.3:
        return round_kind(rng, radius_px)
    aspect = rng.uniform(2.5, 5) if rng.random() < 0.45 else rng.uniform(1.2, 2.5)
    bend, taper, points = sometimes(rng, 0.6, 0, 0.5), sometimes(rng, 0.6, 0, 0.55), sometimes(rng, 0.5, 0.2, 0.8)
    lobes, branches = log_uniform(rng, 0.02, 0.2), int(sometimes(rng, 0.6 if aspect > 2.5 else 0.3, 2, 6))
    return Kind(radius_px, rng.uniform(0.05, 0.3), aspect, bend, taper, points, lobes, branches)


def population(rng: Generator, kind: Kind, count: int, closest: float) -> list[Shape]:
    """Up to so many cells. No two lie nearer than `closest`, where 1 is touching."""
    placed = np.empty((0, 5))
    clinging, heading = sometimes(rng, 0.75, 0.2, 1), rng.uniform(0, np.pi)
    disorder = 0.25 if rng.random() < 0.4 else 3
    for _ in range(3 * min(count, _MOST_CELLS)):
        radius = kind.radius_px * np.exp(kind.size_spread * np.clip(rng.normal(), -2, 2))
        aspect = 1 + (kind.aspect - 1) * rng.random()
        new = np.array([*rng.uniform(-3, SIDE_PX + 3, 2), radius, aspect, heading + disorder * rng.normal()])
        if len(placed) and rng.random() < clinging:
            other, angle = placed[rng.integers(len(placed))], rng.uniform(0, 2 * np.pi)
            gap = (_reach(new, angle) + _reach(other, angle)) * rng.uniform(closest, 1.15)
            new[:2] = other[:2] + gap * np.array([np.cos(angle), np.sin(angle)])
        dx, dy = (placed[:, :2] - new[:2]).T
        angles = np.arctan2(dy, dx)
        is_clear = (np.hypot(dx, dy) >= closest * (_reach(new, angles) + _reach(placed.T, angles))).all()
        if is_clear and np.abs(new[:2] - SIDE_PX / 2).max() < SIDE_PX / 2 + 3:
            placed = np.vstack([placed, new])
        if len(placed) == count:
            break
    return [_shape(rng, kind, *cell) for cell in placed.tolist()]


def _reach(cell: Array, angle: Array | float) -> Array:
    """From an ellipse's centre to its outline."""
    _, _, radius, aspect, heading = cell
    return radius / np.sqrt(np.cos(angle - heading) ** 2 / aspect + np.sin(angle - heading) ** 2 * aspect)


def _shape(rng: Generator, kind: Kind, x: float, y: float, radius: float, aspect: float, heading: float) -> Shape:
    reach = int(radius * aspect**0.5 * (3.8 if kind.branches else 2.1)) + 4
    window = np.s_[max(int(y) - reach, 0) : int(y) + reach + 1, max(int(x) - reach, 0) : int(x) + reach + 1]
    offset = ((_X[window] - x) + 1j * (_Y[window] - y)) * complex(np.exp(-1j * heading) / radius)
    u, v = offset.real / aspect**0.5, offset.imag * aspect**0.5
    v = v - kind.bend * rng.uniform(-1, 1) * aspect**0.7 * (u * u - 0.25)
    width = 1 + kind.taper * rng.uniform(-1, 1) * np.tanh(1.3 * u) - kind.points * rng.random() * np.tanh(u * u)
    place = u + 1j * v / np.maximum(width, 0.15)
    theta, roughness = np.angle(place), kind.lobes * rng.uniform(0.3, 1)
    outline = 1 + sum(
        roughness * rng.normal() * (3 / order) ** 0.7 * np.cos(order * theta + rng.uniform(0, 7))
        for order in (2, 3, 4, 5, 7)
    )
    rho = np.abs(place) / np.maximum(outline, 0.4)
    body, label = np.clip(3 - 2.5 * rho, 0, 1), np.array([x, y, radius, aspect, heading])
    if body.sum() > 8 and not (body[[0, -1]].any() or body[:, [0, -1]].any()):
        area = body.sum()
        label[:3] = np.vdot(_X[window], body) / area, np.vdot(_Y[window], body) / area, np.sqrt(area / np.pi)
    return Shape(window, rho, place, _branches(rng, kind, offset, aspect), label)


def _branches(rng: Generator, kind: Kind, offset: Array, aspect: float) -> Array | float:
    """Thin, curved processes. A long cell has them at its ends."""
    drawn: Array | float = 0.0
    for i in range(rng.integers(kind.branches + 1)):
        angle = np.pi * i + rng.normal(0, 0.2) if aspect > 1.6 and i < 2 else rng.uniform(0, 7)
        turned, length = offset * complex(np.exp(-1j * angle)), aspect**0.5 * rng.uniform(1.5, 3.8)
        along = np.clip(turned.real / length, 0, 1)
        aside = (turned.imag - rng.normal(0, 0.2) * length * along**2) / (
            0.1 + rng.uniform(0.05, 0.45) * (1 - along) ** 2
        )
        drawn = np.maximum(drawn, np.exp(-aside * aside) * np.sqrt(1 - along) * (turned.real > 0))
    return drawn
