"""Put instruments into a view of the body, and film it through an endoscope."""

import cv2
import numpy as np
from numpy.random import Generator

from training.chance import edge, log_uniform, sometimes
from training.instruments.anatomy import mottle
from training.instruments.tools import Tool
from vivotrack.core.arrays import Array

SHAPE = (144, 192)
_ROWS, _COLUMNS = np.indices(SHAPE, np.float32)
_X, _Y = _COLUMNS / SHAPE[1] - 0.5, (_ROWS - SHAPE[0] / 2) / SHAPE[1]  # in widths, from the middle


def drawing(rng: Generator, view: Array, tools: list[Tool]) -> tuple[Array, Array]:
    """A uint8 RGB picture, and how much of each pixel is instrument."""
    picture, covered = view[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])].copy(), np.zeros(SHAPE, np.float32)
    for index in rng.integers(len(tools), size=rng.choice(4, p=(0.25, 0.4, 0.28, 0.07))):
        tip = rng.uniform(0.03, 0.97, 2) * SHAPE[::-1]
        radius_px, nearing = log_uniform(rng, 0.024, 0.13) * SHAPE[1], rng.uniform(0, 0.05)
        before = picture.copy()
        opacity = tools[index].paint(
            picture, tip, rng.uniform(0, 2 * np.pi), radius_px, nearing, sometimes(rng, 0.7, 0.1, 0.7)
        )
        if rng.random() < 0.2:  # the tip is under tissue
            from_tip = np.hypot(_COLUMNS - float(tip[0]), _ROWS - float(tip[1]))
            shown = edge(from_tip - radius_px * (rng.uniform(1, 4) + 0.5 * mottle(rng, SHAPE, 8)), 1)
            picture, opacity = before + shown[..., None] * (picture - before), opacity * shown
        covered = np.maximum(covered, opacity)
    scope = _scope(rng)
    return _filmed(rng, picture, scope), covered * scope


def _scope(rng: Generator) -> Array:
    """1 in the picture and 0 on its surround."""
    match rng.choice(3, p=(0.55, 0.25, 0.2)):
        case 0:
            return np.ones(SHAPE, np.float32)
        case 1:
            oval = np.hypot(_X - rng.normal(0, 0.03), _Y * rng.uniform(0.75, 1.1))
            return edge(rng.uniform(0.35, 0.58) - oval, log_uniform(rng, 0.003, 0.02))
        case _:
            bars = (abs(_X - rng.normal(0, 0.02)) < rng.uniform(0.36, 0.52)) & (abs(_Y) < rng.uniform(0.28, 0.45))
            return bars.astype(np.float32)


def _filmed(rng: Generator, picture: Array, scope: Array) -> Array:
    from_lamp = (_X - rng.normal(0, 0.15)) ** 2 + (_Y - rng.normal(0, 0.12)) ** 2
    light = np.exp(rng.uniform(0, 0.3) * mottle(rng, SHAPE, 30) - log_uniform(rng, 0.5, 7) * from_lamp)
    picture = picture * light[..., None]
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    picture += rng.uniform(-0.25, 0.45) * (grey[..., None] - picture)
    picture *= (log_uniform(rng, 0.22, 0.65) / grey.mean() * np.exp(rng.normal(0, 0.07, 3))).astype(np.float32)
    if smoke := sometimes(rng, 0.2, 0.1, 0.6):
        picture += (smoke * edge(mottle(rng, SHAPE, 20) + 0.5, 1.2))[..., None] * (rng.uniform(0.5, 0.8) - picture)
    if rng.random() < 0.05:  # a fluorescent stain, or a false colour
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None] ** 2 * rng.uniform(0, 2, 3).astype(np.float32)
    blur_px = log_uniform(rng, 0.3, 1.4)
    picture = cv2.GaussianBlur(picture * scope[..., None], (0, 0), blur_px, sigmaY=blur_px * rng.uniform(0.6, 1.6))
    noise = log_uniform(rng, 0.5, 6) * mottle(rng, SHAPE, 0.6)[..., None] + sometimes(rng, 0.3, 0, 16)
    frame = (255 * picture + noise).clip(0, 255).astype(np.uint8)
    for _ in range(rng.poisson(0.3)):
        place = rng.integers(SHAPE[::-1]).tolist()
        cv2.putText(frame, str(rng.integers(10**8)), place, cv2.FONT_HERSHEY_SIMPLEX, 0.25, (235, 235, 235))
    return frame
