import numpy as np
import pytest
import tifffile
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from studies import write_sheet

from vivotrack import open_video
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
