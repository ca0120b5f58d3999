"""When a band that is too faint to outline casts doubt on a count of adherent cells."""

import numpy as np
import pytest

from vivotrack.synthetic.fields import texture
from vivotrack.vessels.still import clearest_band

SHAPE = (160, 200)


def doubts(picture, inside, outside):
    """With so many cells along the middle of the band, and along the top of the field."""
    cells = np.array([(x, y) for y, count in ((80, inside), (15, outside)) for x in np.linspace(20, 180, count)])
    band = clearest_band(picture.astype(np.float32), [], np.pad(np.ones(np.subtract(SHAPE, 2), bool), 1), cells)
    assert band is None or not band.is_clear
    return band is not None


def floor(step):
    """A band that is brighter by this step than a floor strewn with bright specks."""
    picture = 100 + 3 * texture(np.random.default_rng(0), SHAPE, 1.5).clip(0)
    picture[60:100] += step
    return picture


@pytest.mark.parametrize(
    ("step", "inside", "outside", "expected"),
    [(0.7, 6, 12, False), (0.7, 14, 4, True), (2.0, 6, 12, True), (2.0, 2, 16, False)],
    ids=["a few more by chance", "a crowd", "a few more in a band that stands out", "no more"],
)
def test_cells_must_gather_beyond_chance_in_a_band_that_hardly_shows(step, inside, outside, expected):
    assert doubts(floor(step), inside, outside) == expected
