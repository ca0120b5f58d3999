"""Random pictures of cells among things that are not cells, far more varied than any one microscope's.

Everything is drawn; no real picture goes in. Lengths are pixels at the tracker's working scale.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from vivotrack.cells.residual.whitening import RADIUS_PX, even_out, whiten
from vivotrack.core.arrays import Array

SIDE_PX = 93
SPRITE_PX, SPRITE_RADIUS_PX = 64, 12.0
_Y, _X = (np.mgrid[:SPRITE_PX, :SPRITE_PX] - SPRITE_PX // 2).astype(np.float32) / SPRITE_RADIUS_PX
_RHO, _THETA = np.hypot(_X, _Y), np.arctan2(_Y, _X)


class Sprite(NamedTuple):
    """A cell's look, with unit contrast inside its outline."""

    pixels: Array
    body: Array


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _bump(distance: Array, width: float) -> Array:
    return np.exp(-0.5 * (distance / width) ** 2)


def _step(distance: Array, width: float) -> Array:
    return 0.5 + 0.5 * np.tanh(distance / width)


def _noise(rng: Generator, side: int, long_px: float, short_px: float, angle: float = 0.0) -> Array:
    """Unit-variance noise, drawn out at an angle."""
    fy, fx = np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)
    along, across = fx * np.cos(angle) + fy * np.sin(angle), fy * np.cos(angle) - fx * np.sin(angle)
    passed = np.exp(-2 * np.pi**2 * ((along * long_px) ** 2 + (across * short_px) ** 2))
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((side, side))) * passed)
    return np.asarray((field - field.mean()) / (field.std() + 1e-9))


def _lopsided(rng: Generator, strength: float, orders: tuple[int, ...]) -> Array:
    return 1 + sum(rng.normal(0, strength) * np.cos(order * _THETA + rng.uniform(0, 7)) for order in orders)


def _refracting(rng: Generator, rho: Array) -> Array:
    """A clear, grainy ball seen out of focus, by Fresnel propagation."""
    thickness = np.sqrt(np.maximum(1 - rho**2, 0))
    grain = rng.uniform(0, 0.08) * _noise(rng, SPRITE_PX, 1.5, 1.5)
    wave = np.exp(thickness * (1j * rng.uniform(0.5, 3.5) * (1 + grain) - rng.uniform(-0.05, 0.15)))
    frequency2 = np.fft.fftfreq(SPRITE_PX)[:, None] ** 2 + np.fft.fftfreq(SPRITE_PX) ** 2
    defocus = rng.choice([-1, 1]) * log_uniform(rng, 5, 90)
    spectrum = np.fft.fft2(wave)
    light = np.mean(
        [np.abs(np.fft.ifft2(spectrum * np.exp(1j * np.pi * defocus * k * frequency2))) ** 2 for k in (0.7, 1, 1.3)], 0
    )
    return cv2.GaussianBlur(light - 1, (0, 0), 0.6 + abs(defocus) / 50)


def _ringed(rng: Generator, rho: Array) -> Array:
    """A disc with any mix of rim, halo, side lighting and a bright spot, which need not be central."""
    body = _step(1 - rho, rng.uniform(0.04, 0.2))
    lean = rng.uniform(0, 0.5)
    look = rng.normal(-0.4, 0.8) * body * (1 - rng.uniform(0, 0.7) * _bump(rho, 0.5))
    look += (
        rng.normal(-0.6, 0.8)
        * _bump(rho - rng.uniform(0.78, 1.0), rng.uniform(0.06, 0.22))
        * _lopsided(rng, lean, (1, 2))
    )
    look += (
        rng.normal(0.3, 0.4)
        * _bump(rho - rng.uniform(1.12, 1.3), rng.uniform(0.1, 0.25))
        * _lopsided(rng, lean, (1, 2))
    )
    look += (rng.random() < 0.25) * rng.normal(0, 1) * body * _X
    if rng.random() < 0.5:  # a cell is a lens, and near a wall it throws its light to one side
        off_centre = rng.uniform(0.2, 0.85) * (rng.random() < 0.65)
        spot = _bump(np.hypot(_X - off_centre, _Y * rng.uniform(0.6, 1.2)), rng.uniform(0.22, 0.55 - 0.12 * off_centre))
        spot *= _step(rng.uniform(1.05, 1.7) - rho, 0.15)
        look += log_uniform(rng, 2, 14) * look[rho < 1.4].std() * spot
    elif rng.random() < 0.4:  # or it is lit from one side, up to its outline
        lit = _step(_X - rng.uniform(-0.1, 0.5) - rng.uniform(0, 0.7) * _Y**2, rng.uniform(0.1, 0.35))
        look += log_uniform(rng, 2, 12) * look[rho < 1.4].std() * lit * _step(rng.uniform(1.0, 1.3) - rho, 0.15)
    return look


