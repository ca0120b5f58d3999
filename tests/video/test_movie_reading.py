import re
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from movies import claim_frame_count, number_shown, numbered_frames, write_movie, write_palette_avi

from vivotrack import InputError, open_video
from vivotrack.core.errors import InputWarning
from vivotrack.video import write_video

COUNT = 40
FRAMES = numbered_frames(COUNT)
B_FRAMES = {"g": "10", "bf": "2"}
H264 = {"x264-params": "keyint=10:bframes=2:b-adapt=0:scenecut=0"}
OPEN_GOP = {"x264-params": H264["x264-params"] + ":open-gop=1"}
MOVIES = {
    "h264.mp4": ("libx264", "yuv420p", H264),
    "open-gop.mp4": ("libx264", "yuv420p", OPEN_GOP),
    "h264.mkv": ("libx264", "yuv420p", H264),
    "h264.avi": ("libx264", "yuv420p", H264),
    "h264.ts": ("libx264", "yuv420p", OPEN_GOP),
    "h264.flv": ("libx264", "yuv420p", H264),
    "mpeg2.mpg": ("mpeg2video", "yuv420p", B_FRAMES),
    "mpeg2.ts": ("mpeg2video", "yuv420p", B_FRAMES),
    "mpeg4.avi": ("mpeg4", "yuv420p", {"g": "10"}),
    "mpeg4-b.avi": ("mpeg4", "yuv420p", B_FRAMES),
    "mjpeg.avi": ("mjpeg", "yuvj420p", {}),
    "raw.avi": ("rawvideo", "bgr24", {}),
    "packed.avi": ("rawvideo", "yuyv422", {}),
    "ffv1.mkv": ("ffv1", "gray", {}),
    "vp9.webm": ("libvpx-vp9", "yuv420p", {"g": "10", "cpu-used": "8"}),
    "wmv2.wmv": ("wmv2", "yuv420p", {"g": "10"}),
    "prores.mov": ("prores", "yuv422p10le", {}),
}


def movie(folder, name, **marks):
    codec, pixel_format, options = (MOVIES | {"a.gif": ("gif", "gray", {})})[name]
    return write_movie(folder / name, FRAMES, codec, pixel_format, options=options, **marks)


@pytest.mark.parametrize("name", MOVIES)
def test_every_container_gives_true_frames_and_times_in_any_order(tmp_path, name):
    video = open_video(movie(tmp_path, name))
    frames = list(video.frames())
    assert [number_shown(frame.pixels) for frame in frames] == list(range(COUNT))
    assert (len(video), video.calibration.fps, video.is_colour) == (COUNT, pytest.approx(30), False)
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(COUNT) / 30, atol=1e-9)
    for frame in [*map(video.frame, range(COUNT)), *video.frames(3, None, 18)]:
        assert frame.pixels.flags.c_contiguous
        np.testing.assert_array_equal(frame.pixels, frames[frame.number].pixels)


@pytest.mark.parametrize("name", ["h264.mkv", "h264.avi", "mjpeg.avi", "raw.avi", "ffv1.mkv", "h264.mp4"])
@pytest.mark.parametrize("share", [0.6, 0.75, 0.9])
def test_a_cut_off_movie_is_refused_and_its_intact_frames_are_offered(tmp_path, name, share):
    path = movie(tmp_path, name, muxer={"movflags": "faststart"} if name.endswith("mp4") else None)
    whole = [frame.pixels for frame in open_video(path).frames()]
    with av.open(path) as container:
        cut = [packet.pos + packet.size // 2 for packet in container.demux() if packet.size][int(COUNT * share)]
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(InputError, match="cut off after") as refusal:
        open_video(path)
    intact = int(re.search(r"--frames 0:(\d+)", str(refusal.value))[1])
    with pytest.warns(InputWarning, match="cut off"):
        video = open_video(path, frames=(0, intact))
    np.testing.assert_array_equal([frame.pixels for frame in video.frames()], whole[:intact])


@pytest.mark.parametrize("name", ["h264.ts", "mpeg2.ts", "mpeg2.mpg", "h264.flv", "h264.mp4", "wmv2.wmv", "a.gif"])
def test_a_cut_off_stream_is_refused(tmp_path, name):
    path = movie(tmp_path, name)
    whole = path.read_bytes()
    for share in (0.4, 0.55, 0.7):
        path.write_bytes(whole[: int(len(whole) * share) | 1])
        with pytest.raises(InputError, match="cut off"):
            open_video(path)


def test_a_transport_stream_that_stops_between_packets_but_inside_a_frame_is_refused(tmp_path):
    path = movie(tmp_path, "h264.ts")
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux() if packet.is_keyframe][-1]
    path.write_bytes(path.read_bytes()[: start + 3 * 188])
    with pytest.raises(InputError, match="cut off"):
        open_video(path)


