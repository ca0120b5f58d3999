"""After the arrest: crawling, crossing the wall, and the cells that have emigrated."""

import math

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.measures import reasons
from vivotrack.measures.assay import Site
from vivotrack.measures.axis import Axis
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.episodes import Episodes
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Quantity, quantity
from vivotrack.measures.rules import ROUNDED_CLOCK
from vivotrack.measures.sightings import ratio
from vivotrack.measures.states import HELD, State

_LAST_SEEN_S, _LAST_SEEN_INTERVALS = 1.0, 2.5  # a cell that is missed for no longer is still there
_UM2_PER_UNIT_AREA = 1e4


def in_progress_at(episodes: Episodes, time: float, recording: Recording) -> Array:
    """Which episodes show their cell's state at this time."""
    patience = max(_LAST_SEEN_S * (not recording.no_rate), _LAST_SEEN_INTERVALS * recording.interval)
    is_last = np.diff(episodes.cell, append=-1) != 0
    return np.asarray((episodes.start <= time) & (time < episodes.end + patience * is_last))


def emigrated_at(episodes: Episodes, time: float, recording: Recording, reach_um: float) -> Array:
    """Which episodes are of cells that then lie outside the lumen and near its wall."""
    cells = episodes.cells
    moments = cells.clock[episodes.first] + time - episodes.start
    rows = np.clip(cells.clock.searchsorted(moments), episodes.first, episodes.last)
    is_near = (episodes.state == State.OUTSIDE) & (episodes.wall_distance[rows] <= reach_um)
    return np.asarray(in_progress_at(episodes, time, recording) & is_near)


def cascade_columns(
    episodes: Episodes,
    is_adherent: Array,
    axis: Axis,
    recording: Recording,
    definitions: CellDefinitions,
    last_time: float,
) -> dict[str, Array]:
    """Of cells.csv."""
    crawls = (episodes.state == State.CRAWLING) & is_adherent[episodes.cell]
    path, net, time = np.zeros((3, len(crawls)))
    every = math.ceil(ROUNDED_CLOCK * definitions.crawling_sample_s / recording.interval) * recording.interval
    for number in np.flatnonzero(crawls):
        rows = slice(episodes.first[number], episodes.last[number] + 1)
        path[number], net[number], time[number] = _sampled(
            episodes.cells.time[rows], episodes.cells.position[rows], every, recording
        )
    advance = episodes.advance(axis)
    heading = episodes.per_cell(advance.real, crawls) + 1j * episodes.per_cell(advance.imag, crawls)
    is_crawler, path = episodes.per_cell(crawls) > 0, episodes.per_cell(path)
    # A roller that leaves by a side branch has not crossed the wall.
    leaves = (episodes.state == State.CROSSING) & np.isin(episodes.previous_state, (*HELD, -1))
    leaves &= (episodes.previous_state != -1) | is_adherent[episodes.cell]
    left_at = np.full(len(is_adherent), np.nan)
    left_at[episodes.cell[leaves]] = episodes.end[leaves]
    is_held_at_end = episodes.per_cell(in_progress_at(episodes, last_time, recording) & episodes.is_held) > 0
    return {
        "adherent_at_end": is_adherent & is_held_at_end,
        "crawled": is_crawler,
        f"crawling_speed_{recording.length_unit}_min": 60 * ratio(path, episodes.per_cell(time)),
        "crawling_straightness": ratio(episodes.per_cell(net), path),
        "crawling_angle_deg": np.where(is_crawler, abs(np.angle(heading, deg=True)), np.nan),
        f"transmigrated_at_{recording.time_unit}": left_at,
        "emigrated": episodes.per_cell(emigrated_at(episodes, last_time, recording, definitions.emigrated_within_um))
        > 0,
    }


def _sampled(times: Array, positions: Array, every: float, recording: Recording) -> tuple[float, float, float]:
    """The path's length, the net distance and the time, over sightings so far apart that jitter adds nothing."""
    moments = np.arange(times[0], times[-1] + recording.interval / 2, every)
    rows = np.unique(times.searchsorted(moments - recording.interval / 2))
    return abs(np.diff(positions[rows])).sum(), abs(positions[rows[-1]] - positions[0]), times[rows[-1]] - times[0]


