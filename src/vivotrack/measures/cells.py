"""The leukocyte assay of every vessel in every view."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.errors import InputError
from vivotrack.core.tracks import LABEL, Tracks
from vivotrack.measures.classes import SiteMeasures, measure_site
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.populations import Labels
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Measures
from vivotrack.measures.sightings import Sightings
from vivotrack.measures.sites import SiteRows, sites_of, wall_distances_px
from vivotrack.measures.time_course import time_course


@dataclass(frozen=True, eq=False)
class CellMeasures(Measures):
    """The leukocyte assay. The quantities are those of the vessel with the most leukocytes, or of the one chosen.

    The table has every cell, once for each vessel that it passes through.

    Attributes
    ----------
    sites
        Each vessel of each view, and each view that has none, in order of time. The column `vessel` counts them from 1.
    main
        The site whose quantities these are.
    members
        The ids of the tracks that each cell is made of, by the cell's own id, which is the first of them.
    episodes
        A row for each stretch of a cell's track in one state.
    labels
        Where another channel was sampled along the tracks.
    """

    definitions: CellDefinitions
    sites: tuple[SiteMeasures, ...]
    main: SiteMeasures
    members: dict[int, list[int]]
    episodes: pd.DataFrame
    labels: Labels | None

    @cached_property
    def time_course(self) -> pd.DataFrame:
        """A row for each vessel and bin of time."""
        return _stacked([time_course(site) for site in self.sites], [])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"cells.csv": self.table, "episodes.csv": self.episodes, "time_course.csv": self.time_course}

    @property
    def class_of_track(self) -> dict[int, str]:
        longest_last = self.table.sort_values("frames_seen", kind="stable")
        classes = dict(zip(longest_last.track_id, longest_last["class"], strict=True))
        return {track_id: classes[cell] for cell, track_ids in self.members.items() for track_id in track_ids}

    def side_by_side(self) -> list[list[str]]:
        """The headline numbers of every vessel, as the rows of a table with a column for each."""

        def shown(site: SiteMeasures, key: str) -> str:
            return str(site.quantities[key]) if key in site.quantities and not site.quantities[key].reason else "-"

        return [
            ["Vessel", *(str(number) for number in range(1, len(self.sites) + 1))],
            ["Frames", *("{}:{}".format(*site.frames or ("", "")) for site in self.sites)],
            *([self.quantities[key].label, *(shown(site, key) for site in self.sites)] for key in self.headlines),
        ]

    def summary(self) -> dict[str, Any]:
        vessels = [
            {"vessel": number, "frames": site.frames}
            | {key: value for key, value in site.summary().items() if key not in ("notes", "definitions")}
            for number, site in enumerate(self.sites, 1)
        ]
        return super().summary() | {"vessels": vessels}


def measure_cells(tracks: Tracks, definitions: CellDefinitions | None = None) -> CellMeasures:
    """Class every cell, and work out rolling velocity, flux, adhesion, pauses and blood flow in each vessel.

    Parameters
    ----------
    tracks
        From `track_cells` or `read_tracks`.
    definitions
        Where your lab's differ from the defaults.
    """
    definitions = definitions or CellDefinitions()
    if definitions.all_cells_tracked is None and tracks.provenance is not None:
        definitions = definitions.model_copy(update={"all_cells_tracked": not tracks.provenance.is_clicked})
    pixels = _on_tissue(tracks)
    every_row = Sightings.of(tracks, Recording.of(tracks), pixels)
    labels = Labels.of(tracks.table, definitions.label_threshold) if LABEL in tracks.table else None

    def measured(own: SiteRows) -> SiteMeasures:
        rows = own.rows
        some = (
            tracks
            if own.field is tracks.field and rows.all()
            else replace(tracks, table=tracks.table[rows], field=own.field)
        )
        return measure_site(some, definitions, pixels if rows.all() else pixels[rows], every_row, own, labels)

    every_site = [(own.is_left_over, measured(own)) for own in sites_of(tracks, pixels, definitions)]
    sites, left_over = (
        [site for is_left_over, site in every_site if is_left_over == wanted] for wanted in (False, True)
    )
    main = sites[(number := _main(sites, definitions.chosen_vessel)) - 1]
    every_cell = _stacked([site.table for site in sites], [site.table for site in left_over])
    every_episode = _stacked([site.episode_table for site in sites], [site.episode_table for site in left_over])
    members = {cell: ids for _, site in every_site for cell, ids in site.members.items()}
    notes = (*main.notes, *_notes(tracks, sites, number, int((every_cell["class"] == "outside").sum())))
    found = tuple(sites), main, members, every_episode, labels
    return CellMeasures(main.recording, definitions, main.quantities, main.headlines, every_cell, notes, *found)


def with_wall_distances(tracks: Tracks) -> Tracks:
    """With a column of each row's distance outside the nearest vessel's wall, which is negative in the lumen."""
    if tracks.field is None or tracks.field.vessel is None:
        return tracks
    distances_px = wall_distances_px(tracks.field, tracks.table.frame.to_numpy(), _on_tissue(tracks))
    return replace(tracks, table=tracks.table.assign(wall_distance_px=distances_px.round(2)))


def _stacked(of_sites: list[pd.DataFrame], others: list[pd.DataFrame]) -> pd.DataFrame:
    """With a column that numbers the sites."""
    numbers = [*range(1, len(of_sites) + 1), *[None] * len(others)]
    tables = [
        table.assign(vessel=pd.array([each] * len(table), "Int64"))
        for each, table in zip(numbers, [*of_sites, *others], strict=True)
    ]
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def _on_tissue(tracks: Tracks) -> Array:
    """Each row's pixel coordinates with the tissue's own motion taken out, as far as that is known."""
    table = tracks.table
    if not {"x_tissue", "y_tissue"} <= set(table):
        return np.asarray(table[["x", "y"]].to_numpy())
    if tracks.field is not None and tracks.field.image_to_tissue is not None:
        return np.asarray(table[["x_tissue", "y_tissue"]].to_numpy())
    # In a lone table someone may have corrected x and y only, so take just each frame's shift from these columns.
    pixels = table[["x", "y"]].to_numpy()
    shifts = (table[["x_tissue", "y_tissue"]] - pixels).groupby(table.frame).median()
    return np.asarray(pixels + shifts.interpolate(limit_direction="both").fillna(0).loc[table.frame].to_numpy())


def _main(sites: list[SiteMeasures], chosen: int | None) -> int:
    """The number of the site whose quantities are the headlines. Of equally busy ones, that observed longest."""
    if chosen is not None and chosen > len(sites):
        raise InputError(f"there is no vessel {chosen}: choose from 1 to {len(sites)}, or leave out --vessel")
    ranks = [(site.leukocyte_count, round(site.recording.duration / site.recording.interval)) for site in sites]
    return chosen or 1 + ranks.index(max(ranks))


def _notes(tracks: Tracks, sites: list[SiteMeasures], main: int, outside_count: int) -> Iterator[str]:
    if len(sites) > 1:
        why = "was chosen" if sites[0].definitions.chosen_vessel else "has the most leukocytes"
        yield f"The headline numbers are those of vessel {main} of {len(sites)}, which {why}."
    if outside_count:
        cells, count = ("1 cell", "counts") if outside_count == 1 else (f"{outside_count:,} cells", "count")
        where = "the vessel" if len(sites) == 1 else "the vessels"
        where = f"the stretch of {where} analysed" if sites[0].definitions.stretch_um else where
        yield f"{cells} lay outside {where}, and {count} as neither rolling nor adherent."
    if tracks.field is not None and tracks.field.lapses:
        counts = pd.DataFrame(tracks.field.lapses).assign(count=lambda lapse: lapse.stop - lapse.start)
        listed = ", ".join(f"{count:,} {reason}" for reason, count in counts.groupby("reason")["count"].sum().items())
        yield f"Frames that show no live view count as no time observed: {listed}."
