"""The tracker for vessels at video rate, on small drawn scenes and on real footage."""

from functools import cache

import cv2
import numpy as np
import pandas as pd
import pytest

import vivotrack
from vivotrack import Region
from vivotrack.scoring import identity_scores, match
from vivotrack.synthetic import Culture, Venule

PIXEL_SIZE_UM = 0.5


@cache
def drawn(**changes):
    usual = {"seed": 1, "frames": 50, "size": (280, 200), "pixel_size_um": PIXEL_SIZE_UM, "rolling": 6, "adherent": 2}
    scene = Venule(**usual | changes)
    return np.stack(list(scene.frames())), scene.truth()


def found(frames, pixel_size=PIXEL_SIZE_UM, **options):
    return vivotrack.track_cells(vivotrack.open_video(frames, pixel_size=pixel_size, fps=30), **options)


def idf1(tracks, truth):
    return identity_scores(match(tracks, truth, gate_px=4))["idf1_pct"]


def errors_px(table, truth):
    both = truth.merge(table, "left", on=["track_id", "frame"], suffixes=("", "_found"))
    return np.hypot(both.x - both.x_found, both.y - both.y_found).fillna(np.inf)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"dark_share": 1.0},
        {"speed_um_s": 2},
        {"speed_um_s": 150},
        {"breathing_um": 6},
        {"flow_deg": 100},
        {"optics": "fluorescent", "noise": 6},
        {"optics": "chamber", "rolling": 20, "flow_deg": 215, "speed_um_s": 30},
    ],
    ids=str,
)
def test_every_cell_is_found_and_followed(changes):
    frames, truth = drawn(**changes)
    assert idf1(found(frames), truth) > 90


@pytest.mark.parametrize("flow_deg", [10, 100, 200])
def test_the_vessel_has_its_diameter_and_runs_downstream(flow_deg):
    vessel = found(drawn(flow_deg=flow_deg, diameter_um=30)[0]).field.vessel
    assert PIXEL_SIZE_UM * np.median(np.hypot(*(vessel.walls[0] - vessel.walls[1]).T)) == pytest.approx(30, rel=0.1)
    heading = complex(*(vessel.centreline[-1] - vessel.centreline[0]))
    assert abs(np.angle(heading / np.exp(1j * np.radians(flow_deg)), deg=True)) < 20


def test_an_empty_vessel_gives_no_tracks():
    tracks = found(drawn(rolling=0, adherent=0)[0])
    assert len(tracks) == 0
    assert tracks.field.vessel is not None


def test_adherent_cells_stand_still_on_the_tissue_while_it_breathes():
    table = found(drawn(rolling=0, adherent=3, breathing_um=6)[0]).table
    spread_px = table.groupby("track_id")[["x", "y", "x_tissue", "y_tissue"]].std().max()
    assert table.track_id.nunique() == 3
    assert max(spread_px.x_tissue, spread_px.y_tissue) < 0.6 < 2 < max(spread_px.x, spread_px.y)


def test_cells_that_move_as_one_over_a_bare_floor_are_not_taken_for_drift():
    rng = np.random.default_rng(0)
    frames = np.full((30, 160, 240), 20, np.uint8)
    for number, frame in enumerate(frames):
        for x, y in ((30, 25), (70, 50), (40, 80), (100, 105), (60, 135), (130, 30)):
            cv2.circle(frame, (x + 2 * number, y), 7, 180, cv2.FILLED, cv2.LINE_AA)
    frames = np.stack(
        [cv2.GaussianBlur(frame, (0, 0), 1) + rng.integers(6, size=frame.shape, dtype="u1") for frame in frames]
    )
    steps_px = found(frames).table.groupby("track_id").x_tissue.diff().dropna()
    assert len(steps_px) == 6 * 29
    assert steps_px.mean() == pytest.approx(2, abs=0.03)
    assert steps_px.std() < 0.3


def test_with_no_pixel_size_the_diameter_is_estimated_and_said_to_be():
    frames, truth = drawn()
    tracks = found(frames, pixel_size=None)
    assert "estimated" in tracks.notes[0]
    assert tracks.calibration.pixel_size_um is None
    assert tracks.table.radius_px.median() == pytest.approx(truth.radius_px.median(), rel=0.2)
    assert idf1(tracks, truth) > 90


def test_cells_too_small_to_see_are_refused():
    with pytest.raises(vivotrack.InputError, match="check --pixel-size"):
        found(drawn()[0], pixel_size=50)


def test_a_region_keeps_just_the_cells_in_it():
    frames, truth = drawn(optics="chamber", rolling=20, flow_deg=215, speed_um_s=30)
    left = found(frames, region=Region.rectangle(0, 0, 140, 200))
    assert left.table.x_tissue.max() < 140 < truth.x.max()
    assert idf1(left, truth[truth.x < 140]) > 85


