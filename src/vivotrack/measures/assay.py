"""From the table of cells to the numbers that a lab reports for a vessel."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import Vessel
from vivotrack.core.tracks import Tracks
from vivotrack.measures import flow, reasons
from vivotrack.measures.axis import Axis
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Quantity, clip_length, quantity
from vivotrack.measures.unexplained import Unexplained


@dataclass(frozen=True)
class Site:
    """The vessel or chamber, in the recording's units. What is unknown is NaN.

    Attributes
    ----------
    no_flow, no_lumen, no_adhesion
        Why no cell can be called rolling, why those in the lumen cannot be counted, and why the adherent ones cannot.
    area_mm2
        Of the vessel's wall or, with no vessel, of the field.
    fastest_rolling
        The critical velocity, by the velocimeter or by red cells seen in the video; else the definition's own limit.
    """

    no_flow: str | None
    has_walls: bool
    no_lumen: str | None
    diameter: float
    length: float
    area_mm2: float
    mean_velocity_um_s: float
    critical_velocity_um_s: float
    fastest_rolling: float
    no_adhesion: str | None = None

    @classmethod
    def of(
        cls,
        tracks: Tracks,
        recording: Recording,
        definitions: CellDefinitions,
        cell_diameter: float,
        axis: Axis,
        no_flow: str | None,
    ) -> Self:
        vessel, diameter, length = None, math.nan, axis.length
        if tracks.field is not None and (vessel := tracks.field.vessel) is not None:
            diameter = float(np.median(diameters(vessel, axis, recording, np.flatnonzero(tracks.field.observed()))))
        if not recording.no_scale:
            diameter, length = definitions.vessel_diameter_um or diameter, definitions.vessel_length_um or length
        area_mm2 = flow.wall_area_mm2(diameter, length)
        if math.isnan(diameter) and tracks.field is not None:
            area_mm2 = tracks.field.area_px2 * recording.pixel_side**2 / flow.UM2_PER_MM2
        mean = (definitions.centreline_velocity_um_s or math.nan) / definitions.centreline_to_mean_ratio
        critical = math.nan if recording.no_scale else flow.critical_velocity(mean, diameter, cell_diameter)
        fastest = definitions.fastest_rolling_um_s if math.isnan(critical) else critical
        if recording.no_scale or recording.no_rate:
            fastest = math.inf
        if math.isnan(critical) and vessel is not None and vessel.stream_px_per_frame:
            stream = vessel.stream_px_per_frame * recording.pixel_side / recording.interval
            fastest = min(fastest, flow.critical_velocity(stream, diameter, cell_diameter))
        no_lumen = reasons.no_lumen(tracks.provenance, vessel)
        return cls(no_flow, vessel is not None, no_lumen, diameter, length, area_mm2, mean, critical, fastest)

    @property
    def no_vessel(self) -> str | None:
        return reasons.NO_VESSEL if math.isnan(self.diameter) else None

    @property
    def has_flow(self) -> bool:
        return self.no_flow is None


def diameters(vessel: Vessel, axis: Axis, recording: Recording, frames: Array) -> Array:
    """The vessel's in some frames, in the recording's unit."""
    return np.asarray(axis.width + vessel.moves_px(frames).sum(axis=0) * recording.pixel_side)


def summarise(
    cells: pd.DataFrame,
    site: Site,
    recording: Recording,
    definitions: CellDefinitions,
    too_slow: str | None,
    no_length: str | None,
    unexplained: Unexplained,
) -> tuple[dict[str, Quantity], tuple[str, ...]]:
    """Every quantity by its key, and the keys of the headlines."""
    partial = reasons.ONLY_CLICKED if definitions.all_cells_tracked is False else None
    no_flux = partial or reasons.too_short_to_roll(recording, definitions) or no_length
    rolling, others = _rolling(cells, site, recording, no_flux), _others(cells, site, recording)
    if unclassed := reasons.hides_classes(recording, definitions, cells):
        rolling, others = _without_counts(rolling, unclassed), _without_counts(others, unclassed)
    if cells.frames_seen.max() == 1:
        rolling, others = _withheld(rolling, reasons.NO_MOTION), _withheld(others, reasons.NO_MOTION)
    pauses = _pauses(cells, site, recording)
    if unsound := too_slow or (site.has_walls and site.no_lumen) or reasons.too_many_missed(unexplained, definitions):
        rolling, pauses = _withheld(rolling, unsound), _withheld(pauses, unsound)
        others |= _withheld({key: one for key, one in others.items() if key != "stationary_count"}, unsound)
    length, symbol = recording.length_unit, recording.length_symbol
    quantities = {
        **rolling,
        **_adhesion(cells, site, recording, definitions, partial),
        **others,
        **pauses,
        f"vessel_diameter_{length}": quantity("Vessel diameter", site.diameter, symbol, site.no_vessel),
        f"vessel_length_{length}": quantity("Vessel length analysed", site.length, symbol, site.no_vessel),
        **_blood_flow(site, recording, definitions, rolling["rolling_flux_per_min"]),
        **clip_length(recording),
        "unexplained_percent": quantity("Moving cells missed", unexplained.percent, "%", unexplained.reason),
    }
    kind = "rolling" if site.has_flow else "wandering"
    headlines = (
        f"{kind}_velocity_{recording.velocity_unit}",
        f"{kind}_count",
        "rolling_flux_per_min",
        "adherent_count",
    )
    last = "stationary_count" if site.no_vessel else f"vessel_diameter_{length}"
    return quantities, (*headlines, last, *["unexplained_percent"] * (unexplained.reason is None))


def _withheld(quantities: dict[str, Quantity], reason: str) -> dict[str, Quantity]:
    return {key: quantity(one.label, None, one.unit, reason) for key, one in quantities.items()}


def _without_counts(quantities: dict[str, Quantity], reason: str) -> dict[str, Quantity]:
    return quantities | _withheld({key: one for key, one in quantities.items() if key.endswith("_count")}, reason)


def _count(cells: pd.DataFrame, name: str) -> int:
    return int((cells["class"] == name).sum())


def _no_roller(velocities: pd.Series) -> str | None:
    return None if velocities.notna().any() else "no cell was seen rolling for long enough"


def _rolling(cells: pd.DataFrame, site: Site, recording: Recording, no_flux: str | None) -> dict[str, Quantity]:
    unit, symbol = recording.velocity_unit, recording.velocity_symbol
    velocities = cells[f"rolling_velocity_{unit}"]
    crossing, crossings = velocities[cells.crossed_line].dropna(), int(cells.crossed_line.sum())
    lower, median, upper = velocities.quantile([0.25, 0.5, 0.75])
    unknown = site.no_flow, _no_roller(velocities)
    return {
        f"rolling_velocity_{unit}": quantity("Rolling velocity, median", median, symbol, *unknown),
        f"rolling_velocity_q1_{unit}": quantity("Rolling velocity, lower quartile", lower, symbol, *unknown),
        f"rolling_velocity_q3_{unit}": quantity("Rolling velocity, upper quartile", upper, symbol, *unknown),
        f"crossing_velocity_mean_{unit}": quantity(
            "Rolling velocity, mean per crossing",
            crossing.mean(),
            symbol,
            *unknown,
            None if len(crossing) else reasons.NO_CROSSING,
        ),
        "rolling_count": quantity("Rolling cells", _count(cells, "rolling"), "", site.no_flow),
        "crossing_count": quantity("Cells that rolled across the line", crossings, "", site.no_flow),
        "rolling_flux_per_min": quantity(
            "Rolling flux", 60 * crossings / recording.duration, "/min", site.no_flow, no_flux
        ),
    }


def _adhesion(
    cells: pd.DataFrame, site: Site, recording: Recording, definitions: CellDefinitions, partial: str | None
) -> dict[str, Quantity]:
    count = _count(cells, "adherent")
    unknown = reasons.too_short(recording, definitions.adhesion_s, "adhesion rule") or site.no_lumen or site.no_adhesion
    density, no_density = count / site.area_mm2, (unknown, partial, recording.no_scale)
    return {
        "adherent_count": quantity("Adherent cells", count, "", unknown),
        "adherent_per_100_um": quantity(
            "Adherent cells per length",
            100 * count / site.length,
            "/100 µm",
            *no_density,
            None if definitions.vessel_length_um else site.no_vessel,
        ),
        "adherent_per_mm2": quantity("Adherent cells per area of wall", density, "/mm²", *no_density, site.no_vessel),
        "adherent_per_field_mm2": quantity(
            "Adherent cells per area of field",
            density,
            "/mm²",
            *no_density,
            None if site.no_vessel else "the cells lie on a vessel's wall; see adherent_per_mm2",
            "with no video, the field's size is unknown" if math.isnan(site.area_mm2) else None,
        ),
    }


def _others(cells: pd.DataFrame, site: Site, recording: Recording) -> dict[str, Quantity]:
    unit = recording.velocity_unit
    wandering = cells.loc[cells["class"] == "wandering", f"velocity_{unit}"]
    no_limit = (recording.no_scale or recording.no_rate) if math.isinf(site.fastest_rolling) else None
    others = {
        "stationary_count": quantity("Stationary cells", _count(cells, "stationary")),
        "flowing_count": quantity("Flowing cells", _count(cells, "flowing"), "", site.no_flow, no_limit),
        "wandering_count": quantity("Wandering cells", len(wandering)),
    }
    if not site.has_flow:
        others[f"wandering_velocity_{unit}"] = quantity(
            "Net speed, median", wandering.median(), recording.velocity_symbol
        )
    return others


def _pauses(cells: pd.DataFrame, site: Site, recording: Recording) -> dict[str, Quantity]:
    time, velocities = recording.time_unit, cells[f"rolling_velocity_{recording.velocity_unit}"]
    rolling = cells[velocities.notna()]
    count, watched = int(rolling.pause_count.sum()), rolling[f"rolling_duration_{time}"].sum() or np.nan
    paused = (rolling.time_paused_percent * rolling[f"rolling_duration_{time}"]).sum() / 100
    unknown = site.no_flow, recording.no_rate, _no_roller(velocities)
    return {
        f"pauses_per_{time}": quantity("Pauses of a rolling cell", count / watched, f"/{time}", *unknown),
        f"pause_duration_{time}": quantity(
            "Pause duration, mean", paused / max(count, 1), time, *unknown, None if count else "no cell paused"
        ),
        "time_paused_percent": quantity("Time paused", 100 * paused / watched, "%", *unknown),
    }


def _blood_flow(site: Site, recording: Recording, definitions: CellDefinitions, flux: Quantity) -> dict[str, Quantity]:
    mean, count = site.mean_velocity_um_s, definitions.blood_count_per_ul
    no_mean = reasons.NO_VELOCITY if math.isnan(mean) else None
    unknown = no_mean, recording.no_scale, site.no_vessel
    shear = flow.wall_shear_rate(mean, site.diameter, definitions.shear_factor)
    total = flow.total_flux_per_min(mean, site.diameter, count or math.nan)
    no_total = *unknown, None if count else reasons.NO_COUNT
    return {
        "mean_blood_velocity_um_s": quantity("Mean blood velocity", mean, "µm/s", no_mean),
        "wall_shear_rate_per_s": quantity("Wall shear rate", shear, "/s", *unknown),
        "critical_velocity_um_s": quantity("Critical velocity", site.critical_velocity_um_s, "µm/s", *unknown),
        "total_flux_per_min": quantity("Total leukocyte flux", total, "/min", *no_total),
        "rolling_flux_fraction_percent": quantity(
            "Rolling flux fraction", 100 * (flux.value or 0) / total, "%", *no_total, flux.reason
        ),
    }
