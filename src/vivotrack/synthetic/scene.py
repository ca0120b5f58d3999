"""What every scene offers: frames, the truth about them, and a calibrated video."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from vivotrack.core.arrays import Array
from vivotrack.core.settings import Settings
from vivotrack.core.video import Video
from vivotrack.video import open_video


class Scene(Settings):
    """A recipe for a clip. Equal recipes give equal frames and equal truth.

    Attributes
    ----------
    seed
        Picks one of the clips that fit the recipe.
    frame_count
        Given as `frames`.
    size
        Width and height in pixels.
    pixel_size_um
        One number, or width and height. None for a scene that has no scale.
    noise
        The sensor's standard deviation, in grey levels.
    """

    seed: NonNegativeInt = 0
    frame_count: PositiveInt = Field(90, alias="frames")
    size: tuple[PositiveInt, PositiveInt] = (640, 480)
    fps: PositiveFloat = 30.0
    pixel_size_um: PositiveFloat | tuple[PositiveFloat, PositiveFloat] | None = None
    noise: NonNegativeFloat = 3.0

    @abstractmethod
    def render(self) -> Iterator[Array]:
        """The light that reaches the sensor in each frame, in float32 grey levels."""

    @abstractmethod
    def truth(self) -> pd.DataFrame:
        """Where each target is: `track_id, frame, x, y`, then what else the scene knows."""

    def frames(self) -> Iterator[Array]:
        """Each frame as uint8, grey or RGB, drawn when it is asked for."""
        rng = self.random("sensor")
        for light in self.render():
            noise = rng.standard_normal(light.shape[:2], dtype=np.float32) * np.float32(self.noise) + 0.5
            yield np.clip(light + (noise if light.ndim == 2 else noise[..., None]), 0, 255).astype(np.uint8)

    def video(self) -> Video:
        """The whole clip in memory, with its scale and rate."""
        return open_video(np.stack(list(self.frames())), pixel_size=self.pixel_size_um, fps=self.fps)

    def random(self, purpose: str) -> np.random.Generator:
        """Random numbers for one part of the scene, so that changing a setting leaves the other parts as they were."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    @property
    def times_s(self) -> Array:
        return np.arange(self.frame_count) / self.fps

    def inset_px(self, points: Array) -> Array:
        """How far each `(N, 2)` point lies within the frame's outermost pixel centres; negative outside them."""
        return np.asarray(np.minimum(points, np.subtract(self.size, 1) - points).min(axis=1))


def point_truth(places: Sequence[Array], visible: Sequence[Array]) -> pd.DataFrame:
    """The table of points that have a row in every frame, from each frame's `(N, 2)` places and `(N,)` visibility."""
    x, y = np.transpose(places).reshape(2, -1)
    track_id, frame = np.divmod(np.arange(len(x)), len(places))
    table = pd.DataFrame({"track_id": track_id, "frame": frame, "x": x, "y": y})
    return table.assign(visible=np.transpose(visible).ravel())
