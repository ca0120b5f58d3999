"""Drawn views into the body: organs that overlap, with their vessels, shading and wet sheen.

Some are pale, long and nearly straight, as ligaments and bowel are, so that neither colour nor a rough likeness of
shape is enough to tell an instrument.
"""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from training.chance import bump, edge, log_uniform, sometimes
from vivotrack.core.arrays import Array
from vivotrack.synthetic.fields import texture, wander
from vivotrack.synthetic.surface import vessel_trees

_SHEET_PX = 768
_GRAIN_SIZES_PX = np.geomspace(0.6, 60, 14)
_COLOURS = np.float32(
    [
        (0.77, 0.44, 0.41),  # muscle and mucosa
        (0.62, 0.42, 0.35),  # tissue with no blood
        (0.89, 0.71, 0.45),  # fat
        (0.80, 0.50, 0.25),  # omentum
        (0.40, 0.16, 0.17),  # liver
        (0.42, 0.22, 0.38),  # spleen and kidney
        (0.80, 0.56, 0.68),  # peritoneum
        (0.90, 0.66, 0.60),  # bowel
        (0.88, 0.78, 0.74),  # fascia
        (0.66, 0.62, 0.72),  # gallbladder
        (0.80, 0.22, 0.22),  # heart
    ]
)
_BLOOD, _ABSORBANCE = np.float32([0.55, 0.04, 0.05]), np.float32([0.3, 1.05, 0.85])


@cache
def _sheets() -> tuple[list[Array], list[Array]]:
    """Large textures to cut from: grain of every size, and vessels."""
    rng = np.random.default_rng(0)
    grains = [texture(rng, (_SHEET_PX, _SHEET_PX), size_px) for size_px in _GRAIN_SIZES_PX]
    return grains, [vessel_trees(rng, _SHEET_PX, detail_px) for detail_px in (0.35, 0.5, 0.7, 1.0)]


