"""Class each cell of one vessel and measure its motion along it, relative to the tissue."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.runs import run_starts
from vivotrack.core.tracks import LABEL, Tracks
from vivotrack.measures import motion, reasons, stillness
from vivotrack.measures.assay import Site, summarise
from vivotrack.measures.axis import Axis
from vivotrack.measures.cascade import cascade_columns, cascade_quantities
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.episodes import Episodes
from vivotrack.measures.imported import joined
from vivotrack.measures.populations import POPULATIONS, Labels
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Measures, Quantity
from vivotrack.measures.rolling import rolling_columns
from vivotrack.measures.rules import Rules
from vivotrack.measures.sightings import Sightings, ratio
from vivotrack.measures.sites import SiteRows, wall_slack_px
from vivotrack.measures.states import CARRIED, State, states_of
from vivotrack.measures.stillness import Binned
from vivotrack.measures.unexplained import unexplained

_BLOOD_FLOW_HEADLINES = ("wall_shear_rate_per_s", "rolling_flux_fraction_percent")
_CASCADE_HEADLINES = (
    "adherent_count",
    "adherent_at_end",
    "crawling_count",
    "crawling_speed_",
    "transmigrating_count",
    "emigrated_count",
)
_ROLLING_BY_PATH = "Cells were taken to roll because they go straight one way. If they may have crawled, give --fps."


@dataclass(frozen=True, eq=False)
class SiteMeasures(Measures):
    """The leukocyte assay of one vessel, or of one view that has none.

    Attributes
    ----------
    episodes, episode_table
        What each cell did when. Their cells are in the order of `table`, with broken tracks joined.
    members
        The ids of the tracks that each cell is made of, by the cell's own id, which is the first of them.
    field
        With just this vessel, and the views that show it.
    axis
        The line of flow.
    observed
        The start and stop of each stretch of time that was observed.
    """

    definitions: CellDefinitions
    episodes: Episodes
    episode_table: pd.DataFrame
    members: dict[int, list[int]]
    field: FieldOfView | None
    axis: Axis
    site: Site
    rules: Rules
    observed: Array

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"cells.csv": self.table}

    @property
    def paths(self) -> Sightings:
        return self.episodes.cells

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
        """Of the cells that were in the lumen, and that the blood did not just carry past."""
        return int((~self.table["class"].isin(["flowing", "outside"])).sum())

    @property
    def frames(self) -> tuple[int, int] | None:
        """The first frame that shows it, and the one after the last."""
        if self.field is None:
            return None
        return (
            (self.field.views[0].start, self.field.views[-1].stop) if self.field.views else (0, self.field.frame_count)
        )


def measure_site(
    tracks: Tracks,
    definitions: CellDefinitions,
    pixels: Array,
    every_row: Sightings,
    own: SiteRows,
    labels: Labels | None,
) -> SiteMeasures:
    """The assay of tracks that lie in and round one vessel, or in one view that has none.

    Parameters
    ----------
    pixels
        Each row's place on the tissue.
    every_row
        Of the whole video's tracks.
    """
    field, recording = tracks.field, Recording.of(tracks, definitions.duration_s)
    region = field and field.region
    pieces = Sightings.of(tracks, recording, pixels, not region or region.contains(pixels))
    rules = Rules.of(definitions, recording, tracks, pieces)
    cells, members = joined(pieces, rules, recording.interval, _begun_by_hand(tracks.table))
    wall_distance, slack = _from_the_wall(cells, field, recording, own.is_left_over)
    states = states_of(cells, wall_distance, slack, rules)
    episodes, jitter = Episodes.of(cells, wall_distance, states), stillness.jitter(cells)
    binned = Binned.of(cells, rules)
    arrested_at = _arrest_starts(binned, states < State.CROSSING, rules, recording)

    # A cell that never adheres shows the flow by its whole path, and one that does by its moves between arrests.
    cell_moves = motion.moves(binned, jitter, rules)
    moves = cell_moves if episodes.rows is cells else motion.moves(Binned.of(episodes.rows, rules), jitter, rules)
    is_free = np.isnan(arrested_at) & (episodes.per_cell(episodes.state < State.CROSSING) > 0)
    between_arrests = moves & (episodes.state == State.WANDERING) & ~is_free[episodes.cell]
    movers = (cells, cell_moves & is_free), (episodes.rows, between_arrests)
    stations = np.hstack([motion.stations_of(rows, which, rules) for rows, which in movers])
    durations = np.concatenate([rows.elapsed[which] for rows, which in movers])
    axis, has_flow = motion.find_axis(field, recording, cells.position, stations, durations)
    no_flow = None if has_flow else reasons.NO_FLOW_OR_RATE if recording.no_rate else reasons.NO_FLOW
    if has_flow and not (field and field.vessel) and motion.has_other_flow(stations, durations, axis, rules):
        has_flow, no_flow = False, reasons.TWO_FLOWS
    if has_flow and recording.no_rate:
        strides = np.concatenate([motion.strides_of(rows, which, axis, rules) for rows, which in movers])
        if motion.are_swerving(strides):
            has_flow, no_flow = False, reasons.MAY_CRAWL
    site = Site.of(tracks, recording, definitions, rules.diameter, axis, no_flow)
    episodes = episodes.in_flow(moves, axis if has_flow else None, site.fastest_rolling)

    arrests = np.flatnonzero(cells.time >= cells.per_row(arrested_at))
    arrests = arrests[run_starts(cells.track_id[arrests])]
    spots = recording.pixels(cells.position[arrests]), cells.frame[arrests]
    site = replace(site, no_adhesion=reasons.uncovered_by_wall(tracks, *spots))
    if site.no_lumen or site.no_adhesion:
        arrested_at = np.full_like(arrested_at, np.nan)

    observed = recording.observed(tracks)
    last_time = observed[:, 1].max(initial=0) - recording.interval
    table = pd.DataFrame(
        {"track_id": cells.track_id[cells.first], "class": _classes(episodes, np.isfinite(arrested_at), cell_moves)}
        | _whole_paths(cells, axis, bool(np.isin(episodes.state, CARRIED).any()), recording)
        | rolling_columns(episodes, axis, jitter, field, recording, rules, _counting_line(axis, definitions))
        | {f"arrested_at_{recording.time_unit}": arrested_at}
        | cascade_columns(episodes, np.isfinite(arrested_at), axis, recording, definitions, last_time)
        | {"joined_tracks": [" ".join(map(str, ids[1:])) for ids in members.values()]}
    )
    no_length = None if field or definitions.duration_s else reasons.no_clip_length(table)
    doubts = (
        reasons.hides_rolling(tracks, recording, table),
        no_length,
        unexplained(field, every_row, recording, rules.diameter),
    )

    def summed_up(some: pd.DataFrame) -> tuple[dict[str, Quantity], tuple[str, ...]]:
        earlier, headlines = summarise(some, site, recording, definitions, *doubts)
        return earlier | cascade_quantities(some, earlier, site, recording, definitions, own.tissue_um2), headlines

    quantities, headlines = summed_up(table)
    if labels is not None:
        table[LABEL], table["population"] = table.track_id.map(labels.intensities), labels.population_of(table.track_id)
        quantities |= labels.quantities({name: summed_up(table[table.population == name])[0] for name in POPULATIONS})
    notes = (*tracks.notes, *recording.notes(), *rules.notes, *_notes(tracks, members))
    notes += _as_chamber(tracks, site, own) + _short_stretch(definitions, site, recording)
    notes += (_ROLLING_BY_PATH,) * bool(recording.no_rate and quantities["rolling_count"].value)
    found = episodes, episodes.table(recording, axis), members, field, axis, site, rules, observed
    return SiteMeasures(recording, definitions, quantities, _headlines(quantities, headlines), table, notes, *found)


def _from_the_wall(
    cells: Sightings, field: FieldOfView | None, recording: Recording, is_left_over: bool
) -> tuple[Array, float]:
    """Each row's distance outside the wall, and that within which it lies on it."""
    if field is None or field.vessel is None:
        return np.full(len(cells.time), np.inf if is_left_over else -np.inf), 0.0
    pixel = recording.pixel_side
    return -pixel * field.vessel.depth_px(recording.pixels(cells.position), cells.frame), pixel * wall_slack_px(
        field.vessel
    )


