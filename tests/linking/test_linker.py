"""The one assignment, on tracklets that are spelt out. Times are in seconds and lengths in diameters."""

from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vivotrack.linking import Ends, Gaps, Motion, Tracklets, assignment, link
from vivotrack.linking.candidates import candidates
from vivotrack.linking.costs import link_costs

INTERVAL_S = 0.1


def together(several):
    firsts, lasts, *costs = zip(*several, strict=True)
    first, last = (Ends(*map(np.concatenate, zip(*ends, strict=True))) for ends in (firsts, lasts))
    return Tracklets(first, last, *map(np.concatenate, costs))


def tracklet(start_s, stop_s, place, velocity=0, appearance=0, flow=0, false_cost=np.inf):
    """On a steady course that passes `place` at time 0."""
    motion = velocity + 0j, stop_s - start_s, flow + 0j
    first, last = (
        Ends(*np.atleast_1d(time_s, place + velocity * time_s + 0j, *motion, 0.1, 0, [[appearance]], 0))
        for time_s in (start_s, stop_s)
    )
    return Tracklets(first, last, *np.atleast_1d(false_cost, 5.0, 5.0))


def linked(*several, gaps=Gaps(1.5, 10), **motion):  # noqa: B008
    tracklets = together(list(several))
    chains = link(tracklets, Motion(INTERVAL_S, gaps.after(tracklets.last, INTERVAL_S), **motion))
    return sorted(chain.tolist() for chain in chains)


def test_cells_that_jump_keep_to_their_lanes_however_far_they_go():
    places = [(0, 0), (0, 1 + 1j), (0.1, 9), (0.1, 1.5 + 1j), (0.2, 10), (0.2, 6 + 1j)]
    assert linked(*(tracklet(at, at, place, flow=30) for at, place in places)) == [[0, 2, 4], [1, 3, 5]]


def test_no_cell_jumps_upstream():
    assert linked(tracklet(0, 0, 5, flow=30), tracklet(0.1, 0.1, 2, flow=30)) == [[0], [1]]


@pytest.mark.parametrize(("gap_s", "tracks"), [(0.1, [[0, 1]]), (1.4, [[0, 1]]), (1.7, [[0], [1]])])
def test_a_moving_cell_may_go_unseen_for_the_longest_gap(gap_s, tracks):
    assert linked(tracklet(0, 2, 0, 2), tracklet(2 + gap_s, 6, 0, 2)) == tracks


@pytest.mark.parametrize(("gap_s", "tracks"), [(9, [[0, 1]]), (11, [[0], [1]])])
def test_a_still_cell_may_go_unseen_for_longer(gap_s, tracks):
    assert linked(tracklet(0, 2, 0), tracklet(2 + gap_s, 20, 0)) == tracks


def test_with_no_gap_allowed_only_the_next_frame_is_linked():
    assert linked(tracklet(0, 2, 0), tracklet(2.1, 3, 0), tracklet(3.2, 4, 0), gaps=Gaps(0, 10)) == [[0, 1], [2]]


def test_a_cell_in_the_next_lane_is_another_cell():
    assert linked(tracklet(0, 2, 0, 2), tracklet(2.5, 4, 1.5j, 2)) == [[0], [1]]


def test_appearance_tells_apart_two_cells_that_meet():
    before = tracklet(0, 2, 0, appearance=0), tracklet(0, 2, 0.2, appearance=1)
    assert linked(*before, tracklet(2.1, 4, 0, appearance=1), tracklet(2.1, 4, 0.2, appearance=0)) == [[0, 3], [1, 2]]


def test_velocities_tell_apart_two_cells_that_cross():
    before = tracklet(0, 2, -2, 1), tracklet(0, 2, -2j, 1j)
    assert linked(*before, tracklet(2.1, 4, -2j, 1j), tracklet(2.1, 4, -2, 1)) == [[0, 3], [1, 2]]


def test_a_weak_detection_is_false_alone_and_true_in_a_gap():
    assert linked(tracklet(2.1, 2.1, 0, false_cost=2)) == []
    assert linked(tracklet(0, 2, 0), tracklet(2.1, 2.1, 0, false_cost=2), tracklet(2.2, 4, 0)) == [[0, 1, 2]]


def test_tracklets_that_overlap_are_linked_only_where_that_is_allowed():
    both = tracklet(0, 2, 0, 2), tracklet(1.5, 4, 0, 2)
    assert (linked(*both), linked(*both, longest_overlap_s=1)) == ([[0], [1]], [[0, 1]])


@given(st.integers(0, 400), st.integers(1, 300), st.sampled_from([np.inf, 0.3]))
def test_the_index_offers_a_successor_just_once_after_any_gap(end_frame, gap_frames, persistence_s):
    end_s = 1 + INTERVAL_S * end_frame
    both = together([tracklet(0, end_s, 0), tracklet(end_s + INTERVAL_S * gap_frames, 100, 0)])
    motion = Motion(INTERVAL_S, 30.0, persistence_s=persistence_s)
    assert np.hstack(list(candidates(both, motion))).tolist() == [[0], [1]]


@given(st.integers(0, 1000))
def test_no_other_pairing_is_cheaper(seed):
    places = np.random.default_rng(seed).uniform(0, 0.4, (8, 2)) @ (1, 1j)
    tracklets = together([tracklet(i // 4 / 10, i // 4 / 10, place) for i, place in enumerate(places)])
    motion = Motion(INTERVAL_S, INTERVAL_S)

    def cost(pairs):
        tails, heads = np.transpose(list(pairs))
        return link_costs(tracklets.last.take(tails), tracklets.first.take(heads), motion).sum()

    cheapest = min(cost(enumerate(heads)) for heads in permutations(range(4, 8)))
    assert cost(link(tracklets, motion)) == pytest.approx(cheapest, abs=0.01)


def test_windows_give_the_tracks_that_one_solution_gives(monkeypatch):
    rng = np.random.default_rng(0)
    seen = [
        (frame / 10, 2 * cell + rng.normal(0, 0.05)) for frame in range(40) for cell in range(5) if rng.random() < 0.8
    ]
    detections = [tracklet(time_s, time_s, place, false_cost=4) for time_s, place in seen]
    whole = linked(*detections)
    monkeypatch.setattr(assignment, "_WINDOW_TRACKLETS", 17)
    assert linked(*detections) == whole
    assert len(whole) == 5
    assert all(abs(seen[one][1] - seen[next_one][1]) < 1 for track in whole for one, next_one in pairwise(track))