def test_a_cell_clicked_late_is_followed_both_ways():
    frames, truth = drawn()
    cell = truth[truth.track_id == truth.groupby("track_id").whole.sum().idxmax()]
    table = found(frames, seeds=cell.loc[cell.frame == 30, ["track_id", "frame", "x", "y"]]).table
    assert errors_px(table, cell).max() < 3


def test_a_clicked_cell_that_vanishes_is_hidden_from_then_on():
    frames, truth = drawn(rolling=0, adherent=1, breathing_um=0)
    frames = np.concatenate([frames[:35], drawn(rolling=0, adherent=0, breathing_um=0)[0][35:]])
    table = found(frames, seeds=truth.loc[truth.frame == 0, ["x", "y"]]).table
    assert table.visible.tolist() == [True] * 35 + [False] * 15


def test_cells_are_found_again_after_blank_frames():
    frames, truth = drawn()
    frames = frames.copy()
    frames[:4] = frames[20:26] = 0
    tracks = found(frames)
    assert idf1(tracks, truth[(truth.frame >= 4) & ~truth.frame.between(20, 25)]) > 85
    assert not tracks.table[tracks.table.frame.between(20, 25)].visible.any()


def test_confidence_is_lower_where_the_error_is_larger():
    tables = []
    for frames, truth in (drawn(seed=seed, rolling=16, frames=80) for seed in (1, 2, 3)):
        seeds = truth.loc[(truth.frame == 0) & truth.whole, ["track_id", "frame", "x", "y"]]
        table = found(frames, seeds=seeds).table.merge(truth[["track_id", "frame"]])
        tables.append(table.assign(error_px=errors_px(truth, table)))
    rows = pd.concat(tables, ignore_index=True)
    doubtful = rows.confidence < rows.confidence.quantile(0.25)
    assert rows.error_px[doubtful].mean() > 1.3 * rows.error_px[~doubtful].mean()


def test_clicked_cells_that_wander_are_followed_at_least_as_well_as_by_lucas_kanade():
    scene = Culture(seed=9, frames=40, size=(240, 180), cells=35, cell_diameter_px=16, elongation=2.4, step_px=1.5)
    frames, truth = np.stack(list(scene.frames())), scene.truth()
    seeds = truth.loc[truth.frame == 0, ["track_id", "frame", "x", "y"]]
    places, flow = seeds[["x", "y"]].to_numpy("f4").copy(), [seeds]
    for number in range(1, len(frames)):
        places = cv2.calcOpticalFlowPyrLK(frames[number - 1], frames[number], places, None)[0]
        flow.append(seeds.assign(frame=number, x=places[:, 0], y=places[:, 1]))
    ours = errors_px(found(frames, pixel_size=None, seeds=seeds).table, truth)
    assert (ours < 4).mean() >= (errors_px(pd.concat(flow), truth) < 4).mean() > 0


def test_three_real_frames_give_their_cells_and_their_vessel(shared):
    video = vivotrack.open_video(shared / "footage/venule-frames/frames597-599-cropped.tif", pixel_size=0.25)
    tracks = vivotrack.track_cells(video)
    places = tracks.table.groupby("track_id")[["x", "y"]].last().to_numpy()
    clear_cells = np.array([(275, 183), (107, 236), (65, 222), (173, 177), (347, 176), (436, 188)])  # model-labelled
    assert np.linalg.norm(places - clear_cells[:, None], axis=-1).min(axis=1).max() < 6
    assert 17 <= len(tracks) <= 26
    assert np.ptp(tracks.field.vessel.walls[:, :, 1].mean(axis=1)) == pytest.approx(112, rel=0.1)


@pytest.mark.parametrize("pixel_size", [None, 0.65])
def test_crawling_cells_make_no_vessel(pixel_size):
    scene = Culture(seed=3, frames=12, size=(320, 240), cells=25, cell_diameter_px=40, step_px=4)
    assert found(np.stack(list(scene.frames())), pixel_size).field.vessel is None


def test_a_scale_bar_beside_the_cells_changes_no_track():
    frames, truth = drawn(breathing_um=6)
    marked, (x, y) = frames.copy(), truth[truth.kind == "adherent"][["x", "y"]].iloc[0].astype(int)
    marked[:, y + 22 : y + 26, x : x + 50] = 255
    assert idf1(found(marked), truth) > idf1(found(frames), truth) - 3


def test_repeated_frames_give_the_same_cells():
    frames, _ = drawn()
    once, thrice = found(frames).table, found(np.repeat(frames, 3, axis=0)).table
    assert idf1(thrice[thrice.frame % 3 == 0].assign(frame=lambda rows: rows.frame // 3), once) > 95


def test_a_blank_video_is_refused_rather_than_found_empty():
    with pytest.raises(vivotrack.InputError, match="is blank"):
        found(np.zeros((5, 100, 100), np.uint8))