def _glowing(rng: Generator, rho: Array) -> Array:
    """A fluorescent cell, or any cell far out of focus."""
    if rng.random() < 0.5:
        return _step(rng.uniform(0.8, 1.0) - rho, rng.uniform(0.1, 0.5))
    if rng.random() < 0.3:
        return -_step(1 - rho, rng.uniform(0.1, 0.25))
    return _bump(rho, rng.uniform(0.42, 0.62)) - rng.uniform(0, 0.25) * _bump(rho - 1.1, 0.25)


def sprite(rng: Generator) -> Sprite:
    rho = _RHO / _lopsided(rng, rng.uniform(0, 0.05), (2, 3, 4))
    look = (_refracting, _ringed, _glowing)[rng.choice(3, p=(0.2, 0.55, 0.25))](rng, rho) * _step(2.1 - rho, 0.2)
    body = _step(1 - rho, 0.1)
    look /= np.sqrt(np.mean(look[rho < 1.3] ** 2))
    grain_px = rng.uniform(0.8, 3)
    look += log_uniform(rng, 0.03, 0.4) * _noise(rng, SPRITE_PX, grain_px, grain_px) * body
    return Sprite(cv2.GaussianBlur(look, (0, 0), rng.uniform(0.8, 1.6)).astype(np.float32), body.astype(np.float32))


def _lines(rng: Generator, side: int) -> Array:
    """Walls, fibres and the outlines of large cells: wavy lines and edges whose contrast comes and goes."""
    y, x = np.mgrid[:side, :side] - rng.uniform(0, side, (2, 1, 1))
    angle = rng.normal(0, 0.08) if rng.random() < 0.45 else rng.uniform(0, np.pi)
    distance = y * np.cos(angle) - x * np.sin(angle)
    if rng.random() < 0.2:
        distance = np.hypot(x, y) - RADIUS_PX * rng.uniform(2.3, 8)
    distance = distance + rng.uniform(0, 1.5) * _noise(rng, side, 9, 9)
    width = log_uniform(rng, 0.6, 5)
    profile = rng.normal() * _bump(distance, width) + rng.normal(0, 0.6) * _bump(distance - 2.5 * width, width)
    profile += (rng.random() < 0.4) * rng.normal() * _step(distance, width)
    reach = rng.uniform(5, 16)
    return profile * (1 + rng.uniform(0, 0.5) * _noise(rng, side, reach, reach))


def backdrop(rng: Generator, side: int = 160) -> Array:
    """Streaks, tissue, specks and burnt-in text, each present or not, at contrasts of about 1."""
    picture = np.zeros((side, side))
    for _ in range(rng.integers(3)):
        picture += log_uniform(rng, 0.2, 1.3) * _noise(
            rng, side, rng.uniform(7, 30), log_uniform(rng, 0.7, 5), rng.normal(0, 0.06)
        )
    for _ in range(rng.integers(3) * (rng.random() < 0.7)):
        fibres = _noise(rng, side, rng.uniform(15, 70), log_uniform(rng, 0.8, 5), rng.uniform(0, np.pi))
        picture += log_uniform(rng, 0.15, 1.3) * fibres * _step(np.abs(fibres) - rng.uniform(-1, 1.3), 0.4)
    for _ in range(rng.integers(4)):
        size = log_uniform(rng, 0.8, 14)
        picture += (
            log_uniform(rng, 0.1, 1) * max(1, size / 5) * _noise(rng, side, size * log_uniform(rng, 1, 2.5), size)
        )
    for _ in range(rng.integers(6) * (rng.random() < 0.7)):
        picture += log_uniform(rng, 0.5, 6) * _lines(rng, side)
    if rng.random() < 0.35:
        specks = (rng.random((side, side)) < log_uniform(rng, 2e-4, 3e-3)) * rng.normal(0, 1, (side, side))
        size = rng.uniform(0.5, 1.4)
        picture += log_uniform(rng, 1, 6) * 2 * np.pi * size**2 * cv2.GaussianBlur(specks, (0, 0), size)
    if rng.random() < 0.08:
        ink, text = np.zeros((2 * side, 2 * side), np.uint8), "{:02}:{:02}.{:03} um".format(*rng.integers(60, size=3))
        cv2.putText(
            ink, text, (20, int(rng.integers(60, 2 * side))), 0, rng.uniform(0.4, 1.4), (255,), int(rng.integers(1, 4))
        )
        picture += rng.normal(0, 8) / 255 * cv2.resize(ink, (side, side), interpolation=cv2.INTER_AREA)
    return picture.astype(np.float32)


