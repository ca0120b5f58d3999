import json

import cv2
import numpy as np
import pytest

from vivotrack import InputError
from vivotrack.core.stereo import StereoCalibration
from vivotrack.formats.stereo import read_calibration

CAMERA = [[500.0, 0, 320], [0, 501, 240], [0, 0, 1]]
TURN = [0.01, -0.02, 0.005]
PARTS = {
    "M1": CAMERA,
    "M2": CAMERA,
    "D1": [[0.1, 0, 0, 0, 0]],
    "D2": [[0.0, 0.2, 0, 0, 0]],
    "R": cv2.Rodrigues(np.array(TURN))[0].tolist(),
    "T": [[-4.0], [0.1], [0]],
}
STIR = {
    "leftcameramat": CAMERA,
    "rightcameramat": CAMERA,
    "leftdistortioncoeffs": PARTS["D1"][0],
    "rightdistortioncoeffs": PARTS["D2"][0],
    "rotation": TURN,
    "translation": [-0.004, 0.0001, 0],
}


def opencv_file(path, **changes):
    file = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in (PARTS | changes).items():
        if value is not None:
            file.write(name, value if isinstance(value, int) else np.array(value, float))
    file.release()
    return path


def assert_is_the_rig(calibration):
    assert np.allclose(calibration.translation_mm, [-4, 0.1, 0])
    assert np.allclose(calibration.rotation, PARTS["R"])
    assert np.allclose(calibration.right_matrix, CAMERA)
    assert np.allclose(calibration.right_distortion, PARTS["D2"][0])


@pytest.mark.parametrize("ending", ["yaml", "xml", "json"])
def test_what_opencv_writes(tmp_path, ending):
    calibration = read_calibration(opencv_file(tmp_path / f"rig.{ending}", image_width=640, image_height=480))
    assert_is_the_rig(calibration)
    assert calibration.size == (640, 480)


def test_stir_is_in_metres(tmp_path):
    (path := tmp_path / "calib.json").write_text(json.dumps(STIR))
    assert_is_the_rig(read_calibration(path))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.split("\n", 2)[2].encode(),
        lambda text: f"# Rig 2, calibrated in May\n\n{text}".encode(),
        lambda text: text.replace("M1", "m1").replace("T:", "t:").encode(),
    ],
    ids=["windows", "utf-16", "no header", "title", "letter case"],
)
def test_yaml_as_people_save_it(tmp_path, resave):
    path = opencv_file(tmp_path / "rig.yaml")
    path.write_bytes(resave(path.read_text()))
    assert_is_the_rig(read_calibration(path))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"T": [-0.004, 0, 0]}, "0.004 mm apart"),
        ({"T": [4.0, 0, 0]}, "swapped"),
        ({"T": [0, -4.0, 0]}, "not beside each other"),
        ({"M2": None}, "has no M2"),
        ({"M1": np.transpose(CAMERA)}, "left camera's matrix"),
        ({"M1": [1.0, 2]}, "M1 in rig.yaml has 2 numbers"),
        ({"R": 2 * np.eye(3)}, "rotation is not one"),
        ({"D1": [0.0, 0, 0]}, "3 coefficients"),
        ({"D1": [np.nan, 0, 0, 0]}, "not finite"),
    ],
)
def test_a_wrong_part_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_calibration(opencv_file(tmp_path / "rig.yaml", **changes))


def test_millimetres_in_stirs_file_are_refused(tmp_path):
    (path := tmp_path / "calib.json").write_text(json.dumps(STIR | {"translation": [-4, 0, 0]}))
    with pytest.raises(InputError, match="4000 mm apart"):
        read_calibration(path)


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b"{", b"[1, 2]", b"\0\1\2", b"M1: [1, 2"])
def test_other_files_get_one_line(tmp_path, content):
    (path := tmp_path / "rig.yaml").write_bytes(content)
    with pytest.raises(InputError, match=r"^rig.yaml [^\n]*$"):
        read_calibration(path)


def test_arrays_make_a_calibration_that_survives_json():
    rig = StereoCalibration(
        left_matrix=np.array(CAMERA), right_matrix=np.array(CAMERA), translation_mm=np.array(PARTS["T"])
    )
    assert StereoCalibration(**json.loads(rig.model_dump_json())) == rig


def test_surgts_own_file(shared):
    assert read_calibration(shared / "footage/stereo/surgt-calibration.yaml").baseline_mm == pytest.approx(4.143, 1e-3)
