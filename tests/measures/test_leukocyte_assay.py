import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from drawn_tracks import FPS, cell, moving_points, venule
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from vivotrack import InputError
from vivotrack.core.calibration import Calibration
from vivotrack.core.field import FieldOfView, Vessel
from vivotrack.core.region import Region
from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import measure_cells
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.review import worth_checking
from vivotrack.measures.tissue import measure_tissue
from vivotrack.synthetic import Venule


def summary(tracks, **definitions):
    return measure_cells(tracks, CellDefinitions(**definitions)).summary()


def classes(tracks, **definitions):
    return measure_cells(tracks, CellDefinitions(**definitions)).table["class"].tolist()


def broken(table, at_s, gap_s, new_id):
    later = table.frame >= (at_s + gap_s) * FPS
    return pd.concat([table[table.frame < at_s * FPS], table[later].assign(track_id=new_id)])


@pytest.mark.parametrize(("factor", "shear"), [(1, 333.3), (2.12, 706.7), (4.9, 1633.3)])
def test_worked_example(factor, shear):
    rollers = [cell(i, 40, 1.4 * i, 60, length=100) for i in range(40)]
    adherent = [cell(100 + i, 0, 0, 60, x=10 + 18 * i, y=8) for i in range(5)]
    tracks = venule(*rollers, *adherent, seconds=60, length=100)
    found = summary(tracks, centreline_velocity_um_s=2000, blood_count_per_ul=5000, shear_factor=factor)
    expected = {
        "vessel_diameter_um": 30,
        "rolling_flux_per_min": 40,
        "mean_blood_velocity_um_s": 1250,
        "wall_shear_rate_per_s": shear,
        "total_flux_per_min": 265.1,
        "rolling_flux_fraction_percent": 15.09,
        "critical_velocity_um_s": 515.3,
        "adherent_per_100_um": 5,
        "adherent_per_mm2": 530.5,
    }
    assert {key: found[key] for key in expected} == approx(expected, rel=3e-4)


def test_rows_that_need_other_instruments_stay_empty_and_say_why():
    found = summary(venule(cell(0, 20)))
    assert found["wall_shear_rate_per_s"] is found["rolling_flux_fraction_percent"] is None
    assert "--centreline-velocity" in found["not_measured"]["wall_shear_rate_per_s"]


def test_blood_flow_joins_the_headlines_once_it_is_known():
    tracks, definitions = venule(cell(0, 20)), CellDefinitions(centreline_velocity_um_s=2000)
    added = {*measure_cells(tracks, definitions).headlines} - {*measure_cells(tracks).headlines}
    assert added == {"wall_shear_rate_per_s"}


def test_each_class():
    tracks = venule(cell(0, 10), cell(1, 0, x=50), cell(2, 0, 5, 15, x=90), cell(3, 600), cell(4, -2, x=150))
    assert classes(tracks) == ["rolling", "adherent", "stationary", "flowing", "wandering"]
    assert summary(tracks)["rolling_velocity_um_s"] == approx(10)


def test_the_critical_velocity_parts_flowing_from_rolling():
    assert classes(venule(cell(0, 500), cell(1, 530, 5)), centreline_velocity_um_s=2000) == ["rolling", "flowing"]


@pytest.mark.parametrize("jitter", [0.2, 0.6])
def test_noise_does_not_become_speed(jitter):
    still = [cell(i, 0, 0, 0.5 + i, x=10 + 9 * i, y=8) for i in range(1, 20)]
    found = summary(venule(cell(0, 0, x=50, y=30), cell(99, 5), *still, jitter=jitter))
    assert (found["adherent_count"], found["stationary_count"], found["rolling_count"]) == (1, 19, 1)
    assert found["rolling_velocity_um_s"] == approx(5, rel=0.02)
    assert found["pauses_per_s"] == 0


def test_drift_is_taken_from_the_tissue_and_not_from_the_cells():
    table = pd.concat([cell(i, speed, y=8.0 * i) for i, speed in enumerate([30, 40, 50, 0])])
    to_tissue = np.tile(np.eye(2, 3), (40 * FPS, 1, 1))
    to_tissue[:, 0, 2] = -3 * np.arange(40 * FPS) / FPS
    drifting = venule(table.assign(x=table.x + 3 * table.frame / FPS), image_to_tissue=to_tissue)
    for tracks in (drifting, Tracks(drifting.table, drifting.calibration)):
        cells = measure_cells(tracks).table.sort_values("track_id")
        assert cells.velocity_um_s.tolist() == approx([30, 40, 50, 0], abs=1e-6)


