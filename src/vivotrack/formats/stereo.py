"""Stereo calibrations: OpenCV's YAML or XML, as SurgT writes it, and STIR's calib.json."""

import json
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.stereo import StereoCalibration
from vivotrack.formats.files import read_text, reading
from vivotrack.formats.tables import plain

_LARGEST_BYTES = 200_000_000  # some files hold whole maps of rectification as well
# Each part's name in OpenCV's files, then in STIR's, then as others write it.
_NAMES = {
    "left_matrix": ("M1", "leftcameramat", "K1", "cameraMatrix1"),
    "right_matrix": ("M2", "rightcameramat", "K2", "cameraMatrix2"),
    "left_distortion": ("D1", "leftdistortioncoeffs", "distCoeffs1"),
    "right_distortion": ("D2", "rightdistortioncoeffs", "distCoeffs2"),
    "rotation": ("R", "rotation"),
    "translation_mm": ("T", "translation"),
}
_SIZE_NAMES = (("imagewidth", "imageheight"), ("width", "height"), ("imagesize",))
_YAML_OPENING = re.compile(r"^(%YAML.*|---\s*)$", re.MULTILINE)
_COUNTS = {"left_matrix": (9,), "right_matrix": (9,), "rotation": (9, 3), "translation_mm": (3,)}
_MM_PER_STIR_UNIT = 1000


def read_calibration(path: str | Path) -> StereoCalibration:
    """Read the calibration of a pair of cameras.

    Names match in any letter case. The translation is in millimetres, but for STIR's, which is in metres. The
    rotation may be a matrix or a Rodrigues vector.
    """
    path = Path(path).expanduser()
    with reading(path, "a stereo calibration"):
        if not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
            raise InputError(f"{path.name} is not a calibration: give OpenCV's YAML file, or STIR's calib.json")
        entries = {plain(name): value for name, value in _entries(read_text(path).lstrip("\ufeff \t\r\n")).items()}
        parts = {part: _part(entries, part, path) for part in _NAMES}
        if "leftcameramat" in entries:
            parts["translation_mm"] *= _MM_PER_STIR_UNIT
        if parts["rotation"].size == 3:
            parts["rotation"] = cv2.Rodrigues(parts["rotation"])[0]
        for part in ("left_matrix", "right_matrix", "rotation"):
            parts[part] = parts[part].reshape(3, 3)
        stated = next((names for names in _SIZE_NAMES if entries.keys() >= set(names)), None)
        return StereoCalibration(**parts, size=stated and np.hstack([entries[name] for name in stated]))


def as_calibration(given: StereoCalibration | str | Path | None) -> StereoCalibration | None:
    """What a caller gave for a calibration, read if it is a path."""
    if isinstance(given, str | Path):
        return read_calibration(given)
    if not isinstance(given, StereoCalibration | None):
        raise InputError(f"a {type(given).__name__} is not a calibration: give a StereoCalibration, or its file's path")
    return given


def _entries(text: str) -> dict[str, Any]:
    if text.startswith("{"):
        return dict(json.loads(text))
    if not text.startswith("<"):  # OpenCV tells the format by the first line, which people delete or write above
        text = "%YAML:1.0\n" + _YAML_OPENING.sub("", "\n".join(text.expandtabs(3).splitlines()))
    storage = cv2.FileStorage()
    try:
        storage.open(text + "\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return dict(_plain_data(storage.root()))
    except cv2.error, TypeError, ValueError:  # OpenCV's words are of its own source code
        raise ValueError("it is neither OpenCV's YAML or XML, nor JSON") from None


def _plain_data(node: cv2.FileNode) -> Any:
    if node.isMap():
        return {name: _plain_data(node.getNode(name)) for name in node.keys()}  # noqa: SIM118  (not a dict)
    if node.isSeq():
        return [_plain_data(node.at(index)) for index in range(node.size())]
    return node.string() if node.isString() else node.real()


def _part(entries: dict[str, Any], part: str, path: Path) -> Array:
    names = _NAMES[part]
    name = next((name for name in names if plain(name) in entries), None)
    if name is None:
        raise InputError(
            f"{path.name} has no {names[0]} or {names[1]}: give OpenCV's YAML with M1, D1, M2, D2, R and T, "
            "or STIR's calib.json"
        )
    value = entries[plain(name)]
    numbers = np.array(value["data"] if isinstance(value, dict) else value, float).ravel()
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} in {path.name} has a gap or is not finite: calibrate again")
    if part in _COUNTS and numbers.size not in _COUNTS[part]:
        raise InputError(f"{name} in {path.name} has {numbers.size} numbers: give {_COUNTS[part][0]}")
    return numbers
