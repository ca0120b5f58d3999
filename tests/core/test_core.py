import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vivotrack import InputError, Region, Tracks
from vivotrack.cells.methods import METHODS
from vivotrack.core.calibration import Calibration
from vivotrack.core.field import FieldOfView
from vivotrack.core.jit import kernel, step
from vivotrack.core.limits import MAX_SEEDS
from vivotrack.core.planes import shrunk, sorted_by_pixel
from vivotrack.core.seeds import checked_seeds
from vivotrack.core.threads import ahead, in_parallel, mapped_ahead
from vivotrack.tissue.anchored import Anchored

FIELD = FieldOfView(width=100, height=50, frame_count=10)


def rows(**columns):
    return pd.DataFrame({"track_id": [1, 1], "frame": [0, 1], "x": [0.0, 1.0], "y": [2.0, 3.0]} | columns)


@given(st.permutations([(track, frame) for track in (2, 5) for frame in range(3)]))
def test_tracks_are_sorted_whatever_order_they_come_in(keys):
    table = Tracks(pd.DataFrame(keys, columns=["track_id", "frame"]).assign(x=0, y=0)).table
    assert list(zip(table.track_id, table.frame, strict=True)) == sorted(keys)


def test_an_unknown_rate_leaves_times_unknown():
    assert Tracks(rows()).table.time_s.isna().all()


def test_each_frames_own_time_beats_the_rate():
    field = FieldOfView(9, 9, 2, times_s=np.array([0, 0.7]))
    assert list(Tracks(rows(), Calibration(fps=10), field).table.time_s) == [0, 0.7]


def test_tissue_coordinates_follow_from_the_registration():
    field = FieldOfView(9, 9, 2, image_to_tissue=np.array([[[1, 0, 0], [0, 1, 0]], [[1, 0, -1], [0, 1, 4]]], float))
    assert Tracks(rows(), field=field).table[["x_tissue", "y_tissue"]].to_numpy().tolist() == [[0, 2], [0, 7]]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (rows(frame=[1, 1]), "two rows in frame 1"),
        (rows(frame=[-1, 0]), "negative frame"),
        (rows(frame=[0, 10]), "has 10 frames"),
        (rows(x=[0, np.nan]), "no position"),
        (rows().drop(columns="y"), "no column y"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, cause):
    with pytest.raises(InputError, match=cause):
        Tracks(table, field=FIELD)


def test_seeds_with_no_id_are_numbered_after_the_given_ones():
    seeds = checked_seeds({"X": [1, 2, 3], "y": [1, 1, 1], "track_id": [None, 4, None]}, FIELD)
    assert seeds.to_dict("list") == {"track_id": [5, 4, 6], "frame": [0, 0, 0], "x": [1, 2, 3], "y": [1, 1, 1]}


@pytest.mark.parametrize(
    ("seeds", "cause"),
    [
        ([(100, 3)], "outside the frame"),
        ([(1, 3, 10)], "frame from 0 to 9"),
        ([(1, 3, 0.5)], "not a whole number"),
        ([(1, 3, 1e30)], "at most 15 digits"),
        ({"x": [1, 2], "y": [1, 2], "track_id": [3, 3]}, "seeded twice"),
        ({"x": [1]}, "no x or no y"),
        ([("left", 3)], "cannot be read"),
        (np.ones((MAX_SEEDS + 1, 2)), "past the limit"),
    ],
)
def test_bad_seeds_are_refused_with_their_cause(seeds, cause):
    with pytest.raises(InputError, match=cause):
        checked_seeds(seeds, FIELD)


@given(st.integers(0, 9), st.integers(0, 9), st.integers(1, 9), st.integers(1, 9))
def test_a_rectangle_holds_just_its_own_pixels(left, top, width, height):
    expected = np.zeros((20, 20), bool)
    expected[top : top + height, left : left + width] = True
    inside = Region.rectangle(left, top, width, height).contains(np.moveaxis(np.indices((20, 20))[::-1], 0, -1))
    assert np.array_equal(inside, expected)


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        (Anchored(), {}, "no method anchored for this job"),
        ("nonesuch", {}, "choose from automatic, residual"),
        (None, {"colour": 1}, "no setting colour"),
        (None, {"cell_diameter_um": -1}, "cell_diameter_um cannot be -1"),
    ],
)
def test_a_bad_method_or_setting_is_refused_with_its_cause(method, settings, cause):
    with pytest.raises(InputError, match=cause):
        METHODS.choose(method, **settings)


@pytest.mark.parametrize("early", [ahead, lambda items: mapped_ahead(abs, items)], ids=["read", "mapped"])
def test_work_done_ahead_keeps_its_order_and_passes_its_error_on(early):
    def failing():
        yield from range(9)
        raise OSError("cut off")

    seen = []
    with pytest.raises(OSError, match="cut off"):
        for item in early(failing()):
            seen.append(item)
    assert seen == list(range(9))


@given(st.sampled_from(["u1", "u2", "f4"]), st.sampled_from([(), (3,)]), st.integers(1, 7), st.integers(1, 7))
def test_shrinking_averages_whole_blocks(dtype, channels, across, down):
    pixels = np.random.default_rng(0).integers(256, size=(3 * down + down // 2, 5 * across + across // 2, *channels))
    blocks = pixels[: 3 * down, : 5 * across].reshape(3, down, 5, across, *channels)
    small = shrunk(pixels.astype(dtype), across, down)
    assert small.dtype == dtype
    np.testing.assert_allclose(small, blocks.mean(axis=(1, 3)), atol=1e-3 if dtype == "f4" else 0.501)


@given(st.integers(1, 21))
def test_pictures_are_sorted_pixel_by_pixel(count):
    planes = np.random.default_rng(count).choice([0, 1, 2.5, -7, np.inf], (count, 9, 31))
    np.testing.assert_array_equal(sorted_by_pixel(planes), np.sort(planes, axis=0))


@step
def _halves(count):
    return np.full(count, 0.5)


def test_a_kernel_calls_no_copy_of_a_step_but_its_own(tmp_path, monkeypatch):
    """A shared copy is used only by the run that compiles, whose tracks would then differ from every later run's."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    halves = kernel(lambda count: _halves(count))
    assert halves(4).sum() == 2
    assert "define linkonce_odr" not in halves.inspect_llvm(halves.signatures[0])


def test_work_in_parallel_keeps_its_order_may_be_nested_and_passes_an_error_on():
    assert in_parallel(lambda row: in_parallel(str, range(row)), range(9)) == [[*map(str, range(n))] for n in range(9)]
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda divisor: 1 / divisor, [3, 2, 1, 0])
