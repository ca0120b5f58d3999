"""Displacement, strain and rhythms, from points on tissue."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.errors import InputError
from vivotrack.core.tracks import Tracks
from vivotrack.measures.camera import CommonMotion
from vivotrack.measures.definitions import TissueDefinitions
from vivotrack.measures.outlines import outline_summaries, outlines_over_time
from vivotrack.measures.points import LEAST_SEEN_SHARE, Points
from vivotrack.measures.rates import NO_SPECIES, least_amplitude, rates, spectrum_of
from vivotrack.measures.result import Measures, Quantity, clip_length, format_number, quantity
from vivotrack.measures.rhythm import Peak, Spectrum
from vivotrack.measures.strain import UPPER_PERCENTILE, Strain

MOST_FRAMES = 1_000_000
LEAST_FOLLOWED_SHARE = 0.5  # of the frames

_NO_TRIANGLES = "too few triangles of points stay in view", "too few triangles stay in view with a sure enough depth"
_UPPER = f"stretch_p{UPPER_PERCENTILE}"
_STRAIN_COLUMNS = ["area_ratio", "major_strain", "minor_strain", "stretch", "shortening", _UPPER]


@dataclass(frozen=True, eq=False)
class TissueMeasures(Measures):
    """The tissue's motion.

    Attributes
    ----------
    motion
        One row per frame, with the medians over points and triangles.
    strain, regions, spectrum
        None where too few points or frames were seen.
    peaks
        Every clear peak of the spectrum, in cycles per unit of the recording's time.
    outlines
        One row per outline and frame, if any were followed.
    """

    definitions: TissueDefinitions
    motion: pd.DataFrame
    strain: Strain | None
    regions: pd.DataFrame | None
    spectrum: Spectrum | None
    peaks: list[Peak]
    outlines: pd.DataFrame | None
    cut_frames: list[int]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "points.csv": self.table,
            "motion.csv": self.motion,
            "strain.csv": self.strain and self.strain.by_triangle(),
            "regions.csv": self.regions,
            "outline-measures.csv": self.outlines,
        }
        return {name: table for name, table in tables.items() if table is not None}

    def summary(self) -> dict[str, Any]:
        rate, length = "per_frame" if self.recording.no_rate else "hz", self.recording.length_unit
        names = f"frequency_{rate}", f"amplitude_{length}", "deforms", f"harmonic_of_{rate}"
        summary = super().summary()
        if self.definitions.species is None:
            summary["not_measured"]["species"] = NO_SPECIES
        if self.recording.no_rate:
            summary["not_measured"]["rhythms_per_min"] = self.recording.no_rate
        return summary | {
            "species": self.definitions.species,
            "rhythms_per_min": None if self.recording.no_rate else _rhythms_per_min(self.peaks),
            "peaks": [dict(zip(names, asdict(peak).values(), strict=True)) for peak in self.peaks],
            "cut_frames": self.cut_frames,
            "outlines": [] if self.outlines is None else outline_summaries(self.outlines, length),
        }


def measure_tissue(tracks: Tracks, definitions: TissueDefinitions | None = None) -> TissueMeasures:
    """Work out how far the tissue moves, how it is strained, and at what rates it beats and breathes.

    Parameters
    ----------
    tracks
        From `track_tissue`, `track_stereo` or `read_tracks`. Only the rows that were visible count.
    definitions
        The species, without which no rhythm is named.
    """
    definitions = definitions or TissueDefinitions()
    if (last_frame := tracks.table.frame.max()) > MOST_FRAMES:
        raise InputError(f"frame {last_frame:,} is past the limit of {MOST_FRAMES:,}: measure the tracks in parts")
    points = Points.of(tracks)
    recording, length = points.recording, points.recording.length_unit
    cut_frames = [view.start for view in tracks.field.views[1:]] if tracks.field else []
    unseen = _unseen(points, cut_frames)
    if unseen:
        points = replace(points, seen=np.zeros_like(points.seen))
    common = CommonMotion(points)
    table, motion = _displacements(points, common, tracks)
    strain, spectrum = Strain.of(points, tracks), spectrum_of(points, common)
    strains = pd.DataFrame(columns=_STRAIN_COLUMNS, dtype=float) if strain is None else strain.over_time()
    motion, regions = motion.join(strains, on="frame"), strain and strain.by_region()
    peaks = [] if spectrum is None else spectrum.peaks(definitions.fewest_cycles, least_amplitude(points, tracks))

    quantities = {
        **rates(peaks, recording, definitions, unseen),
        **_extents(table, motion, points, unseen),
        "point_count": quantity("Points", len(points.ids)),
        "seen_percent": quantity(
            "Points seen", 100 * points.seen_counts.sum() / max(len(points.seen), 1), "% of the time"
        ),
        **clip_length(recording),
    }
    named = ("heart_rate_per_min", "breathing_rate_per_min") if definitions.species else ("rhythm_per_min",)
    extents = f"displacement_{length}", f"deformation_{length}", "stretch_percent", f"{_UPPER}_percent"
    notes = [*tracks.notes, *recording.notes()]
    if not definitions.species and not recording.no_rate and (rhythms := _rhythms_per_min(peaks)):
        listed = ", ".join(map(format_number, rhythms))
        notes.append(f"Rhythms, per minute: {listed}. To name them heart or breathing, give --species.")
    outlines = None if tracks.outlines is None or tracks.outlines.empty else outlines_over_time(tracks.outlines, points)
    headlines = *named, *extents, "seen_percent"
    details = motion, strain, regions, spectrum, peaks, outlines, cut_frames
    return TissueMeasures(recording, definitions, quantities, headlines, table, tuple(notes), *details)


def _rhythms_per_min(peaks: list[Peak]) -> list[float]:
    return [60 * peak.frequency for peak in peaks if peak.harmonic_of is None]


def _unseen(points: Points, cut_frames: list[int]) -> str | None:
    """Why nothing can be measured, if that is so."""
    if points.followed_share < LEAST_FOLLOWED_SHARE and len(points.ids):
        cause = f"the video cuts to another scene at frame {cut_frames[0]}, and " if cut_frames else ""
        share = f"{1 - points.followed_share:.0%}"
        return f"{cause}under {LEAST_SEEN_SHARE:.0%} of the points were seen in {share} of the frames"
    return None if (points.spans[2] > 1).any() else "no point was seen in more than one frame"


def _displacements(points: Points, common: CommonMotion, tracks: Tracks) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of points and that of frames. The common motion is fitted on the way."""
    first_rows, last_rows, counts = points.spans
    length, starts = points.recording.length_unit, points.positions(first_rows)
    names = f"displacement_{length}", f"deformation_{length}"
    greatest, medians = np.full((2, len(starts)), np.nan), np.full((2, len(points.times)), np.nan)
    for rows, owners in map(points.seen_among, tracks.stretches()):
        common.fit(rows, owners)
        moves = points.positions(rows) - starts[owners], common.deformation(rows, owners)
        for most, median, move in zip(greatest, medians, moves, strict=True):
            distances = np.sqrt(np.vecdot(move, move))
            np.fmax.at(most, owners, distances)
            by_frame = pd.Series(distances).groupby(points.frame[rows]).median()
            median[by_frame.index] = by_frame
    table = pd.DataFrame(
        {
            "track_id": points.ids,
            "first_frame": points.frame[first_rows].astype(int),
            "last_frame": points.frame[last_rows].astype(int),
            "frames_seen": counts,
            **{f"first_{axis}": tracks.table[axis].to_numpy()[first_rows].astype(float) for axis in "xy"},
            f"displacement_last_{length}": np.linalg.norm(points.positions(last_rows) - starts, axis=1),
            f"displacement_max_{length}": greatest[0],
            f"deformation_max_{length}": greatest[1],
        }
    )
    motion = pd.DataFrame(
        {
            "frame": np.arange(len(points.times)),
            "time_s": np.nan if points.recording.no_rate else points.times,
            **dict(zip(names, medians, strict=True)),
            "points_seen": points.seen_counts,
        }
    )
    return table[counts > 0].reset_index(drop=True), motion[points.row_counts > 0].reset_index(drop=True)


