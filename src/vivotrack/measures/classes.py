"""Class each cell of one vessel and measure its motion along it, relative to the tissue."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.region import Region
from vivotrack.core.runs import run_starts
from vivotrack.core.tracks import Tracks
from vivotrack.measures import stillness
from vivotrack.measures.assay import Site, summarise
from vivotrack.measures.axis import Axis
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.imported import joined
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Measures
from vivotrack.measures.rules import Rules
from vivotrack.measures.sightings import Sightings, ratio
from vivotrack.measures.unexplained import unexplained

LEAST_MOVE_DIAMETERS = 0.1
# The length of the cells' mean direction, from 0 for random to 1 for parallel, that shows a flow.
AGREEMENT_IN_VESSEL, AGREEMENT_IN_FIELD = 0.4, 0.7
LEGS = 4
MOST_UNLINKED = 0.3
SLOWEST_INTERVAL_S = 1.0  # with a slower camera, seeing no cell roll does not show that none did
DOWNSTREAM = 0.5  # the least cosine between a rolling cell's path and the flow


@dataclass(frozen=True, eq=False)
class SiteMeasures(Measures):
    """The leukocyte assay of one vessel, or of one view that has none.

    Attributes
    ----------
    paths
        Each cell's sightings, in the order of `table`, with broken tracks joined.
    members
        The ids of the tracks that each cell is made of, by the cell's own id, which is the first of them.
    field
        With just this view and this vessel.
    axis
        The line of flow.
    """

    definitions: CellDefinitions
    paths: Sightings
    members: dict[int, list[int]]
    field: FieldOfView | None
    axis: Axis
    site: Site
    rules: Rules

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"cells.csv": self.table}

    @property
    def velocities(self) -> Array:
        """The rolling velocities that the median and the cumulative histogram are made of, in rising order."""
        return np.sort(self.table[f"rolling_velocity_{self.recording.velocity_unit}"].dropna().to_numpy())

    @property
    def counting_line(self) -> float:
        """How far along the axis the flux is counted."""
        return _counting_line(self.axis, self.definitions)

    @property
    def leukocyte_count(self) -> int:
        """Of the cells that the blood does not just carry past."""
        return int((self.table["class"] != "flowing").sum())

    @property
    def frames(self) -> tuple[int, int] | None:
        """The first frame of its view, and the one after the last."""
        if self.field is None:
            return None
        return self.field.views[0][:2] if self.field.views else (0, self.field.frame_count)


def measure_site(
    tracks: Tracks, definitions: CellDefinitions, pixels: Array, every_row: Sightings, is_outside: bool
) -> SiteMeasures:
    """The assay of tracks that lie in one vessel, or in one view that has none.

    Parameters
    ----------
    pixels
        Each row's place on the tissue.
    every_row
        Of the whole video's tracks.
    is_outside
        Whether these are instead the cells that lie in none of their view's vessels.
    """
    recording = Recording.of(tracks)
    rules = Rules.of(definitions, recording, tracks)
    region = tracks.field and tracks.field.region
    pieces = Sightings.of(tracks, recording, pixels, not region or region.contains(pixels))
    cells, members = joined(pieces, rules, recording.interval, _begun_by_hand(tracks.table))

    jitter = stillness.jitter(cells)
    bins, bin_rows = stillness.averaged(cells, rules)
    arrested = stillness.arrest_starts(cells, bins, bin_rows, rules, recording.interval)
    if recording.no_rate:
        arrested[:] = np.nan
    moves = _moves(cells, bins, jitter, rules)
    axis, has_flow = _find_axis(tracks, recording, cells, moves & np.isnan(arrested), rules)
    site = Site.of(tracks, recording, definitions, rules.diameter, axis, has_flow, _outline(tracks))

    start, end = (axis.coordinates(cells.position[rows]) for rows in (cells.first, cells.last))
    advance = axis.advance(start, end)
    velocity = ratio(advance.real, cells.elapsed)
    is_carried = has_flow & moves & (advance.real > DOWNSTREAM * abs(advance))
    is_flowing = is_carried & (velocity > site.fastest_rolling)
    classes = np.select(
        [np.full(len(moves), is_outside), np.isfinite(arrested), ~moves, is_flowing, is_carried],
        ["outside", "adherent", "stationary", "flowing", "rolling"],
        "wandering",
    )
    is_rolling = classes == "rolling"
    is_long = _time_in_full_view(cells, tracks.field, recording, rules) >= 0.999 * rules.shortest_track
    is_timed = is_rolling & (is_long | (advance.real >= axis.length / 2))
    # A cell that rolls over the line and then arrests has still rolled over it.
    has_rolled = is_rolling | (is_carried & (classes == "adherent") & (advance.real > 2 * rules.diameter))
    pause_count, paused = stillness.pauses(cells, jitter, rules)
    line = _counting_line(axis, definitions)

    length, time, speed = recording.length_unit, recording.time_unit, recording.velocity_unit
    table = pd.DataFrame(
        {
            "track_id": cells.track_id[cells.first],
            "class": classes,
            "first_frame": cells.frame[cells.first],
            "last_frame": cells.frame[cells.last],
            "frames_seen": cells.counts,
            f"duration_{time}": cells.elapsed,
            f"distance_{length}": advance.real if has_flow else abs(advance),
            f"velocity_{speed}": velocity if has_flow else ratio(abs(advance), cells.elapsed),
            f"rolling_velocity_{speed}": np.where(is_timed, velocity, np.nan),
            "crossed_line": has_rolled & (start.real < line) & (end.real >= line),
            f"arrested_at_{time}": arrested,
            "pause_count": pd.Series(pause_count, dtype="Int64").where(is_timed),
            f"mean_pause_{time}": np.where(is_timed, ratio(paused, pause_count), np.nan),
            "time_paused_percent": np.where(is_timed, 100 * ratio(paused, cells.elapsed), np.nan),
            "joined_tracks": [" ".join(map(str, ids[1:])) for ids in members.values()],
        }
    )
    doubts = _too_slow(tracks, recording, is_rolling), unexplained(tracks.field, every_row, recording, rules.diameter)
    quantities, headlines = summarise(table, site, recording, definitions, *doubts)
    notes = (*tracks.notes, *recording.notes(), *rules.notes, *_notes(tracks, members))
    notes += _short_stretch(definitions, site, recording)
    return SiteMeasures(
        recording, definitions, quantities, headlines, table, notes, cells, members, tracks.field, axis, site, rules
    )


def _time_in_full_view(cells: Sightings, field: FieldOfView | None, recording: Recording, rules: Rules) -> Array:
    """From each cell's first sighting to its last, of those in which the frame's edge does not cut it."""
    if field is None:
        return cells.elapsed
    corners = (recording.pixels(cells.position + side * (1 + 1j) * rules.diameter / 2) for side in (-1, 1))
    time = np.where(np.logical_and(*map(field.contains, corners)), cells.time, np.nan)
    return np.nan_to_num(cells.highest(time) + cells.highest(-time))


def _counting_line(axis: Axis, definitions: CellDefinitions) -> float:
    return axis.length * definitions.counting_line_percent / 100


def _short_stretch(definitions: CellDefinitions, site: Site, recording: Recording) -> tuple[str, ...]:
    if not definitions.stretch_um:
        return ()
    why = recording.no_scale or site.no_vessel
    why = why or f"the vessel shows for only {site.length:.0f} µm" * (site.length < 0.99 * definitions.stretch_um)
    return (f"No stretch of {definitions.stretch_um:g} µm was set apart, because {why}.",) * bool(why)


def _too_slow(tracks: Tracks, recording: Recording, is_rolling: Array) -> str | None:
    """Why cells that roll cannot have been followed, if they cannot."""
    if tracks.provenance is None or (unlinked_share := tracks.provenance.unlinked_share) is None or recording.no_rate:
        return None
    if unlinked_share < MOST_UNLINKED and (is_rolling.any() or recording.interval <= SLOWEST_INTERVAL_S):
        return None
    return f"rolling cells cannot be followed from frame to frame at {1 / recording.interval:.3g} frames/s"


def _begun_by_hand(table: pd.DataFrame) -> Array:
    starts = table.iloc[run_starts(table.track_id.to_numpy())]
    return np.asarray(starts.track_id[starts.edited.eq(True)] if "edited" in table else [])


def _moves(cells: Sightings, bins: Sightings, jitter: float, rules: Rules) -> Array:
    """Which cells leave their place by a diameter, or advance clearly, at rolling speed, without getting that far."""
    strays = bins.highest(abs(bins.position - bins.per_row(bins.position[bins.first]))) > rules.diameter
    # A fitted line, unlike the two ends, is hardly moved by jitter or by breathing.
    time = cells.time - cells.per_row(cells.total(cells.time) / cells.counts)
    spread = cells.total(time * time)
    speed = abs(ratio(cells.total(time * cells.position), spread, 0))
    is_clear = speed * np.sqrt(spread) > stillness.CLEAR_OF_JITTER * jitter
    distance = speed * cells.elapsed
    advances = is_clear & (speed >= rules.slowest_rolling) & (distance > LEAST_MOVE_DIAMETERS * rules.diameter)
    return np.asarray(strays | advances | (distance > rules.diameter))


def _outline(tracks: Tracks) -> Region | None:
    """The part of the field in which cells were looked for, if that is known."""
    if (field := tracks.field) is None:
        return None
    if field.region is None:
        return Region.rectangle(0, 0, field.width, field.height)
    return Region.polygon(np.clip(field.region.corners, -0.5, (field.width - 0.5, field.height - 0.5)))


def _stations(cells: Sightings, moving: Array, rules: Rules) -> Array:
    """Each moving cell's path in several legs, so that a few cells that wander the same way by chance make no flow.

    A path shorter than a diameter is taken as straight, since its legs would be mostly jitter.
    """
    stations = cells.position[np.linspace(cells.first[moving], cells.last[moving], LEGS + 1).round().astype(int)]
    is_short = abs(stations - stations[0]).max(axis=0) < rules.diameter
    return np.where(is_short, np.linspace(stations[0], stations[-1], LEGS + 1), stations)


def _find_axis(
    tracks: Tracks, recording: Recording, cells: Sightings, moving: Array, rules: Rules
) -> tuple[Axis, bool]:
    """The axis, pointing downstream, and whether the moving cells agree that there is a downstream."""
    stations = _stations(cells, moving, rules)
    if tracks.field is not None and tracks.field.vessel is not None:
        axis = Axis.of_vessel(recording.positions(tracks.field.vessel.walls))
        steps = np.diff([axis.coordinates(station) for station in stations], axis=0)
        axis, agreement = axis.reversed() if steps.real.sum() < 0 else axis, AGREEMENT_IN_VESSEL
    else:
        steps, outline = np.diff(stations, axis=0), _outline(tracks)
        covered = cells.position if outline is None else recording.positions(np.array(outline.corners))
        axis, agreement = Axis.straight(np.exp(1j * np.angle(steps.sum())), covered), AGREEMENT_IN_FIELD
    return axis, bool(abs(steps.sum()) >= agreement * abs(steps).sum())


def _notes(tracks: Tracks, members: dict[int, list[int]]) -> list[str]:
    notes = []
    if mended := sum(len(ids) > 1 for ids in members.values()):
        notes.append(f"Broken tracks were joined for {mended} of {len(members)} cells; cells.csv lists them.")
    if members and "x_tissue" not in tracks.table:
        notes.append("The frames were not registered, so any drift of the tissue is part of the cells' motion.")
    if members and tracks.field is None:
        notes.append("With no video, the clip is taken to last from the tracks' first frame to their last.")
    return notes
