from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from drawn_tracks import moving_points
from pytest import approx
from scipy.spatial.transform import Rotation

from vivotrack import open_video, track_tissue
from vivotrack.core.calibration import Calibration
from vivotrack.core.tracks import Tracks
from vivotrack.measures import rhythm
from vivotrack.measures.definitions import TissueDefinitions
from vivotrack.measures.tissue import measure_tissue
from vivotrack.synthetic import Organ

GRID = (np.arange(6)[:, None] * 40 + np.arange(5) * 40j).ravel()
BULGE, SHEAR = np.exp(-((abs(GRID - 100 - 80j) / 70) ** 2)), 1j * np.sin(GRID.real / 50)
TIMES = np.arange(500)[:, None] / 25


def pulse(hertz, sharpness=1, times=TIMES):
    return (0.5 - 0.5 * np.cos(2 * np.pi * hertz * times)) ** sharpness


def summary(tracks, species="human"):
    return measure_tissue(tracks, TissueDefinitions(species=species)).summary()


def rates(tracks, species="human"):
    found = summary(tracks, species)
    return found["heart_rate_per_min"], found["breathing_rate_per_min"]


def organ(**scene):
    truth = Organ(frames=500, points=40, **scene).truth()
    truth[["x", "y"]] += np.random.default_rng(0).normal(0, 0.3, (len(truth), 2))
    return Tracks(truth, Calibration(fps=25))


@pytest.mark.parametrize(("seed", "heart", "breathing"), [(0, 67, 16), (1, 95, 23), (2, 72, 18), (3, 66, 22)])
def test_rates_under_a_moving_camera(seed, heart, breathing):
    tracks = organ(seed=seed, heart_per_min=heart, breathing_per_min=breathing, pan=0.1, turn_deg=8, zoom=0.1)
    assert rates(tracks) == approx((heart, breathing), abs=0.5)


@pytest.mark.parametrize("seed", range(4))
def test_a_moving_camera_is_no_rhythm(seed):
    assert rates(organ(seed=seed, heart_per_min=None, breathing_per_min=None, pan=0.1)) == (None, None)


@pytest.mark.parametrize("breath", [pulse(0.3, 8), pulse(0.45, 3), np.tanh(6 * pulse(0.35) - 3)])
def test_a_harmonic_of_breathing_is_no_heartbeat(breath):
    measures = measure_tissue(moving_points(GRID + 10 * breath * BULGE), TissueDefinitions(species="human"))
    assert any(0.8 < peak.frequency < 2.5 for peak in measures.peaks)
    assert measures.quantities["heart_rate_per_min"].value is None


def test_a_swaying_camera_does_not_outrank_breathing():
    tracks = moving_points(GRID + 30 * pulse(0.2) + 3 * pulse(0.4) * BULGE)
    assert 0.2 in [round(peak.frequency, 2) for peak in measure_tissue(tracks).peaks]
    assert rates(tracks)[1] == approx(24, abs=0.5)


def test_the_species_says_which_rhythm_is_which():
    tracks = moving_points(GRID + 6 * pulse(2) * BULGE + pulse(9.3) * SHEAR)
    assert rates(tracks, species="Mouse") == approx((558, 120), abs=1)
    assert rates(tracks) == (approx(120, abs=1), None)


def test_a_heartbeat_too_fast_for_the_camera_is_not_guessed():
    tracks = moving_points(GRID + pulse(11, times=TIMES * 25 / 16) * SHEAR, fps=16)
    assert rates(tracks, species="mouse")[0] is None


def test_one_point_gives_a_rate_and_an_amplitude():
    found = summary(moving_points(50 + 4 * pulse(1.2) + 0j, pixel_size_um=(10, 10)))
    assert (found["heart_rate_per_min"], found["heart_amplitude_um"]) == approx((72, 40), rel=0.01)
    assert found["deformation_um"] is found["strain_major_percent"] is None


def test_too_few_cycles_give_no_rate():
    assert rates(moving_points(GRID + 5 * pulse(0.2, times=TIMES[:200]) * BULGE)) == (None, None)


def test_uneven_frame_times():
    times = np.cumsum(np.r_[0, np.full(250, 0.03), np.full(249, 0.05)])
    tracks = moving_points(GRID + 5 * pulse(1.3, times=times[:, None]) * BULGE)
    assert rates(replace(tracks, table=tracks.table.assign(time_s=times[tracks.table.frame])))[0] == approx(78, abs=0.3)


def test_strain_of_a_known_stretch():
    stretched = (1.2 * GRID.real + 0.9j * GRID.imag) * np.exp(0.7j) + 30
    last = measure_tissue(moving_points(np.array([GRID, stretched]))).motion.iloc[-1]
    assert (last.area_ratio, last.major_strain, last.minor_strain) == approx((1.08, 0.22, -0.095), abs=1e-4)
    assert (last.stretch, last.shortening) == approx((0.2, 0.1), abs=1e-4)


