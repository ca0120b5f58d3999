"""Each definition of the cascade, on a track that is spelt out. The lumen is y from 100 to 130, in pixels of 1 µm."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from vivotrack import InputError
from vivotrack.core.calibration import Calibration
from vivotrack.core.field import FieldOfView, Vessel, View
from vivotrack.core.provenance import Provenance
from vivotrack.core.tracks import Tracks
from vivotrack.formats.steps import read_steps
from vivotrack.measures.cells import measure_cells, with_wall_distances
from vivotrack.measures.definitions import CellDefinitions

VESSEL = Vessel(np.array([[(0, y), (200, y)] for y in (100, 130)], float))


def filmed(*paths, fps=10, seconds=60, has_outside=True, labels=None):
    """Each path is rows of `(time_s, x, y)`, between which its cell goes straight."""
    count, tables = round(seconds * fps), []
    for number, (times_s, x, y) in enumerate(map(np.transpose, paths)):
        frames = np.arange(np.ceil(times_s[0] * fps - 1e-6), min(times_s[-1] * fps + 1e-6, count), dtype=int)
        places = {axis: np.interp(frames / fps, times_s, values) for axis, values in (("x", x), ("y", y))}
        label = {"label_intensity": labels[number]} if labels else {}
        tables.append(pd.DataFrame({"track_id": number, "frame": frames} | places | label))
    field = FieldOfView(200, 230, count, views=(View(0, count, (VESSEL,)),))
    provenance = Provenance(method="linked", has_outside=has_outside, unlinked_share=0)
    return Tracks(pd.concat(tables), Calibration(pixel_size_um=(1, 1), fps=fps), field, provenance=provenance)


def time_lapse(*paths, **more):
    return filmed(*paths, **{"fps": 1 / 15, "seconds": 900} | more)


def measured(tracks, **definitions):
    return measure_cells(tracks, CellDefinitions(**definitions))


def still(x, y=115, until_s=900):
    return [(0, x, y), (until_s, x, y)]


def roller(start_s, speed=40):
    return [(start_s, 0, 110), (start_s + 199 / speed, 199, 110)]


CRAWLER = [(0, 20, 115), (900, 140, 115)]
LEAVER = [(0, 100, 125), (300, 100, 125), (600, 100, 150), (900, 100, 150)]


def test_a_stop_of_over_three_seconds_is_an_arrest_and_no_part_of_the_velocity():
    measures = measured(filmed([(0, 10, 115), (2, 50, 115), (12, 50, 115), (16, 130, 115)]))
    assert measures.episodes.state.tolist() == ["rolling", "arrested", "rolling"]
    assert measures.episodes.duration_s.tolist() == approx([2, 10, 4], abs=0.15)
    found = measures.summary()
    assert (found["rolling_velocity_um_s"], found["pauses_per_s"], found["arrests_per_crossing"]) == approx((20, 0, 1))


def test_a_shorter_stop_is_a_pause_and_part_of_it():
    measures = measured(filmed([(0, 10, 115), (2, 50, 115), (4, 50, 115), (8, 130, 115)]))
    assert (measures.episodes.state.tolist(), measures.summary()["rolling_velocity_um_s"]) == (["rolling"], approx(15))


def test_a_cell_that_lets_go_was_adherent_but_is_not_at_the_end():
    found = measured(filmed([(0, 20, 115), (40, 20, 115), (44, 180, 115)], still(60, 105))).summary()
    assert (found["adherent_count"], found["adherent_at_end_count"], found["rolling_velocity_um_s"]) == (
        2,
        1,
        approx(40),
    )


@pytest.mark.parametrize("interval_s", [5, 15, 30, 60])
def test_a_crawler_is_adherent_and_has_its_speed(interval_s):
    found = measured(time_lapse(CRAWLER, still(170), fps=1 / interval_s)).summary()
    keys = "adherent_count", "crawling_count", "crawling_percent", "crawling_speed_um_min", "crawling_straightness"
    assert [found[key] for key in keys] == approx([2, 1, 50, 8, 1])
    assert found["rolling_flux_per_min"] is None


def test_a_cell_that_stays_within_a_diameter_does_not_crawl():
    assert measured(time_lapse([(0, 20, 115), (400, 26, 115), (900, 15, 115)])).summary()["crawling_count"] == 0


def test_sitting_before_and_after_is_no_part_of_the_crawl():
    measures = measured(time_lapse([(0, 20, 115), (300, 20, 115), (600, 70, 115), (900, 70, 115)]))
    assert measures.episodes.state.tolist() == ["arrested", "crawling", "arrested"]
    assert measures.summary()["crawling_speed_um_min"] == approx(10)


def test_jitter_adds_nothing_to_a_path_that_is_filmed_quickly():
    tracks = filmed(CRAWLER, seconds=300)
    tracks.table[["x", "y"]] += np.random.default_rng(0).normal(0, 0.2, (3000, 2))
    assert measured(tracks).summary()["crawling_speed_um_min"] == approx(8, rel=0.03)


def test_straightness_is_net_over_path_and_the_angle_is_to_the_flow():
    upstream = [(0, 100, 105), (120, 100, 125), (240, 80, 125)]
    found = measured(filmed(upstream, roller(10), seconds=240)).summary()
    assert (found["crawling_straightness"], found["crawling_angle_deg"]) == approx((0.707, 135), rel=0.03)
    alone = measured(time_lapse(upstream, seconds=255)).summary()
    assert (alone["crawling_angle_deg"], alone["crawling_axis_angle_deg"]) == (None, approx(45))


def test_a_cell_that_crosses_the_wall_transmigrates_and_has_then_emigrated():
    measures = measured(time_lapse(LEAVER))
    assert measures.episodes.state.tolist() == ["arrested", "crossing", "outside"]
    assert measures.table.transmigrated_at_s.item() == 405  # the first frame with all of it past the wall
    found = measures.summary()
    assert [found[f"{key}_count"] for key in ("transmigrating", "emigrated", "adherent", "adherent_at_end")] == [
        1,
        1,
        1,
        0,
    ]


def test_a_roller_that_leaves_by_a_side_branch_has_not_transmigrated():
    tracks = filmed([(0, 10, 125), (3, 100, 125), (5, 120, 180)], seconds=120)
    assert measured(tracks).summary()["transmigrating_count"] == 0


@pytest.mark.parametrize(("within_um", "count"), [(75, 2), (50, 1)])
def test_emigrated_cells_lie_near_the_wall_in_the_last_frame(within_um, count):
    cells = still(50, 80), still(50, 190), still(50, 215), still(90, 80, until_s=600)
    found = measured(time_lapse(*cells), emigrated_within_um=within_um).summary()
    assert (found["emigrated_count"], found["adherent_count"]) == (count, 0)
    assert found["emigrated_per_10000_um2"] == approx(1e4 * count / (2 * within_um * 200), rel=0.02)


def test_each_row_knows_its_distance_to_the_wall():
    distances_px = with_wall_distances(time_lapse(LEAVER)).table.wall_distance_px
    assert distances_px.iloc[[0, -1]].tolist() == [-5, 20]


def test_adhesion_efficiency_is_density_over_blood_count():
    found = measured(filmed(still(50)), blood_count_per_ul=5000).summary()
    assert found["adhesion_efficiency_ul_per_mm2"] == approx(1e6 / (np.pi * 30 * 200) / 5000)


@pytest.mark.parametrize(
    ("tracks", "key", "words"),
    [
        (filmed(still(50)), "crawling_count", "lasts 60 s"),
        (time_lapse(still(50), fps=1 / 90), "transmigrating_count", "one frame in 90 s"),
        (time_lapse(still(50), has_outside=False), "emigrated_count", "--outside"),
    ],
)
def test_what_cannot_show_is_null_with_the_reason(tracks, key, words):
    found = measured(tracks).summary()
    assert (found[key], words in found["not_measured"][key]) == (None, True)


def test_the_time_course_is_given_as_a_share_of_the_time_before_an_injection():
    tracks = filmed(roller(0), roller(15), roller(31, 20), roller(36, 20), roller(41, 20), roller(46, 20))
    course = measured(tracks, steps=[(30, "CXCL1")]).time_course
    assert course.step.tolist() == ["baseline", "CXCL1"]
    assert course.rolling_flux_per_min.tolist() == approx([4, 8])
    assert course.rolling_flux_per_min_percent_of_baseline.tolist() == approx([100, 200])
    assert course.rolling_velocity_um_s_percent_of_baseline.tolist() == approx([100, 50])


def test_cells_remaining_after_each_step_of_shear():
    leaving = ([(0, 20, y), (at_s, 20, y), (at_s + 4, 180, y)] for at_s, y in ((25, 105), (45, 115), (50, 125)))
    late = [(10, 150, 110), (60, 150, 110)]
    course = measured(filmed(still(60), *leaving, late), steps=[(0, "0.5"), (20, "1"), (40, "2")]).time_course
    assert course.remaining_percent.tolist() == [100, 75, 25]


def test_counts_in_bins_are_those_at_each_bins_end():
    course = measured(time_lapse(LEAVER, CRAWLER), time_bin_s=300).time_course
    assert course[["adherent_at_end_count", "transmigrating_count", "emigrated_count"]].to_numpy().T.tolist() == [
        [2, 1, 1],
        [0, 1, 0],
        [0, 1, 1],
    ]
    assert course.remaining_percent.tolist() == [100] * 3  # to cross the wall is not to be washed off


def test_with_no_rolling_cell_to_show_the_flow_a_distance_has_no_sign():
    upstream = [(0, 150, 105), (900, 120, 105)]
    assert measured(time_lapse(CRAWLER, upstream)).table.distance_um.tolist() == approx([118, 29.5])


@pytest.mark.parametrize("text", ["start_s,label\n120,TNF\n", "Mouse 3\n\nTime (min);Event\n2,0;TNF\n"])
def test_steps_are_read_as_people_type_them(text, tmp_path):
    (tmp_path / "steps.csv").write_text(text)
    assert read_steps(tmp_path / "steps.csv") == [(120, "TNF")]


@pytest.mark.parametrize(
    ("text", "words"), [("time,label\n2,a\n", "start_s or start_min"), ("start_s\n5\n5\n", "line 3")]
)
def test_steps_that_are_unclear_are_refused(text, words, tmp_path):
    (tmp_path / "steps.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_steps(tmp_path / "steps.csv")


def test_each_quantity_is_given_for_both_populations():
    tracks = filmed(roller(0, 20), roller(10, 40), roller(20, 40), still(60, 125), labels=[90, 1, -2, 40])
    found = measured(tracks).summary()
    assert 1 < found["label_threshold"] < 40
    keys = "rolling_velocity_um_s", "rolling_flux_per_min", "adherent_count"
    assert [found[f"labelled_{key}"] for key in keys] == approx([20, 1, 1])
    assert [found[f"unlabelled_{key}"] for key in keys] == approx([40, 2, 0])
    assert measured(tracks, label_threshold=50).table.population.tolist() == ["labelled", *["unlabelled"] * 3]


@pytest.mark.parametrize("labels", [[80, 95, 60, 110, 70], [1.5, -1, 0.2, -2, 0.9]], ids=["all", "none"])
def test_one_population_is_not_split_in_two(labels):
    found = measured(filmed(*(roller(5 * i) for i in range(5)), labels=labels)).summary()
    assert found["labelled_rolling_count"] is None
    assert "--label-threshold" in found["not_measured"]["label_threshold"]


@given(st.lists(st.tuples(st.floats(0.2, 20), st.floats(5, 195), st.floats(80, 150)), min_size=2, max_size=6))
def test_a_cells_episodes_follow_each_other_and_fill_its_track(legs):
    durations_s, x, y = np.transpose(legs)
    measures = measured(filmed(np.column_stack([np.cumsum(durations_s) - durations_s[0], x, y]), seconds=130))
    episodes, (cell,) = measures.episodes, measures.table.itertuples()
    assert [cell.first_frame, *episodes.last_frame] == [*episodes.first_frame, cell.last_frame]


def dilating(*paths, by_um=12, **more):
    """The lower wall moves out between the fifth and the sixth minute."""
    tracks = time_lapse(*paths, **more)
    vessel = replace(VESSEL, dilation_px=((20, 0, 0), (24, 0, by_um)))
    provenance = tracks.provenance.model_copy(update={"cell_diameter_px": 7})
    return replace(tracks, field=replace(tracks.field, views=(View(0, 60, (vessel,)),)), provenance=provenance)


def test_a_cell_that_a_dilating_wall_carries_outward_stays_in_the_lumen():
    measures = measured(dilating([(0, 50, 126), (300, 50, 126), (360, 50, 138), (900, 50, 138)]), time_bin_s=300)
    found = measures.summary()
    assert [found[f"{key}_count"] for key in ("adherent_at_end", "transmigrating", "emigrated")] == [1, 0, 0]
    assert (found["vessel_diameter_um"], measures.time_course.vessel_diameter_um.tolist()) == (42, [30, 42, 42])


@pytest.mark.parametrize(("by_um", "count"), [(4, 1), (12, None)])
def test_a_vessel_that_outgrows_the_search_for_cells_gives_no_count(by_um, count):
    assert measured(dilating(still(50), by_um=by_um, has_outside=False)).summary()["adherent_count"] == count


@pytest.mark.parametrize(("appears_s", "y", "count"), [(330, 128, None), (330, 112, 1), (600, 128, 1), (0, 128, 1)])
def test_a_spot_that_appears_on_a_moving_wall_may_be_tissue(appears_s, y, count):
    tracks = dilating([(appears_s, 50, y), (900, 50, y)], still(150, until_s=0), by_um=4, has_outside=False)
    assert measured(tracks).summary()["adherent_count"] == count
