"""The tracker that detects and links, and the default's choice of tracker."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from drawn_cells import errors_px, lanes, light, recorded

import vivotrack
from vivotrack.cells.detect.appearance import CELL
from vivotrack.cells.linked import Linked
from vivotrack.cells.linked.flow import usual_steps
from vivotrack.cells.linked.tracks import linked
from vivotrack.core.clock import Clock
from vivotrack.linking import Gaps
from vivotrack.measures.cells import measure_cells
from vivotrack.scoring import identity_scores, match
from vivotrack.synthetic import Culture, Venule


def found(frames, pixel_size=0.5, fps=30, seeds=None, method=None):
    return vivotrack.track_cells(vivotrack.open_video(frames, pixel_size, fps), seeds, method)


def venule(**changes):
    scene = Venule(**{"seed": 1, "frames": 20, "size": (280, 200), "pixel_size_um": 0.5, "rolling": 6} | changes)
    return np.stack(list(scene.frames()))


@pytest.mark.parametrize(
    ("frames", "fps", "method"),
    [
        (venule, 30, "residual"),
        (venule, None, "residual"),
        (venule, 0.1, "linked"),
        (lambda: venule(optics="chamber", rolling=25, speed_um_s=30), 30, "residual"),
        (lambda: recorded(light(lanes(4))), 30, "linked"),
    ],
    ids=["a vessel", "a vessel of unknown rate", "time-lapse", "a crowded chamber", "a few cells on a bare floor"],
)
def test_the_default_picks_its_tracker_from_the_video(frames, fps, method):
    assert found(frames(), fps=fps).provenance.method == method


def test_a_click_on_what_is_no_cell_is_followed_by_its_texture():
    frames = np.zeros((8, 140, 220))
    for number, frame in enumerate(frames):
        frame[60:, 80 + number :] = 90
    tracks = found(recorded(frames), seeds=[(80, 60)])
    assert tracks.provenance.method == "optical-flow"
    assert tracks.table.x.iloc[-1] - tracks.table.x.iloc[0] == pytest.approx(7, abs=1)


@pytest.mark.parametrize(("radii_px", "pixel_size"), [((14, 3.5), 0.5), ((14, 14), 0.5), ((1.5, 1.5), 7 / 3)])
def test_long_large_and_tiny_cells_roll_at_their_speed(radii_px, pixel_size):
    summary = measure_cells(found(recorded(light(lanes(3, 20), radii_px)), pixel_size)).summary()
    assert (summary["rolling_count"], summary["rolling_velocity_um_s"]) == (3, pytest.approx(60 * pixel_size, rel=0.03))


def test_a_measured_size_is_said_and_sets_the_rules():
    tracks = found(recorded(light(lanes(3), (14, 14))))
    assert "estimated from the video: 1" in tracks.notes[0]
    assert measure_cells(tracks).main.rules.diameter == pytest.approx(14, rel=0.1)


def test_a_size_near_a_leukocytes_keeps_the_customary_rules():
    tracks = found(recorded(light(lanes(3), (6, 6))))
    assert (tracks.notes, tracks.provenance.diameter_source, measure_cells(tracks).main.rules.diameter) == (
        (),
        "customary",
        7,
    )


def test_of_two_sizes_one_is_followed_and_named_and_a_stated_one_wins():
    small, large = lanes(6), lanes(3, step_px=0) * (0, 1) + (195, 0)
    frames = recorded(light(small, (5, 5)) + light(large, (11, 11)))
    assert "two sizes" in found(frames).notes[0]
    for diameter_um, paths in ((5, small), (11, large)):
        tracks = found(frames, method=Linked(cell_diameter_um=diameter_um))
        assert len(tracks) == paths.shape[1]
        assert errors_px(tracks.table, paths).max() < 1


def test_a_dim_cell_among_bright_ones_is_kept():
    paths = lanes(5)
    assert len(found(recorded(light(paths[:, :4], grey=140) + light(paths[:, 4:], grey=15)))) == 5


def test_a_cell_that_is_missed_for_a_while_keeps_its_track_and_is_hidden_meanwhile():
    paths = lanes(3, 30)
    blinking = light(paths[:, :1])
    blinking[10:18] = 0
    tracks = found(recorded(blinking + light(paths[:, 1:])))
    hidden = tracks.table[~tracks.table.visible]
    assert (len(tracks), hidden.frame.tolist()) == (3, list(range(10, 18)))
    assert hidden[["x", "y"]].to_numpy() == pytest.approx(paths[10:18, 0], abs=0.5)


def test_cells_that_jump_two_diameters_a_frame_are_followed():
    paths = lanes(4, 5, step_px=20) - (20, 0)
    tracks = found(recorded(light(paths, (5, 5))), fps=1)
    assert len(tracks) == 4
    assert errors_px(tracks.table, paths).max() < 1


def test_tracks_and_cells_agree_on_what_a_cell_is():
    paths = lanes(2, 40)
    frames = light(paths)
    frames[15:25, :60] = 0
    tracks = found(recorded(frames), method=Linked(join_gap_s=0))
    assert measure_cells(tracks).table.track_id.tolist() == tracks.table.track_id.unique().tolist() == [0, 1, 2]


@pytest.mark.parametrize("remove_drift", [True, False])
def test_a_jolt_is_taken_out_unless_that_is_turned_off(remove_drift):
    paths = lanes(5, 16)
    paths[8:] += (-9, 6)
    table = found(recorded(light(paths)), method=Linked(remove_drift=remove_drift)).table
    assert errors_px(table, paths).max() < 1
    if remove_drift:
        assert table.groupby("track_id").y_tissue.std().max() < 0.3
    else:
        assert "x_tissue" not in table


def test_crowded_crawling_cells_keep_their_identities():
    scene = Culture(seed=4, frames=25, size=(240, 180), cells=30, cell_diameter_px=16, elongation=2.2, step_px=1.5)
    tracks = found(np.stack(list(scene.frames())), None, None)
    assert identity_scores(match(tracks, scene.truth(), gate_px=8))["idf1_pct"] > 93


def tracks_of_two(upper, lower, hiding_px):
    """How many tracks two complex paths give, and the detections left out, if one goes unseen near the other."""
    frames, places = np.arange(len(upper)), np.column_stack([upper, lower])
    cells = np.ones(places.shape, CELL)
    cells["frame"], cells["place"], cells["log_odds"] = frames[:, None], np.dstack([places.real, places.imag]), 5
    cells = cells[np.column_stack([frames >= 0, abs(upper - lower) > hiding_px])]
    linking = linked(cells, False, np.array([400, 200]), Clock(15.0 * frames, 15.0), Gaps(1.5, 10))
    return linking.track.max() + 1, len(cells) - len(linking.rows)


def test_a_fast_crawler_keeps_its_track_though_it_goes_under_another_in_one_step():
    upper = 60 + 100j + 8 * np.arange(26)
    lower = 248 + 100j + np.cumsum([-8] * 12 + [8] * 6 + [8j] * 8)  # meets it head on, goes along, and turns off
    assert tracks_of_two(upper, lower, 8) == (2, 0)


def test_a_cell_that_turns_while_it_lies_under_another_keeps_its_track():
    frames = np.arange(40)
    upper = 100 + 100j + 20 * np.exp(0.15j * frames)  # crawls round a bend, with the other under it for 23 frames
    lower = upper + 3j * (np.minimum(frames - 10, 0) + np.minimum(28 - frames, 0))
    assert tracks_of_two(upper, lower, 8) == (2, 0)


def test_two_real_cells_roll_over_a_still_floor(shared):
    tracks = found(shared / "footage/chamber-two-cells.gif", None)
    cells = measure_cells(tracks).table
    assert sorted(cells.distance_px[cells["class"] == "rolling"]) == pytest.approx([25, 35], abs=3)  # model-labelled
    assert len(tracks) <= 3


def test_real_nuclei_are_found_with_nothing_given(shared):
    labels = pd.read_csv(shared / "real-cells/gowt1-nuclei.csv").query("frame < 8")
    tracks = found(tifffile.imread(shared / "real-cells/gowt1-nuclei.tif")[:8], None, None)
    assert identity_scores(match(tracks, labels, gate_px=15))["idf1_pct"] > 90


@pytest.mark.parametrize(("jump", "flow"), [(None, 0), (3, 3)], ids=["strays", "a flow"])
def test_a_few_cells_a_frame_make_a_flow_only_if_they_go_one_way(jump, flow):
    for rng in map(np.random.default_rng, range(30)):
        cells = np.zeros((30, 8), CELL)
        cells["frame"], cells["place"] = np.arange(30)[:, None], rng.uniform(0, 400, (30, 8, 2))
        if jump:
            cells["place"] = (cells["place"][0] + np.multiply.outer(cells["frame"], (10 * jump, 0))) % 400
        assert usual_steps(cells.ravel(), np.ones(cells.size, bool), ())[0] == pytest.approx(flow, abs=0.5)
