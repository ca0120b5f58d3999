"""Displacement, strain, heart rate and breathing rate, from points on tissue."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.tracks import Tracks
from vivotrack.measures.camera import CommonMotion
from vivotrack.measures.definitions import BANDS_HZ, TissueDefinitions
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Measures, Quantity, clip_length, quantity
from vivotrack.measures.rhythm import Peak, Spectrum, patterns
from vivotrack.measures.sightings import Sightings
from vivotrack.measures.strain import Strain

MOST_FRAMES = 1_000_000
STRETCHES = 8
RHYTHM_POINTS = 60
LARGEST_PATTERNS, QUICKEST_PATTERNS = 5, 2
FEWEST_RHYTHM_FRAMES = 16
LEAST_RHYTHM_PX = 0.1  # peak to peak; video compression alone moves tracks by less, and does so periodically


@dataclass(frozen=True, eq=False)
class TissueMeasures(Measures):
    """The tissue's motion.

    Attributes
    ----------
    motion
        One row per frame, with the medians over points and triangles.
    strain, spectrum
        None where there were too few points or frames.
    peaks
        Every clear peak of the spectrum, in cycles per unit of the recording's time.
    """

    definitions: TissueDefinitions
    motion: pd.DataFrame
    strain: Strain | None
    spectrum: Spectrum | None
    peaks: list[Peak]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"points.csv": self.table, "motion.csv": self.motion}
        if (strain := self.strain) is not None:
            tables["strain.csv"] = pd.DataFrame(strain.corner_ids, columns=["track_a", "track_b", "track_c"]).assign(
                area_ratio_min=np.nanmin(strain.area_ratio, axis=1),
                area_ratio_max=np.nanmax(strain.area_ratio, axis=1),
                major_strain_max=np.nanmax(strain.major, axis=1),
                minor_strain_min=np.nanmin(strain.minor, axis=1),
            )
        return tables

    def summary(self) -> dict[str, Any]:
        rate, length = "per_frame" if self.recording.no_rate else "hz", self.recording.length_unit
        names = f"frequency_{rate}", f"amplitude_{length}", "deforms", f"harmonic_of_{rate}"
        peaks = [dict(zip(names, asdict(peak).values(), strict=True)) for peak in self.peaks]
        return super().summary() | {"species": self.definitions.species, "peaks": peaks}


def measure_tissue(tracks: Tracks, definitions: TissueDefinitions | None = None) -> TissueMeasures:
    """Work out how far the tissue moves, how it is strained, and at what rates it beats and breathes.

    Parameters
    ----------
    tracks
        From `track_tissue` or `read_tracks`.
    definitions
        The species, if it is not human.
    """
    definitions = definitions or TissueDefinitions()
    if (last_frame := tracks.table.frame.max()) > MOST_FRAMES:
        raise InputError(f"frame {last_frame:,} is past the limit of {MOST_FRAMES:,}: measure the tracks in parts")
    recording = Recording.of(tracks)
    points = Sightings.of(tracks, recording, tracks.table[["x", "y"]].to_numpy())
    common, strain = CommonMotion.of(points), Strain.of(points)
    distance = abs(_displacement(points))
    deformation = np.full(len(distance), np.nan) if common is None else abs(common.deformation)

    length = recording.length_unit
    start = recording.pixels(points.position[points.first])
    table = pd.DataFrame(
        {
            "track_id": points.track_id[points.first],
            "first_frame": points.frame[points.first],
            "last_frame": points.frame[points.last],
            "frames_seen": points.counts,
            "first_x": start[:, 0],
            "first_y": start[:, 1],
            f"displacement_last_{length}": distance[points.last],
            f"displacement_max_{length}": points.highest(distance),
            f"deformation_max_{length}": points.highest(deformation),
        }
    )
    motion = _motion(points, recording, distance, deformation, strain)
    spectrum = _spectrum(points, common, recording.interval)
    least = LEAST_RHYTHM_PX * min(recording.pixel)
    peaks = [] if spectrum is None else spectrum.peaks(definitions.fewest_cycles, least)

    quantities = {
        **_rate("heart", peaks, recording, definitions),
        **_rate("breathing", peaks, recording, definitions),
        **_extents(table, motion, recording),
        "point_count": quantity("Points", len(table)),
        **clip_length(recording),
    }
    headlines = "heart_rate_per_min", "breathing_rate_per_min", f"displacement_{length}", f"deformation_{length}"
    notes = (*tracks.notes, *recording.notes(), f"Rates are for a {definitions.species} (the setting species).")
    return TissueMeasures(
        recording,
        definitions,
        quantities,
        (*headlines, "strain_major_percent"),
        table,
        notes,
        motion,
        strain,
        spectrum,
        peaks,
    )


def _displacement(points: Sightings) -> Array:
    """From where each point began. Single precision is ample, and a long clip has millions of rows."""
    starts = points.per_row(points.position[points.first].astype(np.complex64))
    return np.subtract(points.position, starts, out=starts, dtype=np.complex64)


def _motion(
    points: Sightings, recording: Recording, distance: Array, deformation: Array, strain: Strain | None
) -> pd.DataFrame:
    columns = {
        "time_s": np.broadcast_to(np.nan, len(distance)) if recording.no_rate else points.time,
        f"displacement_{recording.length_unit}": distance,
        f"deformation_{recording.length_unit}": deformation,
    }
    motion = pd.concat(_by_frame(points.frame, columns))
    for name, field in (("area_ratio", "area_ratio"), ("major_strain", "major"), ("minor_strain", "minor")):
        motion[name] = (
            np.nan if strain is None else pd.DataFrame(getattr(strain, field), columns=strain.frames).median()
        )
    return motion.reset_index()


def _by_frame(frames: Array, columns: dict[str, Array]) -> Iterator[pd.DataFrame]:
    """Each frame's medians and number of points, a stretch at a time, since grouping takes several copies."""
    for first, stop in pairwise(np.linspace(0, frames.max(initial=0) + 1, STRETCHES + 1)):
        rows = np.flatnonzero((frames >= first) & (frames < stop))
        stretch = pd.DataFrame({name: values[rows] for name, values in columns.items()})
        groups = stretch.groupby(pd.Index(frames[rows], name="frame"))
        yield groups.median().assign(points_seen=groups.size())


