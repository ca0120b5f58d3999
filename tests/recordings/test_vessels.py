"""Vessels of any course, however they show."""

from functools import cache

import numpy as np
import pytest
import tifffile
from drawn_vessels import FPS, SHAPE, filmed, lumen_of, rolling, route, video_of
from pytest import approx
from roifile import ROI_TYPE, ImagejRoi

import vivotrack
from vivotrack.cells.automatic import Automatic
from vivotrack.measures.cells import measure_cells
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.vessels.drawn import outlined
from vivotrack.vessels.lumen import arc_px, normals

FRAMES = 360
LIMBS = route((-40, 120), (150, 120), (400, 10)), route((-40, 120), (150, 120), (400, 230))
STRAIGHT, HAIRPIN = route((-40, 100), (400, 140)), route((-40, 50), (250, 50), (310, 120), (250, 190), (-40, 190))
ONE_IN_TWO_OUTSIDE = np.tile([[[180, 118], [60, 30], [200, 215]]], (FRAMES, 1, 1))


def flux_per_min(paths, x):
    return approx(np.sum((paths[:-1, :, 0] < x) & (paths[1:, :, 0] >= x)) * 60 * FPS / len(paths), rel=0.15)


def measured(tracks):
    return measure_cells(tracks, CellDefinitions(adhesion_s=5))


@cache
def junction():
    paths = rolling(LIMBS[0], 36, FRAMES, [-16, -8]), rolling(LIMBS[1], 45, FRAMES, [16, 8], step_px=2.4)
    return filmed(lumen_of(LIMBS, 50), np.hstack(paths)), paths


@cache
def quiet(**look):
    paths = np.hstack([rolling(STRAIGHT, 40, FRAMES, [-21, 6, 21, -7]), ONE_IN_TWO_OUTSIDE])
    return filmed(lumen_of([STRAIGHT], 60), paths, flicker=0, **look), paths


@pytest.mark.parametrize("order", [1, -1], ids=["dividing", "merging"])
def test_each_limb_of_a_junction_has_its_own_flux(order):
    frames, (upper, lower) = junction()
    measures = measured(vivotrack.track_cells(video_of(frames[::order])))
    sites = sorted(measures.sites, key=lambda site: site.field.vessel.centreline[:, 1].mean())
    expected = [flux_per_min(upper, 290), flux_per_min(np.hstack([upper, lower]), 70), flux_per_min(lower, 290)]
    assert [site.quantities["rolling_flux_per_min"].value for site in sites] == expected
    assert measures.table.track_id.duplicated().sum() >= 10  # most cells keep their track through the junction


def test_a_clicked_cell_is_followed_through_a_junction():
    frames, (upper, _) = junction()
    path = upper[:, np.nanargmin(np.abs(upper[0, :, 0] - 60))]
    table = vivotrack.track_cells(video_of(frames[:130]), [path[0]]).table
    assert table[table.visible].iloc[-1][["frame", "x", "y"]].tolist() == approx([129, *path[129]], abs=2)


def test_a_vessel_may_turn_right_round():
    paths = rolling(HAIRPIN, 50, FRAMES, [-14, 0, 14])
    found = measured(vivotrack.track_cells(video_of(filmed(lumen_of([HAIRPIN], 46), paths)))).summary()
    assert len(found["vessels"]) == 1
    assert (found["rolling_velocity_um_s"], found["vessel_diameter_um"]) == approx((30, 23), rel=0.12)


@pytest.mark.parametrize(
    "look",
    [{"glow": 25, "fibres": 3}, {"glow": 0, "walls": -40}, {"glow": 0, "fibres": 0}],
    ids=["a glow", "walls", "only paths"],
)
def test_a_lumen_that_does_not_flicker_is_found_and_keeps_other_cells_out(look):
    frames, paths = quiet(**look)
    found = measured(vivotrack.track_cells(video_of(frames))).summary()
    assert (found["adherent_count"], found["rolling_flux_per_min"]) == (1, flux_per_min(paths, 180))
    assert found["vessel_diameter_um"] == approx(30, rel=0.12)


def test_a_plasma_channel_shows_a_vessel_in_which_nothing_moves(tmp_path):
    lumen = lumen_of([STRAIGHT], 60)
    cells = filmed(lumen, ONE_IN_TWO_OUTSIDE[:12], flicker=0, glow=0, fibres=0)
    plasma = filmed(lumen, np.empty((12, 0, 2)), flicker=0, glow=100, fibres=0)
    tifffile.imwrite(tmp_path / "two.tif", np.stack([cells, plasma], axis=1), imagej=True, metadata={"axes": "TCYX"})
    video = vivotrack.open_video(tmp_path / "two.tif", pixel_size=0.5, fps=0.1, channel=0)
    found = measured(vivotrack.track_cells(video, method=Automatic(vessel_channel=1))).summary()
    assert (found["adherent_count"], found["vessel_diameter_um"]) == (1, approx(30, rel=0.05))