def _extents(table: pd.DataFrame, motion: pd.DataFrame, points: Points, unseen: str | None) -> dict[str, Quantity]:
    length, symbol = points.recording.length_unit, points.recording.length_symbol

    def typical(name: str) -> float:
        """A point that was soon lost has missed the peak, so each counts by the frames in which it was seen."""
        known = table.dropna(subset=name)
        return (
            float(np.quantile(known[name], 0.5, weights=known.frames_seen, method="inverted_cdf"))
            if len(known)
            else np.nan
        )

    displacement, deformation = typical(f"displacement_max_{length}"), typical(f"deformation_max_{length}")
    too_few = "needs three or more points in the first frame" if np.isnan(deformation) else None
    no_mesh = unseen or (None if motion.area_ratio.notna().any() else _NO_TRIANGLES[points.in_space])
    percents = {
        "stretch": ("Peak stretch", motion.stretch.max()),
        _UPPER: (f"Peak stretch, {UPPER_PERCENTILE}th percentile", motion[_UPPER].max()),
        "shortening": ("Peak shortening", motion.shortening.max()),
        "strain_major": ("Green strain, greatest", motion.major_strain.max()),
        "strain_minor": ("Green strain, least", motion.minor_strain.min()),
    }
    return {
        f"displacement_{length}": quantity("Peak displacement", displacement, symbol, unseen),
        f"deformation_{length}": quantity("Peak deformation", deformation, symbol, unseen, too_few),
        **{f"{key}_percent": quantity(label, 100 * share, "%", no_mesh) for key, (label, share) in percents.items()},
        "area_ratio_min": quantity("Area ratio, least", motion.area_ratio.min(), "", no_mesh),
        "area_ratio_max": quantity("Area ratio, greatest", motion.area_ratio.max(), "", no_mesh),
    }
