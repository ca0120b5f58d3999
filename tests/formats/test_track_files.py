import json
import sys
import warnings
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from vivotrack import InputError, Region, Tracks, read_tracks
from vivotrack.analysis import Run
from vivotrack.analysis.record import record_text
from vivotrack.cli import main
from vivotrack.core.calibration import Calibration
from vivotrack.core.errors import InputWarning
from vivotrack.core.field import FieldOfView, Lapse, Vessel, View
from vivotrack.formats import write_folder, write_tracks

PLACE = ["track_id", "frame", "x", "y"]
TABLE = pd.DataFrame(
    {
        "track_id": [3, 3, 3, 3, 8, 8],
        "frame": [0, 1, 2, 3, 1, 4],
        "x": [100.5, 101.25, 102, 103, 7, 9.5],
        "y": [10, 11.5, 12, 13, 30.25, 31],
        "visible": [True, True, False, True, True, True],
        "confidence": [1, 0.5, 0, 0.75, 0, 1],
        "radius_px": 6.5,
    }
)
FIELD = FieldOfView(
    width=120,
    height=40,
    frame_count=5,
    times_s=np.array([0, 0.1, 0.2, 0.4, 0.6]),
    image_to_tissue=np.eye(2, 3) + np.random.default_rng(0).normal(0, 0.01, (5, 2, 3)),
    views=(View(0, 2, (Vessel(np.arange(12.0).reshape(2, 3, 2), (True, False), 2.5),)), View(2, 5)),
    spot_checks=np.array([[1, 20.5, 12, 0.75]]),
    lapses=(Lapse(3, 4, "frozen"),),
    region=Region.rectangle(1, 2, 30, 20),
)
OUTLINES = pd.DataFrame({"track_id": [3, 3, 8, 8], "frame": [0, 0, 1, 1], "x": [2.5, 1, 3, 4], "y": [4.0, 5, 6, 7]})
TRACKS = Tracks(TABLE, Calibration(pixel_size_um=(0.5, 0.25), fps=10), FIELD, OUTLINES, notes=("Cells are 6 µm.",))
SEEN = TRACKS.table[TRACKS.table.visible].reset_index(drop=True)
SPOTS = "LABEL,TRACK_ID,POSITION_X,POSITION_Y,POSITION_T,FRAME\n{}b,4,6.0,3.0,{},1\nc,,9,9,0,0\na,4,5.0,2.0,0,0\n"
SPOT_HEADERS = "Label,Track ID,X,Y,T,Frame\n" * 2 + ",,({0}),({0}),({1}),\n"


def read_text(folder, name, content, *calibration):
    (folder / name).write_text(content, encoding="latin-1")
    return read_tracks(folder / name, *calibration)


def rows(tracks):
    return tracks.table[PLACE].to_numpy().tolist()


def test_a_folder_gives_back_everything(tmp_path):
    write_folder(TRACKS, tmp_path)
    for read in (read_tracks(tmp_path), read_tracks(tmp_path / "tracks.csv")):
        pd.testing.assert_frame_equal(read.table, TRACKS.table)
        pd.testing.assert_frame_equal(read.outlines, OUTLINES)
        assert (read.calibration, read.notes, read.field.region) == (TRACKS.calibration, TRACKS.notes, FIELD.region)
        np.testing.assert_array_equal(read.field.image_to_tissue, FIELD.image_to_tissue)
        np.testing.assert_array_equal(read.field.vessel.walls, FIELD.vessel.walls)
    overruled = read_tracks(tmp_path, 2, 1)
    assert (overruled.calibration.pixel_size_um, rows(overruled)) == ((2, 2), rows(TRACKS))
    np.testing.assert_array_equal(overruled.table.time_s, TABLE.frame)


def test_format_1_stays_readable(tmp_path):
    (tmp_path / "tracks.csv").write_text("track_id,frame,x,y,visible,confidence,time_s\n0,1,2.5,3.0,False,,0.5\n")
    (tmp_path / "tracks.json").write_text(
        '{"format_version": 1, "unit": "px", "notes": [], "has_outlines": false, "calibration": {"pixel_size_um": '
        '[1, 2], "pixel_size_source": "a", "fps": 2, "fps_source": "b"}, "field": {"width": 9, "height": 8, '
        '"frame_count": 2, "region": null, "vessel_walls": null, "times_s": [0, 0.5], "image_to_tissue": null}}'
    )
    tracks = read_tracks(tmp_path)
    assert (rows(tracks), tracks.calibration.pixel_size_um, tracks.field.width) == ([[0, 1, 2.5, 3]], (1, 2), 9)