def cascade_quantities(
    cells: pd.DataFrame,
    earlier: dict[str, Quantity],
    site: Site,
    recording: Recording,
    definitions: CellDefinitions,
    tissue_um2: float | None,
) -> dict[str, Quantity]:
    """From the table of cells, and the quantities of rolling and adhesion."""
    adherent, density, crossings = (earlier[key] for key in ("adherent_count", "adherent_per_mm2", "crossing_count"))
    density = earlier["adherent_per_field_mm2"] if site.no_vessel else density
    unseen = reasons.hides_crawling(recording) or adherent.reason
    no_wall = reasons.NO_WALL if not site.has_walls else reasons.NOT_OUTSIDE if tissue_um2 is None else None
    no_count = (
        no_wall,
        recording.no_scale,
        earlier["adherent_per_100_um"].reason if definitions.all_cells_tracked is False else None,
    )
    emigrated, blood_count = int(cells.emigrated.sum()), definitions.blood_count_per_ul
    return {
        "adherent_at_end_count": quantity(
            "Adherent cells at the end", int(cells.adherent_at_end.sum()), "", adherent.reason
        ),
        "adhesion_efficiency_ul_per_mm2": quantity(
            "Adhesion efficiency",
            (density.value or 0) / (blood_count or 1),
            "µl/mm²",
            density.reason,
            None if blood_count else reasons.NO_COUNT,
        ),
        "arrests_per_crossing": quantity(
            "Arrests per cell that rolled across the line",
            cells.arrest_count.sum() / (crossings.value or 1),
            "",
            crossings.reason,
            None if crossings.value else reasons.NO_CROSSING,
        ),
        **_crawling(cells[cells.crawled], earlier, site, recording, unseen),
        "transmigrating_count": quantity(
            "Cells that crossed the wall",
            int(cells[f"transmigrated_at_{recording.time_unit}"].count()),
            "",
            no_wall,
            unseen,
        ),
        "emigrated_count": quantity("Emigrated cells", emigrated, "", *no_count),
        "emigrated_per_10000_um2": quantity(
            "Emigrated cells per area of tissue",
            emigrated * _UM2_PER_UNIT_AREA / (tissue_um2 or 1),
            "/10,000 µm²",
            *no_count,
            None if tissue_um2 else "no tissue beside the vessel is in view",
        ),
    }


def _crawling(
    crawlers: pd.DataFrame,
    earlier: dict[str, Quantity],
    site: Site,
    recording: Recording,
    unseen: str | None,
) -> dict[str, Quantity]:
    key, angles = f"crawling_speed_{recording.length_unit}_min", crawlers.crawling_angle_deg
    adherent_count = earlier["adherent_count"].value
    unknown = unseen, None if crawlers[key].count() else "no cell crawled"
    no_direction = None if earlier["rolling_count"].value else "no rolling cell showed which way the blood flows"
    return {
        "crawling_count": quantity("Crawling cells", len(crawlers), "", unseen),
        "crawling_percent": quantity(
            "Crawling cells, of adherent ones",
            100 * len(crawlers) / (adherent_count or 1),
            "%",
            unseen,
            None if adherent_count else "no cell was adherent",
        ),
        key: quantity("Crawling speed, median", crawlers[key].median(), f"{recording.length_symbol}/min", *unknown),
        "crawling_straightness": quantity(
            "Crawling straightness, median", crawlers.crawling_straightness.median(), "", *unknown
        ),
        "crawling_angle_deg": quantity(
            "Crawling angle to the flow, median", angles.median(), "°", *unknown, no_direction
        ),
        "crawling_axis_angle_deg": quantity(
            "Crawling angle to the vessel, median",
            np.minimum(angles, 180 - angles).median(),
            "°",
            *unknown,
            None if site.has_walls else reasons.NO_WALL,
        ),
    }
