"""Memory that grows with the rows and the field, and no faster."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from vivotrack import InputError, Tracks, open_video, track_cells
from vivotrack.cells.automatic import Automatic
from vivotrack.core.calibration import Calibration
from vivotrack.measures.cells import measure_cells
from vivotrack.vessels import flicker


def peak_mb(work, *arguments):
    tracemalloc.start()
    try:
        return work(*arguments), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_10_000_short_tracks_are_measured_in_little_memory():
    cell, step = np.divmod(np.arange(50_000), 5)
    start, x, y = np.random.default_rng(0).integers((18_000, 600, 460), size=(10_000, 3))[cell].T
    table = pd.DataFrame({"track_id": cell, "frame": start + step, "x": x + 2.0 * step, "y": y})
    measures, peak = peak_mb(measure_cells, Tracks(table, Calibration(pixel_size_um=(0.25, 0.25), fps=30)))
    assert sum(map(len, measures.members.values())) == 10_000
    assert peak < 100  # a table of every pair would take 800


def test_flicker_is_the_same_in_bands_as_whole_and_takes_less_than_its_input(monkeypatch):
    changes = list(np.random.default_rng(0).standard_normal((6, 601, 500), np.float32))
    whole = flicker._calm_power(changes)
    monkeypatch.setattr(flicker, "_BAND_PIXELS", 20_000)
    banded, peak = peak_mb(flicker._calm_power, changes)
    np.testing.assert_allclose(banded, whole, rtol=1e-4)
    assert peak < 6 * whole.nbytes / 1e6


def test_a_field_of_millions_of_cells_is_refused():
    frame = np.kron(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8), np.ones((64, 64), np.uint8))
    with pytest.raises(InputError, match="1,024 by 1,024 cell diameters"):
        track_cells(open_video(np.stack([frame, frame])), method=Automatic(cell_diameter_px=4))
