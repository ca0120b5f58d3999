import cv2
import numpy as np
import pandas as pd
import pytest

from vivotrack import InputError, Region, Tracks, open_video
from vivotrack.stabilise.video import write_stabilised

COUNT = 8
LEFT = Region.rectangle(10, 10, 50, 60)


@pytest.fixture(scope="module")
def frames():
    """The left half slides down by 2 px a frame, and the right half slides up."""
    texture = cv2.GaussianBlur(np.random.default_rng(0).normal(128, 200, (100, 160)), (0, 0), 2).astype(np.uint8)
    return np.stack(
        [np.hstack([np.roll(texture[:, :80], 2 * t, 0), np.roll(texture[:, 80:], -2 * t, 0)]) for t in range(COUNT)]
    )


def tracks_of(points):
    rows = [(i, t, x, y + (2 * t if x < 80 else -2 * t)) for i, (x, y) in enumerate(points) for t in range(COUNT)]
    return pd.DataFrame(rows, columns=["track_id", "frame", "x", "y"])


def change_in_left(path):
    written = np.stack([frame.pixels for frame in open_video(path).frames(grey=True)]).astype(float)
    assert len(written) == COUNT
    return np.abs(written - written[0])[:, 10:70, 10:60].mean(axis=(1, 2)).max()


@pytest.mark.parametrize(
    "points",
    [[(30, 30)], [(20, 20), (30, 30), (40, 40)], [(20, 20), (50, 25), (30, 60), (100, 30), (120, 50), (140, 60)]],
    ids=["one point", "in a line", "others outside"],
)
def test_the_region_stands_still(frames, tmp_path, points):
    write_stabilised(open_video(frames), Tracks(tracks_of(points)), LEFT, tmp_path / "still.mp4")
    assert change_in_left(tmp_path / "still.mp4") < 3


def test_a_stray_point_does_not_shake_a_16_bit_video(frames, tmp_path):
    table = tracks_of([(x, y) for x in (15, 35, 55) for y in (15, 40, 65)])
    table.loc[table.track_id == 4, "x"] += 5 * np.arange(COUNT)
    write_stabilised(open_video(frames.astype(np.uint16) * 16), Tracks(table), LEFT, tmp_path / "still.mp4")
    assert change_in_left(tmp_path / "still.mp4") < 5


def test_a_region_without_points_is_refused(frames, tmp_path):
    with pytest.raises(InputError, match="no tracked point"):
        write_stabilised(open_video(frames), Tracks(tracks_of([(120, 50)])), LEFT, tmp_path / "still.mp4")


def test_cancelling_leaves_no_file(frames, tmp_path):
    def cancel(stage, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_stabilised(open_video(frames), Tracks(tracks_of([(30, 30)])), None, tmp_path / "still.mp4", cancel)
    assert not list(tmp_path.iterdir())
