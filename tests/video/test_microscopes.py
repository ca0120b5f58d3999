import os
import sys
import tracemalloc
from datetime import timedelta
from types import SimpleNamespace

import av
import numpy as np
import pytest
import tifffile
from microscopes import write_lif, write_lsm, write_oif, write_oir, write_pages, write_prairie, write_stk
from movies import numbered_frames, write_movie, write_palette_avi

from vivotrack import InputError, open_video
from vivotrack.analysis import Run
from vivotrack.batch import read_sheet
from vivotrack.batch.fingerprint import Fingerprint
from vivotrack.core.errors import UnsupportedFileError

PLANES = np.random.default_rng(0).integers(0, 4096, (6, 2, 3, 9, 14), np.uint16)  # T Z C Y X
FRAMES = PLANES[:, 0, 0]
TIMES_S = [0, 0.1, 0.2, 0.5, 0.6, 0.7]


def pixels(video):
    return np.array([frame.pixels for frame in video.frames()])


def assert_read(video, frames, times_s=TIMES_S, size_um=(0.5, 0.25)):
    np.testing.assert_array_equal(pixels(video), frames)
    assert video.times_s is None if times_s is None else video.times_s == pytest.approx(times_s, abs=1e-6)
    assert video.calibration.pixel_size_um == (size_um and pytest.approx(size_um))


def test_a_speed_of_playback_is_no_frame_rate(tmp_path):
    frames, greys = numbered_frames(5), np.repeat(np.arange(256), 3).reshape(-1, 3)
    camera = write_palette_avi(tmp_path / "camera.avi", frames, greys, 7)
    imagej = write_palette_avi(tmp_path / "imagej.avi", frames, greys, 7, b"ImageJ AVI     \0")
    gif = write_movie(tmp_path / "a.gif", frames, "gif", rate=10)
    assert [open_video(path).calibration.fps for path in (camera, imagej, gif)] == [7, None, None]
    assert open_video(imagej, fps=30).times_s[3] == 0.1


def test_scanimage_3_interleaves_its_channels_and_averages_its_frames(tmp_path):
    settings = "state.acq.numberOfChannelsSave=3\rstate.acq.frameRate=8\rstate.acq.numAvgFramesSave=2\r"
    path = write_pages(tmp_path / "a.tif", PLANES[:, 0].reshape(-1, 9, 14), [settings] * 18)
    with pytest.raises(InputError, match="3 channels"):
        open_video(path)
    assert_read(open_video(path, channel=2), PLANES[:, 0, 2], np.arange(6) / 4, None)


@pytest.mark.parametrize(("objective", "size_um"), [(70.5, (0.5, 0.25)), (15, None)])
def test_scanimage_volumes_lose_their_flyback_frames(tmp_path, objective, size_um):
    settings = (
        "SI.hChannels.channelSave = [1;2;4]\nSI.hFastZ.enable = true\nSI.hFastZ.numDiscardFlybackFrames = 1\n"
        f"SI.hStackManager.numSlices = 2\nSI.hStackManager.framesPerSlice = 1\nSI.objectiveResolution = {objective}\n"
        "SI.hRoiManager.imagingFovUm = [0 0;7 0;7 2.25;0 2.25]"
    )
    stored = np.pad(PLANES, [(0, 0), (0, 1), (0, 0), (0, 0), (0, 0)], constant_values=5000).reshape(-1, 9, 14)
    stamps = [f"frameNumbers = 1\nframeTimestamps_sec = {time_s:.6f}\n" for time_s in np.repeat(TIMES_S, 9)]
    path = write_pages(tmp_path / "a.tif", stored, stamps, software=settings)
    with pytest.warns(match="maximum over 2 Z planes"):
        assert_read(open_video(path, channel=1), PLANES[:, :, 1].max(axis=1), size_um=size_um)


def test_a_real_scanimage_header(shared):
    path = shared / "formats/images/scanimage-two-channels.tif"
    np.testing.assert_array_equal(pixels(open_video(path, channel=1)), tifffile.imread(path, is_scanimage=False)[1::2])


