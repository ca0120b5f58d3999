"""The reports as a reader uses them, in Chromium and in Firefox."""

import re
import shlex
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from drawn_tracks import cell, venule
from studies import finished

from vivotrack import open_video
from vivotrack.analysis import Run, save
from vivotrack.batch.page import write_study_page
from vivotrack.batch.rows import Sheet
from vivotrack.batch.study import Study
from vivotrack.batch.tables import Tables
from vivotrack.core.field import Lapse
from vivotrack.core.tracks import Tracks
from vivotrack.formats import write_table
from vivotrack.report import doubt_pictures

AWKWARD_NAME = "<b>WT & $KO$ </script>.csv"
GROUPS = ["wild type", "P-selectin knockout", "E-selectin knockout", "double knockout", "<i>anti</i> & co", "isotype"]
FIRST_FRAME, FRAME_COUNT = 100, 1800
JUMP_FRAME, END_FRAME = 1001, 1504  # neither is among the evenly spaced pictures
LEVEL_STEP = 8


def level_of(frame):
    return LEVEL_STEP * (frame % 25)


@pytest.fixture(scope="session")
def cells(tmp_path_factory):
    """A minute out of a file whose grey level tells each frame's number. Only one doubt gets whole frames."""
    jumpy = cell(7, 3, 0, 60, y=30.0)
    jumpy.loc[jumpy.frame >= JUMP_FRAME, "y"] -= 12
    steady = [cell(0, 2, 0, 60, y=10.0), cell(1, 0, 0, 60, x=150.0, y=25.0), cell(2, 5, 20, 60, y=25.0)]
    others = cell(3, 4, 25, (END_FRAME + 1) / 30, y=15.0), cell(88, 20, 0, 0.5, x=189.0, y=6.0)
    tracks = venule(*steady, jumpy, *others, seconds=60, lapses=(Lapse(300, 330, "blurred"),))
    levels = np.uint8(level_of(np.arange(-FIRST_FRAME, FRAME_COUNT + 50)))
    frames = levels[:, None, None] * np.ones((40, 200), np.uint8)
    frames[:, -8:, :8] = 255  # so that it is not brightened
    video = open_video(frames, fps=30, frames=(FIRST_FRAME, FIRST_FRAME + FRAME_COUNT))
    run = Run(job="cells", imported_from=AWKWARD_NAME, video_options=video.options, definitions={"time_bin_s": 60})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(doubt_pictures, "MOST_WHOLE_FRAMES", 12)
        folder = tmp_path_factory.mktemp("it's here") / "cells"
        return save(run, replace(tracks, notes=(AWKWARD_NAME,)), folder, video=video).folder


@pytest.fixture(scope="session")
def tissue(tmp_path_factory):
    """Sixty points in a row. From frame 6 on, ten are lost, three covered and two out of view."""
    table = pd.concat([cell(number, 0, 0, 0.4, x=10.0 + 3 * number) for number in range(60)])
    fate = np.select([table.track_id < limit for limit in (10, 13, 15)], ["lost", "covered", "out_of_view"], "seen")
    status = np.where(table.frame < 6, "seen", fate)
    margin = pd.DataFrame({"track_id": 70, "frame": 0, "x": [50, 150, 150], "y": [5, 5, 12], "visible": True})
    tracks = venule(table.assign(status=status, visible=status == "seen"), seconds=0.4, views=())
    video = open_video(np.zeros((12, 40, 200), np.uint8), fps=30)
    folder = tmp_path_factory.mktemp("tissue")
    return save(Run(job="tissue"), replace(tracks, outlines=margin), folder, video=video).folder