@pytest.mark.parametrize("name", ["mpeg2.ts", "h264.ts"])
def test_a_glitch_on_a_tape_is_reported_and_read_past(tmp_path, name):
    path = movie(tmp_path, name)
    data = path.read_bytes()
    lost = len(data) // 2 // 188 * 188
    path.write_bytes(data[:lost] + data[lost + 4 * 188 :])
    with pytest.warns(InputWarning, match="damaged near"):
        video = open_video(path)
    last = video.frame(len(video) - 1)
    assert (number_shown(last.pixels), last.time_s) == (COUNT - 1, pytest.approx((COUNT - 1) / 30))


def test_a_frame_that_does_not_decode_never_shifts_the_later_ones(tmp_path):
    path = movie(tmp_path, "mjpeg.avi")
    with av.open(path) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][20]
    data = path.read_bytes()
    path.write_bytes(data[:start] + bytes(size) + data[start + size :])
    with pytest.raises(InputError, match="damaged at frame 20"):
        list(open_video(path).frames())


@pytest.mark.parametrize("claimed", [0, 7, 400])
def test_a_wrong_count_in_the_header_changes_nothing(tmp_path, claimed):
    video = open_video(claim_frame_count(write_movie(tmp_path / "a.avi", FRAMES), claimed))
    np.testing.assert_array_equal([frame.pixels for frame in video.frames()], FRAMES)
    np.testing.assert_allclose(video.times_s, np.arange(COUNT) / 30)


@pytest.mark.parametrize("name", ["h264.mp4", "ffv1.mkv", "mjpeg.avi", "h264.ts"])
def test_a_rate_that_halves_midway_gives_each_frame_its_own_time(tmp_path, name):
    ticks = np.r_[0:24, 24:56:2]
    video = open_video(movie(tmp_path, name, ticks=ticks))
    np.testing.assert_allclose(video.times_s, ticks / 30, atol=1e-3)
    assert video.calibration.fps == pytest.approx(30, rel=0.002)
    assert video.info()["variable_rate"]
    with pytest.warns(InputWarning, match="unevenly timed"):
        assert open_video(video.path, fps=10).times_s[-1] == pytest.approx(3.9)


def test_a_bare_stream_has_no_rate(tmp_path):
    video = open_video(write_movie(tmp_path / "a.mjpeg", FRAMES, "mjpeg", "yuvj420p"))
    assert (len(video), video.calibration.fps, video.times_s) == (COUNT, None, None)
    assert number_shown(video.frame(31).pixels) == 31


def test_a_bare_stream_may_state_its_rate(tmp_path):
    video = open_video(write_movie(tmp_path / "a.h264", FRAMES, "libx264", "yuv420p", rate=50, options=H264))
    assert (len(video), video.calibration.fps, number_shown(video.frame(31).pixels)) == (COUNT, 50, 31)


def test_grey_has_the_full_range(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (2, 16, 1))
    video = open_video(write_movie(tmp_path / "a.mkv", ramp, pixel_format="yuv420p"))
    assert np.abs(video.frame(0).pixels.astype(int) - ramp[0]).max() <= 1


