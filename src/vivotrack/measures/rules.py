"""The cell definitions, turned into the units of one recording."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from vivotrack.core.tracks import Tracks
from vivotrack.core.units import LEUKOCYTE_DIAMETER_UM
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.recording import Recording
from vivotrack.measures.sightings import Sightings

FALLBACK_DIAMETER_PX = 20.0  # sets thresholds in uncalibrated clips; no reported value is ever scaled by it
ROUNDED_CLOCK = 0.999  # the share of a rule's time that meets it, since frames' times are rounded
_SEEN_SHARE, _SEEN_AMONG_STRAYS = 0.5, 0.8  # of an arrest; cells that flash past may land on one spot by chance
_ROLLED_DIAMETERS_S = 3.0  # a usual pace, which turns the rules' seconds into multiples of the cells' own
_MOST_UNLINKED = 0.3
_USUAL = ("customary", "assumed")


@dataclass(frozen=True)
class Rules:
    """Thresholds in the recording's own units of length and time. See `CellDefinitions` for each."""

    second: float
    diameter: float
    adhesion: float
    seen_share: float
    slowest_rolling: float
    shortest_track: float
    shortest_pause: float
    shortest_arrest: float
    pause_velocity_ratio: float
    join_gap: float
    arrest_gap: float
    notes: tuple[str, ...]

    @classmethod
    def of(cls, definitions: CellDefinitions, recording: Recording, tracks: Tracks, cells: Sightings) -> Self:
        notes, provenance = [], tracks.provenance
        tracked_px = provenance and provenance.cell_diameter_px
        diameter = diameter_um = definitions.cell_diameter_um or LEUKOCYTE_DIAMETER_UM
        if recording.no_scale:
            known = definitions.cell_diameter_px or tracked_px or _tracked_diameter_px(tracks)
            diameter = known or FALLBACK_DIAMETER_PX
            if not known:
                notes.append(f"The rules take a cell to be {diameter:g} px across (the setting cell_diameter_px).")
        elif (
            provenance and tracked_px and not definitions.cell_diameter_um and provenance.diameter_source not in _USUAL
        ):
            diameter = diameter_um = tracked_px * recording.pixel_side
        second = _frames_by_pace(cells, diameter, recording) if recording.no_rate else 1.0
        join_gap_s = 0.0 if provenance else definitions.join_gap_s  # our own trackers have linked theirs already
        return cls(
            second=second,
            diameter=diameter,
            adhesion=definitions.adhesion_s * second,
            seen_share=_SEEN_SHARE if is_linkable(tracks) else _SEEN_AMONG_STRAYS,
            slowest_rolling=definitions.slowest_rolling_um_s * diameter / diameter_um / second,
            shortest_track=min(definitions.shortest_track_s * second, recording.duration / 2),
            shortest_pause=max(definitions.shortest_pause_s * second, 2 * recording.interval),
            shortest_arrest=definitions.shortest_arrest_s * second,
            pause_velocity_ratio=definitions.pause_velocity_ratio,
            join_gap=join_gap_s * second,
            arrest_gap=definitions.arrest_gap_s * second if join_gap_s else 0.0,
            notes=tuple(notes),
        )


def is_linkable(tracks: Tracks) -> bool:
    """Whether most of what moved could be followed from frame to frame, as far as is known."""
    return tracks.provenance is None or (tracks.provenance.unlinked_share or 0) < _MOST_UNLINKED


def _frames_by_pace(cells: Sightings, diameter: float, recording: Recording) -> float:
    """What takes the place of a second with no frame rate, so that a cell's class is the same at any true rate."""
    diameters = abs(cells.change(cells.position)) / diameter
    if not (gets_away := diameters > 1).any():
        return _ROLLED_DIAMETERS_S * recording.duration
    return _ROLLED_DIAMETERS_S * float(np.median(cells.elapsed[gets_away] / diameters[gets_away]))


def _tracked_diameter_px(tracks: Tracks) -> float | None:
    if "radius_px" in tracks.table and (tracks.table.radius_px > 0).any():
        return float(2 * tracks.table.radius_px.median())
    if tracks.outlines is not None and len(tracks.outlines):
        return float(
            2 * np.sqrt(tracks.outlines.groupby(["track_id", "frame"])[["x", "y"]].var(ddof=0).sum(axis=1)).median()
        )
    return None
