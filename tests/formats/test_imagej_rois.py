import numpy as np
import pytest
import tifffile
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from studies import write_sheet

from vivotrack import InputError, open_video
from vivotrack.batch import read_sheet
from vivotrack.cli import main
from vivotrack.formats import read_region, read_seeds
from vivotrack.formats.rois import read_outlines


def saved(path, corners, **fields):
    roi = ImagejRoi.frompoints(np.array(corners, float))
    for name, value in fields.items():
        setattr(roi, name, value)
    roi.tofile(path)
    return path


def counted(*planes):
    return {"counters": np.zeros(len(planes), np.uint8), "counter_positions": np.array(planes, np.uint32)}


@pytest.mark.parametrize(
    ("axes", "place", "frames"),
    [
        ("TZCYX", counted(6, 7), [0, 1]),
        ("TZCYX", counted(1, 24) | {"t_position": 4, "z_position": 3}, [0, 3]),
        ("TZCYX", {"position": 13}, [2, 2]),
        ("TZCYX", {"t_position": 2, "z_position": 3}, [1, 1]),
        ("ZCYX", {"t_position": 1, "z_position": 3}, [2, 2]),
        ("TZCYX", {}, [0, 0]),
    ],
)
def test_imagej_counts_through_channels_and_planes(tmp_path, axes, place, frames):
    planes = np.zeros((4, 3, 2, 16, 16)[-len(axes) :], np.uint8)
    tifffile.imwrite(video := tmp_path / "a.tif", planes, imagej=True, metadata={"axes": axes})
    roi = saved(tmp_path / "a.roi", [(3, 4), (9, 8)], roitype=ROI_TYPE.POINT, **place)
    assert read_seeds(roi, video, channel=1).frame.tolist() == frames
    sheet = write_sheet(
        tmp_path, "file,group,animal,channel,seeds,examples", "a.tif,a,1,0,a.roi,", "a.tif,a,2,1,,a.roi"
    )
    seeded, taught = read_sheet(sheet).rows
    assert [seed["frame"] for seed in seeded.run.seeds] == [mark[2] for mark in taught.run.tracker().examples] == frames


def test_points_that_imagej_saved_on_two_channels(shared):
    video = open_video(shared / "formats/images/imagej-two-channels.tif", channel=0)
    seeds = read_seeds(shared / "formats/rois/points-on-two-channels.roi", video)
    assert seeds.to_numpy().tolist() == [[10, 12, 3], [30, 20, 7]]


def read_results(folder, content, pixel_size, **options):
    (path := folder / "Results.csv").write_text(content, "utf-8")
    return read_seeds(path, open_video(np.zeros((9, 100, 200), np.uint8), pixel_size, **options))


@pytest.mark.parametrize(
    ("content", "pixel_size", "place"),
    [
        (" ,Area,X,Y\n1,0,15.250,10.000\n", 0.25, (61, 40)),
        (" ,Area,X,Y\n1,0,61,40\n", 0.25, (61, 40)),
        (" ,Area,X,Y\n1,0,302,80\n", 2, (151, 40)),
        (" ,Area,X,Y\n1,16.141,19.5,12.5\n", 0.3227, (60.43, 38.74)),
        (" ,Area,X,Y\n1,155,19.5,12.5\n", 0.3227, (19.5, 12.5)),
        (" ,Area,X,Y\n1,155,19.5,12.5\n", None, (19.5, 12.5)),
        (" ,Area,x_px,y_px\n1,0,10,12\n", 0.25, (10, 12)),
        ("X (µm),Y (µm)\n10,12\n", 0.25, (40, 48)),
        ("X,Y\n10.25,12\n", 0.25, (10.25, 12)),
    ],
)
def test_a_results_table_is_read_in_the_unit_that_fits(tmp_path, content, pixel_size, place):
    assert read_results(tmp_path, content, pixel_size).to_numpy().tolist() == [pytest.approx(place, abs=0.01)]