def test_a_newer_format_is_refused(tmp_path):
    write_folder(TRACKS, tmp_path)
    (tmp_path / "tracks.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(InputError, match="newer vivotrack"):
        read_tracks(tmp_path)


def test_a_folder_corrected_in_a_spreadsheet_is_read(tmp_path):
    write_folder(TRACKS, tmp_path)
    table = pd.read_csv(tmp_path / "tracks.csv").query("track_id == 3")
    table = table.assign(visible=table.visible.map({True: "VRAI", False: "FAUX"}))
    table["edited"] = table.visible
    added = pd.DataFrame([{"track_id": 3, "frame": 4, "x": 104.5, "y": 14}])
    pd.concat([added, table]).to_csv(tmp_path / "tracks.csv", sep=";", decimal=",", index=False, encoding="cp1252")
    read = read_tracks(tmp_path)
    assert read.table.visible.tolist() == [True, True, False, True, True]
    assert read.table.iloc[-1][["x", "time_s"]].tolist() == [104.5, 0.6]
    assert read.table.edited.dropna().tolist() == [True, True, False, True]
    assert set(read.outlines.track_id) == {3}


@pytest.mark.parametrize("name", ["results", "a.csv", "a.xml", "a.mdf", "a.geff"])
def test_no_tracks_at_all_can_be_written_and_read(tmp_path, name):
    pytest.importorskip("geff" if "geff" in name else "pandas")
    (write_tracks if "." in name else write_folder)(Tracks(TABLE[:0]), tmp_path / name)
    assert len(read_tracks(tmp_path / name)) == 0


@pytest.mark.parametrize("name", ["a.XML", "a.mdf", "a.geff"])
@pytest.mark.parametrize("tracks", [TRACKS, Tracks(TABLE)], ids=["calibrated", "uncalibrated"])
def test_exports_hold_the_visible_rows_and_the_calibration(tmp_path, name, tracks):
    pytest.importorskip("geff" if "geff" in name else "pandas")
    write_tracks(tracks, tmp_path / name)
    read = read_tracks(tmp_path / name)
    pd.testing.assert_frame_equal(read.table[PLACE], SEEN[PLACE])
    if name != "a.mdf":
        assert read.calibration.pixel_size_um == tracks.calibration.pixel_size_um
        np.testing.assert_allclose(read.table.time_s, tracks.table.time_s[TABLE.visible])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "columns"), [("a.xml", "FRAME POSITION_X POSITION_Y"), ("a.geff", "t x y")])
def test_the_geff_package_reads_our_exports_in_micrometres(tmp_path, name, columns):
    geff = pytest.importorskip("geff")
    write_tracks(TRACKS, tmp_path / name)
    if name == "a.xml":
        pytest.importorskip("geff.convert").from_trackmate_xml_to_geff(tmp_path / name, tmp_path / "a.geff")
    graph, metadata = geff.read(tmp_path / "a.geff")
    nodes = [[graph.nodes[node][column] for column in columns.split()] for node in sorted(graph)]
    np.testing.assert_allclose(nodes, SEEN[["frame", "x", "y"]] * [1, 0.5, 0.25])
    assert sorted(graph.edges) == [(0, 1), (1, 2), (3, 4)]
    assert {axis.unit for axis in metadata.axes if axis.type == "space"} == {"micrometer"}
    np.testing.assert_allclose(read_tracks(tmp_path / "a.geff", (0.5, 0.25)).table[PLACE], SEEN[PLACE])


def test_a_split_and_a_merge_start_new_tracks(tmp_path):
    geff, networkx = pytest.importorskip("geff"), pytest.importorskip("networkx")
    graph = networkx.DiGraph([(0, 1), (1, 2), (1, 3), (2, 4), (3, 4), (4, 5)])
    for node, time_min in enumerate([0, 2, 4, 4, 6, 10]):
        graph.nodes[node].update(t=time_min, row=1.0, column=1000.0 * node)
    axes = {"axis_types": ["time", "space", "space"], "axis_units": ["minute", "nanometer", "nanometer"]}
    geff.write(graph, tmp_path / "a.zarr", axis_names=["t", "row", "column"], **axes)
    tracks = read_tracks(tmp_path / "a.zarr")
    assert (tracks.unit, tracks.calibration.fps) == ("um", pytest.approx(1 / 120))
    assert tracks.table.groupby("track_id").x.agg(list).tolist() == [[0, 1], [2], [3], [4, 5]]
    assert tracks.table.frame.tolist() == [0, 1, 2, 2, 3, 5]