def _spectrum(points: Sightings, common: CommonMotion | None, interval: float) -> Spectrum | None:
    """The spectrum of the main patterns of motion, each scaled to the movement of a typical point."""
    if points.counts.max(initial=0) < FEWEST_RHYTHM_FRAMES:
        return None
    # Frames need not be evenly spaced and points may be hidden, so everything is read off at even times.
    times = np.arange(points.time.min(), points.time.max() + interval / 2, interval)

    def evenly(at: Array, values: Array) -> Array:
        known = np.isfinite(values)
        return np.interp(times, at[known], values[known]) if known.any() else np.zeros(len(times), complex)

    own = _displacement(points) if common is None else common.deformation
    shuffled = np.random.default_rng(0).permutation(len(points.counts))  # or a grid would give just its top rows
    best_seen = shuffled[np.argsort(-points.counts[shuffled], kind="stable")[:RHYTHM_POINTS]]
    best_seen = best_seen[points.counts[best_seen] >= points.counts.max() / 2]
    rows = [slice(points.first[point], points.last[point] + 1) for point in best_seen]
    signals = [
        patterns(np.array([evenly(points.time[row], own[row]) for row in rows]), LARGEST_PATTERNS, QUICKEST_PATTERNS)
    ]
    if common is not None:
        frame_times = np.zeros(len(common.shift))
        frame_times[points.frame] = points.time
        swing = evenly(frame_times, common.radius * common.turn_and_zoom)
        signals += [patterns(evenly(frame_times, common.shift)[None], 2), np.array([swing.real, swing.imag])]
    return Spectrum.of(np.concatenate(signals), interval, len(signals[0]))


def _rate(name: str, peaks: list[Peak], recording: Recording, definitions: TissueDefinitions) -> dict[str, Quantity]:
    low, high = BANDS_HZ[definitions.species][name]
    in_band = [peak for peak in peaks if low <= round(peak.frequency, 2) <= high and peak.harmonic_of is None]
    best = max(in_band, key=lambda peak: (peak.deforms, peak.amplitude), default=Peak(np.nan, np.nan, False))
    reason = None
    if recording.no_rate:
        reason = recording.no_rate
    elif 1.01 / recording.interval < 2 * high:
        reason = f"rates up to {high:g} Hz need {2 * high:g} frames per second or more"
    elif not in_band:
        reason = f"no clear rhythm between {low:g} and {high:g} Hz"
        if recording.duration * low < definitions.fewest_cycles:
            reason += f" that repeats {definitions.fewest_cycles:g} times in {recording.duration:.3g} s"
    return {
        f"{name}_rate_per_min": quantity(f"{name.title()} rate", 60 * best.frequency, "/min", reason),
        f"{name}_amplitude_{recording.length_unit}": quantity(
            f"{name.title()} amplitude, peak to peak", best.amplitude, recording.length_symbol, reason
        ),
    }


def _extents(table: pd.DataFrame, motion: pd.DataFrame, recording: Recording) -> dict[str, Quantity]:
    length, symbol = recording.length_unit, recording.length_symbol
    # A point that was soon lost has missed the peak, so each counts by the frames in which it was seen.
    displacement, deformation = (
        pd.Series(np.repeat(table[f"{name}_max_{length}"].to_numpy(), table.frames_seen), copy=False).median()
        for name in ("displacement", "deformation")
    )
    no_points = None if (table.frames_seen > 1).any() else "no point was seen in more than one frame"
    too_few = "needs three or more points in the first frame" if np.isnan(deformation) else None
    no_mesh = None if motion.area_ratio.notna().any() else "too few triangles of points stay in view"
    return {
        f"displacement_{length}": quantity("Peak displacement", displacement, symbol, no_points),
        f"deformation_{length}": quantity("Peak deformation", deformation, symbol, too_few, no_points),
        "strain_major_percent": quantity("Peak stretch", 100 * motion.major_strain.max(), "%", no_mesh),
        "strain_minor_percent": quantity("Peak shortening", 100 * motion.minor_strain.min(), "%", no_mesh),
        "area_ratio_min": quantity("Area ratio, least", motion.area_ratio.min(), "", no_mesh),
        "area_ratio_max": quantity("Area ratio, greatest", motion.area_ratio.max(), "", no_mesh),
    }