@pytest.fixture(scope="session")
def study(tmp_path_factory, cells):
    """Six groups of two animals with three vessels each. One vessel is fast, and one group has one animal's shear."""
    rows = []
    for group, animal, _ in np.ndindex(6, 2, 3):
        given = {"centreline_velocity_um_s": 2000} if (group, animal) != (0, 1) else {}
        speed = 90 if len(rows) == 16 else 10 + group + 3 * animal
        done = finished(GROUPS[group], f"m{group}{animal}", [speed, speed + 1], vessel_diameter_um=30, **given)
        rows.append(replace(done, row=replace(done.row, line=2 + len(rows))))
    folder, tables = tmp_path_factory.mktemp("study"), Tables.of(rows, None, GROUPS[0])
    write_table(tables.groups, folder / "groups.csv")
    sheet = Sheet("sheet.csv", [done.row for done in rows])
    write_study_page(Study(folder, sheet, rows, [], [], tables, ()), folder / "report.html")
    shutil.copytree(cells, folder / rows[0].folder)
    return folder


def on_canvas(tab, statements):
    """Run some script with canvas.js at hand, once the frame that the clock names has been drawn."""
    frame = tab.text("#clock").split()[1]
    tab.wait(f"document.getElementById('picture').ariaLabel?.endsWith(' {frame}')")
    source = f"""import {{ canvas, draw, onCanvas }} from "canvas.js";
        const pen = canvas.getContext("2d");
        window.answer((() => {{ {statements} }})());"""
    script = f"Object.assign(document.createElement('script'), {{ type: 'module', text: {source!r} }})"
    return tab.value(f"new Promise((answer) => ((window.answer = answer), document.body.append({script})))")


def colour_at(tab, x, y):
    """Of a pixel of the video."""
    place = f"onCanvas([{x}, {y}]).map((along) => (along * canvas.width) / canvas.clientWidth)"
    return on_canvas(tab, f"return [...pen.getImageData(...{place}, 1, 1).data].slice(0, 3)")


def test_a_cell_in_the_picture_leads_to_its_numbers_its_row_and_its_lines(visit, cells):
    tab = visit(cells)
    tab.enter("#seek", 900)
    assert colour_at(tab, 190, 20) == pytest.approx([level_of(900)] * 3, abs=2)
    tab.point("#picture", 60.5 / 200, 10.5 / 40)
    assert tab.text("#tooltip").startswith("Cell 0 Class: rolling Rolling velocity: 2.00 µm/s")
    tab.press_button()
    assert (tab.text("#play"), tab.text("#chosen-name")) == ("Play", "Cell 0")
    assert tab.text("#rows .chosen").startswith("0 rolling 0 1799 2.00")
    assert tab.each(".layer polyline", "it.dataset.id") == ["0"] * 4
    assert AWKWARD_NAME in tab.text(".notes")
    assert f"imported from {AWKWARD_NAME}" in tab.text("#methods")


def test_a_number_leads_to_its_cells_and_a_row_or_a_plot_to_the_frame(visit, cells):
    tab = visit(cells)
    assert tab.text("#rolling_velocity_um_s").endswith("3.50 µm/s n = 4: 5 rolling, less 1 seen too briefly to time.")
    tab.click("#rolling_velocity_um_s button")
    for _ in range(2):
        tab.click("#rows th:nth-child(5) button")
    assert tab.each("#rows tbody tr", "it.dataset.id") == ["2", "3", "7", "0"]
    tab.click("#rows [data-id='2'] td")
    assert (tab.text("#chosen-name"), tab.text("#chosen-status")) == ("Cell 2", "seen in frame 600")
    tab.click("#rows [data-id='0'] [data-label^='Crossed'] button")
    assert tab.text("#clock") == "frame 1500 (1600 in the file) · 50.00 s"

    left, top, right, bottom = np.array([0.72 / 10.4, 0.16 / 3.5, 1 - 0.2 / 10.4, 1 - 0.56 / 3.5])  # the axes
    tab.click("#figure-kymograph .layer", left + (right - left) / 4, bottom - (bottom - top) * 150 / 200)
    assert tab.text("#chosen-name") == "Cell 1"
    assert int(tab.text("#clock").split()[1]) == pytest.approx(450, abs=6)
    assert tab.each("#figure-kymograph line", "it.x1.baseVal.value") == [pytest.approx(29.7, abs=0.4)]