def test_a_metamorph_stack_that_runs_past_midnight(tmp_path):
    days, times_ms = np.divmod(86_399_700 + np.multiply(TIMES_S, 1000).astype(int), 86_400_000)
    assert_read(open_video(write_stk(tmp_path / "a.stk", FRAMES, 2_460_000 + days, times_ms)), FRAMES)


@pytest.mark.parametrize(("state", "size_um"), [("on", (0.5, 0.25)), ("off", None)])
def test_metamorph_tiffs_in_one_file_or_many(tmp_path, state, size_um):
    def described(time_s):
        facts = [("state", "bool", state), ("units", "string", "um"), ("x", "float", 0.5), ("y", "float", 0.25)]
        scale = "".join(f'<prop id="spatial-calibration-{k}" type="{kind}" value="{v}"/>' for k, kind, v in facts)
        time = f'<prop id="acquisition-time-local" type="time" value="20240229 10:00:{time_s:06.3f}"/>'
        return f"<MetaData><PlaneInfo>{scale}{time}</PlaneInfo></MetaData>"

    (folder := tmp_path / "frames").mkdir()
    for number, time_s in enumerate(TIMES_S):
        write_pages(folder / f"a_t{number}.tif", [FRAMES[number]], [described(time_s)], software="MetaSeries")
    stack = write_pages(tmp_path / "a.tif", FRAMES, map(described, TIMES_S), software="MetaSeries")
    for path in (folder, stack):
        assert_read(open_video(path), FRAMES, size_um=size_um)


def test_lsm_time_stamps_beat_its_interval(tmp_path):
    path = write_lsm(tmp_path / "a.lsm", PLANES[:, 0], np.add(TIMES_S, 5000))
    assert_read(open_video(path, channel="ch2"), PLANES[:, 0, 1])


def test_the_channels_of_a_spectral_lsm_are_not_frames(tmp_path):
    with pytest.raises(InputError, match="6 channels"):
        open_video(write_lsm(tmp_path / "a.lsm", FRAMES[None], [0]))


def test_prairie_view_by_its_folder_or_its_xml(tmp_path):
    write_prairie(tmp_path, PLANES, TIMES_S)
    for path in (tmp_path, tmp_path / "T.xml"):
        assert_read(open_video(path, channel="ch3", z=1), PLANES[:, 1, 2])
    (tmp_path / "T_Cycle00005_Ch1_000001.ome.tif").unlink()
    with pytest.raises(InputError, match="cut off after 4 frames"):
        open_video(tmp_path, channel=0, z=0)


def test_prairie_views_stage_positions_are_series(tmp_path):
    write_prairie(tmp_path, PLANES, TIMES_S, lambda cycle: 500 * (cycle % 2) + cycle / 10)
    assert_read(open_video(tmp_path, series=1, channel=0, z=0), FRAMES[1::2], [0, 0.4, 0.6])


def test_oir(tmp_path):
    pytest.importorskip("oirfile")
    path = write_oir(tmp_path / "a.oir", PLANES, np.add.outer(TIMES_S, [0, 0.05]).ravel())
    assert_read(open_video(path, channel="ch2", z=1), PLANES[:, 1, 1])
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="cut off"):
        open_video(path, channel=0)