def test_a_correction_counts_in_a_lone_table_whose_tissue_columns_are_stale():
    table = pd.concat([cell(i, 4, y=10.0 * i) for i in range(3)])
    table = table.assign(x_tissue=table.x, y_tissue=table.y, x=table.x * np.where(table.track_id == 0, 2, 1))
    measures = measure_cells(Tracks(table, Calibration(pixel_size_um=(1, 1), fps=FPS)))
    assert measures.table.velocity_um_s.tolist() == approx([8, 4, 4])


@pytest.mark.parametrize("gap_s", [-0.5, 0, 0.5, 1.2])
def test_a_broken_track_counts_once_even_when_it_breaks_on_the_line(gap_s):
    found = summary(venule(broken(cell(0, 10), 10 - gap_s / 2, gap_s, 1), jitter=0.2))
    assert (found["rolling_count"], found["crossing_count"]) == (1, 1)


def test_breaks_do_not_split_an_arrest():
    pieces = broken(broken(cell(0, 0, x=50), 25, 0.5, 2).query("track_id == 0"), 10, 4, 1), cell(2, 0, 25.5, x=50)
    tracks = venule(*pieces, cell(3, 10, 6, y=21.0), jitter=0.3)
    assert measure_cells(tracks).members == {0: [0, 1, 2], 3: [3]}
    assert classes(tracks) == ["adherent", "rolling"]
    assert summary(tracks, join_gap_s=0)["adherent_count"] == 0


def test_other_cells_are_not_joined():
    next_lane, far_ahead = cell(1, 10, 5, x=50, y=30), cell(2, 10, 5, x=80)
    assert summary(venule(cell(0, 10, 0, 5), next_lane, far_ahead))["rolling_count"] == 3


def test_a_split_made_by_hand_stays():
    table = broken(cell(0, 10), 5, 0, 1)
    assert summary(venule(table.assign(edited=table.frame == 5 * FPS)))["rolling_count"] == 2


def test_slow_cells_weigh_no_more_than_fast_ones():
    cells = [cell(i, [5, 50][i % 2], 2.0 * i, 60, y=8.0 + 20 * (i % 2)) for i in range(10)]
    found = summary(venule(*cells, seconds=60))
    assert (found["rolling_velocity_um_s"], found["crossing_velocity_mean_um_s"]) == approx((27.5, 27.5))


@pytest.mark.parametrize(("seconds", "count"), [(29, None), (30, 1)])
def test_a_clip_shorter_than_the_adhesion_rule_counts_no_adherent_cells(seconds, count):
    found = summary(venule(cell(0, 0, 0, seconds, x=50), seconds=seconds))
    assert found["adherent_count"] == count
    assert ("adherent_count" in found["not_measured"]) == (count is None)


@pytest.mark.parametrize("adhesion_s", [3, 30])
def test_a_slow_roller_is_not_adherent(adhesion_s):
    assert classes(venule(cell(0, 2), jitter=0.2), adhesion_s=adhesion_s) == ["rolling"]


def test_a_cell_that_rolls_over_the_line_and_arrests_is_adherent_and_part_of_the_flux():
    table = cell(0, 30, length=np.inf)
    found = summary(venule(table.assign(x=table.x.clip(upper=150))))
    assert (found["adherent_count"], found["crossing_count"], found["rolling_velocity_um_s"]) == (1, 1, approx(30))


def test_hidden_rows_are_not_sightings():
    still, rolling = cell(0, 0, x=50), cell(1, 10)
    glimpsed = still.assign(visible=~still.frame.between(FPS, 39 * FPS))
    found = summary(venule(glimpsed, rolling.assign(visible=rolling.x < 60)))
    assert (found["adherent_count"], found["crossing_count"]) == (0, 0)


def test_tracks_clicked_in_every_thirtieth_frame():
    found = summary(venule(cell(0, 0, x=50)[::30], cell(1, 10)[::30]))
    assert (found["adherent_count"], found["rolling_velocity_um_s"]) == (1, approx(10))


def stop_and_go(paused_frames):
    steps = np.tile(np.r_[np.ones(30), np.zeros(paused_frames)], 5)[: -paused_frames or None]
    return pd.DataFrame({"track_id": 0, "frame": np.arange(len(steps)), "x": steps.cumsum(), "y": 20.0})


