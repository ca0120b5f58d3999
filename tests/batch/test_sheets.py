import pandas as pd
import pytest
from studies import write_sheet

from vivotrack import InputError, Region
from vivotrack.batch import SheetError, read_sheet
from vivotrack.batch.rows import folder_names


@pytest.fixture
def folder(tmp_path):
    for name in ("a.avi", "b.avi", "day 2/a.avi"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def rows_of(folder, *lines, **keywords):
    return read_sheet(write_sheet(folder, *lines), **keywords).rows


def problems_of(folder, *lines):
    with pytest.raises(SheetError) as caught:
        rows_of(folder, *lines)
    return str(caught.value).split("\n")


def test_cells_of_the_sheet_become_the_run_and_options_fill_the_gaps(folder):
    full, bare = rows_of(
        folder,
        "file,group,animal,pixel_size,fps,centreline_velocity,blood_count,region,start_s,channel,weight",
        'a.avi,WT,m1,0.2x0.21,25,2000,5000,"10,20,30,40",5,1,021',
        "b.avi,WT,m2,,,,,,,,",
        video_options={"pixel_size": 0.5},
        settings={"blood_count_per_ul": 3000},
    )
    options = full.run.video_options
    assert (options.pixel_size, options.fps, options.seconds, options.channel) == ((0.2, 0.21), 25, (5, None), 1)
    assert full.run.definitions["centreline_velocity_um_s"] == 2000
    assert (full.run.video, full.run.region) == (folder / "a.avi", Region.rectangle(10, 20, 30, 40))
    assert full.extras == {"weight": "021"}
    assert [row.run.definitions["blood_count_per_ul"] for row in (full, bare)] == [5000, 3000]
    assert (bare.run.video_options.pixel_size, bare.run.region) == (0.5, None)


def test_a_sheet_as_people_save_it_reads_like_a_clean_one(folder):
    clean = rows_of(folder, "file,group,animal,pixel_size,blood_count", "day 2/a.avi,wild type,m1,0.25,5000")
    typed = rows_of(
        folder,
        "Cremaster, March",
        "File name;Group ;Mouse;Pixel size (µm);Blood count (/µl)",
        ";;;;",
        ".\\day 2\\a.avi; wild  type;m1 ;0,25;5.000",
    )
    assert [(row.file, row.group, row.animal, row.run) for row in typed] == [
        (row.file, row.group, row.animal, row.run) for row in clean
    ]


@pytest.mark.parametrize(
    ("typed", "size"), [("0,5", 0.5), ("0.2,0.3", (0.2, 0.3)), ("0,2 x 0,3", (0.2, 0.3)), ("1;2", (1, 2))]
)
def test_pixel_sizes(folder, typed, size):
    (row,) = rows_of(folder, "file,group,animal,pixel_size", f'a.avi,WT,m1,"{typed}"')
    assert row.run.video_options.pixel_size == size


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_labels_stay_text(folder, ending):
    table = pd.DataFrame({"file": ["a.avi", "b.avi"], "group": ["NA", "<b>"], "animal": ["001", "1"]})
    getattr(table, "to_csv" if ending == "csv" else "to_excel")(path := folder / f"sheet.{ending}", index=False)
    assert [(row.group, row.animal) for row in read_sheet(path).rows] == [("NA", "001"), ("<b>", "1")]


def test_every_problem_is_named_at_once_with_its_line(folder):
    problems = problems_of(
        folder,
        "file,group,animal,fps,blood_count,region",
        "a.avi,WT,m1,fast,,",
        "gone.avi,WT,m1,slow,-5,",
        "b.avi,wt,,0,,1 2 3",
        "a.avi,WT,m1,,,",
    )
    expected = {2: ["fast"], 3: ["slow", "gone.avi", "-5"], 4: ['"wt"', "no animal", "fps", "1 2 3"], 5: ["twice"]}
    assert len(problems) == 9
    for line, words in expected.items():
        for word in words:
            assert any(problem.startswith(f"line {line} ") and word in problem for problem in problems), word


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("pixelsze", "pixel_size"),
        ("fsp", "fps"),
        ("regoin", "region"),
        ("blood count (10^3/ul)", "blood_count_per_ul"),
        ("centreline velocity (mm/s)", "centreline_velocity_um_s"),
    ],
)
def test_a_misspelt_column_is_not_passed_over(folder, typed, meant):
    (problem,) = problems_of(folder, f"file,group,animal,{typed}", "a.avi,WT,m1,1")
    assert typed in problem
    assert f"looks like {meant}" in problem


