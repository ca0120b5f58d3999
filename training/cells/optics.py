"""How cells show: as filters of one map of their thickness, or each with rings and spots of its own."""

import cv2
import numpy as np
from numpy.random import Generator

from training.cells.shapes import SIDE_PX, Shape
from training.chance import blurred, bump, edge, grain, log_uniform, sometimes
from vivotrack.core.arrays import Array

_FREQUENCY_2 = (np.fft.fftfreq(SIDE_PX)[:, None] ** 2 + np.fft.fftfreq(SIDE_PX) ** 2).astype(np.float32)


def thickness(rng: Generator, shapes: list[Shape], gains: Array, is_stained: bool) -> Array:
    """The cells' matter or dye, with grain, nuclei, nucleoli and membranes. Cells either overlap or flatten."""
    radius = float(np.median([shape.label[2] for shape in shapes]))
    texture = log_uniform(rng, 0.02, 0.4) * grain(rng, SIDE_PX, max(0.5, radius * log_uniform(rng, 0.05, 0.3)))
    dome, softness = rng.uniform(0, 1), log_uniform(rng, 0.04, 0.3)
    membrane, hollow = (sometimes(rng, share * is_stained, 0.4, 1) for share in (0.1, 0.3))
    nucleus, spots = sometimes(rng, 0.3, -0.8, 1.2), sometimes(rng, 0.35, -1.2, 1.2)
    branches, flattens, seam = rng.uniform(0.15, 0.8), rng.random() < 0.7, rng.uniform(0.15, 0.9)
    nearest, second = np.full((2, SIDE_PX, SIDE_PX), 9, np.float32)
    for shape in shapes:
        second[shape.window] = np.minimum(second[shape.window], np.maximum(nearest[shape.window], shape.rho))
        nearest[shape.window] = np.minimum(nearest[shape.window], shape.rho)
    total = np.zeros((SIDE_PX, SIDE_PX), np.float32)
    for shape, gain in zip(shapes, gains.tolist(), strict=True):
        rho, place = shape.rho, shape.place
        inner = 1 + texture[shape.window] + hollow * rng.normal(0, 0.35) * place.real
        if nucleus:
            inner = inner + nucleus * edge(rng.uniform(0.35, 0.6) - np.abs(place - _somewhere(rng, 0.35)), 0.1)
        for _ in range(rng.integers(4) if spots else 0):
            inner = inner + spots * edge(rng.uniform(0.12, 0.32) - np.abs(place - _somewhere(rng, 0.7)), 0.06)
        profile = 1 - dome + dome * np.sqrt(np.maximum(1.05 - rho**2, 0)) * 1.3
        body = edge(1 - rho, softness) * profile * np.maximum(inner, 0.05) * (1 - membrane * edge(0.72 - rho, 0.1))
        body = np.maximum(body, branches * shape.branches)
        if flattens:
            other = np.where(rho > nearest[shape.window], nearest[shape.window], second[shape.window])
            body = body * edge(other - rho, 0.08) * (1 - seam * bump(other - rho, 0.2))
        total[shape.window] += gain * body
    return total


def _somewhere(rng: Generator, reach: float) -> complex:
    return complex(reach * rng.random() ** 0.5 * np.exp(1j * rng.uniform(0, 7)))


def transmitted(rng: Generator, matter: Array, radius_px: float) -> Array:
    """Phase contrast, DIC, defocus or absorption, or a mix of two."""
    methods = (_phase_contrast, _interference_contrast, _defocused, _refracted, _absorbed)
    picks = rng.choice(len(methods), 1 + (rng.random() < 0.35), p=(0.28, 0.14, 0.22, 0.22, 0.14))
    pictures = [methods[pick](rng, matter, radius_px) for pick in picks]
    return sum(picture / (picture.std() + 1e-9) * rng.uniform(0.4, 1) for picture in pictures)


def _phase_contrast(rng: Generator, matter: Array, radius_px: float) -> Array:
    shift = matter - rng.uniform(0.5, 1) * blurred(matter, radius_px * log_uniform(rng, 0.25, 1.5))
    if rng.random() < 0.35:  # in thick parts the phase wraps round, so a bright body has a dark rim
        return -np.sin(shift / (shift.max() + 1e-9) * rng.uniform(3, 5.5)) + rng.uniform(0, 2) * blurred(
            matter / (matter.max() + 1e-9), radius_px * 0.6
        )
    return shift if rng.random() < 0.5 else -shift