@pytest.mark.parametrize("jitter", [0, 0.2])
def test_pauses(jitter):
    found = summary(venule(stop_and_go(30), jitter=jitter))
    assert found["pauses_per_s"] == approx(4 / 9, rel=0.01)
    assert found["pause_duration_s"] == approx(1, abs=0.06)
    assert found["time_paused_percent"] == approx(400 / 9, abs=2.5)


def test_a_pause_under_two_frames_is_not_measured():
    assert summary(venule(stop_and_go(1)), shortest_pause_s=0.001)["pause_duration_s"] is None


def test_pixels_need_not_be_square():
    table = cell(0, 10)
    down = Tracks(table.assign(x=table.y, y=table.x), Calibration(pixel_size_um=(1 / 4.94, 1 / 4.68), fps=FPS))
    assert summary(down)["rolling_velocity_um_s"] == approx(10 / 4.68)
    found = summary(venule(table, pixel=(1 / 4.94, 1 / 4.68)))
    assert (found["rolling_velocity_um_s"], found["vessel_diameter_um"]) == approx((10 / 4.94, 30 / 4.68))


def test_each_frame_has_its_own_time():
    times = np.cumsum(np.r_[0, np.full(599, 0.02), np.full(600, 0.06)])
    table = cell(0, 0, 0, 15).assign(x=12 * times[:450])
    assert summary(venule(table, times_s=times))["rolling_velocity_um_s"] == approx(12)


@pytest.mark.parametrize("lane", [88, 100, 112])
def test_distance_follows_a_bend(lane):
    def arc(radius, angles):
        return np.column_stack([120 + radius * np.cos(angles), radius * np.sin(angles)])

    walls = np.array([arc(radius, np.linspace(np.pi, 0, 60)) for radius in (85, 115)])
    table = cell(0, 0, 0, 20)
    table[["x", "y"]] = arc(lane, 0.3 + 10 * table.frame.to_numpy() / FPS / lane)
    found = summary(venule(table, vessel=Vessel(walls)))
    assert (found["rolling_velocity_um_s"], found["vessel_diameter_um"]) == approx((10, 30), rel=0.01)


def test_a_chamber_has_a_floor_and_no_diameter():
    found = summary(venule(cell(0, -10, x=190, stop_s=15), cell(1, 0, x=50), vessel=None))
    assert (found["rolling_velocity_um_s"], found["adherent_per_field_mm2"]) == approx((10, 1e6 / (200 * 40)))
    assert found["vessel_diameter_um"] is found["adherent_per_100_um"] is found["adherent_per_mm2"] is None


def test_only_cells_in_the_region_count():
    tracks = venule(cell(0, 10, y=10), cell(1, 20, y=30), vessel=None, region=Region.rectangle(20, 0, 60, 20))
    found = summary(tracks)
    assert (found["rolling_count"], found["crossing_count"], found["rolling_velocity_um_s"]) == (1, 1, approx(10))


def test_cells_with_no_common_direction_do_not_roll():
    paths = [cell(i, 2, 0, 20) for i in range(12)]
    paths = [one.assign(x=100 + one.x * np.cos(i), y=20 + one.x * np.sin(i)) for i, one in enumerate(paths)]
    found = summary(venule(*paths, vessel=None))
    assert found["rolling_count"] is found["rolling_velocity_um_s"] is found["rolling_flux_per_min"] is None
    assert "no flow" in found["not_measured"]["rolling_count"]
    assert found["wandering_velocity_um_s"] == approx(2)


def test_jitter_does_not_hide_the_flow_in_a_short_clip():
    cells = [cell(i, 10, 0, 0.5, x=15.0 * i) for i in range(10)]
    measures = measure_cells(venule(*cells, seconds=0.5, jitter=0.8, vessel=None))
    assert (measures.table["class"] == "rolling").sum() >= 5


@pytest.mark.parametrize("speeds", [(), (3, 3, 3), (3, 3, 100)], ids=["empty", "slow", "one plain roller"])
def test_a_clip_too_short_to_tell_rolling_from_standing_gives_no_counts(speeds):
    cells = [cell(i, speed, 0, 0.1, x=20 + 40.0 * i) for i, speed in enumerate(speeds)]
    found = summary(venule(*cells, seconds=0.1))
    for kind in ("rolling", "crossing", "stationary", "flowing", "wandering"):
        assert found[f"{kind}_count"] is None
        assert "the clip lasts 0.1 s" in found["not_measured"][f"{kind}_count"]


