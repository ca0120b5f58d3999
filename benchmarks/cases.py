"""Clips with their truth and their clicks: drawn for the papers' protocols, or read from the user's folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import count, islice
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from vivotrack import InputError, Tracks, open_video, read_tracks
from vivotrack.core.video import Video
from vivotrack.formats.tracks import FORMATS
from vivotrack.synthetic import Organ, Scene, Venule
from vivotrack.tissue.log_ratio import LogRatio
from vivotrack.tissue.log_ratio.features import Features, white_level
from vivotrack.tissue.log_ratio.tracker import choose_keypoints
from vivotrack.video import write_video

Job = Literal["cells", "tissue"]

CUI_PIXEL_UM = (1 / 4.94, 1 / 4.68)
CUI_SPEEDS_UM_S = (4, 5, 6, 7, 8, 9, 10, 11, 12, 13)  # one venule each
DARK_PER_VENULE, BRIGHT_PER_VENULE = 2, 3
CLICK_ERROR_PX = 1.0
FIRST_SEED = 700  # of scenes that played no part in tuning or training

STILL = {"pan": 0, "turn_deg": 0, "zoom": 0, "heart_per_min": None, "breathing_per_min": None}
MOTIONS = {
    "Rotation": STILL | {"turn_deg": 25},
    "Scale": STILL | {"zoom": 0.3},
    "Heartbeat": STILL | {"heart_per_min": 78},
    "Liver": STILL | {"breathing_per_min": 20, "breathing_amplitude": 0.03},
    "Translation": STILL | {"pan": 0.1},
}
ORGANS_PER_MOTION = 3
KARIM_FPS = 25 / 3  # every third frame
POINTS_PER_ORGAN = 20  # for the comparison with CSRT, which follows one at a time


@dataclass(frozen=True)
class Case:
    """A video, the truth about its targets, and one seed for each. `group` is the row that it counts towards."""

    group: str
    path: Path
    truth: Tracks
    seeds: pd.DataFrame
    pixel_size: float | tuple[float, float] | None = None
    scene: Scene | None = None

    def video(self) -> Video:
        return open_video(self.path, pixel_size=self.pixel_size)

    @property
    def key(self) -> str:
        """Changes whenever a tracker's input does."""
        return _digest(self.path.resolve(), self.path.stat().st_mtime_ns, self.pixel_size, self.seeds.to_csv())


def scenes[Kind: Scene](kind: type[Kind], recipes: dict[str, dict], frames: int, quick: bool) -> dict[str, Kind]:
    """A scene for each recipe, by name. A quick run has only the first, and that tiny."""
    small = {"frames": 8, "size": (240, 160)} if quick else {}
    return {
        name: kind(**{"seed": seed, "frames": frames} | recipe | small)
        for seed, (name, recipe) in enumerate(islice(recipes.items(), 1 if quick else None), FIRST_SEED)
    }


def drawn_case(group: str, scene: Scene, cache: Path) -> Case:
    """The scene's own points, each seeded exactly."""
    truth = scene.truth()
    return Case(group, rendered(scene, cache), Tracks(truth), first_labels(truth), scene=scene)


def venules(cache: Path, quick: bool) -> Iterator[Case]:
    """Cui's 50 sequences of 91 frames, 20 of them dark: five rolling cells, always in view, in each of ten venules."""
    small = {"frames": 8, "size": (240, 160), "pixel_size_um": 0.5}
    recipe = small if quick else {"frames": 91, "pixel_size_um": CUI_PIXEL_UM}
    seeds = count()
    for speed in CUI_SPEEDS_UM_S[: 1 if quick else None]:
        scenes = (Venule(seed=seed, speed_um_s=speed, flow_deg=37 * seed % 60 - 30, **recipe) for seed in seeds)
        scene, truth = next((scene, truth) for scene in scenes if (truth := _targets(scene)) is not None)
        clicks = first_labels(truth)
        clicks[["x", "y"]] += scene.random("clicks").normal(0, CLICK_ERROR_PX, (len(clicks), 2))
        yield Case(f"{speed} um/s", rendered(scene, cache), Tracks(truth), clicks, scene.pixel_size_um, scene)


def organs(cache: Path, quick: bool) -> Iterator[Case]:
    """Karim's five motions, each of 30 frames that are three apart. The seeds are a sample of the STAR keypoints."""
    recipe = {"frames": 4, "size": (200, 150)} if quick else {"frames": 30}
    seeds = count()
    for motion, settings in MOTIONS.items():
        for _ in range(1 if quick else ORGANS_PER_MOTION):
            scene = Organ(seed=next(seeds), fps=KARIM_FPS, **recipe, **settings)
            path = rendered(scene, cache)
            first = open_video(path).frame(0, grey=True).pixels
            features = Features(first, white_level(first), LogRatio())
            keypoints = scene.random("sample").permutation(choose_keypoints(features, None, LogRatio()))
            truth = scene.truth(features.places[keypoints[:POINTS_PER_ORGAN]])
            yield Case(motion, path, Tracks(truth), first_labels(truth), scene=scene)


def labelled_clips(folder: Path, pixel_size: float | None) -> list[Case]:
    """Each file of tracks in the folder, with the video of the same name. A target's first label is its seed."""
    cases = []
    for labels in sorted(path for path in folder.glob("*") if path.suffix.lower() in FORMATS):
        videos = [path for path in folder.glob("*") if path.stem == labels.stem and path.suffix.lower() not in FORMATS]
        if len(videos) != 1:
            raise InputError(f"{labels} has {len(videos)} videos of its name: keep exactly one beside it")
        size = open_video(videos[0], pixel_size=pixel_size).calibration.pixel_size_um
        truth = read_tracks(labels, pixel_size=size)
        if truth.unit != "px":
            raise InputError(f"{labels} is in micrometres, and its video has no scale: give --pixel-size")
        cases.append(Case(labels.stem, videos[0], truth, first_labels(truth.table[truth.table.visible]), size))
    if not cases:
        raise InputError(f"{folder} holds no labels: put NAME.csv, NAME.xml or NAME.mdf beside each video")
    return cases


def _targets(scene: Venule) -> pd.DataFrame | None:
    """The truth about the dark and the bright targets, if the scene has enough of each."""
    truth = scene.truth()
    rolling = truth[truth.whole & (truth.kind == "rolling")]
    cells = rolling.groupby("track_id").dark.agg(["first", "size"]).query(f"size == {scene.frame_count}")["first"]
    chosen = np.concatenate([cells.index[cells][:DARK_PER_VENULE], cells.index[~cells][:BRIGHT_PER_VENULE]])
    return truth[truth.track_id.isin(chosen)] if len(chosen) == DARK_PER_VENULE + BRIGHT_PER_VENULE else None


def first_labels(truth: pd.DataFrame) -> pd.DataFrame:
    return truth.drop_duplicates("track_id")[["track_id", "frame", "x", "y"]].reset_index(drop=True)


def rendered(scene: Scene, cache: Path, right_eye: bool = False) -> Path:
    path = cache / f"scene-{_digest(scene)}{'-right' * right_eye}.mp4"
    if not path.exists():
        write_video(path, scene.right_frames() if right_eye else scene.frames(), scene.fps)
    return path


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:12]