def test_manual_tracking_counts_from_one_and_the_last_click_wins(tmp_path):
    content = " \tTrack n°\tSlice n°\tX\tY\tDistance\n1\t1\t1\t5\t6\t-1\n2\t1\t3\t7\t8\t2\n3\t1\t3\t9\t9\t0\n"
    with pytest.warns(InputWarning, match="track 1, frame 2"):
        assert rows(read_text(tmp_path, "Results.xls", content)) == [[1, 0, 5, 6], [1, 2, 9, 9]]


def test_a_hidden_row_with_no_position_is_a_gap(tmp_path):
    assert rows(read_text(tmp_path, "a.csv", "track_id,frame,x,y,visible\n1,0,2,3,1\n1,1,,,0\n")) == [[1, 0, 2, 3]]


def test_a_store_of_images_is_never_replaced(tmp_path):
    (tmp_path / "a.zarr/images").mkdir(parents=True)
    with pytest.raises(InputError, match="folder of other files"):
        write_tracks(TRACKS, tmp_path / "a.zarr")


def test_trackpy(tmp_path):
    content = "frame,y,x,mass,frame,particle\n1,2.5,3.5,80,1,7\n0,1.0,2.0,90,0,7\n"
    assert rows(read_text(tmp_path, "a.csv", content)) == [[7, 0, 2, 1], [7, 1, 3.5, 2.5]]


def test_mtrackj_numbers_start_again_in_each_cluster(tmp_path):
    cluster = "Cluster {}\nTrack 1 FF0000 true\nPoint 1 {} 2.5 1.0 2.0 1.0\n"
    content = "MTrackJ 1.5.1 Data File\nAssembly 1\n" + cluster.format(1, 10) + cluster.format(2, 20)
    expected = [[1, 1, 10, 2.5], [2, 1, 20, 2.5]]
    assert rows(read_text(tmp_path, "a.mdf", content + "End of MTrackJ Data File\n")) == expected
    with pytest.warns(InputWarning, match="cut off"):
        read_text(tmp_path, "a.mdf", content)


def test_micrometres_with_no_scale_stay_micrometres_until_one_is_given(tmp_path):
    content = SPOTS.format(SPOT_HEADERS.format("µm", "min"), 0.5)
    tracks = read_text(tmp_path, "a.csv", content)
    assert (tracks.unit, rows(tracks), tracks.table.time_s.tolist()) == ("um", [[4, 0, 5, 2], [4, 1, 6, 3]], [0, 30])
    for name in ("b.csv", "b.xml"):
        write_tracks(tracks, tmp_path / name)
        assert read_tracks(tmp_path / name).unit == "um"
        assert rows(read_tracks(tmp_path / name, (0.5, 0.25))) == [[4, 0, 10, 8], [4, 1, 12, 12]]
    with pytest.raises(InputError, match="--pixel-size"):
        write_tracks(tracks, tmp_path / "b.mdf")


def test_calibrated_spots_with_no_units_are_micrometres_at_no_known_rate(tmp_path):
    with pytest.warns(InputWarning, match="states no units"):
        tracks = read_text(tmp_path, "a.csv", SPOTS.format("", 0.5))
    assert (tracks.unit, rows(tracks), tracks.calibration.fps) == ("um", [[4, 0, 5, 2], [4, 1, 6, 3]], None)


@pytest.mark.parametrize("unit", ["um", "px"])
def test_other_spots_with_no_units_are_refused_until_the_header_names_one(tmp_path, unit):
    spots = SPOTS.format("", 1)
    with pytest.raises(InputError, match="pixels or in µm"):
        read_text(tmp_path, "a.csv", spots, 0.5)
    tracks = read_text(tmp_path, "a.csv", spots.replace("POSITION_X,POSITION_Y", f"X_{unit},Y_{unit}".upper()))
    assert (tracks.unit, rows(tracks), tracks.calibration.fps) == (unit, [[4, 0, 5, 2], [4, 1, 6, 3]], None)


def test_trackmates_exported_tracks(tmp_path):
    content = (
        '<Tracks spaceUnits="micron" frameInterval="0.5" timeUnits="sec"><particle><detection t="1" x="2" y="3" z="0"/>'
        '<detection t="2" x="4" y="5" z="0"/></particle></Tracks>'
    )
    tracks = read_text(tmp_path, "a.xml", content, 0.5)
    assert (rows(tracks), tracks.calibration.fps) == ([[0, 1, 4, 6], [0, 2, 8, 10]], 2)