def test_a_short_clip_in_which_every_cell_is_seen_to_move_gives_counts():
    found = summary(venule(*(cell(i, 50, 0, 0.5, x=20 + 40.0 * i) for i in range(3)), seconds=0.5))
    assert (found["rolling_count"], found["stationary_count"], found["rolling_flux_per_min"]) == (3, 0, None)


def test_without_a_calibration_results_are_in_pixels_and_frames():
    found = summary(venule(cell(0, 15), pixel=None, fps=None))
    assert (found["rolling_velocity_px_frame"], found["vessel_diameter_px"]) == approx((0.5, 30))
    for key in ("rolling_velocity_um_s", "vessel_diameter_um", "rolling_flux_per_min", "adherent_count"):
        assert found[key] is None
        assert "unknown" in found["not_measured"][key]


def test_an_empty_vessel_has_counts_but_no_velocity():
    found = summary(venule())
    assert (found["rolling_count"], found["rolling_flux_per_min"], found["rolling_velocity_um_s"]) == (0, 0, None)


@pytest.mark.parametrize("speed", [3, 12, 45])
def test_the_truth_of_a_scene_with_jitter(speed):
    scene = Venule(seed=speed, frames=40 * FPS, size=(320, 160), pixel_size_um=0.5, flow_deg=0, speed_um_s=speed)
    truth = scene.truth().query("whole")
    ends = truth[truth.kind == "rolling"].groupby("track_id")[["frame", "x_tissue", "y_tissue"]]
    moved = (ends.last() - ends.first()).query("frame >= 30")
    jitter = np.random.default_rng(0).normal(0, 0.4, (2, len(truth)))
    table = truth[["track_id", "frame"]].assign(x=truth.x_tissue + jitter[0], y=truth.y_tissue + jitter[1])
    found = summary(Tracks(table, Calibration(pixel_size_um=(0.5, 0.5), fps=FPS), FieldOfView(320, 160, 40 * FPS)))
    velocity = (0.5 * FPS * np.hypot(moved.x_tissue, moved.y_tissue) / moved.frame).median()
    assert (found["rolling_velocity_um_s"], found["adherent_count"]) == (approx(velocity, rel=0.05), scene.adherent)


def test_the_tracks_worth_checking():
    jumpy, hidden = cell(1, 4, y=10.0), cell(2, 4, y=30.0)
    jumpy.loc[jumpy.frame == 300, "y"] += 12
    steady = [cell(10 + i, 4, x=10.0 * i).assign(visible=True) for i in range(3)]
    lost = cell(3, 4, 0, 20, x=40).assign(visible=True)
    tracks = venule(*steady, lost, jumpy.assign(visible=True), hidden.assign(visible=hidden.frame % 100 >= 30))
    doubts = worth_checking(tracks, measure_cells(tracks))
    assert doubts[["track_id", "frame"]].to_numpy().tolist() == [[1, 301], [3, 599], [2, 0]]


rows = st.tuples(st.integers(0, 4), st.integers(0, 30), st.integers(0, 50), st.integers(0, 30), st.booleans())


@given(st.lists(rows, max_size=40, unique_by=lambda row: row[:2]), st.booleans(), st.booleans())
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("measure", [measure_cells, measure_tissue])
def test_any_tracks_give_numbers_or_reasons(measure, rows, is_calibrated, has_field):
    table = pd.DataFrame(rows, columns=["track_id", "frame", "x", "y", "visible"])
    tracks = Tracks(table, Calibration(pixel_size_um=(1, 2), fps=0.5) if is_calibrated else Calibration())
    tracks = replace(tracks, field=FieldOfView(51, 31, 31) if has_field else None)
    measures = measure(tracks)
    found = json.loads(json.dumps(measures.summary(), allow_nan=False))
    assert {key for key, value in found.items() if value is None} == set(found["not_measured"])
    assert set(worth_checking(tracks, measures).track_id) <= set(table.track_id)


def test_a_glimpse_gives_no_flux_and_one_frame_no_counts():
    glimpse, still = (summary(venule(cell(0, 2, 0, frames / FPS), seconds=frames / FPS)) for frames in (3, 1))
    assert "the clip lasts 0.1 s" in glimpse["not_measured"]["rolling_flux_per_min"]
    assert still["rolling_count"] is still["stationary_count"] is None


