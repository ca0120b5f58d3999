"""From a time-lapse of amoeboid cells that drifts and bleaches, to the later steps of the cascade."""

from functools import cache

import numpy as np
import pytest
from drawn_vessels import filmed, lumen_of, rolling, route, video_of

import vivotrack
from vivotrack.cells.automatic import Automatic
from vivotrack.measures.cells import measure_cells
from vivotrack.synthetic import Culture, TimeLapse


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


@cache
def short_time_lapse():
    """Four cells adhere in the lumen, and three lie in the tissue."""
    return np.stack(list(TimeLapse(frames=9, size=(280, 240), arrested=2, crawling=2, transmigrating=0).frames()))


def summary(frames, **options):
    return measure_cells(vivotrack.track_cells(vivotrack.open_video(frames, 0.5, 1 / 15, **options))).summary()


def test_the_vessel_is_found_in_a_channel_that_was_not_named():
    found = summary(short_time_lapse(), channel="green")
    assert (found["adherent_count"], found["emigrated_count"], round(found["vessel_diameter_um"])) == (4, 3, 36)


def test_cells_round_a_vessel_too_faint_to_outline_are_not_called_adherent():
    found = summary(short_time_lapse()[..., 1])
    assert found["adherent_count"] is found["crawling_count"] is None
    assert "--vessel-channel" in found["not_measured"]["adherent_count"]


def test_a_dish_has_no_vessel_and_keeps_its_count():
    found = summary(np.stack(list(Culture(frames=5, size=(240, 180), cells=6).frames())))
    assert (found["adherent_count"], found["vessel_diameter_um"]) == (6, None)
