from types import SimpleNamespace

import numpy as np
import pytest

from vivotrack.synthetic.stereo import StereoOrgan
from vivotrack.video import write_video


def drawn(**recipe):
    scene = StereoOrgan(size=(320, 240), points=40, **recipe)
    left, right, truth = np.stack(list(scene.frames())), np.stack(list(scene.right_frames())), scene.truth()
    seeds = truth.loc[truth.frame == 0, ["track_id", "x", "y"]]
    return SimpleNamespace(
        scene=scene, left=left, right=right, truth=truth, seeds=seeds, calibration=scene.calibration()
    )


@pytest.fixture(scope="session")
def pair():
    return drawn(frames=12, zoom=0.1)


@pytest.fixture(scope="session")
def pair_with_instrument():
    return drawn(frames=40, instrument=True, seed=1)


@pytest.fixture(scope="session")
def files(pair, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stereo")
    videos = {
        "left": pair.left,
        "right": pair.right,
        "side-by-side": np.concatenate([pair.left, pair.right], axis=2),
        "stacked": np.concatenate([pair.left, pair.right], axis=1),
    }
    for name, frames in videos.items():
        write_video(folder / f"{name}.mp4", frames, 25)
    pair.scene.write_calibration(folder / "cameras.yaml")
    pair.seeds.to_csv(folder / "seeds.csv", index=False)
    return folder