def test_one_wild_track_among_few_is_worth_checking():
    wild = cell(9, 0, 0, 1, x=100.0)
    wild["x"] += 20 * (wild.frame % 2)
    tracks = venule(*(cell(number, 0, 0, 1, x=10.0 * number) for number in range(6)), wild, seconds=1)
    assert worth_checking(tracks, measure_cells(tracks)).track_id.tolist() == [9]


def test_frames_numbered_by_a_camera_clock_are_reviewed():
    rows = pd.concat([cell(number, 20, 0, 1, y=10.0 * number) for number in range(7)])[["track_id", "frame", "x", "y"]]
    rows.loc[(rows.track_id == 1) & (rows.frame == 9), "y"] += 20
    tracks = Tracks(rows.assign(frame=rows.frame + 10**12))
    assert worth_checking(tracks, measure_cells(tracks)).track_id.tolist() == [1]


@pytest.mark.parametrize("every", [1, 10])
def test_with_no_frame_rate_the_classes_do_not_depend_on_the_true_one(every):
    stuck, stopping = cell(2, 0.02, x=90), cell(3, 20, length=np.inf)
    table = pd.concat([cell(0, 20), cell(1, 20, 5), stuck, stopping.assign(x=stopping.x.clip(upper=120))])
    table = table[table.frame % every == 0].assign(frame=lambda rows: rows.frame // every)
    measures = measure_cells(venule(table, seconds=40 / every, fps=None))
    assert measures.table["class"].tolist() == ["rolling", "rolling", "stationary", "rolling"]
    assert measures.main.velocities == approx([20 / FPS * every] * 3, rel=0.03)
    assert measures.summary()["time_paused_percent"] is None


def test_with_no_frame_rate_cells_that_meander_along_a_vessel_are_not_said_to_roll():
    crawlers = [cell(i, 30, 0, 2, x=60.0 * i) for i in range(2)]
    crawlers = [one.assign(y=20 + 8 * np.cos(one.frame * np.pi / 15)) for one in crawlers]
    found = summary(venule(*crawlers, seconds=2, fps=None))
    assert (found["rolling_count"], "--fps" in found["not_measured"]["rolling_count"]) == (None, True)


@pytest.mark.parametrize(("swerve_deg", "rolling_count"), [(5, 4), (30, None)], ids=["flow", "chemotaxis"])
def test_with_no_frame_rate_cells_that_crawl_up_a_gradient_are_not_said_to_roll(swerve_deg, rolling_count):
    headings = np.random.default_rng(0).normal(0, np.radians(swerve_deg), (25, 4)).repeat(4, axis=0)
    tracks = moving_points(
        30j * np.arange(4) + np.cumsum(2 * np.exp(1j * headings), axis=0), None, pixel_size_um=(1, 1)
    )
    found = summary(tracks)
    assert found["rolling_count"] == rolling_count
    assert "crawl" in found["not_measured"].get("rolling_count", " ".join(found["notes"]))


def imported(*cells):
    return Tracks(pd.concat(cells), Calibration(pixel_size_um=(1, 1), fps=FPS))


def test_a_few_tracks_with_no_video_give_a_flux_only_if_the_clips_length_is_known():
    sparse = cell(0, 40, 10), cell(1, 40, 20)
    assert "clip's length is unknown" in summary(imported(*sparse))["not_measured"]["rolling_flux_per_min"]
    assert summary(imported(*sparse), duration_s=40)["rolling_flux_per_min"] == approx(3)
    assert summary(imported(*sparse, cell(2, 0, x=50, y=8)))["rolling_flux_per_min"] == approx(3)
    with pytest.raises(InputError, match="but duration_s is 10"):
        summary(imported(*sparse), duration_s=10)


@pytest.mark.parametrize(("turn_deg", "velocity"), [(10, approx(10, rel=0.01)), (60, None), (180, None)])
def test_two_streams_with_no_vessel_are_not_measured_as_one(turn_deg, velocity):
    turn = np.exp(1j * np.radians(turn_deg))
    others = [cell(20 + i, 10, 3 * i, 3 * i + 8) for i in range(2)]
    others = [one.assign(x=100 + one.x * turn.real, y=50 + one.x * turn.imag) for one in others]
    found = summary(imported(*(cell(i, 10, 2 * i, 2 * i + 8, y=10.0 * i) for i in range(12)), *others))
    assert found["rolling_velocity_um_s"] == velocity