@pytest.mark.parametrize("pixel_format", ["gray12le", "gray16le"])
def test_deep_pixels_keep_their_values(tmp_path, pixel_format):
    deep = FRAMES[:3, :31, :45] * np.uint16(13)
    video = open_video(write_movie(tmp_path / "a.mkv", deep, pixel_format=pixel_format))
    np.testing.assert_array_equal(video.frame(2).pixels, deep[2], strict=True)


def test_a_look_up_table_gives_its_indices_and_any_other_palette_its_colours(tmp_path):
    frames, blue = FRAMES[:3, :31, :45], np.arange(256)[:, None] * [0, 0, 1]
    video = open_video(write_palette_avi(tmp_path / "blue.avi", frames, blue))
    np.testing.assert_array_equal(video.frame(2).pixels, frames[2])
    palette = np.random.default_rng(0).integers(0, 256, (256, 3))
    video = open_video(write_palette_avi(tmp_path / "any.avi", frames, palette))
    np.testing.assert_array_equal(video.frame(2).pixels, palette[frames[2]])


def test_colour_is_noticed_after_a_blank_start_and_channels_go_by_name(tmp_path):
    frames = np.stack([FRAMES, FRAMES // 2, FRAMES // 4], axis=-1)
    frames[:5] = 0
    path = write_movie(tmp_path / "a.mkv", frames, pixel_format="bgr0")
    np.testing.assert_array_equal(open_video(path).frame(9).pixels, frames[9])
    np.testing.assert_array_equal(open_video(path, channel="GREEN").frame(9).pixels, frames[9, ..., 1])
    np.testing.assert_array_equal(
        open_video(path).frame(9, grey=True).pixels, open_video(frames).frame(9, grey=True)[2]
    )


def test_one_pixel_size_is_the_height_of_a_pixel_that_is_not_square(tmp_path):
    path = movie(tmp_path, "h264.mp4", aspect=Fraction(4, 3))
    assert open_video(path).calibration.pixel_size_um is None
    assert open_video(path, 0.75).calibration.pixel_size_um == pytest.approx((1, 0.75))
    assert open_video(path, (2, 2)).calibration.pixel_size_um == (2, 2)


def test_rotation_is_shown_but_frames_stay_as_stored(tmp_path):
    video = open_video(movie(tmp_path, "h264.mp4", rotation=90))
    assert video.frame(0).pixels.shape == FRAMES[0].shape
    assert "90" in video.info()["details"]["rotation"]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mkv", "ffv1", {}),
        ("a.mpg", "mpeg2video", {"flags": "+ildct+ilme"}),
        ("a.mp4", "libx264", {"flags": "+ildct"}),
    ],
)
def test_an_interlaced_frame_shows_its_first_field_only(tmp_path, name, codec, options):
    woven = FRAMES[:10].copy()
    woven[:, 1::2] = FRAMES[20:30, 1::2]
    path = write_movie(tmp_path / name, woven, codec, "yuv420p", options=options, interlaced=True)
    pixels = open_video(path).frame(4).pixels
    assert pixels[:, 4].min() > 170 > pixels[:, 24].max()


def sliding(lines_lag, still=0):
    """Texture that slides by 2 px a frame after the still ones, with the odd lines so many pixels ahead."""
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (96, 128), np.uint8), (0, 0), 1.5)
    shifts = 2 * np.maximum(np.arange(COUNT) - still, 0)
    frames = np.stack([np.roll(texture, shift, axis=1) for shift in shifts])
    frames[still:, 1::2] = np.roll(frames[still:, 1::2], lines_lag, axis=2)
    return frames


@pytest.mark.parametrize(("lag", "still", "kept"), [(1, 0, 0), (-1, 0, 1), (1, 10, 0)])
def test_interlacing_that_is_not_marked_is_seen_in_the_pictures(tmp_path, lag, still, kept):
    frames = sliding(lag, still)
    video = open_video(write_movie(tmp_path / "a.avi", frames))
    np.testing.assert_array_equal(video.frame(30).pixels[kept:-1:2][1:], frames[30, kept:-1:2][1:])
    between = frames[30, 2 + kept : 5 + kept : 2].mean(axis=0)
    np.testing.assert_allclose(video.frame(30).pixels[3 + kept], between, atol=1)
    assert "interlacing" in video.info()["details"]