def _cut(rng: Generator, sheet: Array, shape: tuple[int, int], stretch: float = 1.0) -> Array:
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2]
    to_sheet = np.column_stack([np.diag([1 / stretch, 1]) @ turn, rng.uniform(0, _SHEET_PX, 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(sheet, to_sheet, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)


def mottle(rng: Generator, shape: tuple[int, int], size_px: float, stretch: float = 1.0) -> Array:
    """Unit-variance noise, drawn out by `stretch` in a random direction."""
    return _cut(rng, _sheets()[0][int(abs(np.log(_GRAIN_SIZES_PX / size_px)).argmin())], shape, stretch)


def anatomy(rng: Generator, shape: tuple[int, int]) -> Array:
    """A view of several organs, evenly lit."""
    width = max(shape)
    palette = _COLOURS[rng.integers(len(_COLOURS), size=rng.integers(1, 5))]
    picture = _surface(rng, shape, palette[0])
    height = 0.06 * width * mottle(rng, shape, width / 7)
    for _ in range(rng.integers(0, 8)):
        inside = _outline(rng, shape)
        cover, roundness_px = edge(inside, log_uniform(rng, 0.6, 4)), log_uniform(rng, 0.02, 0.15) * width
        picture *= (1 - sometimes(rng, 0.8, 0.2, 0.9) * bump(inside, log_uniform(rng, 1, 9)))[..., None]
        picture += cover[..., None] * (_surface(rng, shape, rng.choice(palette)) - picture)
        height += cover * (roundness_px * np.tanh(inside / roundness_px) - 0.8 * height)
    for _ in range(rng.poisson(0.4)):
        _add_loop(rng, picture, rng.choice(_COLOURS))
    for _ in range(rng.poisson(0.7)):  # pooled blood, clots, char and openings
        pool = edge(_outline(rng, shape, 0.4) + 3 * mottle(rng, shape, 4), log_uniform(rng, 0.6, 6))
        colour = _BLOOD * rng.uniform(0.2, 1.4) if rng.random() < 0.6 else rng.uniform(0.02, 0.09, 3).astype("f4")
        picture += pool[..., None] * (colour - picture)
    return _shaded(rng, picture, height)


def _surface(rng: Generator, shape: tuple[int, int], colour: Array, vessel_share: float = 0.6) -> Array:
    blood = rng.uniform(0, 0.25) * mottle(rng, shape, log_uniform(rng, 6, 30))
    blood += sometimes(rng, 0.7, 0, 0.13) * mottle(rng, shape, log_uniform(rng, 0.6, 3), log_uniform(rng, 1, 8))
    if rng.random() < vessel_share:
        vessels = _cut(rng, _sheets()[1][rng.integers(4)], shape, log_uniform(rng, 1, 3))
        blood += rng.uniform(0.2, 1.4) * cv2.GaussianBlur(vessels, (0, 0), log_uniform(rng, 0.5, 1.5))
    colour = colour * np.exp(rng.normal(0, 0.04, 3) + rng.normal(0, 0.2)).astype(np.float32)
    return np.asarray(colour * np.exp(-np.maximum(blood, -0.15)[..., None] * _ABSORBANCE))


def _add_loop(rng: Generator, picture: Array, colour: Array) -> None:
    """Bowel, a ligament or a vessel: as round and glossy as a shaft, but it bends, and swells here and there."""
    shape, width = picture.shape[:2], max(picture.shape)
    along, across = _bent_axes(rng, shape)
    stations = np.linspace(-width, width, 64)
    girths = np.exp(rng.uniform(0.17, 0.4) * wander(rng, len(stations), rng.uniform(3, 9)))
    radius = log_uniform(rng, 0.03, 0.14) * width * np.interp(along, stations, girths).astype(np.float32)
    across += rng.uniform(0.008, 0.025) * width * mottle(rng, shape, log_uniform(rng, 0.06, 0.2) * width)
    inside = radius - np.hypot(np.maximum(along - sometimes(rng, 0.5, -width, 0) - width / 2, 0) / 2, across)
    facing = np.maximum(1 - (1 - inside / radius) ** 2, 0.03) ** rng.uniform(0.1, 0.6)
    highlight = bump(across / radius - rng.uniform(-0.5, 0.5), log_uniform(rng, 0.1, 0.5))
    highlight *= sometimes(rng, 0.7, 0.1, 0.6) * edge(mottle(rng, shape, 20) + 0.4 * mottle(rng, shape, 1.5), 1)
    loop = (
        _surface(rng, shape, colour, vessel_share=0.9) * (rng.uniform(1, 1.6) * facing)[..., None]
        + highlight[..., None]
    )
    picture *= (1 - sometimes(rng, 0.8, 0.1, 0.7) * bump(inside, log_uniform(rng, 1, 9)))[..., None]
    picture += edge(inside, log_uniform(rng, 0.6, 2.5))[..., None] * (loop - picture)


def _bent_axes(rng: Generator, shape: tuple[int, int]) -> tuple[Array, Array]:
    """Each pixel's distance along and across a random arc."""
    width, angle = max(shape), rng.uniform(0, 2 * np.pi)
    y, x = (np.arange(side, dtype=np.float32) - rng.uniform(0, side) for side in shape)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along, across = cos * x + sin * y[:, None], cos * y[:, None] - sin * x
    across += float(rng.choice([-1, 1]) * log_uniform(rng, 0.15, 2)) * along**2 / width
    return along, across


def _outline(rng: Generator, shape: tuple[int, int], size: float = 1.0) -> Array:
    """About how far each pixel lies inside a lobe, a tube or the side of a large organ."""
    width, (along, across) = max(shape), _bent_axes(rng, shape)
    wobble = log_uniform(rng, 0.006, 0.04) * width * size * mottle(rng, shape, log_uniform(rng, 0.04, 0.15) * width)
    radius = size * width * log_uniform(rng, 0.03, 0.2)
    match rng.integers(3 if size == 1 else 1):
        case 0:
            return radius - np.hypot(along / rng.uniform(1, 4), across) + wobble
        case 1:
            return 0.7 * radius + rng.uniform(-0.15, 0.15) * along - abs(across) + wobble
        case _:
            return across + wobble


def _shaded(rng: Generator, picture: Array, height: Array) -> Array:
    """Lit from the camera, so that what faces it is bright, and shines."""
    shape = height.shape
    height = cv2.GaussianBlur(height, (0, 0), 1.5)
    height += sometimes(rng, 0.5, 0, 2) * abs(mottle(rng, shape, log_uniform(rng, 3, 12), log_uniform(rng, 1, 5)))
    down, across = np.gradient(height)
    picture *= ((1 + down**2 + across**2) ** -rng.uniform(0.1, 0.7))[..., None]
    roughness = log_uniform(rng, 0.03, 0.3)
    tilt = np.hypot(
        *(
            slope + rng.normal(0, 0.3) + roughness * mottle(rng, shape, log_uniform(rng, 0.6, 2))
            for slope in (down, across)
        )
    )
    wet = edge(mottle(rng, shape, max(shape) / 10) - rng.uniform(-0.5, 1.5), 0.5)
    glints, sheen = bump(tilt, log_uniform(rng, 0.02, 0.12)), bump(tilt, rng.uniform(0.15, 0.5))
    shine = wet * (sometimes(rng, 0.85, 0.5, 4) * glints + sometimes(rng, 0.6, 0, 0.5) * sheen)
    return np.asarray(picture + shine[..., None] * np.float32([rng.uniform(0.7, 1), 0.95, 1]), np.float32)
