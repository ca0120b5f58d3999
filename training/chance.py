"""Random numbers, textures and soft profiles that all the drawings use."""

import cv2
import numpy as np
from numpy.random import Generator

from vivotrack.core.arrays import Array


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def sometimes(rng: Generator, share: float, low: float, high: float) -> float:
    """Uniform between the bounds in this share of draws, and otherwise zero."""
    return float(rng.uniform(low, high)) if rng.random() < share else 0.0


def bump(distance: Array, width: float) -> Array:
    return np.exp(-0.5 * (distance / width) ** 2)


def edge(distance: Array, width: float) -> Array:
    return 0.5 + 0.5 * np.tanh(distance / width)


def blurred(picture: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(picture, (0, 0), sigma_px)


def grain(rng: Generator, side: int, size_px: float) -> Array:
    """Unit-variance noise with no direction."""
    field = blurred(rng.standard_normal((side, side), np.float32), size_px)
    return (field - field.mean()) / field.std()


def streaks(rng: Generator, side: int, long_px: float, short_px: float, angle: float = 0.0) -> Array:
    """Unit-variance noise, drawn out at an angle."""
    fy, fx = np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)
    along, across = fx * np.cos(angle) + fy * np.sin(angle), fy * np.cos(angle) - fx * np.sin(angle)
    passed = np.exp(-2 * np.pi**2 * ((along * long_px) ** 2 + (across * short_px) ** 2))
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((side, side))) * passed)
    return ((field - field.mean()) / (field.std() + 1e-9)).astype(np.float32)
