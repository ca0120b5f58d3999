"""The random textures, signals and soft shapes that scenes are drawn with."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array


def texture(rng: np.random.Generator, shape: tuple[int, int], across_px: float, down_px: float | None = None) -> Array:
    """Float32 noise of unit variance, correlated over `across_px` and over `down_px`, which defaults to the same."""
    down_px = down_px or across_px
    step_x, step_y = max(1, int(across_px / 2)), max(1, int(down_px / 2))  # smooth noise is drawn small and enlarged
    noise = rng.standard_normal((shape[0] // step_y + 2, shape[1] // step_x + 2), dtype=np.float32)
    coarse = cv2.GaussianBlur(noise, (0, 0), sigmaX=across_px / step_x, sigmaY=down_px / step_y)
    fine = cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return np.asarray((fine - fine.mean()) / fine.std())


def wander(rng: np.random.Generator, count: int, memory: float) -> Array:
    """A signal of unit variance and `count` samples that forgets itself in about `memory` samples."""
    reach = int(3 * memory) + 1
    weights = bump(np.arange(-reach, reach + 1), memory)
    return np.convolve(rng.standard_normal(count + 2 * reach), weights / np.linalg.norm(weights), "valid")


def pulse(times_s: Array, per_min: float, phase: float, sharpness: float) -> Array:
    """A periodic excursion from 0 to 1, which rests longer the sharper it is."""
    return np.asarray((0.5 - 0.5 * np.cos(2 * np.pi * (per_min / 60 * times_s + phase))) ** sharpness)


def soft(x: Array, width: float) -> Array:
    """A step from 0 to 1 at x = 0, about `width` wide."""
    return np.asarray(0.5 + 0.5 * np.tanh(x / width))


def bump(x: Array, width: float) -> Array:
    """A Gaussian of height 1 at x = 0."""
    return np.asarray(np.exp(-0.5 * (x / width) ** 2))


def lobed(angles: Array, harmonics: Array, amplitudes: Array) -> Array:
    """An outline's excursion from a circle. Each harmonic's complex amplitude holds its size and its phase."""
    return np.asarray((np.exp(1j * angles[..., None] * harmonics) @ amplitudes).real)


def pixel_grid(width: int, height: int) -> Array:
    """The float32 `(height, width, 2)` positions of a picture's pixels."""
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).astype(np.float32)


def rotated(x: Array, y: Array, cos: float | np.floating, sin: float | np.floating) -> tuple[Array, Array]:
    """Offsets along and across the direction `(cos, sin)`."""
    return cos * x + sin * y, cos * y - sin * x


def sample(sheet: Array, x: Array, y: Array) -> Array:
    """A picture's values at 2-D arrays of positions. It is mirrored beyond its edges."""
    x, y = x.astype(np.float32, copy=False), y.astype(np.float32, copy=False)
    return cv2.remap(sheet, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def patch_around(image: Array, centre: Array, reach_px: float, angle: float) -> tuple[Array, Array, Array]:
    """A view of the image near a point, and its pixels' offsets along and across the direction `angle`."""
    left, top = np.clip(np.floor(centre - reach_px), 0, image.shape[::-1]).astype(int)
    right, bottom = np.clip(np.ceil(centre + reach_px), 0, image.shape[::-1]).astype(int)
    x = (np.arange(left, right) - centre[0]).astype(np.float32)
    y = (np.arange(top, bottom) - centre[1]).astype(np.float32)[:, None]
    cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    return image[top:bottom, left:right], *rotated(x, y, cos, sin)
