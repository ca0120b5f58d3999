"""What the stage and the walls did is kept with the tracks, and drawn where and when it was so."""

from drawn_tracks import cell, venule

from vivotrack import measure_cells, read_tracks
from vivotrack.core.field import Vessel, View
from vivotrack.formats import write_folder
from vivotrack.report.marks import guides


def test_a_return_and_a_dilation_are_read_back_and_drawn(tmp_path):
    vessel = Vessel(venule().field.vessel.walls, dilation_px=((899, 0, 0), (900, 0, 3)))
    views = View(0, 300, (vessel,)), View(300, 600), View(600, 1200, (vessel,), 0)
    write_folder(venule(cell(0, 0, stop_s=10, x=50), views=views), tmp_path)
    tracks = read_tracks(tmp_path)
    measures = measure_cells(tracks)
    assert [site["duration_s"] for site in measures.summary()["vessels"]] == [30, 10]
    lower = [(guide.frames, guide.line[0, 1]) for guide in guides(tracks, measures) if guide.line[:, 1].min() > 30]
    assert lower == [((0, 300), 35), ((600, 900), 35), ((900, 1200), 38)]