@pytest.mark.parametrize(("track", "frame", "x"), [(7, JUMP_FRAME, 110), (3, END_FRAME, 110)], ids=["whole", "close"])
def test_a_doubt_opens_at_its_own_frame_and_steps_through_each_one_round_it(visit, cells, track, frame, x):
    tab = visit(cells)
    tab.click(f"#doubts [data-track='{track}']")
    assert tab.text("#command") == f"vivotrack view FOLDER --track {track} --frame {frame}"
    shown = []
    for step in (lambda: None, lambda: tab.click("#forward"), *[lambda: tab.key("ArrowLeft")] * 3):
        step()
        shown.append((int(tab.text("#clock").split()[1]), round(colour_at(tab, x, 21)[0] / LEVEL_STEP) * LEVEL_STEP))
    assert shown == [(frame + by, level_of(frame + by)) for by in (0, 1, 0, -1, -2)]
    tab.click("#play")
    tab.wait(f"!document.getElementById('clock').value.startsWith('frame {frame - 2}')")
    assert abs(int(tab.text("#clock").split()[1]) - frame) <= 6


def test_in_its_folder_the_page_gives_the_command_for_the_viewer_and_shows_what_was_left_out(tab, cells):
    tab.open(cells / "report.html").click("#doubts button")
    assert shlex.split(tab.text("#command"))[:3] == ["vivotrack", "view", str(cells)]
    assert tab.texts("#stretches tbody tr") == [
        "Left out: before the stretch chosen 0 to 99 \N{EN DASH}",
        "Analysed 100 to 399 0 to 299",
        "Left out: blurred 400 to 429 300 to 329",
        "Analysed 430 to 1899 330 to 1799",
        "Left out: after the stretch chosen 1900 to 1949 \N{EN DASH}",
    ]
    assert "30.0 µm" in tab.text("#vessel-1")
    tab.click("#stretches tbody tr:nth-child(3) button")
    assert 300 <= int(tab.text("#clock").split()[1]) < 330


def test_a_number_at_the_edge_of_the_picture_is_whole(visit, cells):
    tab = visit(cells)
    tab.enter("#seek", 12)
    left, top, right = on_canvas(
        tab,
        """const [boxes, width] = [{}, canvas.clientWidth];
        pen.fillText = (text, x, y) => (boxes[text] = [x, y - 12, width - x - pen.measureText(text).width]);
        draw();
        return boxes["88"];""",
    )
    assert min(left, top, right) >= 0


def test_a_mailed_page_saves_its_figures_and_tables(visit, cells, study):
    for folder, selector, file in [
        (cells, "#figure-paths .save", "figures/paths.svg"),
        (study, "#figure-cumulative-velocity .save", "figures/cumulative-velocity.svg"),
        (study, "#groups .save", "groups.csv"),
    ]:
        tab = visit(folder)
        assert tab.saved(selector) == ((folder / file).name, (folder / file).read_bytes())
        assert tab.value("location.pathname").endswith("alone.html")


def test_lost_covered_and_out_of_view_points_are_counted_listed_and_told_apart(visit, tissue):
    tab = visit(tissue)
    assert tab.texts("#seen tbody tr")[1:] == ["covered 3 3 2.50%", "out of view 2 2 1.67%", "lost 10 10 8.33%"]
    listed = tab.each("#doubts button", "[Number(it.dataset.track), Number(it.dataset.frame), it.dataset.kind]")
    assert listed == pd.read_csv(tissue / "doubts.csv")[["track_id", "frame", "kind"]].to_numpy().tolist()
    assert [kind for _, _, kind in listed] == ["lost"] * 10 + ["covered"] * 3 + ["out of view"] * 2
    assert np.argmax(colour_at(tab, 100, 5)) == 1  # the margin is green
    tab.enter("#doubt-kind", "covered")
    tab.click("#doubts button:not([hidden])")
    assert (tab.text("#chosen-name"), tab.text("#chosen-status")) == ("Point 10", "covered in frame 6")
    assert np.argmax(colour_at(tab, 10, 20)) == 0  # a lost point is a red cross
    tab.click("#seen [data-subset='lost']")
    assert tab.texts("#rows tbody td:nth-child(2)") == ["lost"] * 10
    tab.click("#figure-points-seen .layer", 0.08, 0.5)
    assert tab.text("#clock").startswith("frame 0 ")