def _arrest_starts(binned: Binned, is_inside: Array, rules: Rules, recording: Recording) -> Array:
    """When each cell first meets the adhesion rule inside the lumen, or NaN."""
    cells, starts = binned.cells, np.full(len(binned.cells.first), np.nan)
    if not recording.no_rate:
        inside = binned if is_inside.all() else Binned.of(cells.take(is_inside), rules)
        starts[cells.total(is_inside.astype(int)) > 0] = stillness.arrest_starts(inside, rules, recording.interval)
    return starts


def _classes(episodes: Episodes, is_adherent: Array, moves: Array) -> Array:
    """The first that fits."""
    tests = {
        "adherent": is_adherent,
        "rolling": episodes.any_is(State.ROLLING),
        "flowing": episodes.any_is(State.FLOWING),
        "outside": episodes.any_is(State.OUTSIDE),
        "stationary": ~moves,
    }
    return np.select(list(tests.values()), list(tests), "wandering")


def _whole_paths(cells: Sightings, axis: Axis, knows_downstream: bool, recording: Recording) -> dict[str, Array]:
    advance = axis.advance(cells.position[cells.first], cells.position[cells.last])
    distance = advance.real if knows_downstream else abs(advance)
    return {
        "first_frame": cells.frame[cells.first],
        "last_frame": cells.frame[cells.last],
        "frames_seen": cells.counts,
        f"duration_{recording.time_unit}": cells.elapsed,
        f"distance_{recording.length_unit}": distance,
        f"velocity_{recording.velocity_unit}": ratio(distance, cells.elapsed),
    }


