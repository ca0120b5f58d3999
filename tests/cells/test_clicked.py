"""The first outline, and what affine, snake and monte-carlo share."""

import numpy as np
import pandas as pd
import pytest

from vivotrack import open_video, track_cells
from vivotrack.cells.affine import Affine
from vivotrack.cells.clicked.gicov import gicov
from vivotrack.cells.clicked.picture import centre_of
from vivotrack.cells.snake.contour import gradient_vector_flow
from vivotrack.synthetic import Venule
from vivotrack.synthetic.fields import soft, texture

each_method = pytest.mark.parametrize("method", ["affine", "snake", "monte-carlo"])


def discs(*paths, radii=(10, 10), contrast=60, **calibration):
    """A video with one ellipse along each path of (x, y), which is absent where the path has None."""
    y, x = np.mgrid[:90, :120]
    frames = np.random.default_rng(0).normal(110, 2, (len(paths[0]), *x.shape))
    for path in paths:
        for frame, place in zip(frames, path, strict=True):
            if place is not None:
                out = np.hypot((x - place[0]) / radii[0], (y - place[1]) / radii[1]) - 1
                frame += contrast * soft(-out * min(radii), 1)
    return open_video(frames.astype(np.uint8), **calibration)


def test_gicov_is_the_mean_over_its_standard_error():
    gradient = np.random.default_rng(0).normal(-50, 100, (32, 3)).astype(np.float32)
    assert gicov(gradient) == pytest.approx(gradient.mean(0) / (gradient.std(0, ddof=1) / 32**0.5), rel=1e-3)


@pytest.mark.parametrize("contrast", [60, -25], ids=["bright", "dark"])
@pytest.mark.parametrize("radii", [(6, 6), (15, 11), (16, 21)])
def test_a_click_that_is_off_centre_gives_the_cells_outline(contrast, radii):
    outline = track_cells(discs([(60, 45)], radii=radii, contrast=contrast), [(61.5, 44)], "affine").outlines
    assert len(outline) == 20
    off_the_edge = np.hypot((outline.x - 60) / radii[0], (outline.y - 45) / radii[1]) - 1
    assert np.abs(off_the_edge).max() * min(radii) < 1.5


def test_a_cell_too_large_for_the_usual_search_is_outlined_given_a_scale_or_a_radius():
    large = {"radii": (34, 34)}
    scaled = track_cells(discs([(60, 45)], pixel_size=0.1, **large), [(60, 45)], "affine")
    told = track_cells(discs([(60, 45)], **large), [(60, 45)], Affine(radius_px=30))
    assert [scaled.table.radius_px[0], told.table.radius_px[0]] == pytest.approx([34, 34], abs=1.5)


def test_the_centre_does_not_follow_vertices_that_bunch():
    square = np.float32([[0, 1, 2, 3, 10, 10, 0], [0, 0, 0, 0, 0, 10, 10]])
    assert centre_of(square) == pytest.approx((5, 5))


@each_method
def test_a_cell_is_followed_from_its_own_frame_with_an_outline_in_each(method):
    path = [(30 + 2 * t, 40 + t / 2) for t in range(20)]
    tracks = track_cells(discs(path), [(*path[5], 5)], method)
    assert list(tracks.table.frame) == list(range(5, 20))
    assert np.abs(tracks.table[["x", "y"]].to_numpy() - path[5:]).max() < 3
    assert tracks.table.visible.all()
    assert list(tracks.outlines.groupby("frame").size()) == [20] * 15


@each_method
def test_a_track_does_not_depend_on_the_other_clicks(method):
    video = discs([(30 + t, 25) for t in range(10)], [(80 - t, 65) for t in range(10)])
    seeds = pd.DataFrame({"track_id": [1, 2], "frame": [0, 3], "x": [30, 77], "y": [25, 65]})
    together, alone = (track_cells(video, some, method).table for some in (seeds, seeds[1:]))
    pd.testing.assert_frame_equal(together[together.track_id == 2].reset_index(drop=True), alone)


@each_method
def test_rows_end_when_the_cell_leaves_the_field(method):
    table = track_cells(discs([(90 + 2 * t, 45) for t in range(45)]), [(90, 45)], method).table
    assert 9 <= table.frame.max() <= 20


@each_method
def test_a_cell_is_hidden_while_it_is_away_and_seen_when_it_returns(method):
    table = track_cells(discs([(60, 45)] * 5 + [None] + [(60, 45)] * 8), [(60, 45)], method).table
    assert table.visible[:5].all()
    assert not table.visible[5]
    assert table.visible[-3:].any()


@each_method
def test_a_cell_that_comes_by_long_afterwards_is_not_taken_for_the_lost_one(method):
    table = track_cells(discs([(60, 45)] * 3 + [None] * 9 + [(60, 45)] * 8), [(60, 45)], method).table
    assert not table.visible[3:].any()


@each_method
def test_clutter_is_not_taken_for_cells_that_have_gone(method):
    recipe = {"seed": 3, "frames": 16, "size": (240, 160), "pixel_size_um": 0.4, "adherent": 0, "dark_share": 0}
    full, empty = Venule(rolling=6, **recipe), Venule(rolling=0, **recipe)
    video = open_video(np.stack(list(full.frames())[:6] + list(empty.frames())[6:]), pixel_size=0.4)
    table = track_cells(video, full.truth().query("frame == 0 and whole"), method).table
    assert table[table.frame < 6].visible.mean() > 0.8
    assert not table[table.frame >= 6].visible.any()


def test_the_snake_coasts_through_an_occlusion():
    path = [(20 + 3 * t, 45) for t in range(22)]
    table = track_cells(discs(path[:10] + [None] * 6 + path[16:]), [path[0]], "snake").table
    assert np.abs(table[["x", "y"]].to_numpy() - path).max() < 3
    assert list(table.frame[~table.visible]) == list(range(10, 16))


def test_the_flow_points_to_an_edge_from_afar_and_keeps_held_pixels():
    slope, held = np.zeros((2, 21, 21), np.float32), np.zeros((21, 21), bool)
    slope[0, :, 9], slope[0, :, 11] = 0.5, -0.5
    slope[1, 3, 3], held[3, 3] = 0.01, True
    flow = gradient_vector_flow(slope, held, 0.005)
    assert flow[0, 10, 4] > 0.05 > -0.05 > flow[0, 10, 16]
    assert flow[1, 3, 3] == slope[1, 3, 3]


def test_monte_carlo_keeps_its_cell_when_the_whole_field_jumps():
    tissue = discs([(60, 45)]).frame(0).pixels + 8 * texture(np.random.default_rng(0), (90, 120), 1.5)
    video = open_video(np.stack([tissue, tissue, np.roll(tissue, (-12, 22), axis=(0, 1))]))
    last = track_cells(video, [(60, 45)], "monte-carlo").table.iloc[-1]
    assert (last.x, last.y) == pytest.approx((82, 33), abs=2)


@each_method
def test_a_dark_and_a_bright_cell_are_followed_in_real_frames(method, shared):
    video = open_video(shared / "footage/venule-frames/frames597-599-cropped.tif")
    table = track_cells(video, [(275, 183), (173, 177)], method).table
    assert table.visible.all()
    assert table.radius_px.between(8, 18).all()
    assert np.abs(table[["x", "y"]].to_numpy() - np.repeat([(275, 183), (173, 177)], 3, axis=0)).max() < 6