def test_the_users_own_columns_are_carried_along(folder):
    own = ["animal weight", "file size", "sex", "notes", "vessel", "video", "date", "dose", "frames"]
    sheet = read_sheet(write_sheet(folder, ",".join(["file,group,animal", *own]), "a.avi,WT,m1" + ",x" * len(own)))
    assert list(sheet.rows[0].extras) == own
    assert "animal weight" in sheet.notes[0]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["file,group", "a.avi,WT"], "no column animal"),
        (["group,animal", "WT,m1"], "no column file"),
        (["file,group,animal"], "0 rows"),
        (["file,group,animal,blood_count", "a.avi,WT,m1,5.000"], "line 2 .* not thousands"),
        (["file,group,animal,centreline_velocity", "a.avi,WT,m1,2.1"], "not mm/s"),
        (["file,group,animal,fps,frame rate", "a.avi,WT,m1,1,2"], "both fps and frame_rate"),
        (["file,group,animal", *(f"a.avi,g{number},m1" for number in range(51))], "limit of 50"),
        (["file,group,animal", *["a.avi,WT,m1"] * 10_001], "10,000"),
    ],
)
def test_sheets_that_are_refused(folder, lines, words):
    with pytest.raises(InputError, match=words):
        rows_of(folder, *lines)


def test_a_method_for_clicked_cells_needs_seeds_in_every_row(folder):
    (folder / "clicks.csv").write_text("x,y\n3,4\n")
    lines = "file,group,animal,seeds", "a.avi,WT,m1,clicks.csv"
    assert rows_of(folder, *lines, method="affine")[0].run.seeds == [{"x": 3, "y": 4}]
    with pytest.raises(InputError, match="clicked targets only"):
        rows_of(folder, *lines, "b.avi,WT,m2,", method="affine")


def test_a_folder_is_one_group(folder):
    (folder / "notes.txt").touch()
    (folder / "._a.avi").touch()
    sheet = read_sheet(folder, "tissue")
    assert [(row.file, row.group, row.run.job) for row in sheet.rows] == [
        ("a.avi", folder.name, "tissue"),
        ("b.avi", folder.name, "tissue"),
    ]
    assert "counts as one animal" in sheet.notes[0]
    assert "day 2" in sheet.notes[1]


def test_each_row_has_its_own_folder_whatever_its_labels_and_place(folder):
    header = "file,group,animal,region"
    lines = ["a.avi,WT,m1,", "day 2/a.avi,WT,m1,", "a.avi,WT,m1,0 0 5 5", "a.avi,WT,m1,5 0 5 5"]
    names = list(folder_names(rows_of(folder, header, *lines)))
    assert len(set(names)) == 4
    assert (
        list(folder_names(rows_of(folder, header, *(line.replace("WT", "KO") for line in lines[::-1])))) == names[::-1]
    )


def test_stored_studies_keep_their_folder_names(folder):
    rows = rows_of(folder, "file,group,animal,region,stop_frame", "day 2/a.avi,WT,m1,1 2 3 4,9")
    assert list(folder_names(rows)) == ["a-ae91c1bc"]


def test_one_video_under_two_animals_is_pointed_out(folder):
    sheet = read_sheet(write_sheet(folder, "file,group,animal", "a.avi,WT,m1", "a.avi,KO,m2"))
    assert len(set(folder_names(sheet.rows))) == 2
    assert "Lines 2 and 3 use the same video" in sheet.notes[0]
