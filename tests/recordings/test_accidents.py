"""Recordings as they really are. Each number is right, or it is null with the reason."""

from dataclasses import replace
from functools import cache

import accidents
import numpy as np
import pytest
from pytest import approx

import vivotrack
from vivotrack import Region
from vivotrack.measures.cells import measure_cells
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.synthetic import Venule

USUAL = {"seed": 1, "frames": 240, "size": (260, 160), "pixel_size_um": 0.5, "flow_deg": 5, "breathing_um": 1.5}
USUAL |= {"speed_um_s": 30, "rolling": 4, "adherent": 2}


@cache
def drawn(**changes):
    """The frames, and what summary.json should say of them."""
    scene = Venule(**USUAL | changes)
    cells = scene.truth().query("kind == 'rolling' and whole").groupby("track_id")[["frame", "x_tissue", "y_tissue"]]
    first, last, middle_px = cells.first(), cells.last(), scene.size[0] / 2
    moved = (last - first).query(f"frame >= {scene.fps}")
    crossings = ((first.x_tissue < middle_px) != (last.x_tissue < middle_px)).sum()
    speeds_um_s = np.hypot(moved.x_tissue, moved.y_tissue) * 0.5 * scene.fps / moved.frame
    return np.stack(list(scene.frames())), {
        "rolling_velocity_um_s": approx(speeds_um_s.median(), rel=0.12),
        "rolling_flux_per_min": approx(60 * crossings * scene.fps / scene.frame_count, rel=0.15),
        "adherent_count": scene.adherent,
        "vessel_diameter_um": approx(scene.diameter_um, rel=0.1),
    }


def summary(frames, fps=30, adhesion_s=5, **options):
    tracks = vivotrack.track_cells(vivotrack.open_video(frames, pixel_size=0.5, fps=fps), **options)
    return measure_cells(tracks, CellDefinitions(adhesion_s=adhesion_s)).summary()


def part(found, keys):
    return {key: found[key] for key in keys}


@pytest.mark.parametrize("accident", accidents.ALL, ids=lambda accident: accident.__name__)
def test_an_accident_changes_no_number(accident):
    frames, truth = drawn()
    found = summary(accident(frames))
    assert part(found, truth) == truth
    assert (found["duration_s"], found["vessel_length_um"]) == (approx(8, abs=0.1), approx(130, rel=0.05))


def test_a_cameras_regular_repeats_are_time_observed():
    frames, truth = drawn(frames=80, fps=10)
    assert part(summary(np.repeat(frames, 3, axis=0)), truth) == truth


def test_an_arrest_outlasts_a_lapse():
    frames = drawn()[0].copy()
    frames[60:130] = 0
    assert summary(frames, adhesion_s=4)["adherent_count"] == 2


def test_an_empty_arteriole_beside_the_venule_is_listed_and_changes_nothing():
    venule, truth = drawn(size=(260, 120), diameter_um=22, breathing_um=0)
    arteriole, _ = drawn(size=(260, 120), seed=2, diameter_um=36, rolling=0, adherent=0, breathing_um=0)
    found = summary(np.concatenate([arteriole, venule], axis=1))
    assert part(found, truth) == truth
    assert [vessel["rolling_flux_per_min"] for vessel in found["vessels"]] == [truth["rolling_flux_per_min"], 0]


def test_two_venules_that_flow_opposite_ways_have_a_result_each():
    narrow = drawn(size=(260, 120), diameter_um=22, breathing_um=0)
    wide = drawn(size=(260, 120), seed=3, flow_deg=183, diameter_um=34, speed_um_s=45, adherent=1, breathing_um=0)
    found = summary(np.concatenate([narrow[0], wide[0]], axis=1))["vessels"]
    found.sort(key=lambda vessel: vessel["vessel_diameter_um"])
    assert [part(vessel, wide[1]) for vessel in found] == [narrow[1], wide[1]]


def test_each_field_that_the_stage_moves_to_has_its_own_result():
    one, other = drawn(), drawn(seed=4, flow_deg=172, diameter_um=22, adherent=1)
    found = summary(np.concatenate([one[0], other[0]]))["vessels"]
    assert [vessel["frames"] for vessel in found] == [(0, 240), (240, 480)]
    assert [part(vessel, one[1]) for vessel in found] == [one[1], other[1]]


def test_a_box_round_the_vessel_makes_no_emigrated_cell_adherent():
    frames, _ = drawn(optics="fluorescent", size=(260, 240))
    found = summary(frames, region=Region.rectangle(0, 0, 259, 240))
    assert found["adherent_count"] == 2
    assert any("lay outside the vessel" in note for note in found["notes"])


def test_cells_that_jump_three_diameters_a_frame_are_followed():
    frames, truth = drawn(optics="fluorescent", fps=2, speed_um_s=40, rolling=2, size=(320, 160), breathing_um=0.5)
    assert part(summary(frames, fps=2), truth) == truth


def test_where_no_roller_can_be_followed_only_adhesion_is_given():
    frames, _ = drawn(optics="fluorescent", fps=2, speed_um_s=40, rolling=2, size=(320, 160), breathing_um=0.5)
    found = summary(frames[::10], fps=0.2, adhesion_s=30)
    assert (found["rolling_velocity_um_s"], found["rolling_flux_per_min"], found["adherent_count"]) == (None, None, 2)
    assert "0.2 frames/s" in found["not_measured"]["rolling_flux_per_min"]


def test_clicked_cells_give_no_flux():
    clicks = Venule(**USUAL).truth().query("frame == 0 and whole")[["x", "y"]]
    found = summary(drawn()[0], seeds=clicks)
    assert found["not_measured"]["rolling_flux_per_min"] == "only the clicked cells were followed"


def test_numbers_are_withheld_when_the_video_shows_cells_that_have_no_track():
    tracks = vivotrack.track_cells(vivotrack.open_video(drawn()[0], pixel_size=0.5, fps=30))
    assert measure_cells(tracks).summary()["unexplained_percent"] < 10
    moves = tracks.table.groupby("track_id").x_tissue.transform(np.ptp) > 20
    bereft = measure_cells(replace(tracks, table=tracks.table[~moves]), CellDefinitions(adhesion_s=5)).summary()
    assert (bereft["rolling_flux_per_min"], bereft["adherent_count"]) == (None, 2)
    assert "moving cells were missed" in bereft["not_measured"]["rolling_flux_per_min"]


def test_real_red_cells_show_a_curved_vessel_and_are_no_leukocytes(shared):
    measures = measure_cells(vivotrack.track_cells(vivotrack.open_video(shared / "footage/curved-vessel.mp4")))
    found = measures.summary()
    assert (len(found["vessels"]), found["vessel_diameter_px"]) == (1, approx(37, rel=0.15))
    assert not found["rolling_count"]
    assert (measures.table["class"] == "flowing").mean() > 0.9


def test_a_cell_that_leaves_does_not_stick_to_a_black_border():
    frames = drawn()[0][:120]
    clean, bordered = (summary(video)["rolling_velocity_um_s"] for video in (frames, accidents.black_borders(frames)))
    assert bordered == approx(clean, rel=0.03)