def test_xml_entities_are_not_expanded(tmp_path):
    write_tracks(TRACKS, tmp_path / "a.xml")
    content = (tmp_path / "a.xml").read_text().replace("<TrackMate", '<!DOCTYPE a [<!ENTITY e "1">]><TrackMate')
    with pytest.raises(InputError, match="EntitiesForbidden"):
        read_text(tmp_path, "a.xml", content.replace('VISIBILITY="1"', 'VISIBILITY="&e;"'))


@pytest.mark.filterwarnings("ignore:21 rows repeat")
@pytest.mark.parametrize(
    ("name", "tracks", "count", "size_um", "fps"),
    [
        ("trackmate-v8.xml", 6, 84, (1, 1), 1),
        ("trackmate-v3.xml", 2, 12, None, None),
        ("trackmate-spots.csv", 7, 996, None, None),
        ("manual-tracking.csv", 38, 12_556, None, None),
    ],
)
def test_files_from_real_labs(shared, name, tracks, count, size_um, fps):
    read = read_tracks(shared / "formats/tracks" / name)
    assert (len(read), len(read.table), read.unit) == (tracks, count, "px")
    assert (read.calibration.pixel_size_um, read.calibration.fps) == (size_um, fps)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    write_folder(TRACKS, folder)
    for name in ("a.xml", "a.mdf"):
        write_tracks(TRACKS, folder / name)
    (folder / "spots.csv").write_text(SPOTS.format(SPOT_HEADERS.format("micron", "sec"), 0.5))
    return folder


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.json", "outlines.csv", "a.xml", "a.mdf", "spots.csv"])
@given(data=st.data())
def test_a_cut_or_garbled_file_gives_tracks_or_one_clear_line(samples, name, data):
    whole = (samples / name).read_bytes()
    start = data.draw(st.integers(0, len(whole)))
    stop = start + data.draw(st.sampled_from([0, 1, 3, 20, len(whole)]))
    junk = data.draw(
        st.sampled_from([b"", b"nan", b"-", b"1e999", b"9" * 30, b'"', b"\n", b","]) | st.binary(max_size=4)
    )
    (samples / name).write_bytes(whole[:start] + junk + whole[stop:])
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", InputWarning)
            tracks = read_tracks(samples if name.startswith(("tracks", "outlines")) else samples / name)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert np.isfinite(tracks.table[PLACE]).all(axis=None)
    finally:
        (samples / name).write_bytes(whole)


def test_a_geff_with_a_part_cut_short_is_refused(tmp_path):
    pytest.importorskip("geff")
    write_tracks(TRACKS, path := tmp_path / "a.geff")
    for part in (path / ".zattrs", path / "nodes/ids/.zarray", path / "nodes/props/x/values/.zarray"):
        whole = part.read_bytes()
        part.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(InputError, match="geff cannot be read"):
            read_tracks(path)
        part.write_bytes(whole)