@pytest.mark.parametrize("kind", ["polygon", "wide line"])
def test_a_drawn_vessel_stands_in_for_those_found(kind, tmp_path):
    if kind == "polygon":
        roi = ImagejRoi.frompoints([(60, 79), (300, 101), (295, 161), (55, 139)])
    else:
        roi = ImagejRoi.frompoints([(58, 109), (180, 120), (298, 131)])
        roi.roitype, roi.stroke_width = ROI_TYPE.POLYLINE, 60
    roi.tofile(tmp_path / "vessel.roi")
    frames, paths = quiet(glow=0, fibres=0)
    tracks = vivotrack.track_cells(video_of(frames), method=Automatic(vessel_outlines=tmp_path / "vessel.roi"))
    found = measured(tracks).summary()
    assert (found["vessel_diameter_um"], found["vessel_length_um"]) == approx((30, 120), rel=0.06)
    assert (found["adherent_count"], found["rolling_flux_per_min"]) == (1, flux_per_min(paths, 178))


def test_a_drawn_outline_may_turn_right_round():
    course = HAIRPIN[80:-80:20]
    lumen = outlined(np.vstack([course + 15 * normals(course), (course - 15 * normals(course))[::-1]]))
    assert np.median(lumen.half_width_px) == approx(15, abs=0.7)
    assert arc_px(lumen.centreline[lumen.is_own()])[-1] == approx(arc_px(course)[-1], rel=0.03)


def test_a_drawing_narrower_than_a_cell_is_refused():
    with pytest.raises(vivotrack.InputError, match="wider than a cell"):
        outlined(np.array([(0, 0), (90, 0), (90, 3), (0, 3)], float))


def test_the_walls_follow_a_vessel_that_dilates():
    widths_px = np.array([40] * 9 + [48, 56] + [64] * 4)
    still = np.array([[(x, 120 + side * (width / 2 - 8)) for x, side in ((90, 1), (250, -1))] for width in widths_px])
    lumens = {width: lumen_of([route((-40, 120), (400, 120))], width) for width in set(widths_px)}
    frames = np.zeros((len(widths_px), *SHAPE, 3), np.uint8)
    frames[..., 0] = [20 + 150 * lumens[width] for width in widths_px]
    frames[..., 1] = filmed(0 * lumens[40], still, fibres=4)
    measures = measured(vivotrack.track_cells(vivotrack.open_video(frames, 0.5, 0.1, channel="green")))
    found = measures.summary()
    assert [found[f"{key}_count"] for key in ("adherent_at_end", "transmigrating", "emigrated")] == [2, 0, 0]
    assert measures.time_course.vessel_diameter_um.iloc[[0, -1]].tolist() == approx([20, 32], abs=1)


def test_where_two_vessels_cross_at_a_slant_is_no_third_vessel():
    lumen = lumen_of([route((-40, 130), (400, 110)), route((-40, 20), (400, 220))], 44)
    tracks = vivotrack.track_cells(video_of(filmed(lumen, np.empty((12, 0, 2)))), method=Automatic(cell_diameter_um=7))
    diameters_um = [site["vessel_diameter_um"] for site in measured(tracks).summary()["vessels"]]
    assert diameters_um == approx([22] * max(len(diameters_um), 3), rel=0.08)


def test_the_rim_of_a_round_field_stop_is_no_wall():
    paths = rolling(route((-40, 120), (400, 120)), 25, 150, [-60, 30, -25, 65], 3)
    is_lit = np.hypot(*(np.indices(SHAPE).T - (120, 150)).T) < 112
    tracks = vivotrack.track_cells(video_of(filmed(np.zeros(SHAPE), paths, fibres=0) * is_lit))
    assert len(tracks) >= 4
    assert tracks.field.vessel is None


def test_a_short_flickering_patch_in_a_corner_is_no_vessel():
    lumen = lumen_of([route((230, 290), (410, 110))], 60)
    tracks = vivotrack.track_cells(
        video_of(filmed(lumen, np.empty((12, 0, 2)), glow=0)), method=Automatic(cell_diameter_um=7)
    )
    assert tracks.field.vessel is None
