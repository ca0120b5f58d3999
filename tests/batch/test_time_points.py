"""Groups by time, the rank test, and the workbook."""

from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from scipy import stats
from studies import finished, write_sheet

from vivotrack.batch import SheetError, Tables, read_sheet
from vivotrack.batch.figures import draw_figures
from vivotrack.batch.notes import study_notes
from vivotrack.batch.workbook import write_workbook

VELOCITY = "rolling_velocity_um_s"
SPEEDS = {
    ("WT", "30"): {"m1": 22, "m2": 25, "m3": 33},
    ("WT", "0"): {"m1": 40, "m2": 47, "m3": 50},
    ("=KO", "0"): {"m4": 41, "m5": 44, "007": 52},
    ("=KO", "30"): {"m4": 42, "m5": 39, "007": 55},
}


@pytest.fixture(scope="module")
def rows():
    done = [
        (finished(group, animal, [speed]), time)
        for (group, time), some in SPEEDS.items()
        for animal, speed in some.items()
    ]
    return [replace(one, row=replace(one.row, timepoint=time)) for one, time in done]


def test_groups_are_compared_at_each_time_and_each_animal_with_its_own_start(rows):
    tables = Tables.of(rows)
    tests = tables.conditions.spelt_out(tables.comparisons).query("measure == @VELOCITY")
    tests = tests.set_index(["group", "timepoint", "reference", "reference_timepoint"])
    assert tests.test.to_dict() == {
        ("=KO", "0", "WT", "0"): "Welch's t-test",
        ("=KO", "30", "WT", "30"): "Welch's t-test",
        ("WT", "30", "WT", "0"): "paired t-test",
        ("=KO", "30", "=KO", "0"): "paired t-test",
    }
    assert tests.p["WT", "30", "WT", "0"] == pytest.approx(stats.ttest_rel([22, 25, 33], [40, 47, 50]).pvalue)
    # Three against three that do not overlap are 2 of 20 orders; three changes of one sign are 2 of 8.
    assert [tests.rank_p["=KO", "30", "WT", "30"], tests.rank_p["WT", "30", "WT", "0"]] == pytest.approx([0.1, 0.25])
    assert list(study_notes(rows, tables, None)) == []


def test_the_figure_has_time_along_it(rows):
    tables = Tables.of(rows)
    svg = draw_figures(tables, dict.fromkeys(tables.animals.group, "#000000"))[1].svg
    assert ">=KO<" in svg
    assert "\N{MIDDLE DOT}" not in svg


def test_the_workbook_has_a_column_for_each_group_and_keeps_names_as_text(rows, tmp_path):
    tables = Tables.of([replace(one, row=replace(one.row, timepoint=None)) for one in rows[3:9]])
    write_workbook(tables, {"animals.csv": tables.animals}, tmp_path / "study.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "study.xlsx")[VELOCITY]
    assert [(cell.value, cell.data_type) for cell in sheet[1]] == [("animal", "s"), ("WT", "s"), ("=KO", "s")]
    assert [cell.value for cell in sheet[7]] == ["007", None, pytest.approx(52)]
    assert len(pd.read_excel(tmp_path / "study.xlsx", "animals")) == 6


def test_a_sheet_with_time_points_needs_one_in_each_row(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.avi").touch()
    lines = "file,group,animal,Time point", "a.avi,WT,m1,0"
    assert read_sheet(write_sheet(tmp_path, *lines)).rows[0].timepoint == "0"
    with pytest.raises(SheetError, match=r"line 3 .* has no timepoint"):
        read_sheet(write_sheet(tmp_path, *lines, "b.avi,WT,m1,"))