def test_geff_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "vivotrack.formats.tracks.geff", raising=False)
    monkeypatch.setitem(sys.modules, "geff.core_io", None)
    with pytest.raises(InputError, match=r"vivotrack\[geff\]"):
        write_tracks(TRACKS, tmp_path / "a.geff")


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path):
    resource = pytest.importorskip("resource")
    write_tracks(TRACKS, tmp_path / "a.csv")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot be written"):
            write_tracks(replace(TRACKS, table=TABLE[1:]), tmp_path / "a.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [rows(read_tracks(path)) for path in tmp_path.iterdir()] == [rows(TRACKS)]


def test_convert_overwrites_only_when_told_to(tmp_path, capsys):
    def convert(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(["convert", str(tmp_path), *map(str, arguments)])
        return ending.value.code

    write_folder(TRACKS, tmp_path)
    out = tmp_path / "a.xml"
    assert [convert(out), convert(out, "--pixel-size", 3), convert(tmp_path / "a.doc")] == [0, 2, 2]
    assert "--overwrite" in capsys.readouterr().err
    assert read_tracks(out).calibration.pixel_size_um == (0.5, 0.25)
    assert convert(out, "--pixel-size", 3, "--overwrite") == 0
    assert read_tracks(out).calibration.pixel_size_um == (3, 3)


def test_mtrackjs_offset_is_added_to_every_point(tmp_path):
    lines = ["MTrackJ 1.5.1 Data File", "Offset 10 -2.5 1 1 1", "Assembly 1", "Cluster 1", "Track 1"]
    lines += ["Point 1 5 6 0 0 0", "Point 2 7 8 0 1 0", "End of MTrackJ Data File"]
    assert rows(read_text(tmp_path, "a.mdf", "\n".join(lines))) == [[1, 0, 15, 3.5], [1, 1, 17, 5.5]]


def test_further_columns_of_words_numbers_and_truths_come_back_whole(tmp_path):
    more = {"status": ["seen", "seen", "left the field", "seen", "none", "no"], "z_mm": [50.5, np.nan, 1, 2, 3, 4]}
    margins = OUTLINES.assign(track_id=[0, 0, 1, 1], visible=[True, False, True, True], z_mm=[1.5, np.nan, 2, 3])
    tracks = replace(TRACKS, table=TABLE.assign(**more), outlines=margins)
    write_folder(replace(tracks, table=tracks.table.astype({"status": "category"})), tmp_path)
    pd.testing.assert_frame_equal(read_tracks(tmp_path).table, tracks.table, atol=1e-6)
    pd.testing.assert_frame_equal(read_tracks(tmp_path).outlines, tracks.outlines)


def test_a_trackmate_session_opens_on_its_video_with_its_speeds(tmp_path, capsys):
    tifffile.imwrite(video := tmp_path / "R&D's.tif", np.zeros((7, 40, 120), np.uint8))
    run = Run.plan("cells", video, {"frames": (2, None), "pixel_size": (0.5, 0.25)})
    write_folder(TRACKS, tmp_path)
    (tmp_path / "run.json").write_text(record_text(run, TRACKS, tmp_path))
    with pytest.raises(SystemExit, match="0"):
        main(["convert", str(tmp_path), str(tmp_path / "a.xml")])
    assert "0.5 by 0.25 micron" in capsys.readouterr().err
    session = ET.parse(tmp_path / "a.xml")
    image = session.find("Settings/ImageData").attrib
    assert (image["folder"] + image["filename"], image["nframes"]) == (video.as_posix(), "7")
    assert session.find(".//Spot").get("FRAME") == "2"
    assert session.find("Settings/DetectorSettings").attrib.keys() == {"DETECTOR_NAME", "RADIUS"}
    assert session.find("Settings/TrackerSettings").get("TRACKER_NAME") == "MANUAL_TRACKER"
    assert session.find("DisplaySettings") is not None
    speeds = [np.hypot(0.375, 0.375) / 0.1, np.hypot(0.875, 0.375) / 0.3, np.hypot(1.25, 0.1875) / 0.5]
    assert [float(edge.get("SPEED")) for edge in session.iter("Edge")] == pytest.approx(speeds)
    first, second = session.iter("Track")
    assert (float(first.get("TRACK_MEAN_SPEED")), second.get("TRACK_STD_SPEED")) == (
        pytest.approx(np.mean(speeds[:2])),
        "NaN",
    )
    for kind in ("Spot", "Edge", "Track"):
        declared = {feature.get("feature") for feature in session.iterfind(f".//{kind}Features/Feature")}
        assert declared == session.find(f".//{kind}").attrib.keys() - {"ID", "name"}


def test_our_speeds_are_those_that_trackmate_worked_out(shared, tmp_path):
    def speeds(path):
        return [float(edge.get("SPEED")) for edge in ET.parse(path).iter("Edge")]

    write_tracks(read_tracks(theirs := shared / "formats/tracks/trackmate-v8.xml"), ours := tmp_path / "a.xml")
    assert len(speeds(ours)) == 78  # a split or a merge ends a track
    assert np.isclose(np.array(speeds(ours))[:, None], speeds(theirs), rtol=1e-9).any(axis=1).all()


def test_a_results_folder_opens_past_the_limit_for_other_tables(tmp_path, monkeypatch):
    tracks = read_text(tmp_path, "a.csv", "track_id,frame,x,y\n1,0,5,2\n")
    write_folder(tracks, tmp_path)
    monkeypatch.setattr("vivotrack.formats.files.MAX_TABLE_BYTES", 10)
    assert rows(read_tracks(tmp_path / "tracks.csv")) == rows(tracks)
    with pytest.raises(InputError, match="past the limit"):
        read_tracks(tmp_path / "a.csv")
