"""The default tissue tracker's stages, each alone."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from vivotrack.core.affine import mapped
from vivotrack.core.mesh import Mesh
from vivotrack.core.motion import fit_motion
from vivotrack.core.planes import shrunk
from vivotrack.synthetic import Organ
from vivotrack.tissue.anchored import fusion, graph, matching, sampling, visibility
from vivotrack.tissue.anchored.contrast import UNUSABLE, unpacked
from vivotrack.tissue.anchored.nodes import FINE, SUPPORT_SLOTS, Tables
from vivotrack.tissue.anchored.preprocessing import Preprocessor

SIZE = (200, 150)
TISSUE = next(Organ(seed=3, frames=1, size=SIZE, glints=False, noise=0).frames())
GRID = 20.0 * np.indices((8, 6)).reshape(2, -1).T + 25
SHEARED = np.array([[1.1, 0.15, 7], [-0.05, 0.9, -4]])
SEEDS = st.integers(0, 1000)


def image(pixels=TISSUE, mask=None):
    return Preprocessor(*SIZE).prepare(pixels, mask)


def seen_in(first_image, places):
    tables = Tables.at(np.array(places, float), on_tissue=True)
    visibility.locate(first_image.scope, first_image.instruments, tables.nodes)
    sampling.take_latest(first_image.levels, tables.nodes, tables.templates, sampling.workspace())
    visibility.examine(first_image.colours, first_image.levels[FINE], tables.nodes, tables.templates)
    return tables


def matched(tables, later_image):
    nodes = tables.nodes
    nodes["start"], nodes["needs_match"] = nodes["pose"], True
    matching.match(later_image.levels, later_image.instruments, nodes, tables.templates, sampling.workspace())
    return nodes


def shifted(pixels, x, y):
    return cv2.warpAffine(pixels, np.array([[1, 0, x], [0, 1, y]]), SIZE, borderMode=cv2.BORDER_REFLECT)


def test_contrast_does_not_depend_on_the_lamp():
    dimmed = (TISSUE * np.linspace(0.5, 1, SIZE[0])[:, None]).astype(np.uint8)
    bright, dim = (unpacked(image(pixels).levels[FINE]).ravel() for pixels in (TISSUE, dimmed))
    assert np.corrcoef(bright, dim)[0, 1] > 0.95


def test_a_glint_and_a_mask_are_unusable():
    mask = np.zeros(SIZE[::-1], bool)
    mask[100:, 100:] = True
    usable = unpacked(image(cv2.circle(TISSUE.copy(), (50, 50), 5, (255, 255, 255), -1), mask).levels[FINE]) != UNUSABLE
    assert (usable[50, 50], usable[120, 120], usable[50, 120]) == (False, False, True)


def test_a_mask_has_the_same_margin_wherever_it_lies():
    mask = np.zeros(SIZE[::-1], bool)
    mask[61:80, 83:99] = mask[:5, -9:] = True
    for halvings, (level, clear) in enumerate(zip(image(mask=mask).levels, image().levels, strict=True)):
        margin = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
        grown = cv2.dilate(mask[:: 2**halvings, :: 2**halvings].astype(np.uint8), margin)
        assert np.array_equal(unpacked(level), unpacked(clear) * (grown == 0))


def test_halving_a_colour_frame_gives_what_opencv_does():
    pixels = np.random.default_rng(0).integers(0, 256, (31, 45, 3), np.uint8)
    assert np.array_equal(shrunk(pixels, 2), cv2.resize(pixels[:30, :44], (22, 15), interpolation=cv2.INTER_AREA))


def test_a_patch_is_found_to_a_tenth_of_a_pixel():
    nodes = matched(seen_in(image(), GRID), image(shifted(TISSUE, 1.3, -0.8)))
    assert np.median(abs(nodes["matched"][:, :2] - GRID - (1.3, -0.8))) < 0.1


def test_a_patch_on_an_edge_knows_one_direction_only():
    edge = cv2.GaussianBlur(np.where(np.indices(SIZE[::-1])[1] < 100, 60, 160).astype(np.uint8), (0, 0), 2)
    across, _, along = matched(seen_in(image(edge), [(100, 75)]), image(shifted(edge, 1.0, 0)))["information"][0]
    assert across > 20 * along


def test_a_masked_patch_gives_no_evidence():
    nodes = matched(seen_in(image(), GRID), image(mask=np.ones(SIZE[::-1], bool)))
    assert not nodes["correlation"].any()


def test_tissue_that_is_taken_for_an_instrument_still_matches():
    mistaken = image(mask=np.ones(SIZE[::-1], bool))
    mistaken.instruments[:] = 250  # sure, but not the user's own mask
    assert matched(seen_in(image(), GRID), mistaken)["correlation"].min() > 0.9


def test_neighbours_place_a_hidden_point_and_pay_no_heed_to_a_stray():
    nodes, _, edges = Tables.at(np.vstack([GRID, np.zeros((SUPPORT_SLOTS - len(GRID), 2)), [(90, 70)]]), on_tissue=True)
    nodes["alive"][len(GRID) : SUPPORT_SLOTS] = False
    graph.connect(nodes, edges, np.array([SUPPORT_SLOTS]), np.arange(len(GRID)))
    nodes["predicted"], nodes["predicted_variance"], nodes["anchor_correlation"][-1] = nodes["pose"], 1000, 0
    nodes["pose"][: len(GRID), :2], nodes["trusted"][: len(GRID)] = mapped(SHEARED, GRID), True
    nodes["pose"][20, :2] += 25
    fusion.fuse_with_neighbours(nodes, edges, is_final=False)
    assert nodes["pose"][-1, :2] == approx(mapped(SHEARED, np.array([90, 70])), abs=0.2)


@given(SEEDS)
@settings(max_examples=20, derandomize=True, deadline=None)
def test_the_fit_pays_no_heed_to_a_fifth_of_strays(seed):
    rng, moved = np.random.default_rng(seed), mapped(SHEARED, GRID)
    moved[rng.permutation(len(GRID))[:10]] += rng.normal(0, 40, (10, 2))
    (fitted,) = fit_motion(GRID, moved, np.array([0, len(GRID)]))
    assert mapped(fitted, GRID) == approx(mapped(SHEARED, GRID), abs=0.5)


def test_the_fit_takes_many_sets_at_once_and_can_keep_to_a_similarity():
    turned = cv2.getRotationMatrix2D((30, 40), 25, 1.2)
    before, after = np.vstack([GRID, GRID]), np.vstack([mapped(turned, GRID), mapped(SHEARED, GRID)])
    first, empty, last = fit_motion(before, after, np.array([0, 48, 48, 96]), similarity=True)
    assert first == approx(turned, abs=1e-3)
    assert np.isnan(empty).all()
    assert (last[0, 0], last[0, 1]) == approx((last[1, 1], -last[1, 0]))


def test_one_pair_fits_a_shift():
    (fitted,) = fit_motion(np.array([[5.0, 6]]), np.array([[8.0, 4]]), np.array([0, 1]))
    assert fitted == approx(np.array([[1, 0, 3], [0, 1, -2]]), abs=1e-4)


def test_a_mesh_follows_a_smooth_bend():
    def bent(points):
        return mapped(SHEARED, points) + 4 * np.sin(points[:, ::-1] / 40)

    between = GRID[:30] + 7
    assert Mesh(GRID, 20).fit(bent(GRID), np.ones(len(GRID))).mapped(between) == approx(bent(between), abs=0.5)


@pytest.mark.parametrize("scatter_px", [10, 40, 400])
@given(seed=SEEDS)
@settings(max_examples=10, derandomize=True, deadline=None)
def test_a_mesh_never_folds(scatter_px, seed):
    rng = np.random.default_rng(seed)
    mesh = Mesh(GRID, 20).fit(GRID + rng.normal(0, scatter_px, GRID.shape), rng.uniform(0.01, 5, len(GRID)))
    places = rng.uniform(GRID.min(axis=0), GRID.max(axis=0), (500, 2))
    across, down = (mesh.mapped(places + step) - mesh.mapped(places) for step in 1e-6 * np.eye(2))
    assert (across[:, 0] * down[:, 1] > across[:, 1] * down[:, 0]).all()