def _interference_contrast(rng: Generator, matter: Array, radius_px: float) -> Array:
    angle, (dy, dx) = rng.uniform(0, 7), np.gradient(blurred(matter, 0.6))
    return float(np.cos(angle)) * dx + float(np.sin(angle)) * dy


def _defocused(rng: Generator, matter: Array, radius_px: float) -> Array:
    return float(rng.choice([-1, 1])) * cv2.Laplacian(blurred(matter, 0.5 + radius_px * rng.uniform(0, 0.2)), -1)


def _refracted(rng: Generator, matter: Array, radius_px: float) -> Array:
    """By Fresnel propagation, over a spread of wavelengths."""
    phase = matter / (matter.max() + 1e-9)
    spectrum = np.fft.fft2(np.exp(phase * (1j * rng.uniform(0.5, 4) - rng.uniform(-0.05, 0.25))))
    defocus = float(rng.choice([-1, 1])) * radius_px**2 * log_uniform(rng, 0.04, 0.6)
    waves = (np.fft.ifft2(spectrum * np.exp(1j * np.pi * defocus * k * _FREQUENCY_2)) for k in (0.75, 1.25))
    return (sum(np.abs(wave) ** 2 for wave in waves) - 2).astype(np.float32)


def _absorbed(rng: Generator, matter: Array, radius_px: float) -> Array:
    return np.exp(-rng.uniform(0.2, 2.5) * matter / (matter.max() + 1e-9)) - 1


def ringed(style: Generator, rng: Generator, shape: Shape) -> Array:
    """A body of unit contrast with any mix of rim, halo, side lighting and a bright spot, which need not be central.

    Cells that are given equal `style` generators look alike.
    """
    rho, theta = shape.rho, np.angle(shape.place)
    if style.random() < 0.15:  # far out of focus
        look = bump(rho, style.uniform(0.42, 0.62)) - style.uniform(0, 0.25) * bump(rho - 1.1, 0.25)
        return look / _contrast(look, rho)
    body, lean = edge(1 - rho, style.uniform(0.05, 0.2)), style.uniform(0, 0.5)
    look = style.normal(-0.3, 0.8) * body * (1 - style.uniform(0, 0.7) * bump(rho, 0.5))
    rim = (style.normal(-0.7, 0.8), style.uniform(0.78, 1.0), style.uniform(0.08, 0.22))
    halo = (style.normal(0.3, 0.4), style.uniform(1.12, 1.3), style.uniform(0.1, 0.3))
    for height, radius, width in (rim, halo):
        lopsided = 1 + sum(rng.normal(0, lean) * np.cos(order * theta + rng.uniform(0, 7)) for order in (1, 2))
        look = look + height * rng.uniform(0.7, 1.3) * bump(rho - radius, width) * lopsided
    side = shape.place * complex(np.exp(1j * rng.uniform(0, 7)))
    look = look + sometimes(style, 0.25, 0, 1.2) * body * side.real
    if style.random() < 0.45:  # a cell is a lens, and near a wall it throws its light to one side
        off_centre = sometimes(style, 0.55, 0.2, 0.85)
        distance = np.hypot(side.real - off_centre, side.imag * style.uniform(0.6, 1.2))
        spot = bump(distance, style.uniform(0.22, 0.55 - 0.12 * off_centre)) * edge(
            style.uniform(1.05, 1.7) - rho, 0.15
        )
        look = look + log_uniform(style, 2, 14) * _contrast(look, rho) * spot
    elif style.random() < 0.3:  # or it is lit from one side, up to its outline
        lit = edge(
            side.real - style.uniform(-0.1, 0.5) - style.uniform(0, 0.7) * side.imag**2, style.uniform(0.1, 0.35)
        )
        look = look + log_uniform(style, 2, 12) * _contrast(look, rho) * lit * edge(style.uniform(1.0, 1.3) - rho, 0.15)
    look = look * edge(2 - rho, 0.15)
    return look / _contrast(look, rho)


def _contrast(look: Array, rho: Array) -> float:
    near = rho < 1.3
    return float(np.sqrt((look[near] ** 2).mean())) + 1e-3 if near.sum() > 3 else float(np.abs(look).max()) + 1