def test_camera_motion_is_displacement_but_not_deformation():
    progress = np.linspace(0, 1, 30)[:, None]
    tracks = moving_points(GRID * np.exp((0.1 + 0.4j) * progress) + 50 * progress)
    table = tracks.table
    handed_over = table[np.where(table.track_id < 15, table.frame < 20, table.frame > 10)]
    found = measure_tissue(replace(tracks, table=handed_over))
    assert found.quantities["displacement_px"].value > 20
    assert found.motion.deformation_px.tolist() == approx([0] * 30, abs=1e-4)  # the fit is in float32


def test_hidden_rows_are_left_out():
    tracks = moving_points(GRID + np.arange(10)[:, None] * (GRID.real > 90) * 5)
    hidden = tracks.table.assign(visible=(tracks.table.track_id < 15) | (tracks.table.frame == 0))
    found = measure_tissue(replace(tracks, table=hidden)).summary()
    assert (found["displacement_px"], found["area_ratio_max"]) == approx((0, 1))


def test_a_few_triangles_do_not_speak_for_the_tissue():
    tracks = moving_points(GRID * np.array([[1], [1], [3], [1]]))
    table = tracks.table.assign(visible=(tracks.table.frame != 2) | tracks.table.track_id.isin([0, 1, 5, 6]))
    assert measure_tissue(replace(tracks, table=table)).summary()["area_ratio_max"] == approx(1)
    assert measure_tissue(replace(tracks, table=table[table.frame % 2 == 0])).summary()["area_ratio_max"] is None


def test_every_ten_seconds_of_a_real_heart_give_its_rate(shared):
    tracks = track_tissue(open_video(shared / "footage" / "heart.mp4"))
    for start in range(0, 51, 10):
        window = Tracks(tracks.table[tracks.table.frame.between(start, start + 249)], tracks.calibration)
        assert rates(window)[0] == approx(52, abs=4)  # between ten and eleven beats in 12 s


def test_points_that_were_soon_lost_do_not_lower_the_peak_displacement():
    tracks = moving_points(GRID + 10 * pulse(1, times=TIMES[:51]))
    table = tracks.table.assign(visible=(tracks.table.track_id < 10) | (tracks.table.frame < 2))
    assert measure_tissue(replace(tracks, table=table)).summary()["displacement_px"] == approx(10, abs=0.1)


def test_with_no_species_rhythms_are_listed_but_not_named():
    found = summary(moving_points(GRID + 6 * pulse(2) * BULGE + pulse(9.3) * SHEAR), None)
    assert found["rhythms_per_min"] == approx([120, 558], abs=1)
    assert found["rhythm_per_min"] == approx(120, abs=1)
    assert found["heart_rate_per_min"] is found["breathing_rate_per_min"] is None
    assert "--species" in found["not_measured"]["heart_rate_per_min"]


@pytest.mark.parametrize("seed", range(5))
def test_an_irregular_beat_has_a_rate(seed):
    rng = np.random.default_rng(seed)
    beats_s = np.cumsum(rng.uniform(0.8, 1.2, 13)) - 1.2
    phase = np.interp(TIMES[:250], beats_s, np.arange(13))
    modes = (BULGE, SHEAR, 1j * BULGE**3, np.cos(GRID.imag / 40), np.sin(GRID.imag / 25), SHEAR**2)
    beat = sum(3 / (1 + n) * pulse(1, 2 + n, phase + n / 9) * mode for n, mode in enumerate(modes))
    tracks = moving_points(GRID + beat + 5 * pulse(0.2, times=TIMES[:250]) * BULGE + rng.normal(0, 0.1, beat.shape))
    assert rates(tracks)[0] == approx(6 * np.ptp(phase), abs=5)


@pytest.mark.parametrize("seed", range(5))
def test_jolts_at_random_are_no_rhythm(seed):
    rng = np.random.default_rng(seed)
    tugs = np.cumsum((rng.random((250, 1)) < 0.03) * rng.normal(0, 3, (250, 1)), axis=0)
    tracks = moving_points(GRID + tugs * BULGE + rng.normal(0, 0.1, (250, len(GRID))))
    assert summary(tracks, None)["rhythms_per_min"] == []


def test_a_local_pull_shows_in_its_region_and_in_the_upper_percentile():
    pull = -12 * np.maximum(0, 1 - abs(GRID) / 60) * np.linspace(0, 1, 20)[:, None]
    measures = measure_tissue(moving_points(GRID + pull * (1 + 1j)))
    assert measures.quantities["stretch_percent"].value == approx(0, abs=0.01)
    assert measures.quantities["stretch_p95_percent"].value > 5
    assert measures.regions.set_index("region").stretch_percent.idxmax() == "top left"


def test_one_frame_of_a_slipped_point_sets_no_extreme():
    paths = GRID + np.zeros((9, 1))
    paths[4, 12] += 15
    assert measure_tissue(moving_points(paths)).tables()["strain.csv"].stretch_max.max() == approx(0, abs=1e-5)


def test_points_that_slipped_do_not_deform_the_rest():
    paths = GRID + np.linspace(0, 140, 30)[:, None] * (np.arange(len(GRID)) % 7 == 0)
    assert summary(moving_points(paths))["deformation_px"] < 0.1


