"""What is not a cell: streaks, fibres, walls, fat cells, capillary beds, lumps, specks and lettering."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.chance import blurred, bump, edge, grain, log_uniform, streaks
from vivotrack.core.arrays import Array

SIDE_PX = 160


class Backdrop(NamedTuple):
    """One sheet of each kind, from which many drawings take their crops."""

    clutter: Array
    autofluorescence: Array


def backdrop(rng: Generator) -> Backdrop:
    return Backdrop(_clutter(rng), _autofluorescence(rng))


def _clutter(rng: Generator) -> Array:
    """Each kind of clutter is present or not, at a contrast of about 1."""
    picture = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    kinds = ((_red_cells, 0.5), (_fibres, 0.4), (_mottle, 0.75), (_lumps, 0.3), (_network, 0.2), (_line, 0.5))
    for draw, share in kinds:
        for _ in range(rng.integers(1, 5 if draw is _line else 3) * (rng.random() < share)):
            picture += draw(rng)
    for draw, share in ((_specks, 0.35), (_lettering, 0.08)):
        if rng.random() < share:
            picture += draw(rng)
    return picture


def _autofluorescence(rng: Generator) -> Array:
    """The glow of an organ: capillaries and lumps, with a standard deviation of 1."""
    picture = 0.3 * _mottle(rng) + rng.random() * _lumps(rng)
    for _ in range(rng.integers(3)):
        picture += 0.6 * _network(rng)
    picture -= blurred(picture, 20)
    return picture / picture.std()


def _red_cells(rng: Generator) -> Array:
    long_px, short_px = rng.uniform(7, 30), log_uniform(rng, 0.7, 5)
    return log_uniform(rng, 0.2, 1.3) * streaks(rng, SIDE_PX, long_px, short_px, rng.normal(0, 0.06))


def _fibres(rng: Generator) -> Array:
    fibres = streaks(rng, SIDE_PX, rng.uniform(15, 70), log_uniform(rng, 0.8, 5), rng.uniform(0, np.pi))
    return log_uniform(rng, 0.15, 1.3) * fibres * edge(np.abs(fibres) - rng.uniform(-1, 1.3), 0.4)


def _mottle(rng: Generator) -> Array:
    size = log_uniform(rng, 0.8, 14)
    field = streaks(rng, SIDE_PX, size * log_uniform(rng, 1, 2.5), size, rng.uniform(0, np.pi))
    return log_uniform(rng, 0.1, 1) * max(1, size / 5) * field


def _lumps(rng: Generator) -> Array:
    """Autofluorescence, which has rare bright peaks with no outline."""
    size = log_uniform(rng, 1.5, 6)
    field = np.exp(rng.uniform(0.2, 0.5) * (grain(rng, SIDE_PX, size) + 0.5 * grain(rng, SIDE_PX, size / 2.5)))
    return log_uniform(rng, 0.4, 1.3) * (field - field.mean()) / field.std()


def _network(rng: Generator) -> Array:
    """Sinusoids and alveolar walls: a mesh of uneven ridges."""
    size = log_uniform(rng, 2.5, 10)
    ridges = bump(grain(rng, SIDE_PX, size), rng.uniform(0.2, 0.8)) * np.exp(0.4 * grain(rng, SIDE_PX, size))
    return float(rng.choice([-1, 1, 1])) * log_uniform(rng, 1, 4) * blurred(ridges, rng.uniform(0.6, 2.5))


def _line(rng: Generator) -> Array:
    """A wall, a fibre or the outline of a fat cell, whose contrast comes and goes."""
    y, x = np.mgrid[:SIDE_PX, :SIDE_PX] - rng.uniform(0, SIDE_PX, (2, 1, 1))
    angle = rng.normal(0, 0.08) if rng.random() < 0.4 else rng.uniform(0, np.pi)
    distance = np.hypot(x, y) - rng.uniform(14, 50) if rng.random() < 0.3 else y * np.cos(angle) - x * np.sin(angle)
    distance = distance + rng.uniform(0, 1.5) * grain(rng, SIDE_PX, 9)
    width = log_uniform(rng, 0.6, 5)
    profile = rng.normal() * bump(distance, width) + rng.normal(0, 0.6) * bump(distance - 2.5 * width, width)
    profile += (rng.random() < 0.4) * rng.normal() * edge(distance, width)
    return log_uniform(rng, 0.5, 6) * profile * (1 + rng.uniform(0, 0.5) * grain(rng, SIDE_PX, rng.uniform(5, 16)))


def _specks(rng: Generator) -> Array:
    shape, size = (SIDE_PX, SIDE_PX), rng.uniform(0.4, 1.1)
    specks = (rng.random(shape) < log_uniform(rng, 2e-4, 3e-3)) * rng.normal(0, 1, shape)
    return log_uniform(rng, 1, 12) * 2 * np.pi * size**2 * blurred(specks, size)


def _lettering(rng: Generator) -> Array:
    ink, text = np.zeros((2 * SIDE_PX, 2 * SIDE_PX), np.uint8), "{:02}:{:02}.{:03} um".format(*rng.integers(60, size=3))
    corner = (20, int(rng.integers(60, 2 * SIDE_PX)))
    cv2.putText(ink, text, corner, 0, rng.uniform(0.4, 1.6), (255,), int(rng.integers(1, 4)))
    return rng.normal(0, 10) / 255 * cv2.resize(ink, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
