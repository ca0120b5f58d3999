import threading
import tracemalloc

import numpy as np
import pytest

from vivotrack import InputError, TissueTracker, open_video, track_tissue
from vivotrack.synthetic import Organ

SCENE = Organ(seed=2, frames=16, size=(200, 150), points=6)


@pytest.fixture(scope="module")
def frames():
    return np.stack(list(SCENE.frames()))


@pytest.fixture(scope="module")
def places():
    return SCENE.truth().sort_values(["frame", "track_id"])[["x", "y"]].to_numpy().reshape(16, 6, 2)


@pytest.fixture
def tracker(frames):
    tracker = TissueTracker()
    tracker.step(frames[0])
    return tracker


def test_live_tracking_from_one_reused_buffer_equals_tracking_the_video(frames, places):
    tracker, buffer, states = TissueTracker(), np.empty_like(frames[0]), []
    tracker.add(places[0])
    for frame in frames:
        buffer[:] = frame
        states.append(tracker.step(buffer))
    table = track_tissue(open_video(frames), places[0]).to_dataframe().sort_values(["frame", "track_id"])
    assert np.array_equal(np.concatenate([state.positions for state in states]), table[["x", "y"]])
    assert np.array_equal(np.concatenate([state.visible for state in states]), table.visible)
    assert np.array_equal(np.concatenate([state.confidence for state in states]), table.confidence)


def test_points_come_and_go_at_any_frame(tracker, frames, places):
    first = tracker.add(places[0, :3])
    for frame in frames[1:8]:
        tracker.step(frame)
    tracker.remove(first[1])
    second = tracker.add(places[7, 3:])
    for frame in frames[8:]:
        state = tracker.step(frame)
    assert state.ids.tolist() == [first[0], first[2], *second] == [0, 2, 3, 4, 5]
    assert np.abs(state.positions - places[-1, state.ids]).max() < 1


def test_points_can_be_removed_before_the_first_frame(frames):
    tracker = TissueTracker()
    tracker.remove(tracker.add([(10, 10), (20, 30)])[:1])
    state = tracker.step(frames[0])
    assert (state.ids.tolist(), state.positions.tolist()) == ([1], [[20, 30]])


def test_with_no_points_the_state_is_empty(tracker, frames):
    tracker.remove(tracker.add([]))
    assert tracker.step(frames[1]).positions.shape == (0, 2)


def test_changing_a_state_or_the_buffer_does_not_reach_the_tracker(frames, places):
    tracker, buffer = TissueTracker(), frames[0].copy()
    tracker.step(buffer)
    buffer[:] = 0
    tracker.add(places[0])
    for array in tracker.step(frames[1]):
        array[:] = 0
    state = tracker.step(frames[2])
    assert state.ids.tolist() == list(range(6))
    assert np.abs(state.positions - places[2]).max() < 1


def test_memory_stays_level_and_no_thread_is_started(tracker, frames, places):
    tracker.add(places[0])
    threads, held = threading.active_count(), []
    tracemalloc.start()
    for _ in range(5):
        for frame in [*frames, *frames[::-1]]:
            tracker.step(frame)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[1] < 50_000
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda tracker: tracker.step(np.zeros((10, 10), np.uint8)), "earlier ones were 200x150"),
        (lambda tracker: tracker.step(np.zeros((150, 200, 2))), "shape"),
        (lambda tracker: tracker.step(None), "shape"),
        (lambda tracker: tracker.step(np.full((150, 200), np.nan)), "NaN"),
        (lambda tracker: tracker.add([(5, 5), (200, 5)]), "outside the frame"),
        (lambda tracker: tracker.add([(np.nan, 5)]), "NaN"),
        (lambda tracker: tracker.add([(1, 2, 3)]), "shape"),
        (lambda tracker: tracker.add("here"), "not a table"),
        (lambda tracker: tracker.add(np.ones((30_000, 2))), "at most"),
        (lambda tracker: tracker.remove([0, 7]), "no point has the id 7"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tracker, frames, places, mistake, cause):
    tracker.add(places[0, 0])
    with pytest.raises(InputError, match=cause):
        mistake(tracker)
    state = tracker.step(frames[1])
    assert state.ids.tolist() == [0]
    assert np.abs(state.positions - places[1, 0]).max() < 1


def test_an_early_point_outside_the_first_frame_is_refused_there(frames):
    tracker = TissueTracker()
    ids = tracker.add([(500, 5)])
    with pytest.raises(InputError, match="outside the frame"):
        tracker.step(frames[0])
    tracker.remove(ids)
    assert len(tracker.step(frames[0]).ids) == 0