def test_oif(tmp_path):
    pytest.importorskip("oiffile")
    path = write_oif(tmp_path / "a.oif", PLANES[:, 0], TIMES_S)
    assert_read(open_video(path, channel=2), PLANES[:, 0, 2])
    whole = Fingerprint.of(Run(job="cells", video=path, video_options={"channel": 0}), None)
    (tmp_path / "a.oif.files/s_C003T004.tif").unlink()
    assert Fingerprint.of(Run(job="cells", video=path, video_options={"channel": 0}), whole).content != whole.content
    with pytest.raises(InputError, match="cut off after 3 frames"):
        open_video(path, channel=2)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_ome_zarr(tmp_path, zarr_format):
    zarr = pytest.importorskip("zarr")
    axes = [{"name": "t", "type": "time", "unit": "millisecond"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 250, 500]}]}
    whole = [{"type": "scale", "scale": [40, 1, 1, 1]}]
    ome = {
        "multiscales": [{"axes": axes, "datasets": [level], "coordinateTransformations": whole}],
        "omero": {"channels": [{"label": name} for name in ("DAPI", "GFP", "Ly6G")]},
    }
    root = zarr.open_group(path := tmp_path / "a.ome.zarr", mode="w", zarr_format=zarr_format)
    image = root.create_group("0", attributes=ome if zarr_format == 2 else {"ome": ome})
    image.create_array("s0", data=PLANES[:, 0])
    for opened in (path, path / "0"):
        assert_read(open_video(opened, channel="gfp"), PLANES[:, 0, 1], np.arange(6) * 0.04)
    assert_read(open_video(zarr.create_array(tmp_path / "b.zarr", data=FRAMES).store.root), FRAMES, None, None)
    assert [row.file for row in read_sheet(tmp_path).rows] == ["a.ome.zarr", "b.zarr"]


def write_ome_set(folder, images):
    """A file for each frame, and a companion. `images` lists the frames' numbers for each series."""
    xml = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">{}</OME>'
    described = ""
    for numbers in images:
        described += (
            f'<Image><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="14" SizeY="9" SizeC="1" SizeZ="1" '
            f'SizeT="{len(numbers)}" PhysicalSizeX="0.5" PhysicalSizeY="0.25" TimeIncrement="2">'
        )
        for t, n in enumerate(numbers):
            pointer = xml.format(n, '<BinaryOnly MetadataFile="a.companion.ome" UUID="urn:uuid:a"/>')
            write_pages(folder / f"{n}.ome.tif", [FRAMES[n]], [pointer])
            described += f'<TiffData IFD="0" FirstT="{t}"><UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        described += "</Pixels></Image>"
    (folder / "a.companion.ome").write_text(xml.format("a", described) + "\n")


def test_any_file_of_an_ome_set_opens_it_whole_and_a_study_counts_it_once(tmp_path):
    write_ome_set(tmp_path, [range(6)])
    for name in ("", "a.companion.ome", "0.ome.tif", "4.ome.tif"):
        assert_read(open_video(tmp_path / name), FRAMES, np.arange(6) * 2)
    assert [row.file for row in read_sheet(tmp_path).rows] == ["0.ome.tif"]
    (tmp_path / "a.companion.ome").unlink()
    with pytest.raises(InputError, match=r"a\.companion\.ome is missing"):
        open_video(tmp_path / "4.ome.tif")


def test_a_file_of_an_ome_set_opens_its_own_series(tmp_path):
    write_ome_set(tmp_path, [range(3), range(3, 6)])
    np.testing.assert_array_equal(pixels(open_video(tmp_path / "4.ome.tif")), FRAMES[3:])
    with pytest.raises(InputError, match="2 series"):
        open_video(tmp_path)


