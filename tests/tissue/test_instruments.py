"""Instruments hide points, give no evidence and get no points of their own, unless the user puts one there."""

import cv2
import numpy as np
import pytest
import tifffile
from pytest import approx

from vivotrack import Anchored, InputError, TissueTracker, open_video, track_tissue
from vivotrack.analysis import Run, save
from vivotrack.synthetic import Organ
from vivotrack.synthetic.fields import texture
from vivotrack.tissue.instruments import InstrumentTracker

SIZE, FRAMES = (320, 240), 40
TISSUE = next(Organ(seed=4, frames=1, size=SIZE).frames())
PALE = (0.45 * TISSUE + 0.55 * np.array([235, 205, 195])).astype(np.uint8)
ROWS, COLUMNS = np.indices(SIZE[::-1])
SCRATCHES = texture(np.random.default_rng(0), SIZE[::-1], 2)
MATERIALS = {"blue": ((45, 80, 160), 0), "ivory": ((215, 205, 170), 0), "steel": ((70, 70, 75), 0.45)}


def with_shaft(tissue, middle_row, material="steel"):
    """A picture that a shaft enters from the right, and where that lies. It is not drawn as the network's were."""
    (colour, mirrored), across = MATERIALS[material], (ROWS - middle_row - 0.15 * (COLUMNS - 200)) / 20
    covered = np.hypot(np.minimum(COLUMNS - 110, 0) / 20, across) < 1
    lit = np.sqrt(np.maximum(1 - across**2, 0.2))[..., None] * (colour + mirrored * tissue.mean(axis=(0, 1)))
    scratches = 14 * np.roll(SCRATCHES, middle_row, axis=0) * (COLUMNS < 150)
    shaft = (lit + (70 * np.exp(-(((across + 0.3) / 0.2) ** 2)) + scratches)[..., None]).clip(0, 220)
    return cv2.GaussianBlur(np.where(covered[..., None], shaft, tissue).astype(np.uint8), (0, 0), 0.7), covered


@pytest.fixture(scope="module")
def sweep():
    """A shaft creeps down over bare, still tissue, whose points it could easily take along."""
    bare = cv2.GaussianBlur(TISSUE, (0, 0), 2)
    return tuple(map(np.stack, zip(*(with_shaft(bare, 70 + 2 * t) for t in range(FRAMES)), strict=True)))


@pytest.mark.parametrize("tissue", [TISSUE, PALE], ids=["red", "pale"])
@pytest.mark.parametrize("material", MATERIALS)
def test_an_instrument_is_found_and_the_tissue_is_left(material, tissue):
    frame, covered = with_shaft(tissue, 120, material)
    found = InstrumentTracker().step(frame, np.zeros((SIZE[1] // 4, SIZE[0] // 4, 2), np.float32)) > 127
    assert found[covered].mean() > 0.85
    assert found[~covered].mean() < 0.02


def test_points_are_covered_and_stay_where_they_are(sweep):
    frames, covered = sweep
    seeds = np.array([(x, y) for x in (140, 200, 260) for y in (108, 120, 135)])
    rows = track_tissue(open_video(frames), seeds).table
    x, y = seeds[rows.track_id].T
    assert np.hypot(rows.x - x, rows.y - y).max() < 2
    assert (rows.status[covered[rows.frame, y, x]] == "covered").mean() > 0.95
    assert (rows.status[~covered[rows.frame, y, x]] == "seen").mean() > 0.85


@pytest.mark.parametrize("method", [None, Anchored(grid_spacing_px=10)], ids=["chosen", "grid"])
def test_no_point_is_put_on_an_instrument(sweep, method):
    frames, covered = sweep
    x, y = track_tissue(open_video(frames[:1]), method=method).table[["x", "y"]].round().astype(int).to_numpy().T
    assert not cv2.erode(covered[0].astype(np.uint8), np.ones((5, 5)))[y, x].any()


def test_a_point_that_the_user_puts_on_an_instrument_follows_it(sweep):
    last = track_tissue(open_video(sweep[0]), [(125, 60), (200, 200)]).table.query("frame == @FRAMES - 1")
    assert last[["x", "y"]].to_numpy() == approx(np.array([(125, 60 + 2 * (FRAMES - 1)), (200, 200)]), abs=1.5)
    assert last.visible.all()


def test_the_users_mask_hides_points_live_and_from_a_file(tmp_path):
    masks = np.zeros((6, *SIZE[::-1]), np.uint8)
    masks[2:4, :, :150] = 1
    tifffile.imwrite(tmp_path / "masks.tif", masks, photometric="minisblack")
    tracker, seeds = TissueTracker(), [(80, 100), (240, 100)]
    tracker.add(seeds)
    live = np.array([tracker.step(TISSUE, mask=mask).status for mask in masks])
    stored = track_tissue(open_video(np.stack([TISSUE] * 6)), seeds, Anchored(masks=tmp_path / "masks.tif")).table
    assert live.T.ravel().tolist() == stored.status.tolist()
    assert live[[1, 2, 3, 5], 0].tolist() == ["seen", "covered", "covered", "seen"]
    assert (live[:, 1] == "seen").all()


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(InputError, match=r"mask has the shape \(5, 5\)"):
        TissueTracker().step(TISSUE, mask=np.zeros((5, 5)))


@pytest.mark.parametrize("is_colour", [True, False])
def test_the_methods_speak_of_instruments_for_colour_only(is_colour, tmp_path):
    frames = np.stack(list(Organ(frames=2, size=(160, 120)).frames()))
    video = open_video(frames if is_colour else frames[..., 1])
    run = Run(job="tissue", method="anchored")
    folder = save(run, track_tissue(video, [(80, 60)]), tmp_path / "results", video=video).folder
    assert ("Instruments were found" in (folder / "report.html").read_text()) == is_colour
