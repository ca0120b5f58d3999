import json
import pickle
from importlib.resources import files

import numpy as np
import pytest
import tifffile

from vivotrack import InputError, open_video
from vivotrack.cli import main
from vivotrack.video import display_range, to_uint8
from vivotrack.video.readers import VIDEO_ENDINGS

FRAMES = np.random.default_rng(0).integers(0, 256, (10, 9, 14), np.uint8)


@pytest.fixture
def stack(tmp_path):
    metadata = {"axes": "TYX", "unit": "um", "finterval": 0.1}
    tifffile.imwrite(tmp_path / "a.tif", FRAMES, imagej=True, resolution=(2, 4), metadata=metadata)
    return tmp_path / "a.tif"


@pytest.mark.parametrize("span", [{"frames": (3, 7)}, {"seconds": (0.3, 0.7)}, {"seconds": (0.25, 0.65)}])
def test_a_range_counts_its_frames_and_times_from_zero(stack, span):
    video = open_video(stack, **span)
    assert [frame.number for frame in video.frames()] == [0, 1, 2, 3]
    assert (video.first_frame, video.frame(2).time_s) == (3, pytest.approx(0.2))
    np.testing.assert_array_equal(video.frame(2).pixels, FRAMES[5])


def test_a_video_is_repeated_from_a_pickle_or_a_record(stack):
    video = open_video(stack, (1, 2), 5, frames=(2, None))
    record = json.loads(video.options.model_dump_json())
    assert b"numpy" not in pickle.dumps(video)
    assert pickle.loads(pickle.dumps(video)).info() == open_video(video.path, **record).info() == video.info()


@pytest.mark.parametrize(("stored", "read"), [(">u2", "uint16"), ("int16", "float32"), ("float64", "float32")])
def test_pixels_come_in_one_of_three_types(stored, read):
    pixels = open_video(FRAMES.astype(stored)[:, ::-1]).frame(1).pixels
    np.testing.assert_array_equal(pixels, FRAMES[1, ::-1].astype(read), strict=True)
    assert pixels.flags.c_contiguous


@pytest.mark.parametrize(
    ("array", "options", "cause"),
    [
        (FRAMES[0], {}, "not a video"),
        (np.zeros((20, 30, 3)), {}, "one RGB picture"),
        (FRAMES[:0], {}, "not a video"),
        ([FRAMES[0], FRAMES[0, 1:]], {}, "differ in size"),
        (None, {}, "not a video"),
        (np.broadcast_to(0, (2, 9, 20_000)), {}, "past the limit"),
        (FRAMES, {"fps": 0}, "fps cannot be 0"),
        (FRAMES, {"pixel_size": -1}, "pixel_size cannot be -1"),
        (FRAMES, {"pixel_size": (1, float("nan"))}, "pixel_size cannot be"),
        (FRAMES, {"channel": "green"}, "no channel green"),
        (FRAMES, {"frames": (5, 2)}, "end must come after"),
        (FRAMES, {"frames": (10, None)}, "it has 10 frames"),
        (FRAMES, {"seconds": (0, 1)}, "give --fps"),
    ],
)
def test_nonsense_is_refused_with_its_cause(array, options, cause):
    with pytest.raises(InputError, match=cause):
        open_video(array, **options)


@pytest.mark.parametrize("name", ["a.mp4", "a.tif", "a.txt", "a.czi", "a.nd2", "a.lif", "absent.avi"])
@pytest.mark.parametrize("content", [b"", b"These are notes, not frames.\n" * 200])
def test_what_is_no_video_gets_one_line_and_status_2(tmp_path, capfd, name, content):
    if "absent" not in name:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SystemExit, match="2"):
        main(["info", str(tmp_path / name)])
    (line,) = capfd.readouterr().err.splitlines()
    assert name in line


def test_info_shows_each_value_with_its_source(stack, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(stack), "--fps", "4"])
    text = capsys.readouterr().out
    assert "4 frames/s (given by the user)" in text
    assert "0.5 \N{MULTIPLICATION SIGN} 0.25 µm/px (ImageJ's calibration)" in text
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(stack), "--json"])
    expected = {"frames": 10, "width": 14, "height": 9, "fps": 10, "pixel_size_um": [0.5, 0.25]}
    assert json.loads(capsys.readouterr().out).items() >= expected.items()


def test_info_lists_the_channels_and_gives_a_time_lapses_interval(tmp_path, capsys):
    metadata = {"axes": "TCYX", "Channel": {"Name": ["plasma", "cells"]}, "TimeIncrement": 15}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", np.zeros((5, 2, 8, 8), np.uint8), metadata=metadata)
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(path)])
    text = capsys.readouterr().out
    assert "0 (plasma) of 2; also 1 (cells)" in text
    assert "one frame every 15 s" in text


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_a_hot_pixel_does_not_dim_the_display(dtype):
    pixels = (np.tile(np.arange(256), (20, 1)) * 16 + 100).astype(dtype)
    pixels[3, 3], pixels[4, 4] = 65535, 0
    shown = to_uint8(pixels, display_range(pixels))
    np.testing.assert_array_equal(shown[0], np.arange(256))
    assert (shown[3, 3], shown[4, 4]) == (255, 0)


@pytest.mark.parametrize(("given", "size"), [("12", (12, 12)), (np.array(0.5), (0.5, 0.5)), (np.array([1, 2]), (1, 2))])
def test_a_pixel_size_from_text_or_numpy(given, size):
    assert open_video(np.zeros((2, 8, 8)), given).calibration.pixel_size_um == size


def test_the_viewer_takes_every_ending_that_a_study_does():
    manifest = files("vivotrack").joinpath("napari/napari.yaml").read_text()
    assert [ending for ending in VIDEO_ENDINGS if f'"*{ending}"' not in manifest] == []


@pytest.mark.parametrize("typed", ["0.25x0.5", "0,25 X 0,5", "0.25;0.5", "0.25,0.5", ".25\u00d7.5"])
def test_a_pixels_two_sides_are_typed_as_in_a_sheet(stack, capsys, typed):
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(stack), "--json", "--pixel-size", typed])
    assert json.loads(capsys.readouterr().out)["pixel_size_um"] == [0.25, 0.5]
