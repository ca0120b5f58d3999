"""What a user might run instead of vivotrack. Each follows `(N, 2)` points from the first of some grey uint8 frames.

This file imports nothing of vivotrack's, and runs as a script, because CSRT and trackpy live in another environment:
the contrib wheel of OpenCV cannot share one with the plain wheel.
"""

import sys
import time
from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np

Array = np.ndarray

LIGHTING_SIGMA_PX = 8
BOX_RADII = 2.5  # the side of CSRT's box
TRACKPY_RADIUS_PX = 6  # frames are shrunk until a cell is this big
TRACKPY_LEAST_MASS = 100
TRACKPY_STEP_RADII = 1.2
TRACKPY_MEMORY_FRAMES = 6
TRACKPY_LEAST_FRAMES = 10


def lucas_kanade(frames: Array, points: Array, radius_px: float) -> Array:
    """OpenCV's pyramidal Lucas-Kanade from frame to frame. Like every peer, it returns `(T, N, 2)`, NaN where lost."""
    window = (2 * round(radius_px) + 1,) * 2
    path, lost = [points.astype(np.float32)], [np.zeros(len(points), bool)]
    for before, after in pairwise(map(evenly_lit, frames)):
        moved, found, _ = cv2.calcOpticalFlowPyrLK(before, after, path[-1], None, winSize=window, maxLevel=3)
        lost.append(found.ravel() == 0)
        path.append(np.where(lost[-1][:, None], path[-1], moved.reshape(-1, 2)))
    return np.where(np.array(lost)[..., None], np.nan, path)


def dense_flow(frames: Array, points: Array, radius_px: float) -> Array:
    """OpenCV's DIS flow from frame to frame."""
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    path = [points.astype(np.float32)]
    for before, after in pairwise(map(evenly_lit, frames)):
        flow = dis.calc(before, after, None)
        path.append(path[-1] + cv2.remap(flow, path[-1][None], None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)[0])
    return np.array(path)


def csrt(frames: Array, points: Array, radius_px: float) -> Array:
    """OpenCV's CSRT, with a box round each point."""
    side = round(BOX_RADII * radius_px)
    path = np.full((len(frames), len(points), 2), np.nan)
    path[0] = points
    for index, point in enumerate(points):
        corner = np.rint(point - side / 2).astype(int).clip(0, np.array(frames[0].shape[::-1]) - side)
        tracker = cv2.TrackerCSRT.create()
        tracker.init(frames[0], (*corner.tolist(), side, side))
        for number in range(1, len(frames)):
            found, (left, top, width, height) = tracker.update(frames[number])
            if found:
                path[number, index] = point - corner + (left + (width - side) / 2, top + (height - side) / 2)
    return path


def linked_spots(frames: Array, points: Array, radius_px: float) -> Array:
    """trackpy, on registered frames less their median.

    Each point takes the track that starts nearest to it. With no points, every track but the shortest is given.
    """
    import trackpy

    trackpy.quiet()
    scale = min(TRACKPY_RADIUS_PX / radius_px, 1)
    changes, shifts = _changes([cv2.resize(f, None, None, scale, scale, cv2.INTER_AREA).astype("f4") for f in frames])
    radius = round(radius_px * scale)
    spots = trackpy.batch(
        changes, 2 * radius + 1, separation=1.3 * radius, minmass=TRACKPY_LEAST_MASS, characterize=False, processes=1
    )
    if spots.empty or spots.frame.min() > 0:
        return np.full((len(frames), len(points), 2), np.nan)
    linked = trackpy.link(spots, TRACKPY_STEP_RADII * radius, memory=TRACKPY_MEMORY_FRAMES, adaptive_stop=1)
    places = (linked[["x", "y"]].to_numpy() + shifts[linked.frame] + 0.5) / scale - 0.5
    starts = [np.where(linked.frame == 0, np.linalg.norm(places - point, axis=1), np.inf).argmin() for point in points]
    lengths = linked.particle.value_counts()
    particles = linked.particle.iloc[starts] if starts else lengths.index[lengths >= TRACKPY_LEAST_FRAMES]
    path = np.full((len(frames), len(particles), 2), np.nan)
    for index, particle in enumerate(particles):
        own = (linked.particle == particle).to_numpy()
        path[linked.frame[own], index] = places[own]
    return path


def _changes(frames: list[Array]) -> tuple[list[Array], Array]:
    """How far each registered frame is from the median, in either direction, and each frame's shift."""
    size = frames[0].shape[::-1]
    taper = cv2.createHanningWindow(size, cv2.CV_32F)
    tapered = [(frame - frame.mean()) * taper for frame in frames]
    shifts = np.array([cv2.phaseCorrelate(tapered[0], frame)[0] for frame in tapered])
    still = [
        cv2.warpAffine(frame, np.column_stack([np.eye(2), -shift]), size, borderMode=cv2.BORDER_REFLECT)
        for frame, shift in zip(frames, shifts, strict=True)
    ]
    median = np.median(still[:: len(still) // 30 + 1], axis=0)
    return [cv2.convertScaleAbs(cv2.GaussianBlur(frame - median, (0, 0), 2)) for frame in still], shifts


def evenly_lit(frame: Array) -> Array:
    """Divide out the lighting, whose changes optical flow would take for motion."""
    level = frame.astype(np.float32) + 8
    return cv2.divide(level, cv2.GaussianBlur(level, (0, 0), LIGHTING_SIGMA_PX), scale=128, dtype=cv2.CV_8U)


PEERS: dict[str, Callable[[Array, Array, float], Array]] = {
    "CSRT": csrt,
    "Lucas-Kanade": lucas_kanade,
    "DIS": dense_flow,
    "trackpy": linked_spots,
}
ELSEWHERE = ("CSRT", "trackpy")


def timed(name: str, frames: Array, points: Array, radius_px: float) -> tuple[Array, float]:
    """A peer's result and its seconds, once it has warmed up."""
    PEERS[name](frames[:3], points[:1], radius_px)
    start = time.perf_counter()
    path = PEERS[name](frames, points, radius_px)
    return path, time.perf_counter() - start


if __name__ == "__main__":
    name, exchange = sys.argv[1:]
    with np.load(exchange) as given:
        path, seconds = timed(name, given["frames"], given["points"], float(given["radius_px"]))
    np.savez(exchange, path=path, seconds=seconds)