def _headlines(quantities: dict[str, Quantity], of_rolling: tuple[str, ...]) -> tuple[str, ...]:
    """A time-lapse shows the later steps of the cascade, and not the first."""
    if quantities["rolling_count"].value is not None or quantities["crawling_count"].value is None:
        return (*of_rolling, *(key for key in _BLOOD_FLOW_HEADLINES if quantities[key].value is not None))
    later = (key for start in _CASCADE_HEADLINES for key in quantities if key.startswith(start))
    return (
        *(key for key in later if quantities[key].value is not None),
        *(key for key in of_rolling if key.startswith("vessel_")),
    )


def _counting_line(axis: Axis, definitions: CellDefinitions) -> float:
    return axis.length * definitions.counting_line_percent / 100


def _as_chamber(tracks: Tracks, site: Site, own: SiteRows) -> tuple[str, ...]:
    was_searched = tracks.provenance is not None and not tracks.provenance.is_clicked and not own.is_left_over
    is_chamber = was_searched and bool(site.no_vessel) and not site.no_lumen
    return (
        "No vessel was found, so every cell counts, as on the floor of a flow chamber or a dish, or in a vessel that "
        "fills the field. If some lie in tissue, give --vessel-outlines.",
    ) * is_chamber


def _short_stretch(definitions: CellDefinitions, site: Site, recording: Recording) -> tuple[str, ...]:
    if not definitions.stretch_um:
        return ()
    why = recording.no_scale or site.no_vessel
    why = why or f"the vessel shows for only {site.length:.0f} µm" * (site.length < 0.99 * definitions.stretch_um)
    return (f"No stretch of {definitions.stretch_um:g} µm was set apart, because {why}.",) * bool(why)


def _begun_by_hand(table: pd.DataFrame) -> Array:
    starts = table.iloc[run_starts(table.track_id.to_numpy())]
    return np.asarray(starts.track_id[starts.edited.eq(True)] if "edited" in table else [])


def _notes(tracks: Tracks, members: dict[int, list[int]]) -> list[str]:
    notes = []
    if mended := sum(len(ids) > 1 for ids in members.values()):
        notes.append(f"Broken tracks were joined for {mended} of {len(members)} cells; cells.csv lists them.")
    if members and "x_tissue" not in tracks.table:
        notes.append("The frames were not registered, so any drift of the tissue is part of the cells' motion.")
    return notes
