"""The field that draws a contour to edges, and the contour's descent in it."""

import math

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel

_FLOW_SWEEPS = 30


@kernel
def gradient_vector_flow(slope: Array, held: Array, smoothness: float) -> Array:
    """Spread an edge map's `(2, H, W)` slope into flat parts (Xu and Prince 1998), but for the `held` pixels."""
    flow = slope.copy()
    _, height, width = slope.shape
    for _ in range(_FLOW_SWEEPS):
        for y in range(1, height - 1):
            for x in range(1, width - 1):
                if held[y, x]:
                    continue
                trust = slope[0, y, x] ** 2 + slope[1, y, x] ** 2
                for axis in range(2):
                    around = flow[axis, y - 1, x] + flow[axis, y + 1, x] + flow[axis, y, x - 1] + flow[axis, y, x + 1]
                    flow[axis, y, x] = (smoothness * around + trust * slope[axis, y, x]) / (4 * smoothness + trust)
    return flow


def implicit_step(vertices: int, rigidity: float, pull: float) -> Array:
    """The inverse of the matrix that holds every term that is linear in the vertices."""
    same = np.eye(vertices)
    bend = np.roll(same, 1, axis=0) + np.roll(same, -1, axis=0) - 2 * same
    return np.linalg.inv((1 + pull) * same + rigidity * bend @ bend)


@kernel
def constraint_pulls(outline: Array, radius_px: float, shape: float, size: float, spacing: float) -> Array:
    """The constraints' part of a step's right-hand side. Its counterpart on the left is `shape + spacing`.

    Shape pulls each vertex along its own ray to the mean radius, spacing pulls it round to its own share of the
    circle, and size moves all of them in or out until the mean radius is `radius_px`.
    """
    count = outline.shape[1]
    centre_x = centre_y = mean_radius = 0.0
    for i in range(count):
        centre_x += outline[0, i] / count
        centre_y += outline[1, i] / count
    for i in range(count):
        mean_radius += math.hypot(outline[0, i] - centre_x, outline[1, i] - centre_y) / count
    pulls = np.empty((2, count))
    for i in range(count):
        x, y = outline[0, i] - centre_x, outline[1, i] - centre_y
        radius, angle = math.hypot(x, y) + 1e-9, 2 * math.pi * i / count
        along_ray = (shape * mean_radius + size * (radius_px - mean_radius)) / radius
        pulls[0, i] = (shape + spacing) * centre_x + along_ray * x + spacing * radius * math.cos(angle)
        pulls[1, i] = (shape + spacing) * centre_y + along_ray * y + spacing * radius * math.sin(angle)
    return pulls
