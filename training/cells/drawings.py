"""Whole pictures of cells among clutter, far more varied than any one microscope's, with their labels."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.cells import optics
from training.cells.clutter import Backdrop
from training.cells.shapes import SIDE_PX, Shape, amoeboid_kind, any_kind, population, round_kind
from training.chance import blurred, bump, edge, grain, log_uniform, sometimes
from vivotrack.cells.residual.whitening import whiten
from vivotrack.core.arrays import Array

_LEAST_VISIBILITY = 2.5  # a cell's contrast over that of the clutter and noise round it


class Drawing(NamedTuple):
    """A picture, and `x, y, radius, aspect, heading, blur, is_visible` of each cell in it. Blur is in pixels."""

    pixels: Array
    cells: Array


def drawing(rng: Generator, backdrops: Sequence[Backdrop]) -> Drawing:
    return (_field, _vessel, _organ, _magnified)[rng.choice(4, p=(0.5, 0.33, 0.14, 0.03))](rng, backdrops)


def _field(rng: Generator, backdrops: Sequence[Backdrop]) -> Drawing:
    """Any cells in any contrast method. Some are too large or too small, so that their parts are known for none."""
    low, high = ((3.2, 8), (9, 32), (1, 2.6))[rng.choice(3, p=(0.83, 0.13, 0.04))]
    kind = any_kind(rng, log_uniform(rng, low, high))
    count = int(log_uniform(rng, 0.012, 0.9) * SIDE_PX**2 / (np.pi * kind.radius_px**2) + rng.random())
    closest = rng.uniform(0.72, 1.05)
    if rng.random() < 0.08:  # confluent
        count, closest = int(1.3 * SIDE_PX**2 / (np.pi * kind.radius_px**2)) + 1, rng.uniform(0.68, 0.8)
    shapes = population(rng, kind, count * (rng.random() > 0.05), closest)
    is_stained = rng.random() < 0.45
    gain_range = log_uniform(rng, 1.3, 16 if is_stained else 3)
    blur_px = 0.35 + kind.radius_px * log_uniform(rng, 0.02, 0.22)
    in_focus = len(shapes) - int(sometimes(rng, 0.3, 0.1, 0.5) * len(shapes))
    order = rng.permutation(len(shapes))
    layer, cells = np.zeros((SIDE_PX, SIDE_PX), np.float32), [np.empty((0, 6))]
    for part, blur in ((order[:in_focus], blur_px), (order[in_focus:], blur_px + kind.radius_px * rng.uniform(0, 0.3))):
        if len(part):
            chosen, gains = [shapes[i] for i in part], gain_range ** rng.random(len(part))
            layer += _plane_of_focus(rng, chosen, gains, is_stained, blur)
            cells.append(np.array([(*shape.label, blur) for shape in chosen]))
    clutter = log_uniform(rng, 0.01, 0.4) * (rng.random() > 0.15) * _behind(rng, backdrops)
    light = layer + clutter + _uneven_light(rng)
    pixels = _recorded(rng, light, layer * is_stained, log_uniform(rng, 0.008, 0.8) * min(kind.radius_px / 5, 1.3))
    labels = _with_visibility(np.concatenate(cells), layer, clutter, pixels)
    return _framed(rng, whiten(pixels) if rng.random() < 0.08 else pixels, labels)


def _organ(rng: Generator, backdrops: Sequence[Backdrop]) -> Drawing:
    """A few stained cells that crawl through glowing tissue, over the dim blurs of those that lie far out of focus."""
    kind = amoeboid_kind(rng, log_uniform(rng, 3.2, 8) if rng.random() < 0.85 else rng.uniform(9, 16))
    shapes = population(rng, kind, int(rng.integers(12) * (5 / kind.radius_px) ** 2), 0.85)
    layer, blur_px = np.zeros((SIDE_PX, SIDE_PX), np.float32), 0.35 + kind.radius_px * log_uniform(rng, 0.04, 0.25)
    if shapes:
        layer = _plane_of_focus(rng, shapes, log_uniform(rng, 1.3, 4) ** rng.random(len(shapes)), True, blur_px)
    glow = log_uniform(rng, 0.04, 0.3) * _crop(rng, backdrops[rng.integers(len(backdrops))].autofluorescence)
    for shape in population(rng, round_kind(rng, kind.radius_px * rng.uniform(0.5, 1.3)), rng.integers(8), 0.6):
        glow[shape.window] += min(2.5 * glow.std(), 0.45) * rng.uniform(0.5, 1.3) * bump(shape.rho, 0.6)
    pixels = _recorded(rng, layer + glow + _uneven_light(rng), layer, log_uniform(rng, 0.04, 0.6))
    cells = np.reshape([(*shape.label, blur_px) for shape in shapes], (-1, 6))
    return _framed(rng, pixels, _with_visibility(cells, layer, glow, pixels))


def _magnified(rng: Generator, backdrops: Sequence[Backdrop]) -> Drawing:
    """A picture that is enlarged too far, as when the cells' size is sought: its noise is as large as cells."""
    pixels, cells = (_field, _organ)[rng.integers(2)](rng, backdrops)
    side = int(SIDE_PX / log_uniform(rng, 2.5, 8))
    cells[:, :2] += 0.5
    cells[:, [0, 1, 2, 5]] *= SIDE_PX / side
    cells[:, :2] -= 0.5
    return Drawing(cv2.resize(pixels[:side, :side], (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC), cells)


def _with_visibility(cells: Array, layer: Array, clutter: Array, pixels: Array) -> Array:
    """A cell that nobody could tell from the clutter would teach the network to see cells everywhere."""

    def power(picture: Array, reach_px: float) -> Array:
        return blurred((blurred(picture, 1.2) - blurred(picture, 9)) ** 2, reach_px)

    noise_power = np.median(np.diff(pixels) ** 2) / 8
    visibility = np.sqrt(power(layer, 3.5) / (power(clutter.astype(np.float32), 8) + noise_power + 1e-12))
    x, y = np.clip(cells[:, :2], 0, SIDE_PX - 1).astype(int).T
    return np.column_stack([cells, visibility[y, x] > _LEAST_VISIBILITY])


def _plane_of_focus(rng: Generator, shapes: list[Shape], gains: Array, is_stained: bool, blur_px: float) -> Array:
    """Cells that share their optics, scaled so that one with a gain of 1 has a contrast of about 1."""
    radius_px, weight = shapes[0].label[2], np.zeros((SIDE_PX, SIDE_PX), np.float32)
    for shape, gain in zip(shapes, gains.tolist(), strict=True):
        weight[shape.window] = np.maximum(weight[shape.window], gain * (shape.rho < 1.15))
    if is_stained:
        picture = optics.thickness(rng, shapes, gains, is_stained)
        picture += sometimes(rng, 0.4, 0.1, 1) * blurred(picture, radius_px * rng.uniform(0.7, 2))  # scattered light
    elif rng.random() < 0.3:
        picture, style = np.zeros_like(weight), rng.integers(1 << 30)
        for shape, gain in zip(shapes, gains.tolist(), strict=True):
            _paint(rng, picture, shape, gain * optics.ringed(np.random.default_rng(style), rng, shape))
    else:
        picture = optics.transmitted(rng, optics.thickness(rng, shapes, gains, is_stained), radius_px)
    picture = blurred(picture.astype(np.float32), blur_px)
    return picture * float(
        np.sqrt(((weight**2).sum() + 1) / ((picture[weight > 0] ** 2).sum() + 0.01 * (picture**2).sum() + 1e-9))
    )


def _vessel(rng: Generator, backdrops: Sequence[Backdrop]) -> Drawing:
    """Leukocytes of unlike looks that pass over each other, mostly as the `residual` tracker filters them."""
    shapes = population(rng, round_kind(rng, log_uniform(rng, 4.2, 7.2)), rng.integers(15), 0.55)
    behind, noise = log_uniform(rng, 0.06, 0.9) * _behind(rng, backdrops), log_uniform(rng, 0.015, 0.6)
    local_clutter = np.sqrt(np.abs(cv2.blur(whiten(behind.copy()) ** 2, (17, 17))))
    faintest, blur_px = np.maximum(max(0.5, 1.5 * noise), 2.2 * local_clutter), rng.uniform(0.4, 0.9)
    is_whitened, layer, cells = rng.random() < 0.75, np.zeros_like(behind), []
    for shape in shapes:
        x, y = np.clip(shape.label[:2], 0, SIDE_PX - 1).astype(int)
        look = faintest[y, x] * log_uniform(rng, 1, 5) * optics.ringed(rng, rng, shape)
        if is_whitened and rng.random() < 0.1 and min(look.shape) > 1:  # what subtracting a cell off its place leaves
            layer[shape.window] += sum(rng.normal(0, 0.7) * slope for slope in np.gradient(look))
        else:
            _paint(rng, layer, shape, look)
            cells.append((*shape.label, np.nan, True))
    pixels = _recorded(rng, behind + blurred(layer, blur_px), 0 * layer, noise)
    return _framed(rng, whiten(pixels) if is_whitened else pixels, np.reshape(cells, (-1, 7)))


def _paint(rng: Generator, picture: Array, shape: Shape, look: Array) -> None:
    """Add a cell with some grain, and let it partly hide what lies under it."""
    body = edge(1 - shape.rho, 0.1)
    texture = blurred(rng.standard_normal(body.shape, np.float32), rng.uniform(0.5, 1.4))
    texture *= log_uniform(rng, 0.04, 0.5) * np.abs(look).max()
    picture[shape.window] += look + body * (texture - rng.uniform(0, 0.8) * picture[shape.window])


def _behind(rng: Generator, backdrops: Sequence[Backdrop]) -> Array:
    one, other = (_crop(rng, backdrops[i].clutter) for i in rng.integers(len(backdrops), size=2))
    return one + sometimes(rng, 0.6, 0.2, 0.7) * other


def _crop(rng: Generator, sheet: Array) -> Array:
    top, left = rng.integers(len(sheet) - SIDE_PX, size=2)
    return sheet[top : top + SIDE_PX, left : left + SIDE_PX][:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]


def _uneven_light(rng: Generator) -> Array:
    coarse = rng.standard_normal((3, 3), np.float32) * log_uniform(rng, 0.02, 1.5)
    return cv2.resize(coarse, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


def _recorded(rng: Generator, light: Array, photons: Array, noise: float) -> Array:
    """Through a camera: smear, coarse pixels, read and shot noise, saturation and few grey levels."""
    light = light.astype(np.float32)
    if rng.random() < 0.08:
        light = cv2.blur(light, (int(rng.choice([3, 5])), 1))
    spread = (noise * np.sqrt(1 + sometimes(rng, 0.7, 0, 2) * np.abs(photons))).astype(np.float32)
    side = int(SIDE_PX / rng.uniform(1.2, 3.3)) if rng.random() < 0.15 else SIDE_PX
    light, spread = (cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA) for plane in (light, spread))
    grain_px = log_uniform(rng, 0.2, 0.9)
    pixels = light + spread * grain(rng, side, grain_px) * min(1, 0.45 / grain_px) * side / SIDE_PX
    if rng.random() < 0.2 and light.max() > 1:
        pixels = np.minimum(pixels, max(1, rng.uniform(0.35, 0.9) * light.max()))
    if rng.random() < 0.08:
        pixels = np.maximum(pixels, np.quantile(pixels, rng.uniform(0.1, 0.5)))
    if rng.random() < 0.12:
        level = log_uniform(rng, 0.02, 0.25)
        pixels = np.round(pixels / level) * level
    return cv2.resize(pixels.astype(np.float32), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)


def _framed(rng: Generator, pixels: Array, cells: Array) -> Drawing:
    """Some pictures run past the edge of the field."""
    if rng.random() < 0.12:
        angle, limit = rng.uniform(0, 7), rng.uniform(5, 35)
        normal, (y, x) = np.array([np.cos(angle), np.sin(angle)]), np.mgrid[:SIDE_PX, :SIDE_PX] - SIDE_PX / 2
        beyond = sometimes(rng, 0.3, -6, 0) * pixels.std()
        pixels = np.where(x * normal[0] + y * normal[1] < limit, pixels, np.float32(beyond))
        cells = cells[(cells[:, :2] - SIDE_PX / 2) @ normal < limit]
    return Drawing(pixels, cells)
