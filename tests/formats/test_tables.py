import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from vivotrack import InputError, Region
from vivotrack.core.errors import InputWarning
from vivotrack.formats import files, numbers, read_region, read_seeds, read_table, read_tracks, write_table

CLEAN = "track_id,frame,x,y,visible,note\n1,0,10.5,1020.25,True,Müller\n1,1,11.0,21.125,False,µm\n2,1,3.75,4.0,True,é\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons": EUROPEAN.encode(),
    "German Excel": EUROPEAN.replace("True", "WAHR")
    .replace("False", "FALSCH")
    .replace("1020", "1.020")
    .encode("cp1252"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t").encode(),
    "quoted decimal commas": "\n".join('"' + line.replace(";", '","') + '"' for line in EUROPEAN.split()).encode(),
    "thousands": CLEAN.replace("1020.25", '"1,020.25"').encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "Latin-1": CLEAN.encode("latin-1"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "capitals": CLEAN.replace("track_id,frame,x,y,visible", "Track ID,FRAME,X,Y,Visible").encode(),
    "padded": CLEAN.replace(",", " , ").encode(),
    "empty rows": ("\n,,,,,\n" + CLEAN.replace("\n", "\n\n,,,,,\n")).encode(),
    "empty columns": ("," + CLEAN.replace("\n", ",,,,,\n,")).encode(),
    "title": ('Mouse 3, venule 2; x and y in px\n"Made by" A\n\n' + CLEAN).encode(),
    "separator hint": ("sep=;\n" + EUROPEAN).encode(),
    "spaces": CLEAN.replace(",", "   ").encode(),
}


def saved(folder, content, name="a.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, way):
    clean, other = saved(tmp_path, CLEAN), saved(tmp_path, SAVED[way], "b.CSV")
    assert read_tracks(clean).table.y.tolist() == [1020.25, 21.125, 4]
    pd.testing.assert_frame_equal(read_tracks(other).table, read_tracks(clean).table)
    pd.testing.assert_frame_equal(read_seeds(other), read_seeds(clean))


def test_points_group_thousands_where_commas_mark_decimals(tmp_path):
    seeds = read_seeds(saved(tmp_path, "x;y;frame\n1.200;2,5;1.500\n987;3;7\n"))
    assert seeds.to_numpy().tolist() == [[1200, 2.5, 1500], [987, 3, 7]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
def test_unlikely_text_keeps_its_letters(tmp_path, encoding):
    path = saved(tmp_path, "video,group\na.mp4,°aÅcµag\n".encode(encoding))
    assert read_table(path).group.tolist() == ["°aÅcµag"]


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(tmp_path):
    clean = saved(tmp_path, CLEAN)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"about": ["mouse 3"]}).to_excel(workbook, sheet_name="notes")
        pd.read_csv(clean).to_excel(workbook, sheet_name="tracks", index=False, startrow=2, startcol=1)
    pd.testing.assert_frame_equal(read_tracks(tmp_path / "a.xlsx").table, read_tracks(clean).table)


def test_a_sheet_keeps_its_text_and_its_own_names(tmp_path):
    sheet = read_table(
        saved(tmp_path, "My study\nVIDEO;Mouse;FPS\na b.mp4;007;12,5\nc.mp4;NA;\n"), ["video", "fps"], text=True
    )
    assert sheet[["video", "Mouse"]].to_dict("index") == {
        3: {"video": "a b.mp4", "Mouse": "007"},
        4: {"video": "c.mp4", "Mouse": "NA"},
    }
    np.testing.assert_array_equal(numbers(sheet, "fps"), [12.5, np.nan])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (b"\xd0\xcf\x11\xe0" + bytes(60), "save the table as CSV"),
        ("a,b\n1,2\n", "no columns x and y"),
        ("x,y\n1,2\n\n3,four\n", "line 4 of a.csv has four for y"),
        ("x,y\n1,2\n3,\n", "line 3 of a.csv has no y"),
        ("x,y\n10,5,20,5\n", "line 2 of a.csv has more cells"),
        ("x,y\n1,2\n1,2,,,,,3\n", "line 3 of a.csv has more cells"),
        ('x,y\n"1,234",7\n', "line 2 of a.csv has 1,234 for x"),
        ("x,y,X\n1,2,3\n", "two columns called x"),
        ("x (µm),y (µm)\n1,2\n", "give --pixel-size"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_seeds(saved(tmp_path, content))


def test_a_table_that_ends_in_the_middle_of_a_row_gets_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="may be cut off"):
        read_tracks(saved(tmp_path, CLEAN[:-8]))


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as sparse:
        sparse.truncate(files.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="past the limit"):
        read_tracks(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("content", "frame"),
    [
        (" ,Area,Mean,X,Y,Slice\n1,0,88,10.5,20,3\n", 2),
        (" \tX\tY\tCh\tSlice\tFrame\n1\t10.5\t20\t1\t1\t3\n", 2),
        ("X,Y,Frame\n10.5,20,3\n", 3),
        (",x,y,frame\n0,10.5,20,3\n", 3),
        ("x,y,frame,area\n10.5,20,3,80\n", 3),
    ],
)
def test_only_imagej_counts_frames_from_one(tmp_path, content, frame):
    assert read_seeds(saved(tmp_path, content)).to_dict("records") == [{"x": 10.5, "y": 20, "frame": frame}]


def test_a_set_of_rois_gives_points_and_middles_in_their_frames(tmp_path):
    point = ImagejRoi.frompoints([[3.5, 4.25], [8.0, 9.0]], position=4)
    point.roitype = ROI_TYPE.POINT
    oval = ImagejRoi(roitype=ROI_TYPE.OVAL, left=10, top=20, right=15, bottom=29, name="oval")
    roiwrite(tmp_path / "RoiSet.zip", [point, oval])
    np.testing.assert_allclose(read_seeds(tmp_path / "RoiSet.zip"), [[3.5, 4.25, 4], [8, 9, 4], [12, 24, 0]])
    with pytest.raises(InputError, match="holds 2 ROIs"):
        read_region(tmp_path / "RoiSet.zip")
    oval.tofile(tmp_path / "oval.roi")
    assert read_region(tmp_path / "oval.roi").area_px2 == pytest.approx(np.pi * 2.5 * 4.5, rel=0.01)


def test_a_region_may_be_a_table_of_corners(tmp_path):
    assert read_region(saved(tmp_path, "X;Y\n0;0\n4,5;0\n0;2\n")) == Region.polygon([(0, 0), (4.5, 0), (0, 2)])


def test_rois_saved_by_imagej(shared):
    rois = shared / "formats/rois"
    assert read_seeds(rois / "point.roi").to_numpy().tolist() == [[68, 77.25, 0]]
    assert len(read_seeds(rois / "multipoint.roi")) == 14
    assert read_region(rois / "rectangle.roi") == Region.rectangle(43, 19, 43, 36)
    assert len(read_region(rois / "polygon.roi").corners) == 11
    for read, name in ((read_region, "polyline"), (read_seeds, "polyline"), (read_region, "point")):
        with pytest.raises(InputError, match=f"holds a {name} ROI"):
            read(rois / f"{name}.roi")


@given(st.lists(st.floats(), max_size=30))
def test_written_numbers_read_back_in_pandas(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    write_table(pd.DataFrame({"n": range(len(values)), "value": np.array(values, float)}), path)
    read, values = pd.read_csv(path, dtype=float).value.to_numpy(), np.array(values)
    small = np.abs(values) < 1e-3
    np.testing.assert_allclose(read[~small], values[~small], rtol=1e-6, atol=5.1e-7)
    np.testing.assert_allclose(read[small], values[small], rtol=1e-6, atol=1e-300)


@given(st.lists(st.text("=+-@'\",;\n aé1", min_size=1).filter(lambda text: text == text.strip()), min_size=1))
def test_users_text_is_never_a_formula_and_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    write_table(pd.DataFrame({"n": -1, "=name": texts}), path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not any(row[1].lstrip().startswith(tuple("=+-@")) for row in csv.reader(file))
    assert read_table(path, ["n"], text=True)["=name"].tolist() == texts


def test_a_workbook_whose_numbers_are_text_with_decimal_commas_groups_thousands_with_points(tmp_path):
    pd.DataFrame({"size": ["0,25", 1.125], "count": ["5.000", 6000]}).to_excel(tmp_path / "a.xlsx", index=False)
    for text in (True, False):
        table = read_table(tmp_path / "a.xlsx", ["size", "count"], text=text)
        assert (numbers(table, "size").tolist(), numbers(table, "count").tolist()) == ([0.25, 1.125], [5000, 6000])


def test_a_failed_formula_in_a_workbook_is_not_an_empty_cell(tmp_path):
    pd.DataFrame({"x": [1, 2], "y": [3, "#DIV/0!"]}).to_excel(tmp_path / "a.xlsx", index=False, startrow=2)
    with pytest.raises(InputError, match=r"line 5 of a\.xlsx has #DIV/0! for y"):
        numbers(read_table(tmp_path / "a.xlsx", ["x", "y"]), "y")


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_a_decimal_comma_in_one_column_shows_that_a_point_in_another_groups_thousands(tmp_path, separator):
    table = read_table(saved(tmp_path, "size;count\n0,25;5.000\n".replace(";", separator)), ["size", "count"])
    assert [numbers(table, name).item() for name in table] == [0.25, 5000]


def test_a_long_table_is_read_alike_though_only_its_last_rows_have_text(tmp_path, monkeypatch):
    path = saved(tmp_path, "name;x\n" + "007;1,5\n" * 5 + "b;n/a\n")
    whole = read_table(path, ["name", "x"])
    monkeypatch.setattr("vivotrack.formats.tables._ROWS_AT_ONCE", 2)
    pd.testing.assert_frame_equal(read_table(path, ["name", "x"]), whole)
    assert whole.name.iloc[0] == "007"


def test_a_comma_in_a_note_does_not_make_thousands_of_decimals(tmp_path):
    table = read_table(saved(tmp_path, "x\ty\tnote\n12.345\t45.678\t3,4\n"), ["x", "y"])
    assert numbers(table, "x").item() == 12.345