@pytest.mark.parametrize("offset_px", [1, -2])
def test_the_offset_of_a_bidirectional_scan_is_not_interlacing(tmp_path, offset_px):
    frames = sliding(0)
    frames[:, 48:] = frames[0, 48:]
    frames[:, 1::2] = np.roll(frames[:, 1::2], offset_px, axis=2)
    np.testing.assert_array_equal(open_video(write_movie(tmp_path / "a.avi", frames)).frame(9).pixels, frames[9])


def test_motion_over_a_cameras_fixed_stripes_is_not_interlacing(tmp_path):
    frames = sliding(0)
    frames[:, ::2] += 20
    np.testing.assert_array_equal(open_video(write_movie(tmp_path / "a.avi", frames)).frame(9).pixels, frames[9])


@pytest.mark.parametrize(("name", "is_interlaced"), [("instruments.avi", True), ("heart.mp4", False)])
def test_real_interlacing_that_is_not_marked(shared, name, is_interlaced):
    assert ("interlacing" in open_video(shared / "footage" / name).info()["details"]) == is_interlaced


@pytest.mark.parametrize(
    ("tags", "fps"),
    [
        ({"com.android.capture.fps": "240.000000"}, 240),
        ({"com.android.capture.fps": "0.5"}, 0.5),
        ({"com.android.capture.fps": "31"}, 30),
        ({"comment": "Made with Matplotlib"}, None),
        ({"title": "Venule 3"}, 30),
    ],
)
def test_a_movies_tags_show_that_it_does_not_play_at_the_cameras_rate(tmp_path, tags, fps):
    path = movie(tmp_path, "h264.mp4", tags=tags, muxer={"movflags": "use_metadata_tags"})
    assert open_video(path).calibration.fps == fps


def test_an_avi_from_bio_formats_has_no_rate(tmp_path):
    grey = np.arange(256)[:, None] * [1, 1, 1]
    assert open_video(write_palette_avi(tmp_path / "a.avi", FRAMES, grey, 10, b"FileAVI write  \0")).times_s is None


def test_a_stream_of_jpegs_that_stops_inside_one_is_refused(tmp_path):
    path = write_movie(tmp_path / "a.mjpeg", FRAMES, "mjpeg", "yuvj420p")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off"):
        open_video(path)


def test_several_threads_can_read_at_once(tmp_path):
    video = open_video(movie(tmp_path, "h264.mp4"))
    with ThreadPoolExecutor(3) as pool:
        passes = pool.map(lambda start: [number_shown(frame.pixels) for frame in video.frames(start)], [0, 13, 26])
    assert list(passes) == [list(range(start, COUNT)) for start in (0, 13, 26)]


@pytest.mark.parametrize("name", ["Vénule 1 (50%d).MP4", "file:b.mp4"])
def test_what_is_written_reads_back_under_any_name(tmp_path, name):
    colour = np.full((5, 31, 45, 3), (200, 90, 30), np.uint8)
    write_video(tmp_path / name, colour, 12.5)
    video = open_video(tmp_path / name)
    assert (len(video), video.width, video.height, video.calibration.fps) == (5, 46, 32, 12.5)
    assert np.abs(video.frame(4).pixels - np.array([200, 90, 30])).max() <= 4


def test_an_interrupted_write_leaves_the_earlier_video_whole(tmp_path):
    def interrupted():
        yield from FRAMES[:3]
        raise KeyboardInterrupt

    write_video(tmp_path / "a.mp4", FRAMES, 30)
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", interrupted(), 30)
    assert [len(open_video(path)) for path in tmp_path.iterdir()] == [COUNT]


def test_a_flickering_lamp_over_uneven_sensor_lines_is_not_interlacing(tmp_path):
    frames = sliding(0, still=COUNT).astype(float)
    frames[:, ::2] += 6
    frames = (frames * np.random.default_rng(0).normal(1, 0.03, (COUNT, 1, 1))).round().astype(np.uint8)
    assert "interlacing" not in open_video(write_movie(tmp_path / "a.avi", frames)).info()["details"]
