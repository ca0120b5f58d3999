"""Which cells count in which vessel, over what stretch and for how long."""

import numpy as np
import pytest
from drawn_tracks import FPS, cell, venule
from pytest import approx

from vivotrack import InputError, Region
from vivotrack.batch.findings import Findings
from vivotrack.core.field import Lapse, Vessel, View
from vivotrack.measures.cells import measure_cells
from vivotrack.measures.definitions import CellDefinitions


def vessel(top, bottom, left=0, right=200, **more):
    return Vessel(np.array([[(x, y) for x in np.linspace(left, right, 11)] for y in (top, bottom)], float), **more)


def side_by_side(*cells):
    return venule(*cells, views=(View(0, 40 * FPS, (vessel(2, 16), vessel(22, 38))),))


def measured(tracks, **definitions):
    return measure_cells(tracks, CellDefinitions(**definitions))


def test_the_headlines_are_those_of_the_busiest_vessel_unless_one_is_chosen():
    tracks = side_by_side(cell(0, 10, y=8), cell(1, 20, y=26), cell(2, 30, y=33))
    found = measured(tracks).summary()
    assert [one["rolling_velocity_um_s"] for one in (found, *found["vessels"])] == approx([25, 10, 25])
    assert measured(tracks, chosen_vessel=1).summary()["rolling_velocity_um_s"] == approx(10)
    with pytest.raises(InputError, match="no vessel 3: choose from 1 to 2"):
        measured(tracks, chosen_vessel=3)


@pytest.mark.parametrize(("cut", "frames"), [(2, (2, 30)), (28, (0, 28)), (15, (0, 15))])
def test_of_equally_busy_views_the_headlines_are_those_of_the_one_observed_longest(cut, frames):
    views = View(0, cut, (vessel(5, 35),)), View(cut, 30, (vessel(5, 35),))
    cells = cell(0, 0, 0, cut / FPS, x=50), cell(1, 0, cut / FPS, 1, x=120)
    assert measured(venule(*cells, seconds=1, views=views)).main.frames == frames


@pytest.mark.parametrize(
    ("cells", "chosen", "counted"),
    [([cell(0, 10, y=30)], None, [False, True]), ([cell(0, 10, y=30)], 1, [True, False]), ([], None, [True, True])],
    ids=["an empty vessel beside a busy one", "chosen", "a true zero"],
)
def test_which_vessels_count_in_a_study(cells, chosen, counted):
    assert [one.counts for one in Findings.of(measured(side_by_side(*cells), chosen_vessel=chosen)).vessels] == counted


def test_a_still_cell_between_the_vessels_is_adherent_in_neither():
    measures = measured(side_by_side(cell(0, 0, x=50, y=19), cell(1, 0, x=50, y=30)))
    assert dict(zip(measures.table.track_id, measures.table["class"], strict=True)) == {0: "outside", 1: "adherent"}


def test_a_cell_counts_in_each_segment_that_it_rolls_through():
    segments = vessel(5, 35, 0, 80, is_closed=(False, True)), vessel(5, 35, 120, 200, is_closed=(True, False))
    measures = measured(venule(cell(0, 10), cell(1, 0, x=100), views=(View(0, 40 * FPS, segments),)))
    assert [(one["crossing_count"], one["adherent_count"]) for one in measures.summary()["vessels"]] == [(1, 0), (1, 0)]
    assert measures.class_of_track == {0: "rolling", 1: "outside"}


@pytest.mark.parametrize(("start_um", "count"), [(None, 1), (0, 2), (150, 0)])
def test_only_the_stretch_counts(start_um, count):
    found = measured(venule(cell(0, 0, x=20), cell(1, 0, x=70)), stretch_um=100, stretch_start_um=start_um).summary()
    assert (found["vessel_length_um"], found["adherent_per_100_um"]) == approx((100, count))


def test_a_vessel_shorter_than_the_stretch_is_taken_whole_and_said_to_be():
    found = measured(venule(cell(0, 0, x=20)), stretch_um=300).summary()
    assert (found["adherent_per_100_um"], "shows for only 200 µm" in found["notes"][-1]) == (approx(0.5), True)


@pytest.mark.parametrize(("percent", "crossings"), [(20, 1), (50, 0)])
def test_the_counting_line_can_be_moved(percent, crossings):
    found = measured(venule(cell(0, 10, stop_s=8)), counting_line_percent=percent).summary()
    assert found["crossing_count"] == crossings


def test_a_lapse_is_no_time_observed():
    found = measured(venule(cell(0, 20), lapses=(Lapse(20 * FPS, 40 * FPS, "frozen"),))).summary()
    assert (found["rolling_flux_per_min"], found["adherent_count"]) == (approx(3), None)
    assert "no time observed: 600 frozen" in found["notes"][-1]


def test_what_keeps_pace_with_red_cells_flows():
    streaming = (View(0, 40 * FPS, (vessel(5, 35, stream_px_per_frame=2.0),)),)
    assert measured(venule(cell(0, 10), cell(1, 55), views=streaming)).class_of_track == {0: "rolling", 1: "flowing"}


@pytest.mark.parametrize(
    ("corners", "area_px2"),
    [([(-40.5, -0.5), (39.5, -0.5), (-40.5, 39.5)], 400), ([(0, 0), (60, 30), (60, 0), (0, 30)], 900)],
    ids=["past the frame's edge", "crossing itself"],
)
def test_a_density_is_per_area_of_the_region_that_is_in_view(corners, area_px2):
    tracks = venule(cell(0, 0, x=5, y=10), vessel=None, region=Region.polygon(corners))
    assert measured(tracks).summary()["adherent_per_field_mm2"] == approx(1e6 / area_px2)
