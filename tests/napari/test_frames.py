import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vivotrack import open_video
from vivotrack.napari import frames
from vivotrack.napari.frames import LazyFrames

PIXELS = np.random.default_rng(0).integers(0, 255, (60, 6, 8, 3), np.uint8)


@given(st.lists(st.integers(-20, 20), max_size=40), st.integers(1, 30))
def test_any_walk_through_the_video_shows_the_right_frames(steps, frames_kept):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frames, "CACHE_BYTES", frames_kept * PIXELS[0].nbytes)
        lazy = LazyFrames(open_video(PIXELS))
    for number in np.cumsum(steps, dtype=int) % len(PIXELS):
        assert np.array_equal(lazy[number], PIXELS[number])


@pytest.mark.parametrize(
    "key", [np.s_[-1], np.s_[3:5], np.s_[2, 1:4, 5], np.s_[::20, :, 2:3], np.s_[..., 0], np.s_[4:4]]
)
def test_it_is_indexed_like_an_array(key):
    assert np.array_equal(LazyFrames(open_video(PIXELS))[key], PIXELS[key])