@pytest.mark.parametrize("claim", ['SizeT="6"', 'PlaneCount="6"'])
def test_a_header_that_claims_200_million_frames_is_refused_in_little_memory(tmp_path, claim):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", FRAMES, metadata={"axes": "TYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(claim, claim.replace("6", "200000000")))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="200,000,000 planes, past the limit"):
            open_video(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("axes", ["XZT", "XZY"])
def test_the_frames_of_a_vertical_lif_scan_run_down_z(tmp_path, axes):
    pytest.importorskip("liffile")
    path = write_lif(tmp_path / "a.lif", PLANES[:, 0, :2], axes, np.repeat(TIMES_S, 2))
    assert_read(open_video(path, channel=1), PLANES[:, 0, 1], size_um=(0.5, 1))


def test_real_vertical_scans(shared):
    liffile = pytest.importorskip("liffile")
    path = shared / "formats/images/xz-scans.lif"
    for series in ("xzt", "xzy"):
        video = open_video(path, series=series, channel=1)
        np.testing.assert_array_equal(pixels(video), liffile.imread(path, image=series)[:, 1])


def written(path, content):
    path.write_bytes(content)
    return path


def lambda_tiff(path):
    tifffile.imwrite(path, FRAMES, metadata={"axes": "EYX"})
    return path


def rare_compression(path):
    tifffile.imwrite(path, FRAMES)
    with tifffile.TiffFile(path, mode="r+") as file:
        for page in file.pages:
            page.tags["Compression"].overwrite(32809)
    return path


def sound_track(path):
    with av.open(path, "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


SLOW_STACK = "state.acq.numberOfChannelsSave=1\rstate.acq.numberOfZSlices=2\rstate.acq.numberOfFrames=3\r"
UNREAD = {
    "λ.lif": (lambda path: write_lif(path, PLANES[:, 0, :2], "XYλ"), "sweep over wavelength"),
    "line.lif": (lambda path: write_lif(path, PLANES[:, 0, :2], "XTZ"), "line scan"),
    "λ.oir": (lambda path: write_oir(path, PLANES[:1], [0, 1], "l"), "sweep over wavelength"),
    "λ.stk": (lambda path: write_stk(path, FRAMES[:2], [2_460_000] * 2, [0, 9], [488, 561]), "sweep over wavelength"),
    "λ.tif": (lambda_tiff, "sweep over wavelength"),
    "slow.tif": (lambda path: write_pages(path, FRAMES, [SLOW_STACK] * 6), "3 frames at each plane"),
    "rare.tif": (rare_compression, "THUNDERSCAN"),
    "sound.mkv": (sound_track, "no pictures"),
    "a.ims": (lambda path: written(path, b"\x89HDF\r\n\x1a\n" + bytes(999)), "Imaris.*install bioio"),
    "a.dv": (lambda path: written(path, bytes(96) + b"\xa0\xc0" + bytes(999)), "DeltaVision"),
    "a.xyz": (lambda path: written(path, bytes(range(256)) * 9), "no format that vivotrack reads"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_sound_file_that_is_not_read_is_named_as_such_and_left_to_other_viewers(tmp_path, name):
    pytest.importorskip({"lif": "liffile", "oir": "oirfile"}.get(name[-3:], "tifffile"))
    write, cause = UNREAD[name]
    with pytest.raises(UnsupportedFileError, match=cause) as refusal:
        open_video(path := write(tmp_path / name), channel=0)
    assert "damaged" not in str(refusal.value)
    pytest.importorskip("napari.layers")
    assert pytest.importorskip("vivotrack.napari.reader").get_reader(str(path)) is None


def test_other_formats_go_to_bioio_where_it_is_installed(tmp_path, monkeypatch):
    image = SimpleNamespace(
        reader=None,
        scenes=("a",),
        set_scene=lambda number: None,
        dask_data=PLANES,
        dims=SimpleNamespace(order="TZCYX"),
        channel_names=["a", "b", "c"],
        physical_pixel_sizes=SimpleNamespace(X=0.5, Y=0.25),
        time_interval=timedelta(seconds=2),
    )
    monkeypatch.setitem(sys.modules, "bioio", SimpleNamespace(BioImage=lambda path: image))
    monkeypatch.setitem(sys.modules, "bioio_base.exceptions", SimpleNamespace(UnsupportedFileFormatError=KeyError))
    path = written(tmp_path / "a.ims", b"")
    assert_read(open_video(path, channel="c", z=1), PLANES[:, 1, 2], np.arange(6) * 2)
    monkeypatch.setitem(sys.modules, "bioio", None)
    with pytest.raises(UnsupportedFileError, match="install bioio"):
        open_video(path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_or_a_stream_is_refused_unopened(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.mp4")
    for path in (pipe, os.devnull, "rtsp://127.0.0.1/camera"):
        with pytest.raises(InputError, match=r"examples/live_camera\.py"):
            open_video(path)
    with pytest.raises(InputError, match="pipe"):
        Fingerprint.of(Run(job="cells", video=pipe, video_options={"channel": 0}), None)


def test_a_folder_is_named_once(tmp_path):
    for number, frame in enumerate(FRAMES):
        tifffile.imwrite(tmp_path / f"{number}.tif", frame)
    assert open_video(tmp_path).info()["format"] == "folder of TIFF images"
