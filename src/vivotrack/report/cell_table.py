"""The table of cells, and the cells behind each number of the assay."""

import pandas as pd

from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.populations import POPULATIONS
from vivotrack.measures.recording import Recording
from vivotrack.report.cell_methods import typed_sizes
from vivotrack.report.table import Column, Subset, TargetTable


def cell_table(measures: CellMeasures) -> TargetTable:
    cells, recording = measures.table, measures.recording
    net = f"velocity_{recording.velocity_unit}"
    is_still = cells["class"].isin(["adherent", "stationary"])  # its net velocity is jitter, or no speed of crawling
    cells = cells.assign(
        **{net: cells[net].mask(is_still)},
        emigrated=cells.emigrated.map({True: "yes"}),
        joined_tracks=cells.joined_tracks.where(cells.joined_tracks != ""),
    )
    columns = [column for column in _columns(recording) if column.name != "vessel" or len(measures.sites) > 1]
    subsets = _subsets(measures)
    remarks = dict.fromkeys(typed_sizes(measures.main), "As typed, not measured.")
    if (key := f"rolling_velocity_{recording.velocity_unit}") in subsets:
        remarks[key] = who_was_timed(measures.main.table, key)
    return TargetTable("cells.csv", cells, columns, subsets, remarks)


def who_was_timed(cells: pd.DataFrame, velocity_key: str) -> str:
    """Why the n of the rolling velocity need not be the number of rolling cells."""
    is_timed, is_rolling = cells[velocity_key].notna(), cells["class"] == "rolling"
    brief, others = (is_rolling & ~is_timed).sum(), (is_timed & ~is_rolling).sum()
    terms = [f"{is_rolling.sum():,} rolling"]
    terms += [f"less {brief:,} seen too briefly to time"] * bool(brief)
    terms += [f"plus {others:,} that also adhered"] * bool(others)
    return f"n = {is_timed.sum():,}" + (f": {', '.join(terms)}." if brief or others else ".")


def _columns(recording: Recording) -> list[Column]:
    velocity, symbol, time = recording.velocity_unit, recording.velocity_symbol, recording.time_unit
    length, length_symbol = recording.length_unit, recording.length_symbol
    return [
        Column("track_id", "Cell"),
        Column("vessel", "Vessel"),
        Column("class", "Class"),
        Column("population", "Population"),
        Column("first_frame", "First frame", moment="frame"),
        Column("last_frame", "Last frame", moment="frame"),
        Column(f"rolling_velocity_{velocity}", "Rolling velocity", symbol),
        Column(f"velocity_{velocity}", "Net velocity", symbol),
        Column("time_paused_percent", "Time paused", "%"),
        Column(f"crossed_at_{time}", "Crossed the line at", time, "time"),
        Column(f"arrested_at_{time}", "Arrested at", time, "time"),
        Column(f"crawling_speed_{length}_min", "Crawling speed", f"{length_symbol}/min"),
        Column(f"transmigrated_at_{time}", "Crossed the wall at", time, "time"),
        Column("emigrated", "Emigrated"),
        Column("joined_tracks", "Joined tracks"),
    ]


def _subsets(measures: CellMeasures) -> dict[str, Subset]:
    """For each measure that is a count or a statistic of cells."""
    cells, recording = measures.table, measures.recording
    is_timed = cells[f"rolling_velocity_{recording.velocity_unit}"].notna()
    by_start_of_key: dict[tuple[str, ...], pd.Series] = {
        ("rolling_velocity", "pauses_per", "time_paused"): is_timed,
        ("pause_duration",): cells.pause_count.fillna(0) > 0,
        ("crossing_velocity",): is_timed & cells.crossed_line,
        ("crossing_count", "rolling_flux"): cells.crossed_line,
        ("adherent_at_end",): cells.adherent_at_end,
        ("adherent_count", "adherent_per"): cells["class"] == "adherent",
        ("crawling_",): cells.crawled,
        ("transmigrating_",): cells[f"transmigrated_at_{recording.time_unit}"].notna(),
        ("emigrated_",): cells.emigrated,
        ("wandering_",): cells["class"] == "wandering",
        **{(f"{name}_count",): cells["class"] == name for name in ("rolling", "stationary", "flowing")},
    }
    in_vessel = cells.vessel.eq(1 + measures.sites.index(measures.main)).fillna(False)
    whose = {"": in_vessel}
    if "population" in cells:
        whose |= {f"{name}_": in_vessel & (cells.population == name) for name in POPULATIONS}
    return {
        key: Subset(quantity.label, among & rows)
        for key, quantity in measures.quantities.items()
        for prefix, among in whose.items()
        for starts, rows in by_start_of_key.items()
        if quantity.value and key.startswith(tuple(prefix + start for start in starts))
    }
