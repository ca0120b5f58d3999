"""Two tracks on one cell, as the frame-by-frame tracker meets them."""

import numpy as np
import pytest

from vivotrack.cells.residual.merging import merge_duplicates
from vivotrack.cells.residual.states import TrackStates, places_of
from vivotrack.cells.residual.templates import HEIGHT, WIDTH, basis
from vivotrack.cells.residual.whitening import whiten


def blob(centre_x):
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    return whiten(np.exp(-((x - WIDTH // 2 - centre_x) ** 2 + (y - HEIGHT // 2) ** 2) / 8).astype("f4")).ravel()


@pytest.fixture
def halves():
    """One cell at (50, 30), with a track 3 px to either side that holds half of it."""
    states = TrackStates()
    cells = states.add(2)
    cells["x"], cells["y"], cells["seen"], cells["detection"][:, 0] = (47, 53), 30, True, (3, -3)
    states.set_coefficients([0, 1], np.array([blob(3), blob(-3)]) @ basis().T / 2)
    return states


def merged_at_checks(states, count):
    return [merge_duplicates(states).tolist() for _ in range(count)]


def test_the_older_track_takes_the_centre_and_the_whole_cell(halves):
    assert merged_at_checks(halves, 2) == [[False, False], [False, True]]
    assert places_of(halves.cells)[0].tolist() == [50, 30]
    assert halves.templates[0] == pytest.approx(blob(0), abs=0.1)


def test_a_cell_that_has_had_a_centre_of_its_own_may_pass_over_another(halves):
    halves.cells["x"][1] += 10
    merge_duplicates(halves)
    halves.cells["x"][1] -= 10
    assert not np.any(merged_at_checks(halves, 5))


def test_a_clicked_cell_keeps_its_track(halves):
    halves.cells["clicked"][1] = True
    assert not np.any(merged_at_checks(halves, 5))
