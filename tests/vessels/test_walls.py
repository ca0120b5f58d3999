"""Walls that lie close to the edge of the field."""

import numpy as np
import pytest

from vivotrack.vessels.guides import straight
from vivotrack.vessels.walls import fit_band


@pytest.mark.parametrize("order", [1, -1], ids=["top", "bottom"])
@pytest.mark.parametrize(("bank_px", "is_found"), [(1, False), (2, True)])
def test_a_wall_needs_as_much_tissue_beyond_it_on_either_side(bank_px, is_found, order):
    evidence = np.full((80, 120), -0.4, np.float32)
    evidence[bank_px:40] = 0.4
    lumen = fit_band(evidence[::order].copy(), np.ones(evidence.shape, bool), straight(evidence.shape, 0))
    assert (lumen is not None) == is_found
