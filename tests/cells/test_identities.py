"""What the linker makes of the residual tracker's mistakes, one fault at a time."""

import numpy as np
import pytest

from vivotrack.cells.residual.identities import linked
from vivotrack.cells.residual.log import Log
from vivotrack.cells.residual.templates import TERMS
from vivotrack.core.clock import Clock
from vivotrack.linking import Gaps

BRIGHT, DARK = np.array([[100.0, 0], [-60, 40]]) @ np.eye(2, TERMS)


def relinked(*runs, covered_x=(0, 0), fit=0.9):
    """Each run is a list of `(frame, x, y, appearance)`. Gives the first and last frame and x of each track."""
    log = Log()
    sighting = np.array([(fit, 0, True)], [("fit", "f4"), ("overlap", "f4"), ("seen", "?")])
    for cell_id, run in enumerate(runs):
        for i, (frame, x, y, appearance) in enumerate(run):
            log.note_frame(frame, np.array([cell_id]), np.array([[x, y]]), sighting)
            if i % 10 == 0:
                log.note_checks(frame, np.array([cell_id]), np.array([[0, 0, 6, 1]]), 10, 0, appearance[None])

    def is_covered(places):
        return (covered_x[0] < places[:, 0]) & (places[:, 0] < covered_x[1])

    tracks = linked(list(log.tracklets()), [], Clock(np.arange(700) / 30, 1 / 30), True, Gaps(1.5, 10), is_covered)
    return sorted((*t.rows["frame"][[0, -1]].tolist(), *t.path[[0, -1], 0].round().tolist()) for t in tracks)


def rolling(frames, start, speed, appearance, y=30):
    return [(frame, start + speed * frame, y, appearance) for frame in frames]


def test_a_break_is_bridged():
    assert relinked(rolling(range(40), 0, 1, BRIGHT), rolling(range(50, 90), 0, 1, BRIGHT)) == [(0, 89, 0, 89)]


def test_a_track_that_darts_about_before_it_finds_a_cell_begins_at_the_cell():
    darting = [(frame, 300 - 12 * frame + 9 * (frame % 2), 30, BRIGHT) for frame in range(20)]
    ((first, last, *_),) = relinked(darting + rolling(range(20, 90), 0, 1, BRIGHT), fit=0.5)
    assert (first, last) == (pytest.approx(21, abs=1), 89)


def test_a_cell_in_another_lane_does_not_continue_a_track():
    assert len(relinked(rolling(range(40), 0, 1, BRIGHT), rolling(range(50, 90), 0, 1, BRIGHT, y=45))) == 2


def test_two_tracks_that_swapped_as_they_passed_are_swapped_back():
    fast, slow = rolling(range(101), 0, 2, BRIGHT), rolling(range(101), 75, 0.5, DARK)
    assert relinked(fast[:50] + slow[50:], slow[:50] + fast[50:]) == [(0, 100, 0, 200), (0, 100, 75, 125)]


def test_a_track_in_lockstep_with_a_stronger_one_is_dropped():
    assert relinked(rolling(range(60), 0, 1, BRIGHT), rolling(range(5, 60), 6, 1, DARK / 3)) == [(0, 59, 0, 59)]


def test_an_adherent_cell_stays_home_when_its_track_is_carried_off():
    carried = rolling(range(100), 50, 0, DARK) + rolling(range(100, 140), -150, 2, DARK)
    assert (0, 299, 50, 50) in relinked(carried, rolling(range(180, 300), 50, 0, DARK))


def test_a_track_that_a_passing_cell_leaves_on_an_adherent_one_does_not_double_it():
    adherent = rolling(range(400), 100, 0, BRIGHT) + rolling(range(400, 460), -300, 1, DARK)
    stuck = rolling(range(50, 150), -50, 1, DARK) + rolling(range(150, 700), 100, 0, BRIGHT)
    home, *passing = relinked(adherent, stuck)
    assert home == (0, 699, 100, 100)
    assert [last - first < 110 for first, last, *_ in passing] == [True, True]


def test_a_cell_may_stay_hidden_for_longer_under_a_burnt_in_mark():
    runs = rolling(range(100), 20, 0.5, BRIGHT), rolling(range(220, 320), 20, 0.5, BRIGHT)
    assert len(relinked(*runs)) == 2
    assert len(relinked(*runs, covered_x=(60, 140))) == 1
