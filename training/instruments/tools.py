"""Drawn instruments: a straight shaft of one or more materials, a wrist and jaws."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.chance import bump, edge, log_uniform, sometimes
from training.instruments.anatomy import mottle
from vivotrack.core.arrays import Array

_RADIUS_PX, _LENGTH_RADII, _BREADTH_RADII = 10, 44, 6  # of the sheet that an instrument is drawn on
_SHAPE = _BREADTH_RADII * _RADIUS_PX, _LENGTH_RADII * _RADIUS_PX
_ACROSS, _ALONG = np.indices(_SHAPE, np.float32) / _RADIUS_PX - np.float32([_BREADTH_RADII / 2, 0.3])[:, None, None]
_PLASTICS = np.float32(
    [
        (0.07, 0.07, 0.08),  # black
        (0.20, 0.23, 0.26),  # slate
        (0.38, 0.37, 0.38),  # grey
        (0.15, 0.28, 0.60),  # blue
        (0.35, 0.55, 0.75),  # light blue
        (0.76, 0.71, 0.57),  # ivory
        (0.8, 0.8, 0.8),  # white
        (0.15, 0.42, 0.36),  # green
    ]
)
_PLASTIC_SHARES = np.array([3, 3, 2, 2, 1, 6, 1.5, 0.5]) / 19
_TISSUE_GREY = 0.45
_BLOOD = np.float32([0.4, 0.06, 0.05])


class Tool(NamedTuple):
    """An instrument with its tip to the left: its own colour, how much of the tissue it mirrors, and its opacity."""

    planes: Array

    def paint(self, picture: Array, tip: Array, angle: float, radius_px: float, nearing: float, shadow: float) -> Array:
        """Paint it onto the picture, with the shaft leaving `tip` at `angle`, and return its opacity.

        `nearing` is how fast it widens toward the camera, per radius of its length.
        """
        cos, sin = radius_px * np.cos(angle), radius_px * np.sin(angle)
        to_radii = np.array([[1, 0, -0.3 * _RADIUS_PX], [0, 1, -_SHAPE[0] / 2], [0, 0, _RADIUS_PX]])
        perspective = np.array([[1, 0, 0], [0, 1, 0], [-nearing, 0, 1]])
        to_picture = np.array([[cos, -sin, tip[0]], [sin, cos, tip[1]], [0, 0, 1]]) @ perspective @ to_radii
        planes = self.planes[:, : int(_RADIUS_PX * min(_LENGTH_RADII, 0.95 / max(nearing, 1e-3)))]
        size = picture.shape[1::-1]
        colour, rest = (cv2.warpPerspective(part, to_picture, size) for part in (planes[..., :3], planes[..., 3:]))
        mirrored, opacity = rest[..., :1], rest[..., 1]
        small = cv2.resize(picture, None, fx=0.125, fy=0.125, interpolation=cv2.INTER_AREA)
        surroundings = cv2.resize(cv2.blur(small, (5, 5)), size)
        reach = 2 * round(0.6 * radius_px) + 1
        picture *= (1 - shadow * cv2.blur(opacity, (reach, reach)))[..., None]
        picture += colour + mirrored * surroundings - opacity[..., None] * picture
        return opacity


def tool(rng: Generator) -> Tool:
    planes = np.zeros((*_SHAPE, 5), np.float32)
    jaws = sometimes(rng, 0.6, 1.2, 5)
    if jaws:
        middle, gape, girth = rng.normal(0, 0.2), sometimes(rng, 0.6, 0, 0.45), rng.uniform(0.3, 0.75)
        metal = rng.random() < 0.85
        for angle in (middle - gape, middle + gape):
            _add_jaw(rng, planes, jaws, angle, girth, metal)
    starts = jaws + np.cumsum([0, *rng.uniform(0.5, 3.5, rng.integers(0, 3))])
    radius = rng.uniform(0.7, 1) if len(starts) > 1 else 1.0
    for start in starts:
        is_shaft = start == starts[-1]
        blunt = rng.uniform(0.3, 1.5) if start == starts[0] else 0.1
        inside = radius - np.hypot(np.minimum(_ALONG - start + (0.3 if jaws else 0) - blunt, 0) / blunt, _ACROSS)
        metal = rng.random() < (0.35 if is_shaft else 0.75)
        _add_part(rng, planes, inside, _ACROSS / radius, metal, intricate=metal and not is_shaft)
        radius = min(1.0, radius * rng.uniform(1, 1.3))
    stains = sometimes(rng, 0.4, 0.3, 0.9) * edge(mottle(rng, _SHAPE, log_uniform(rng, 1, 5)) - 0.8 - _ALONG / 12, 0.3)
    planes[..., :3] += stains[..., None] * (planes[..., 4:] * _BLOOD - planes[..., :3])
    return Tool(planes)


def _add_jaw(rng: Generator, planes: Array, length: float, angle: float, girth: float, metal: bool) -> None:
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    out, across = cos * (length - _ALONG) + sin * _ACROSS, cos * _ACROSS - sin * (length - _ALONG)
    half_width = girth * np.clip(1 - rng.uniform(0.1, 0.7) * out / length, 0.2, 1)
    inside = half_width - np.hypot(out - np.clip(out, -0.3, length - girth), across)
    _add_part(rng, planes, inside, across / half_width, metal, intricate=rng.random() < 0.5)


def _add_part(rng: Generator, planes: Array, inside: Array, across: Array, metal: bool, intricate: bool) -> None:
    """Paint a rod, over whose breadth `across` runs from -1 to 1."""
    facing = np.maximum(1 - across**2, 0.02) ** rng.uniform(0.05, 0.7)
    highlight = bump(across - rng.uniform(-0.6, 0.6), log_uniform(rng, 0.06, 0.5))
    highlight *= 1 + rng.uniform(0, 0.5) * mottle(rng, _SHAPE, log_uniform(rng, 1, 20))
    if metal:
        colour = log_uniform(rng, 0.06, 0.7) * np.exp(rng.normal(0, 0.05, 3)).astype(np.float32)
        bands = np.interp(across, np.linspace(-1, 1, 7), rng.uniform(0.2, 1.5, 7)).astype(np.float32)
        facing, shine = facing * bands, rng.uniform(0.1, 1.1) * highlight
        mirrored = sometimes(rng, 0.8, 0.1, 0.9) * (1.2 - rng.uniform(0, 1) * facing).clip(0)
    else:
        colour = rng.choice(_PLASTICS, p=_PLASTIC_SHARES) * np.exp(rng.normal(0, 0.05, 3) + rng.normal(0, 0.25))
        shine, mirrored = log_uniform(rng, 0.02, 0.6) * highlight, sometimes(rng, 0.5, 0, 0.45) * (1.3 - facing)
    detail = 1 + rng.uniform(0, 0.12) * mottle(rng, _SHAPE, log_uniform(rng, 0.6, 3), log_uniform(rng, 1, 8))
    if intricate:  # pins, pulleys and cables
        parts = mottle(rng, _SHAPE, log_uniform(rng, 1.2, 4), log_uniform(rng, 1, 3))
        detail *= 1 - rng.uniform(0.3, 0.9) * bump(parts, 0.3)
        shine = shine + rng.uniform(0, 1) * edge(parts - rng.uniform(0.3, 1.5), 0.2)
    elif rng.random() < 0.3:  # rings, ridges and lettering
        marks = edge(np.sin(_ALONG * rng.uniform(2, 16)) - rng.uniform(0, 0.95), 0.1)
        shine = shine + rng.uniform(-0.1, 0.5) * marks * bump(_ALONG - rng.uniform(0, 10), rng.uniform(1, 5))
    own = ((facing[..., None] * colour + shine[..., None]) * detail[..., None]).clip(0)
    # Light that has bounced off tissue gives even the highlights its colour.
    bounced = sometimes(rng, 0.45 if metal else 0.12, 0.3, 0.9)
    own, mirrored = (1 - bounced) * own, mirrored * detail + bounced * own.mean(axis=2) / _TISSUE_GREY
    part = np.dstack([own, mirrored, np.ones_like(detail)]).astype(np.float32)
    planes += edge(inside, 0.06)[..., None] * (part - planes)
