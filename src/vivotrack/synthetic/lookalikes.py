"""The synthetic sequence of Cui et al. (2008, section 3.2), drawn from its description."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from vivotrack.core.arrays import Array
from vivotrack.synthetic.fields import patch_around, soft
from vivotrack.synthetic.scene import Scene

BACKGROUND_GREY = 80
SHAPE_CONTRAST = 80
EDGE_CONTRAST = 150
SOFTNESS_PX = 2.5
ELONGATION = 1.4

# Places are shares of the frame's width and height; the radius is a share of its height.
RADIUS = 0.075
START, END = np.array([0.2, 0.42]), np.array([0.75, 0.56])
EDGE_Y = 0.76
LOOKALIKES = np.array([(0.16, 0.64), (0.36, 0.24), (0.58, 0.28), (0.92, 0.4)])


class Lookalikes(Scene):
    """An ellipse that moves, turns and grows, past others of its kind and alongside a strong edge.

    Attributes
    ----------
    turn_deg, growth
        The target's whole turn, and its last size over its first.
    """

    size: tuple[PositiveInt, PositiveInt] = (320, 240)
    turn_deg: float = 120.0
    growth: PositiveFloat = 1.5

    def truth(self) -> pd.DataFrame:
        """The target alone, with its `angle_deg`, and `radius_px`: that of the circle of equal area."""
        progress = np.linspace(0, 1, self.frame_count)
        x, y = ((START + progress[:, None] * (END - START)) * self.size).T
        pose = {"radius_px": RADIUS * self.size[1] * self.growth**progress, "angle_deg": self.turn_deg * progress}
        return pd.DataFrame({"track_id": 0, "frame": np.arange(self.frame_count), "x": x, "y": y} | pose)

    def render(self) -> Iterator[Array]:
        width, height = self.size
        backdrop = np.full((height, width), BACKGROUND_GREY, np.float32)
        backdrop += EDGE_CONTRAST * soft(np.arange(height)[:, None] - EDGE_Y * height, SOFTNESS_PX)
        angles_deg = self.random("lookalikes").uniform(0, 180, len(LOOKALIKES))
        for place, angle_deg in zip(LOOKALIKES * self.size, angles_deg, strict=True):
            _draw(backdrop, place, RADIUS * height, angle_deg)
        for pose in self.truth().itertuples():
            image = backdrop.copy()
            _draw(image, np.array([pose.x, pose.y]), pose.radius_px, pose.angle_deg)
            yield image


def _draw(image: Array, centre: Array, radius_px: float, angle_deg: float) -> None:
    patch, along, across = patch_around(image, centre, 2 * radius_px, np.radians(angle_deg))
    patch += SHAPE_CONTRAST * soft(radius_px - np.hypot(along / ELONGATION**0.5, across * ELONGATION**0.5), SOFTNESS_PX)
