"""Vessels of any course, with cells that roll through them. One pixel is half a micrometre."""

import cv2
import numpy as np

from vivotrack import open_video
from vivotrack.synthetic.fields import texture
from vivotrack.vessels.guides import smoothed
from vivotrack.vessels.lumen import normals

SHAPE, FPS, PIXEL_UM, RADIUS_PX = (240, 360), 30, 0.5, 7


def route(*corners):
    """A smooth course in steps of one pixel."""
    return smoothed(np.array(corners, float), 20, np.zeros(2))


def lumen_of(routes, width_px):
    mask = np.zeros(SHAPE, np.uint8)
    cv2.polylines(mask, [points.round().astype(np.int32) for points in routes], False, 1, width_px - 1)
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1)


def rolling(points, every, frames, lanes_px, step_px=2.0):
    """`(T, N, 2)` places of cells that enter a route every so many frames, and were doing so before the first."""
    entries = np.arange(-len(points) / step_px, frames, every)
    speeds = step_px * (1 + 0.15 * np.sin(2.4 * np.arange(len(entries))))
    along = (np.arange(frames)[:, None] - entries) * speeds
    lanes = np.resize(lanes_px, len(entries))[:, None] * normals(points)[along.clip(0, len(points) - 1).astype(int)]
    axes = [np.interp(along, np.arange(len(points)), axis, np.nan, np.nan) for axis in points.T]
    return np.stack(axes, axis=-1) + lanes


def filmed(lumen, paths, flicker=6, glow=-30, walls=0, fibres=12, seed=0):
    """Frames of textured tissue round a lumen, with bright cells at `(T, N, 2)` places."""
    rng = np.random.default_rng(seed)
    tissue = 110 + fibres * texture(rng, SHAPE, 2.5) * (1 - lumen) + glow * lumen + walls * 4 * lumen * (1 - lumen)
    cell = 70 * np.exp(-((np.hypot(*np.ogrid[-12:13, -12:13]) / (0.85 * RADIUS_PX)) ** 3)).astype(np.float32)
    frames = np.empty((len(paths), *SHAPE), np.uint8)
    for frame, places in zip(frames, paths, strict=True):
        noise = rng.standard_normal(SHAPE, np.float32)
        light = tissue + 5 * flicker * cv2.GaussianBlur(noise[::-1, ::-1], (0, 0), 1.5) * lumen + 2 * noise
        for x, y in places[np.isfinite(places[:, 0])]:
            light += cv2.warpAffine(cell, np.array([[1, 0, x - 12], [0, 1, y - 12]], float), SHAPE[::-1])
        frame[:] = light.clip(0, 255)
    return frames


def video_of(frames, fps=FPS):
    return open_video(frames, pixel_size=PIXEL_UM, fps=fps)
