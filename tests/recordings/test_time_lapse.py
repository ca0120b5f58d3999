"""From a time-lapse of amoeboid cells that drifts and bleaches, to the later steps of the cascade."""

import numpy as np
import pytest
from drawn_vessels import filmed, lumen_of, rolling, route, video_of

import vivotrack
from vivotrack.cells.automatic import Automatic
from vivotrack.measures.cells import measure_cells
from vivotrack.synthetic import TimeLapse


@pytest.mark.parametrize(("seed", "interval_s"), [(0, 10), (2, 30)])
def test_crawlers_leavers_and_both_populations_are_counted(seed, interval_s):
    scene = TimeLapse(seed=seed, fps=1 / interval_s, frames=1200 // interval_s, crawling=2, arrested=2)
    video = vivotrack.open_video(np.stack(list(scene.frames())), 0.5, scene.fps, channel="green")
    tracks = vivotrack.track_cells(video, method=Automatic(vessel_channel="red", label_channel="blue"))
    found, cells = measure_cells(tracks).summary(), scene.truth().groupby("track_id").last()
    counts = [found[f"{key}_count"] for key in ("adherent", "adherent_at_end", "transmigrating", "emigrated")]
    assert counts == [6, 4, 2, 5]
    assert found["crawling_speed_um_min"] == pytest.approx(8, rel=0.25)
    assert found["labelled_emigrated_count"] == (cells.labelled & (cells.wall_distance_um > 0)).sum()


def test_at_video_rate_cells_outside_are_followed_when_asked_for():
    course = route((-40, 100), (400, 140))
    paths = np.hstack([rolling(course, 40, 90, [-15, 15]), np.tile([[[60, 30], [200, 205]]], (90, 1, 1))])
    video = video_of(filmed(lumen_of([course], 60), paths, fibres=3))
    usual, asked = (
        measure_cells(vivotrack.track_cells(video, method=Automatic(outside=one))).summary() for one in (None, True)
    )
    assert (usual["emigrated_count"], asked["emigrated_count"]) == (None, 2)
    assert asked["rolling_velocity_um_s"] == pytest.approx(usual["rolling_velocity_um_s"], rel=0.05)
