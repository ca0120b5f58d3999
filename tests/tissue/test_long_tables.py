"""Tables of millions of rows are held in 32 bits and worked on in parts. Small ones stand in for them here."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import vivotrack
from vivotrack.analysis import Run, save
from vivotrack.analysis.record import is_edited_in_place
from vivotrack.core.tracks import COLUMN_TYPES
from vivotrack.measures.review import worth_checking
from vivotrack.report.point_review import point_review
from vivotrack.synthetic import Organ

FRAMES = np.stack(list(Organ(seed=2, frames=30, size=(160, 120), pan=0.3).frames()))
SEEDS = 16.0 * np.indices((10, 7)).reshape(2, -1).T + 5


def tracked(frames=FRAMES, seeds=SEEDS):
    return vivotrack.track_tissue(vivotrack.open_video(frames, fps=30), seeds)


@pytest.fixture(scope="module")
def wide():
    return tracked()


@pytest.fixture
def compact(monkeypatch):
    monkeypatch.setattr("vivotrack.tissue.rows._MOST_WIDE_ROWS", 0)
    return tracked()


def test_a_compact_table_takes_24_bytes_a_row_and_comes_out_wide(wide, compact):
    assert sum(column.dtype.itemsize for _, column in compact.table.drop(columns="status").items()) == 24 - 1
    pd.testing.assert_frame_equal(compact.to_dataframe(), wide.to_dataframe(), rtol=0, atol=1e-4)
    assert compact.to_dataframe().time_s.equals(wide.table.time_s)
    assert vivotrack.measure_tissue(compact).table.dtypes.equals(vivotrack.measure_tissue(wide).table.dtypes)


def test_ids_that_need_64_bits_keep_them(compact):
    seeds = pd.DataFrame({"track_id": [2**40], "x": 80, "y": 60})
    assert tracked(FRAMES[:2], seeds).table.track_id.tolist() == [2**40] * 2


def test_compact_results_open_unedited(compact, tmp_path):
    folder = save(Run(job="tissue"), compact, tmp_path / "results").folder
    opened = vivotrack.read_tracks(folder)
    assert not is_edited_in_place(folder, opened)
    assert opened.table[list(COLUMN_TYPES)].to_numpy(float) == approx(
        compact.table[list(COLUMN_TYPES)].to_numpy(float), abs=1e-6
    )


def test_parts_and_stretches_change_no_result(wide, monkeypatch):
    table = wide.table.drop(index=range(100, 400, 7))
    table.loc[1000, "x"] += 30
    tracks = replace(wide, table=table)

    def results():
        measures = vivotrack.measure_tissue(tracks)
        review, doubts = point_review(tracks, measures), worth_checking(tracks, measures)
        return (measures.table, measures.motion, doubts), (review.counts, tracks.digest())

    whole_tables, whole_rest = results()
    assert {"jump", "out of view"} <= set(whole_tables[-1].kind)
    monkeypatch.setattr("vivotrack.core.tracks._ROWS_AT_ONCE", 300)
    monkeypatch.setattr("vivotrack.measures.review._ROWS_AT_ONCE", 300)
    assert min(len(list(tracks.parts())), len(list(tracks.stretches()))) > 5
    tables, rest = results()
    assert rest == whole_rest
    for in_parts, whole in zip(tables, whole_tables, strict=True):
        pd.testing.assert_frame_equal(in_parts, whole, atol=1e-3)