def test_nothing_is_measured_on_noise():
    frames = np.random.default_rng(0).integers(0, 200, (30, 120, 160), np.uint8)
    found = summary(track_tissue(open_video(frames, fps=25)))
    assert found["displacement_px"] is found["stretch_percent"] is found["area_ratio_max"] is None
    assert "of the points were seen in" in found["not_measured"]["stretch_percent"]
    assert found["seen_percent"] < 10


def in_space(paths_mm):
    """Tracks of `(T, N, 3)` points, as a camera with a focal length of 500 px sees them."""
    tracks = moving_points(500 * (paths_mm[..., 0] + 1j * paths_mm[..., 1]) / paths_mm[..., 2])
    x, y, z = paths_mm[tracks.table.frame, tracks.table.track_id].T
    return replace(tracks, table=tracks.table.assign(x_mm=x, y_mm=y, z_mm=z))


DOME_MM = np.column_stack([GRID.real / 5, GRID.imag / 5, 80 - 10 * BULGE])


def test_in_space_coming_closer_and_turning_is_no_strain():
    turns = Rotation.from_rotvec(np.linspace(0, 1, 12)[:, None] * (0.2, -0.3, 0.1)).as_matrix()
    found = summary(in_space(DOME_MM @ turns - np.linspace(0, 24, 12)[:, None, None] * (0, 0, 1)))
    assert found["displacement_mm"] > 20
    assert (found["deformation_mm"], found["stretch_percent"], found["area_ratio_max"]) == approx((0, 0, 1), abs=1e-3)


def test_in_space_a_swelling_is_strain():
    found = summary(in_space(DOME_MM * np.linspace(1, 1.1, 12)[:, None, None]))
    assert (found["stretch_percent"], found["area_ratio_max"]) == approx((10, 1.21), abs=1e-3)


def test_an_outline_is_measured_while_it_is_seen():
    box = np.array([0, 40, 40 + 20j, 20j]) * np.array([[1], [1.5], [3]])
    columns = {"frame": np.arange(3).repeat(4), "x": box.real.ravel(), "y": box.imag.ravel()}
    outlines = pd.DataFrame(columns).assign(track_id=0, visible=np.arange(12) < 9)
    tracks = replace(moving_points(GRID + np.zeros((3, 1)), pixel_size_um=(2, 2)), outlines=outlines)
    table = measure_tissue(tracks).outlines
    assert table.area_um2.tolist() == approx([3200, 7200, np.nan], nan_ok=True)
    assert table.perimeter_strain.tolist() == approx([0, 0.5, np.nan], nan_ok=True)
    assert summary(tracks)["outlines"][0]["area_ratio_max"] == approx(2.25)


def test_the_side_bands_of_a_beat_that_breathing_sways_are_no_rhythms():
    swayed = 4 * (pulse(1.3) - 0.5) * (1 + 0.6 * pulse(1 / 3))
    found = summary(moving_points(GRID + swayed * SHEAR + 6 * pulse(1 / 3) * BULGE), None)
    assert len(found["peaks"]) == 4
    assert found["rhythms_per_min"] == approx([20, 78], abs=0.5)


@pytest.mark.parametrize("breathing", [0, 6])
def test_a_sharp_beat_that_is_swayed_deeply_is_one_rhythm_whether_or_not_the_breathing_shows(breathing):
    beat = pulse(1.35, 2) - pulse(1.35, 2).mean()
    found = summary(moving_points(GRID + 8 * beat * pulse(0.3) * SHEAR + breathing * pulse(0.3) * BULGE), None)
    assert len(found["peaks"]) > 3
    assert found["rhythms_per_min"] == approx([18, 81] if breathing else [81], abs=0.5)


def test_a_beat_whose_own_line_is_buried_is_known_by_its_harmonics():
    tracks = moving_points(GRID + pulse(2 * 1.9) * BULGE + 0.8 * pulse(3 * 1.9) * SHEAR)
    assert summary(tracks, None)["rhythms_per_min"] == approx([114], abs=0.5)
    unrelated = moving_points(GRID + pulse(2 * 1.9) * BULGE + 0.8 * pulse(3.1 * 1.9) * SHEAR)
    assert len(summary(unrelated, None)["rhythms_per_min"]) == 2


def test_a_long_clip_with_less_padding_and_a_sample_of_moments_gives_the_same_rates(monkeypatch):
    monkeypatch.setattr(rhythm, "MOST_SAMPLES", 100)
    monkeypatch.setattr(rhythm, "MOST_MOMENTS", 100)
    assert rates(organ(seed=1, heart_per_min=95, breathing_per_min=23, pan=0.1)) == approx((95, 23), abs=0.5)


def test_in_space_a_slope_of_unsure_depth_gives_no_strain():
    paths = DOME_MM + np.random.default_rng(0).normal(0, 3, (12, len(GRID), 1)) * (0, 0, 1)
    tracks = in_space(paths)
    found = summary(replace(tracks, table=tracks.table.assign(z_sd_mm=3.0)))
    assert "depth" in found["not_measured"]["stretch_percent"]
