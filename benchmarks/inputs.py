"""Files of drawn video, short and long, small and large, on which costs are measured. Each is made once."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import tifffile

from vivotrack import open_video
from vivotrack.core.arrays import Array
from vivotrack.core.atomic import written_whole
from vivotrack.synthetic import Organ, Scene, Venule
from vivotrack.video import write_video

FPS, SHORT_FRAMES, LOOP_FRAMES = 30, 90, 300
LARGE_PX, TILES = 2048, 4
SCENES: dict[str, Scene] = {
    "venule": Venule(seed=501, frames=LOOP_FRAMES, speed_um_s=15),
    "organ": Organ(seed=502, frames=LOOP_FRAMES, fps=FPS, instrument=True),
    "chamber": Venule(
        seed=503, frames=SHORT_FRAMES, size=(LARGE_PX // TILES,) * 2, pixel_size_um=0.65, optics="chamber",
        rolling=80, speed_um_s=30, breathing_um=0,
    ),
}  # fmt: skip


class Inputs:
    """One scene as H.264 at 640x480, or as a short 16-bit TIFF at 2048x2048. Long clips repeat a short one."""

    def __init__(self, folder: Path, scene: str, is_large: bool) -> None:
        self.scene, self._name, self._folder, self._is_large = SCENES[scene], scene, folder, is_large
        self._is_tiled = scene == "chamber"  # which keeps its cells small, and so has many
        self.zoom = LARGE_PX / min(self.scene.size) if is_large and not self._is_tiled else 1.0

    def video(self, frames: int) -> Path:
        if not self._is_large:
            return self.made(f"{frames}.mp4", lambda path: remux(self._movie, path, frames))
        return self.made("large.tif", lambda path: tifffile.imwrite(path, np.stack(list(self._large_frames()))))

    def seeds(self, count: int) -> Path:
        """So many of the first frame's cells or, on an organ, of places at random."""
        if isinstance(self.scene, Organ):
            places = np.random.default_rng(0).uniform(20, min(self.scene.size) - 20, (count, 2))
        else:
            places = self.scene.truth().query("frame == 0 and whole and x < 460")[["x", "y"]].to_numpy()
        if self._is_tiled:
            places = np.concatenate([places + np.multiply(tile, self.scene.size) for tile in np.ndindex(TILES, TILES)])
        table = pd.DataFrame((places[:count] + 0.5) * self.zoom - 0.5, columns=["x", "y"])
        return self.made(f"seeds-{count}-{self.zoom:.0f}.csv", lambda path: table.to_csv(path, index=False))

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        if not (path := self._folder / f"{self._name}-{name}").exists():
            with written_whole(path) as draft:
                make(draft)
        return path

    @cached_property
    def _movie(self) -> Path:
        return self.made("drawn.mp4", lambda path: write_video(path, self.scene.frames(), FPS))

    def _large_frames(self) -> Iterator[Array]:
        for frame in open_video(self._movie).frames(stop=SHORT_FRAMES, grey=True):
            square = frame.pixels[:, : len(frame.pixels)].astype(np.uint16) * 16
            yield np.tile(square, (TILES, TILES)) if self._is_tiled else cv2.resize(square, (LARGE_PX, LARGE_PX))


def remux(source: Path, target: Path, frames: int) -> None:
    """Copy a movie's packets, over and over, without coding them again. It has a key frame every second."""
    with av.open(source) as given, av.open(target, "w") as copy:
        stream, length = copy.add_stream_from_template(given.streams.video[0]), given.streams.video[0].duration
        for start in range(0, frames, LOOP_FRAMES):
            given.seek(0)
            for packet in islice(given.demux(video=0), min(LOOP_FRAMES, frames - start)):
                delay = start // LOOP_FRAMES * length
                packet.pts, packet.dts, packet.stream = packet.pts + delay, packet.dts + delay, stream
                copy.mux(packet)