def _placement(rng: Generator, at: Array, radius_px: float, elongated: bool) -> Array:
    def turn(angle: float) -> Array:
        return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

    stretch = np.sqrt(rng.uniform(1.3, 2.4) if elongated else 1 + abs(rng.normal(0, 0.2)))
    heading = rng.normal(0, 0.3) if rng.random() < 0.5 and not elongated else rng.uniform(0, np.pi)
    linear = turn(heading) @ np.diag([stretch, 1 / stretch]) @ turn(rng.uniform(0, 7)) * radius_px / SPRITE_RADIUS_PX
    return np.column_stack([linear, at - linear @ np.full(2, SPRITE_PX // 2)])


def _crop(rng: Generator, picture: Array) -> Array:
    top, left = rng.integers(len(picture) - SIDE_PX, size=2)
    return picture[top : top + SIDE_PX, left : left + SIDE_PX][:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]


def _centres(rng: Generator, count: int) -> list[Array]:
    """Some cells lie alone; others touch or overlap."""
    centres: list[Array] = []
    for _ in range(count):
        at = rng.uniform(8, SIDE_PX - 8, 2)
        if centres and rng.random() < 0.35:
            angle = rng.uniform(0, 7)
            at = centres[-1] + RADIUS_PX * rng.uniform(1.15, 2.3) * np.array([np.cos(angle), np.sin(angle)])
        if all(np.hypot(*(at - other)) > 1.1 * RADIUS_PX for other in centres):
            centres.append(at)
    return centres


def picture(rng: Generator, sprites: list[Sprite], backdrops: list[Array]) -> tuple[Array, Array]:
    """One picture as the network sees it, and `x, y, radius` of each cell in it."""
    size = (SIDE_PX, SIDE_PX)
    clutter = log_uniform(rng, 0.1, 1.0)
    behind = clutter * (
        _crop(rng, backdrops[rng.integers(len(backdrops))]) + 0.5 * _crop(rng, backdrops[rng.integers(len(backdrops))])
    )
    noise = log_uniform(rng, 0.015, 0.6)
    faintest = np.maximum(
        max(0.5, 1.5 * noise), 2.2 * np.sqrt(cv2.blur(whiten(behind.astype(np.float32)) ** 2, (17, 17)) + 1e-9)
    )
    layer, cells = np.zeros(size, np.float32), []
    is_culture = rng.random() < 0.1
    for at in _centres(rng, rng.integers(11)):
        look, radius_px = sprites[rng.integers(len(sprites))], RADIUS_PX * np.exp(rng.uniform(-0.33, 0.3))
        contrast, placement = (
            faintest[tuple(np.clip(at[::-1], 0, SIDE_PX - 1).astype(int))] * log_uniform(rng, 1, 5),
            _placement(rng, at, radius_px, is_culture),
        )
        drawn = contrast * cv2.warpAffine(look.pixels, placement, size)
        if rng.random() < 0.1:  # what is left of a cell that was subtracted a little off its place
            placement[:, 2] += rng.normal(0, 0.5, 2) + rng.choice([-0.6, 0.6], 2)
            layer += drawn - contrast * cv2.warpAffine(look.pixels, placement, size)
            continue
        layer += drawn - rng.uniform(0, 0.8) * cv2.warpAffine(look.body, placement, size) * layer
        cells.append((*at, radius_px))
    grain = cv2.GaussianBlur(rng.standard_normal(size, np.float32), (0, 0), rng.uniform(0.2, 0.7))
    whitened = whiten((behind + layer + noise * grain / grain.std()).astype(np.float32))
    found = np.reshape(cells, (-1, 3))
    if rng.random() < 0.2:  # the edge of the field
        angle = rng.uniform(0, 7)
        normal, (y, x) = np.array([np.cos(angle), np.sin(angle)]), np.mgrid[:SIDE_PX, :SIDE_PX] - SIDE_PX / 2
        limit = rng.uniform(5, 30)
        whitened *= x * normal[0] + y * normal[1] < limit
        found = found[(found[:, :2] - SIDE_PX / 2) @ normal < limit]
    return even_out(whitened[None])[0], found
