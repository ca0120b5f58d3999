"""Zeros round the picture, as registration leaves them, must not reach the stages that look for cells."""

import cv2
import numpy as np
import pytest
from drawn_cells import SHAPE, errors_px, lanes, light, recorded

import vivotrack
from vivotrack.cells.linked import Linked
from vivotrack.fields.pictures import Cleaner

OFFSET = 32768
PATHS = lanes(4, frames=6, step_px=1)


def with_offset():
    return recorded(light(PATHS, grey=30)).astype(np.uint16) + OFFSET


def moved(frame, x=0, y=0, degrees=0):
    to_frame = cv2.getRotationMatrix2D((110, 70), degrees, 1) + np.array([[0, 0, x], [0, 0, y]])
    return cv2.warpAffine(frame, to_frame, SHAPE[::-1], flags=cv2.INTER_CUBIC)


PADDED = {
    "thin": lambda frame: np.pad(frame, 1),
    "wide": lambda frame: np.pad(frame, 40),
    "one side": lambda frame: np.pad(frame, ((0, 0), (0, 5))),
    "two sides, blended": lambda frame: moved(frame, 3.4, -6.7),
    "under a pixel": lambda frame: moved(frame, 0.4, -0.2),
    "turned": lambda frame: moved(frame, degrees=7),
}


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("padded", PADDED.values(), ids=PADDED)
@pytest.mark.parametrize("is_first_padded", [False, True])
def test_no_step_is_left(padded, dtype, is_first_padded):
    plain = with_offset()[0].astype(dtype)
    cleaned = Cleaner(padded(plain) if is_first_padded else plain).cleaned(padded(plain))
    assert cleaned.dtype == dtype
    assert np.ptp(cleaned) < 1.2 * np.ptp(plain)


@pytest.mark.parametrize("widths_px", [[2] * 6, [20] * 6, range(6)], ids=["thin", "wide", "growing"])
def test_faint_cells_on_an_offset_are_sized_and_found_within_zeros(widths_px):
    frames = with_offset()
    for frame, width_px in zip(frames, widths_px, strict=True):
        frame[:, :width_px] = frame[: width_px // 2] = 0
    tracks = vivotrack.track_cells(vivotrack.open_video(frames, fps=1), method=Linked())
    assert tracks.provenance.diameter_source == "measured"
    assert tracks.provenance.cell_diameter_px == pytest.approx(12, rel=0.15)
    assert tracks.table.track_id.nunique() == 4
    assert errors_px(tracks.table, PATHS).max() < 1


@pytest.mark.parametrize("noise", [0, 2])
@pytest.mark.parametrize("radius_px", [6, 22], ids=["sparse", "crowded"])
def test_a_background_of_zeros_is_left_alone(noise, radius_px):
    frames = light(PATHS, (radius_px,) * 2) + np.random.default_rng(0).normal(0, noise, (len(PATHS), *SHAPE))
    frames = frames.clip(0, 255).astype(np.uint8)
    cleaner = Cleaner(frames[0])
    assert all(np.array_equal(cleaner.cleaned(frame), frame) for frame in frames)


def test_a_dyed_vessel_on_black_in_another_channel_is_no_padded_picture():
    own, plasma = with_offset()[0], np.zeros(SHAPE, np.uint16)
    plasma[40:100] = 500
    assert np.array_equal(Cleaner(own).cleaned(plasma, own), plasma)
