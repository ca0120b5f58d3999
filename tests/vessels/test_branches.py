"""Which side branches cut a vessel into segments."""

import cv2
import numpy as np
import pytest

from vivotrack.vessels.bands import bands, bodies_of

SHAPE = (160, 220)


def lumens_with_branch(neck_px, turns):
    """A vessel 36 wide, with a branch 24 wide that has this width for a short way."""
    level_map = np.ones(SHAPE, np.float32)
    level_map[100:136] = level_map[:44, 98:122] = level_map[56:100, 98:122] = 4
    level_map[44:56, 110 - neck_px // 2 : 110 + neck_px // 2] = 4
    level_map = cv2.GaussianBlur(np.rot90(level_map, turns).copy(), (0, 0), 1)
    within = np.pad(np.ones(np.subtract(level_map.shape, 2), bool), 1)
    tissue, lumen, bodies = bodies_of(level_map, within)
    return bands(level_map, (tissue, lumen), bodies, within)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize(("neck_px", "widths_px"), [(10, [36]), (24, [24, 36, 36])], ids=["capillary", "venule"])
def test_a_branch_is_as_wide_as_its_narrowest_part(neck_px, widths_px, turns):
    found = sorted(2 * np.median(lumen.half_width_px) for lumen in lumens_with_branch(neck_px, turns))
    assert found == pytest.approx(widths_px, abs=2)