@pytest.mark.parametrize(
    ("content", "pixel_size", "message"),
    [
        (" ,Area,X,Y\n1,0,10,12\n", 0.25, "pixels or in µm"),
        (" ,Area,X,Y\n1,0,10.123,12.321\n", 0.25, "pixels or in µm"),
        (" ,Area,X,Y\n1,16.141,19.5,12.5\n", None, "give --pixel-size"),
        ("x_um,y_um\n10,12\n", None, "give --pixel-size"),
    ],
)
def test_a_results_table_whose_unit_is_open_is_refused(tmp_path, content, pixel_size, message):
    with pytest.raises(InputError, match=message):
        read_results(tmp_path, content, pixel_size)


def test_imagej_counts_the_files_frames_and_not_those_of_a_stretch(tmp_path):
    table = " ,X,Y,Slice\n1,10,12,6\n"
    assert read_results(tmp_path, table, None, frames=(3, 9)).frame.tolist() == [2]
    with pytest.raises(InputError, match="before the stretch"):
        read_results(tmp_path, table, None, frames=(6, 9))
    video = open_video(np.zeros((9, 16, 16), np.uint8), frames=(3, 9))
    for position, frame in ((6, 2), (0, 0)):
        roi = saved(tmp_path / f"{position}.roi", [(3, 4)], roitype=ROI_TYPE.POINT, position=position)
        assert read_seeds(roi, video).frame.tolist() == [frame]


def pixels_inside(region):
    return region.contains(np.moveaxis(np.mgrid[:120, :120], 0, -1)).sum()


def test_a_spline_that_imagej_saved(shared):
    assert pixels_inside(read_region(shared / "formats/rois/spline-fitted.roi")) == pytest.approx(1841, abs=4)


def test_curved_areas_hold_the_pixels_that_imagej_counts(tmp_path):
    nodes = [(10, 10), (90, 15), (100, 40), (60, 90), (20, 30)]
    fitted = ROI_OPTIONS.SPLINE_FIT | ROI_OPTIONS.SUB_PIXEL_RESOLUTION
    spline = saved(tmp_path / "spline.roi", nodes, roitype=ROI_TYPE.POLYGON, options=fitted)
    assert pixels_inside(read_region(spline)) == pytest.approx(4959, abs=8)
    box = ImagejRoi(roitype=ROI_TYPE.RECT, left=10, top=10, right=50, bottom=40, rounded_rect_arc_size=20)
    box.tofile(tmp_path / "rounded.roi")
    assert pixels_inside(read_region(tmp_path / "rounded.roi")) == 1116


def test_a_vessel_drawn_as_a_wide_spline_bends_between_its_nodes(tmp_path):
    line = {"roitype": ROI_TYPE.POLYLINE, "options": ROI_OPTIONS.SPLINE_FIT, "stroke_width": 4}
    (band,) = read_outlines(saved(tmp_path / "a.roi", [(0, 0), (50, 50), (100, 0)], **line))
    assert band.contains(np.array([(25, 34.4), (25, 25)])).tolist() == [True, False]


@pytest.mark.parametrize("command", ["cells --seeds", "cells --examples", "tissue --seeds"])
def test_the_commands_count_through_the_videos_channels(tmp_path, monkeypatch, command):
    runs, (job, option) = [], command.split()
    monkeypatch.setattr(f"vivotrack.cli.{job}.analyse_and_show", lambda run, *_: runs.append(run))
    tifffile.imwrite(video := tmp_path / "a.tif", np.zeros((9, 2, 16, 16), np.uint8), metadata={"axes": "TCYX"})
    roi = saved(tmp_path / "a.roi", [(3, 4), (9, 8)], roitype=ROI_TYPE.POINT, **counted(7, 15))
    with pytest.raises(SystemExit, match="0"):
        main([job, str(video), option, str(roi), "--channel", "1", "-o", str(tmp_path / "out")])
    marks = runs[0].seeds or [{"frame": frame} for *_, frame in runs[0].tracker().examples]
    assert [mark["frame"] for mark in marks] == [3, 7]