@pytest.fixture(scope="session")
def next_to_empty(tmp_path_factory):
    runs = [(Run(job=job), Tracks(cell(0, 1).head(rows))) for job in ("cells", "tissue") for rows in (0, 1)]
    return [save(run, tracks, tmp_path_factory.mktemp("empty")).folder for run, tracks in runs]


def test_next_to_no_tracks_make_a_report(visit, next_to_empty):
    for folder in next_to_empty:
        assert "Not measured" in visit(folder).text(".headlines")


def test_an_outlying_dot_names_its_vessel_and_leads_there_and_back(tab, study):
    figure = "#figure-rolling-velocity-um-s"
    tab.open(study / "report.html")
    top = min(tab.each(f"{figure} .mark", "[parseFloat(it.style.top), it.getAttribute('href')]"))[1]
    tab.point(dot := f'{figure} .mark[href="{top}"]')
    label = tab.each(dot, "getComputedStyle(it, '::after').content !== 'none' && it.ariaLabel")
    assert label == ["m21, E-selectin knockout, v.mp4, line 18: 90.5 µm/s"]
    tab.follow()
    tab.wait("document.body?.matches('.ready')")
    assert tab.value("document.title").startswith("m21, E-selectin knockout, line 18 · ")
    tab.point("#study a")
    tab.follow()
    tab.wait("document.querySelector('tr:target') !== null")
    assert "line 18 90.5" in tab.text("tr:target")


def test_a_studys_tables_and_methods_have_every_measure_with_its_own_n(visit, study):
    tab = visit(study)
    compared = tab.texts("#comparisons h3")
    assert len(compared) > 4
    assert set(tab.texts("#videos th")) >= set(compared) <= set(tab.texts("#animals th"))
    assert re.search(r"Welch's t-test 2, 2 1\.00 .* 0\.\d+ 1\.000$", tab.text("#comparisons tbody tr"))
    methods = tab.text("#methods")
    for words in ("2 s at 10 frames/s, 1 µm/px", "faster than 300 µm/s", "For wall shear rate, n was wild type: 1,"):
        assert words in methods
    assert "In 36 of 36 recordings the vessel's diameter was given by the user" in methods
    assert f"{GROUPS[4]}: 2" in methods


def test_an_interval_is_not_cut_at_the_axis(study):
    svg = ElementTree.parse(study / "figures/rolling-velocity-um-s.svg")
    intervals = svg.find(".//*[@id='LineCollection_1']")
    ends = [float(y) for path in intervals for y in path.get("d").split()[2::3]]
    box = svg.find(".//{*}clipPath/{*}rect")
    assert len(ends) == 12
    assert 0 < min(ends) - float(box.get("y")) < max(ends) - float(box.get("y")) < float(box.get("height"))


@pytest.mark.parametrize("report", ["cells", "tissue", "study"])
def test_on_a_phone_nothing_is_cut_off_or_tiny(tab, visit, request, report):
    tab.resize(390, 800)
    visit(request.getfixturevalue(report))
    assert tab.value("document.documentElement.scrollWidth") <= 390
    assert not any(tab.each("td, .value, dd, #rows", "it.scrollWidth > it.clientWidth + 1"))
    # A figure's smallest type is 9 pt, and its natural width has 4 px to 3 pt.
    assert min(tab.each("figure img", "(12 * it.width) / it.naturalWidth")) >= 8.5


def test_on_a4_every_group_is_there_and_headings_repeat(visit, study, tissue):
    of_study, of_tissue = (visit(folder).printed_pages() for folder in (study, tissue))
    assert re.search(r"12\.0\s+13\.0\s+26\.5\s+15\.0\s+16\.0\s+17\.0", "".join(of_study))
    for pages, row, heading in [(of_study, r"line \d+", "Report"), (of_tissue, r"\d+ +seen +100", "Peak")]:
        with_rows = [page for page in pages if re.search(row, page)]
        assert len(with_rows) > 1
        assert all(heading in page for page in with_rows)
