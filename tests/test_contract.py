"""What every tracker promises, whatever its method."""

import threading
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import vivotrack
from vivotrack.cells.methods import METHODS as CELL_METHODS
from vivotrack.synthetic import Organ, Venule
from vivotrack.tissue.methods import METHODS as TISSUE_METHODS

FRAMES = 20
PIXEL_SIZE_UM = 0.3
NEAR_PX = 6


class Tracker(NamedTuple):
    job: str
    method: str

    @property
    def frames(self):
        return scene(self.job)[0]

    @property
    def truth(self):
        return scene(self.job)[1]

    def seeds(self, frame=0):
        return self.truth.loc[self.truth.frame == frame, ["track_id", "frame", "x", "y"]]

    def __call__(self, frames=None, seeds=None, **options):
        video = vivotrack.open_video(self.frames if frames is None else frames, pixel_size=PIXEL_SIZE_UM, fps=30)
        track = vivotrack.track_cells if self.job == "cells" else vivotrack.track_tissue
        return track(video, self.seeds() if seeds is None else seeds, self.method, **options).to_dataframe()

    def errors_px(self, table):
        both = self.truth.merge(table, "left", on=["track_id", "frame"], suffixes=("", "_found"))
        return np.hypot(both.x - both.x_found, both.y - both.y_found).fillna(np.inf)


@cache
def scene(job):
    """Easy grey frames, and the truth of the targets that stay well in view, under ids that are not 0, 1, 2."""
    if job == "cells":
        spec = Venule(
            seed=3, frames=FRAMES, size=(320, 200), pixel_size_um=PIXEL_SIZE_UM, rolling=5, adherent=0,
            dark_share=0, speed_um_s=7, breathing_um=0.5,
        )  # fmt: skip
    else:
        spec = Organ(seed=3, frames=FRAMES, size=(320, 240), points=12)
    frames, truth = np.stack(list(spec.frames())), spec.truth()
    inside = truth.x.between(25, 295) & truth.y.between(25, spec.size[1] - 25)
    truth = truth[inside.groupby(truth.track_id).transform("sum") == FRAMES]
    truth = truth.assign(track_id=7 + 3 * truth.track_id)[["track_id", "frame", "x", "y"]]
    assert truth.track_id.nunique() >= 3
    return np.ascontiguousarray(frames if frames.ndim == 3 else frames[..., 1]), truth


@cache
def usual(tracker):
    return tracker()


@cache
def again(tracker):
    """A second run, on copies and with its progress noted."""
    frames, seeds, calls = tracker.frames.copy(), tracker.seeds().copy(), []
    table = tracker(frames, seeds, progress=lambda stage, done, total: calls.append((done, total)))
    return SimpleNamespace(frames=frames, seeds=seeds, calls=calls, table=table)


@pytest.fixture(
    params=[Tracker("cells", name) for name in CELL_METHODS] + [Tracker("tissue", name) for name in TISSUE_METHODS],
    ids=lambda tracker: tracker.method,
)
def tracker(request):
    return request.param


def test_easy_targets_are_followed_more_closely_than_by_standing_still(tracker):
    standing = tracker.truth.assign(
        **{axis: tracker.truth.groupby("track_id")[axis].transform("first") for axis in "xy"}
    )
    error_px = tracker.errors_px(usual(tracker)).median()
    assert error_px < min(NEAR_PX, tracker.errors_px(standing).median())


def test_the_table_has_the_standard_columns_and_one_row_per_track_and_frame(tracker):
    table = usual(tracker)
    assert list(table.columns[:7]) == ["track_id", "frame", "x", "y", "visible", "confidence", "time_s"]
    assert (table.groupby("track_id").frame.diff().dropna() == 1).all()
    assert table.confidence.between(0, 1).all()
    assert np.allclose(table.time_s, table.frame / 30)


def test_given_ids_are_kept(tracker):
    assert set(usual(tracker).track_id) == set(tracker.seeds().track_id)


def test_the_same_input_gives_the_same_result(tracker):
    pd.testing.assert_frame_equal(again(tracker).table, usual(tracker))


@pytest.mark.parametrize("cores", [1, 5])
def test_the_number_of_cores_changes_nothing(tracker, cores, monkeypatch):
    expected = usual(tracker)
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: cores)
    pd.testing.assert_frame_equal(tracker(), expected, check_exact=True)


def test_the_input_is_left_as_it_was(tracker):
    assert np.array_equal(again(tracker).frames, tracker.frames)
    pd.testing.assert_frame_equal(again(tracker).seeds, tracker.seeds())


def test_a_seed_in_a_later_frame_is_followed_from_there(tracker):
    seeds = tracker.seeds(frame=8)
    errors_px = tracker.errors_px(tracker(seeds=seeds)).to_numpy()
    assert np.median(errors_px[tracker.truth.frame >= 8]) < NEAR_PX


@pytest.mark.parametrize(
    "stored",
    [
        lambda frames: frames.astype(np.uint16) * 16,
        lambda frames: frames.astype(np.float32) / 255,
        lambda frames: np.repeat(frames[..., None], 3, axis=-1),
    ],
    ids=["12 bits in 16", "float", "rgb"],
)
def test_other_pixel_types_are_tracked_as_well(tracker, stored):
    assert tracker.errors_px(tracker(stored(tracker.frames))).median() < NEAR_PX


def test_nothing_is_seen_in_blank_frames(tracker):
    frames = tracker.frames.copy()
    frames[8:11] = frames[-2:] = 0
    table = tracker(frames)
    assert table[table.frame < 8].visible.mean() > 0.5
    assert not table[table.frame.isin([8, 9, 10, FRAMES - 2, FRAMES - 1])].visible.any()


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_shortest_clips_have_a_row_for_every_seed_and_frame(tracker, count):
    assert len(tracker(tracker.frames[:count])) == count * len(tracker.seeds())


def test_seeds_in_the_very_corners_get_their_first_row(tracker):
    height, width = tracker.frames.shape[1:]
    table = tracker(tracker.frames[:4], [(0, 0), (width - 1, height - 1)])
    assert list(table[table.frame == 0].track_id) == [0, 1]


def test_a_tiny_frame_is_tracked(tracker):
    assert 0 in set(tracker(tracker.frames[:4, 90:114, 150:170], [(10, 12)]).frame)


def test_a_sliver_of_a_frame_is_refused(tracker):
    with pytest.raises(vivotrack.InputError, match="too small"):
        tracker(tracker.frames[:, :1], [(3, 0)])


def test_a_video_that_is_all_blank_shows_nothing_after_the_seed(tracker):
    table = tracker(np.zeros_like(tracker.frames[:4]))
    assert set(table.track_id) == set(tracker.seeds().track_id)
    assert not table[table.frame > 0].visible.any()


def test_an_empty_table_of_seeds_gives_no_tracks(tracker):
    assert tracker(seeds=tracker.seeds().head(0)).empty


def test_a_seed_outside_the_frame_is_refused(tracker):
    with pytest.raises(vivotrack.InputError, match="outside the frame"):
        tracker(seeds=[(5000, 3)])


def test_progress_reaches_its_total(tracker):
    calls = again(tracker).calls
    assert all(0 <= done <= total for done, total in calls)
    assert calls[-1][0] == calls[-1][1] > 0


def test_raising_from_progress_cancels_and_leaves_no_thread(tracker):
    def cancel(stage, done, total):
        if done > 3:
            raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        tracker(progress=cancel)
    assert set(threading.enumerate()) <= before
