import json
import sys

import cv2
import numpy as np
import pytest
import tifffile
from microscopes import write_lif
from zeiss import write_czi

from vivotrack import InputError, open_video
from vivotrack.core.errors import InputWarning

HYPERSTACK = np.random.default_rng(0).integers(0, 4096, (6, 2, 3, 9, 14), np.uint16)  # T Z C Y X
FRAMES = HYPERSTACK[:, 0, 0]
TIMES_S = [0, 0.1, 0.2, 0.5, 0.6, 0.7]


def pixels(video):
    return np.array([frame.pixels for frame in video.frames()])


def tiff(folder, data=FRAMES, **options):
    tifffile.imwrite(folder / "a.TIF", data, **options)
    return folder / "a.TIF"


LAYOUTS = {
    "unnamed": {},
    "bare pages": {"metadata": None},
    "big-endian": {"byteorder": ">"},
    "compressed big-endian": {"compression": "lzw", "byteorder": ">"},
    "tiled BigTIFF": {"tile": (16, 16), "bigtiff": True},
    "Z slices": {"imagej": True, "metadata": {"axes": "ZYX"}},
    "channels": {"imagej": True},
    "one page, as past 4 GB": {"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"axes": "TYX"}},
    "compressed ImageJ": {"imagej": True, "compression": "zlib", "metadata": {"axes": "TYX"}},
    "OME": {"ome": True, "metadata": {"axes": "TYX"}},
    "samples": {"photometric": "minisblack", "planarconfig": "separate"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_tiff_gives_the_frames_and_no_calibration(tmp_path, layout):
    video = open_video(tiff(tmp_path, **LAYOUTS[layout]))
    np.testing.assert_array_equal(pixels(video), FRAMES, strict=True)
    np.testing.assert_array_equal(video.frame(4).pixels, FRAMES[4])
    assert (video.calibration.pixel_size_um, video.calibration.fps) == (None, None)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tiff_cut_anywhere_is_refused_unless_nothing_was_lost(tmp_path, layout):
    path = tiff(tmp_path, **LAYOUTS[layout])
    data, refused = path.read_bytes(), 0
    for length in range(0, len(data), len(data) // 23):
        path.write_bytes(data[:length])
        try:
            video = open_video(path)
        except InputError as error:
            assert "cut off" in str(error)
            refused += 1
        else:
            np.testing.assert_array_equal(pixels(video), FRAMES)
    assert refused > 10


def test_three_frames_saved_as_one_rgb_picture_are_frames(tmp_path):
    path = tiff(tmp_path, FRAMES[:3], photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(pixels(open_video(path)), FRAMES[:3])


def test_frames_appended_one_at_a_time_are_one_series(tmp_path):
    for frame in FRAMES:
        path = tiff(tmp_path, frame, append=True)
    np.testing.assert_array_equal(pixels(open_video(path)), FRAMES)


@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_rgb_needs_no_channel(tmp_path, planes):
    rgb = np.moveaxis(HYPERSTACK[:, 0], 1, -1)
    path = tiff(tmp_path, rgb if planes == "contig" else HYPERSTACK[:, 0], photometric="rgb", planarconfig=planes)
    np.testing.assert_array_equal(pixels(open_video(path)), rgb)
    np.testing.assert_array_equal(pixels(open_video(path, channel="Blue")), rgb[..., 2])


def test_series_channel_and_plane_are_chosen_or_listed(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        for name, data, size in (("left", HYPERSTACK, 0.5), ("right", HYPERSTACK[::-1], 0.25)):
            names = {"Name": name, "Channel": {"Name": ["DAPI", "GFP", "Ly6G"]}}
            scale = {"PhysicalSizeX": size, "PhysicalSizeY": size}
            file.write(data, photometric="minisblack", metadata={"axes": "TZCYX"} | names | scale)
    with pytest.raises(InputError, match=r"--series with one of 0 \(left\), 1 \(right\)"):
        open_video(path)
    with pytest.raises(InputError, match=r"--channel with one of 0 \(DAPI\), 1 \(GFP\), 2 \(Ly6G\)"):
        open_video(path, series=0)
    with pytest.raises(InputError, match="--z from 0 to 1"):
        open_video(path, series=0, channel=0, z=2)
    video = open_video(path, series="Right", channel="gfp", z=1)
    np.testing.assert_array_equal(pixels(video), HYPERSTACK[::-1, 1, 1])
    assert video.calibration.pixel_size_um == (0.25, 0.25)
    with pytest.warns(InputWarning, match="maximum over 2 Z planes"):
        np.testing.assert_array_equal(pixels(open_video(path, series=0, channel="2")), HYPERSTACK[:, :, 2].max(axis=1))


@pytest.mark.parametrize(
    ("options", "size_um"),
    [
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (28.35, 28.35), "resolutionunit": "centimeter"}, None),
        ({"resolution": (1, 1), "resolutionunit": "centimeter"}, None),
        ({"resolution": (2e4, 4e4), "resolutionunit": "centimeter"}, (0.5, 0.25)),
        ({"resolution": (50_800, 50_800), "resolutionunit": "inch"}, (0.5, 0.5)),
        ({"resolution": (2, 4), "imagej": True, "metadata": {"unit": "\\u00B5m"}}, (0.5, 0.25)),
        ({"resolution": (0.002, 0.002), "imagej": True, "metadata": {"unit": "nm"}}, (0.5, 0.5)),
        ({"resolution": (72, 72), "imagej": True, "metadata": {"unit": "inch"}}, None),
        ({"resolution": (50_800, 50_800), "imagej": True, "metadata": {"unit": "inch"}}, (0.5, 0.5)),
        ({"resolution": (28.346, 28.346), "imagej": True, "metadata": {"unit": "cm"}}, None),
        ({"resolution": (1, 1), "imagej": True, "metadata": {"unit": "cm"}}, None),
        ({"resolution": (1, 1), "imagej": True, "metadata": {"unit": "micron"}}, (1, 1)),
        ({"ome": True, "metadata": {"axes": "TYX", "PhysicalSizeX": 352.78, "PhysicalSizeY": 352.78}}, None),
        ({"resolution": (2, 2), "imagej": True, "metadata": {"unit": "pixel"}}, None),
    ],
)
def test_only_a_real_scale_is_believed_and_the_users_wins(tmp_path, options, size_um):
    path = tiff(tmp_path, **options)
    assert open_video(path).calibration.pixel_size_um == (size_um and pytest.approx(size_um))
    assert open_video(path, 3).calibration.pixel_size_um == (3, 3)


@pytest.mark.parametrize(
    ("metadata", "fps"), [({"finterval": 40, "tunit": "ms"}, 25), ({"finterval": 2}, 0.5), ({"fps": 7}, None)]
)
def test_imagej_gives_its_interval_and_never_its_playback_speed(tmp_path, metadata, fps):
    assert open_video(tiff(tmp_path, imagej=True, metadata={"axes": "TYX"} | metadata)).calibration.fps == fps


@pytest.mark.parametrize(
    ("measured", "expected"), [(np.add(TIMES_S, 9), TIMES_S), ([0] * 6, range(6)), ([4] * 6, range(6))]
)
def test_measured_times_beat_the_nominal_interval_unless_they_stand_still(tmp_path, measured, expected):
    metadata = {"axes": "TYX", "TimeIncrement": 1, "Plane": {"DeltaT": list(map(float, measured))}}
    np.testing.assert_allclose(open_video(tiff(tmp_path, ome=True, metadata=metadata)).times_s, expected, atol=1e-9)


@pytest.mark.parametrize("file_per_frame", [False, True])
def test_micro_manager_gives_its_elapsed_times(tmp_path, file_per_frame):
    for number, (frame, time_s) in enumerate(zip(FRAMES, TIMES_S, strict=True)):
        tags = [(51123, "s", 0, json.dumps({"ElapsedTime-ms": 80 + 1000 * time_s, "PixelSizeUm": 0.65}))]
        name = f"img_channel000_position000_time{number * file_per_frame:09}_z000.tif"
        tifffile.imwrite(tmp_path / name, frame, append="force", metadata=None, extratags=tags)
    video = open_video(tmp_path)
    np.testing.assert_allclose(video.times_s, TIMES_S)
    assert video.calibration.pixel_size_um == (0.65, 0.65)


def test_a_folder_is_read_in_natural_order_without_its_litter(tmp_path):
    for number, frame in enumerate(FRAMES, 7):
        (tmp_path / f"Vénule f{number}.{'PNG' if number % 2 else 'png'}").write_bytes(cv2.imencode(".png", frame)[1])
    for litter in ("Thumbs.db", "._Vénule f7.png", ".DS_Store", "notes.txt"):
        (tmp_path / litter).write_text("litter")
    np.testing.assert_array_equal(pixels(open_video(tmp_path)), FRAMES)
    (tmp_path / "Vénule f9.PNG").unlink()
    with pytest.warns(InputWarning, match="skip after 8"):
        assert open_video(tmp_path, fps=2).times_s[:4].tolist() == [0, 0.5, 1.5, 2]


@pytest.mark.parametrize(
    ("name", "option"), [("a_t{t}_ch0{k}.tif", "channel"), ("a_s{k}_t{t}.tif", "series"), ("{t}_{word}.tif", "series")]
)
def test_channels_and_positions_in_a_folder_are_never_taken_for_time(tmp_path, name, option):
    for t, k in np.ndindex(6, 2):
        tifffile.imwrite(tmp_path / name.format(t=t, k=k, word=["DAPI", "GFP"][k]), HYPERSTACK[t, 0, k])
    with pytest.raises(InputError, match=f"--{option}"):
        open_video(tmp_path)
    np.testing.assert_array_equal(pixels(open_video(tmp_path, **{option: 1})), HYPERSTACK[:, 0, 1])


def test_frames_of_one_letter_name_are_not_channels(tmp_path):
    for number, frame in enumerate(FRAMES):
        tifffile.imwrite(tmp_path / f"s{number}.tif", frame)
    np.testing.assert_array_equal(pixels(open_video(tmp_path)), FRAMES)


@pytest.mark.parametrize("ending", [".png", ".jpg"])
def test_a_cut_off_image_in_a_folder_is_named(tmp_path, ending):
    data = cv2.imencode(ending, np.tile(FRAMES[0].astype(np.uint8), (8, 8)))[1].tobytes()
    (tmp_path / f"1{ending}").write_bytes(data)
    (tmp_path / f"2{ending}").write_bytes(data[: len(data) // 2])
    with pytest.raises(InputError, match=f"2{ending} is cut off"):
        pixels(open_video(tmp_path))


def test_a_colour_czi_is_rgb(tmp_path):
    pytest.importorskip("czifile")
    colours = np.random.default_rng(0).integers(256, size=(6, 1, 9, 14, 3), dtype=np.uint8)
    write_czi(path := tmp_path / "a.czi", colours, "<ImageDocument/>", TIMES_S)
    np.testing.assert_array_equal(pixels(open_video(path)), colours[:, 0])


def test_czi(tmp_path):
    pytest.importorskip("czifile")
    xml = (
        '<ImageDocument><Metadata><Information><Image><Dimensions><Channels><Channel Name="DAPI"/>'
        '<Channel Name="GFP"/></Channels></Dimensions></Image></Information><Scaling><Items>'
        '<Distance Id="X"><Value>5e-7</Value></Distance><Distance Id="Y"><Value>2.5e-7</Value></Distance>'
        "</Items></Scaling></Metadata></ImageDocument>"
    )
    write_czi(path := tmp_path / "a.czi", HYPERSTACK[:, 0, :2], xml, TIMES_S)
    video = open_video(path, channel="gfp")
    np.testing.assert_array_equal(pixels(video), HYPERSTACK[:, 0, 1])
    np.testing.assert_allclose(video.times_s, TIMES_S)
    assert video.calibration.pixel_size_um == pytest.approx((0.5, 0.25))


def test_lif(tmp_path):
    pytest.importorskip("liffile")
    path = write_lif(tmp_path / "a.lif", HYPERSTACK[:, 0, :2], "XYT", np.repeat(TIMES_S, 2))
    video = open_video(path, channel="red")
    np.testing.assert_array_equal(pixels(video), HYPERSTACK[:, 0, 1])
    np.testing.assert_allclose(video.times_s, TIMES_S)
    assert video.calibration.pixel_size_um == pytest.approx((0.5, 0.25))
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match="cut off"):
        open_video(path, channel="red")


@pytest.mark.parametrize(
    ("extra", "package"),
    [("nd2", "nd2"), ("czi", "czifile"), ("lif", "liffile"), ("oir", "oirfile"), ("oif", "oiffile")],
)
def test_a_missing_extra_names_the_command_that_installs_it(tmp_path, monkeypatch, extra, package):
    monkeypatch.delitem(sys.modules, f"vivotrack.video.readers.{extra}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    (path := tmp_path / f"a.{extra}").touch()
    with pytest.raises(InputError, match=rf'pip install "vivotrack\[{extra}\]"'):
        open_video(path)


@pytest.mark.parametrize(
    ("name", "options", "frames", "size_um", "times_s"),
    [
        ("imagej-tcyx.tif", {"channel": 1}, 2, 0.12424, [0, 10]),
        ("multiseries.ome.tiff", {"series": 5, "channel": 3}, 1, 0.65, None),
        ("imagej-uncalibrated.tif", {}, 3, None, None),
        ("two-scenes.czi", {"series": 1}, 2, 0.195644, None),
        ("imagej-72dpi-in-cm.tif", {}, 6, None, None),
        ("imagej-one-micron.tif", {}, 6, 1, np.arange(6) * 0.05),
        ("scanimage-two-channels.tif", {"channel": 1}, 30, None, np.arange(30) / 8.13802),
        ("xz-scans.lif", {"series": "xzt", "channel": 0}, 20, 0.14028, np.arange(20) * 0.53),
        ("ome-in-five-files", {}, 5, None, None),
        ("ome-in-five-files/multifile-Z3.ome.tiff", {}, 5, None, None),
        ("plain-stack.tif", {}, 6, None, None),
        ("ndtiff-zero-times", {}, 10, 1, None),
        ("cluster.nd2", {"channel": 0, "z": 0}, 3, 0.167809, [0, 10.641, 21.295]),
    ],
)
def test_files_from_real_microscopes(shared, name, options, frames, size_um, times_s):
    pytest.importorskip({"czi": "czifile", "nd2": "nd2", "lif": "liffile"}.get(name[-3:], "tifffile"))
    video = open_video(shared / "formats/images" / name, **options)
    assert pixels(video).shape == (frames, video.height, video.width)
    assert video.calibration.pixel_size_um == (size_um and pytest.approx((size_um, size_um), rel=1e-4))
    assert video.times_s is None if times_s is None else video.times_s == pytest.approx(times_s, abs=1e-3)
