import json
import runpy
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from vivotrack import open_video

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        try:
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        except SystemExit as stop:
            return stop.code
        return 0

    return run


def test_the_stir_entry(pair, files, run, tmp_path):
    lab, rig, starts = tmp_path / "data/01", pair.calibration, np.array([(200, 150), (100, 80)])
    for eye in ("left", "right"):
        (lab / eye / "seq00/frames").mkdir(parents=True)
        shutil.copy(files / f"{eye}.mp4", lab / eye / "seq00/frames")
    parts = {"cameramat": "matrix", "distortioncoeffs": "distortion"}
    entries = {eye + key: getattr(rig, f"{eye}_{name}") for eye in ("left", "right") for key, name in parts.items()}
    entries |= {"rotation": rig.rotation, "translation": [mm / 1000 for mm in rig.translation_mm]}
    (lab / "calib.json").write_text(json.dumps(entries))
    blobs = np.zeros((240, 320), np.uint8)
    for start in starts.tolist():
        cv2.circle(blobs, start, 4, 255, cv2.FILLED)
    (lab / "left/seq00/segmentation").mkdir()
    cv2.imwrite(lab / "left/seq00/segmentation/icgstartseg.png", blobs)

    assert run("stir_entry.py", tmp_path / "data", "-o", tmp_path / "out") == 0
    ends = pair.scene.truth(starts).query("frame == 11")
    for name, columns in {"positions.json": ["x", "y"], "positions3d.json": ["x_mm", "y_mm", "z_mm"]}.items():
        found = json.loads((tmp_path / "out" / name).read_text())[str(lab / "left/seq00")]
        assert np.allclose(found, ends[columns], atol=1)


def test_the_surgt_entry(pair):
    left, right = pair.left[:, :, :-20, ::-1], pair.left[:, :, 20:, ::-1]
    tracker = runpy.run_path(str(EXAMPLES / "surgt_entry.py"))["Tracker"](
        left[0], right[0], (140, 90, 20, 20), (120, 90, 20, 20)
    )
    boxes = [tracker.tracker_update(left[number], right[number]) for number in range(1, 6)]
    x, y = pair.scene.truth([(150, 100)]).loc[5, ["x", "y"]]
    assert np.allclose(boxes[-1], [(x - 10, y - 10, 20, 20), (x - 30, y - 10, 20, 20)], atol=1)
    assert tracker.tracker_update(left[6], 0 * right[6])[1] is None


@pytest.mark.parametrize("is_stereo", [False, True])
def test_the_live_camera_draws_its_points(files, run, tmp_path, is_stereo):
    source = (
        [files / "side-by-side.mp4", "--calibration", files / "cameras.yaml"] if is_stereo else [files / "left.mp4"]
    )
    assert run("live_camera.py", *source, "--frames", 3, "-o", tmp_path / "seen.mp4") == 0
    video = open_video(tmp_path / "seen.mp4")
    red, green, _ = video.frame(0).pixels[103, 137].tolist()
    assert (len(video), video.width) == (3, 320)
    assert green > red + 100
    assert run("live_camera.py", *source, "-o", tmp_path / "seen.mp4") == 2
