"""The definitions on which labs differ, and the inputs that come from other instruments."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from vivotrack.core.settings import Settings

# The lowest and highest frequency of each rhythm, in hertz.
BANDS_HZ = {
    "human": {"heart": (0.65, 2.5), "breathing": (0.15, 0.5)},
    "mouse": {"heart": (5.0, 12.0), "breathing": (1.0, 3.0)},
}
# Labs also write these in thousands, or as 5.000, and a value a thousand times too small would pass for a result.
_IN_THOUSANDS = {"centreline_velocity_um_s": "µm/s, not mm/s", "blood_count_per_ul": "cells per µl, not thousands"}
_LEAST_IN_FULL = 50


class CellDefinitions(Settings):
    """What counts as flowing, rolling, stationary and adherent."""

    cell_diameter_um: float | None = Field(
        None, gt=0, description="A cell that stays within one diameter is still. By default the tracker's, or else 7."
    )
    cell_diameter_px: float | None = Field(
        None, gt=0, description="The same, where the pixel size is unknown. By default it comes from the tracks."
    )
    adhesion_s: float = Field(
        30.0, gt=0, description="How long an adherent cell is still; 3 to 10 is usual in a flow chamber."
    )
    slowest_rolling_um_s: float = Field(
        1.0, gt=0, description="A cell that advances this fast is not still, even within one diameter."
    )
    fastest_rolling_um_s: float = Field(
        300.0, gt=0, description="A faster cell is flowing. The critical velocity takes its place where that is known."
    )
    shortest_track_s: float = Field(
        1.0, ge=0, description="A cell gives a velocity if seen for this long, or over half the length analysed."
    )
    shortest_pause_s: float = Field(0.2, gt=0, description="The shortest pause, and never under two frames.")
    shortest_arrest_s: float = Field(3.0, gt=0, description="A longer stop is an arrest, and no part of rolling.")
    pause_velocity_ratio: float = Field(
        0.2, gt=0, lt=1, description="A rolling cell pauses when it falls below this share of its own velocity."
    )
    join_gap_s: float = Field(
        1.5, ge=0, description="Imported tracks of one cell are joined across gaps up to this long; 0 joins none."
    )
    arrest_gap_s: float = Field(10.0, ge=0, description="The same, for a still cell found again in the same place.")
    all_cells_tracked: bool | None = Field(
        None, description="Flux and densities need every cell. By default this is true unless cells were clicked."
    )
    chosen_vessel: int | None = Field(
        None, ge=1, description="The vessel to report, if not that with the most leukocytes."
    )
    stretch_um: float | None = Field(None, gt=0, description="The length of vessel to analyse; 100 is customary.")
    stretch_start_um: float | None = Field(
        None, ge=0, description="Where it starts, from the vessel's upstream end. By default it is centred."
    )
    counting_line_percent: float = Field(50.0, gt=0, lt=100, description="How far along it the flux is counted.")
    crawling_sample_s: float = Field(15.0, gt=0, description="A crawling cell's path is sampled no more often.")
    emigrated_within_um: float = Field(75.0, gt=0, description="How near the wall an emigrated cell lies; or 50.")
    time_bin_s: float | None = Field(None, gt=0, description="Of the time course. By default it has about ten bins.")
    steps: tuple[tuple[float, str], ...] | None = Field(
        None, repr=False, description="A table of start_s and label, for the time course: injections, or rising shear."
    )
    label_threshold: float | None = Field(None, description="Above this a cell is labelled. By default it is found.")
    most_unexplained_percent: float = Field(
        30.0, ge=0, le=100, description="If more of the moving cells were missed, rolling is not reported."
    )
    duration_s: float | None = Field(None, gt=0, description="The clip's length, for tracks that come with no video.")
    vessel_diameter_um: float | None = Field(None, gt=0, description="In place of the diameter found in the video.")
    vessel_length_um: float | None = Field(None, gt=0, description="In place of the length found in the video.")
    centreline_velocity_um_s: float | None = Field(None, gt=0, description="Of red cells, from a velocimeter.")
    blood_count_per_ul: float | None = Field(None, gt=0, description="Leukocytes per microlitre of blood.")
    centreline_to_mean_ratio: float = Field(1.6, gt=0, description="Centreline velocity over mean blood velocity.")
    shear_factor: float = Field(1.0, gt=0, description="k in the wall shear rate k 8 Vm / D: 1, 2.12 or 4.9 by lab.")

    @field_validator("steps", mode="before")
    @classmethod
    def _in_order(cls, given: Any) -> Any:
        return given if given is None else sorted(map(tuple, given), key=lambda step: step[0])

    @field_validator(*_IN_THOUSANDS)
    @classmethod
    def _given_in_full(cls, value: float | None, info: ValidationInfo) -> float | None:
        if value is not None and value < _LEAST_IN_FULL:
            raise ValueError(f"give it in {_IN_THOUSANDS[str(info.field_name)]}")
        return value


class TissueDefinitions(Settings):
    """Where to look for the heartbeat and for breathing."""

    species: Annotated[Literal["human", "mouse"], BeforeValidator(lambda name: str(name).strip().lower())] | None = (
        Field(None, description="human or mouse. Only with it are rhythms named heartbeat and breathing.")
    )
    fewest_cycles: float = Field(3.0, ge=2, description="A rate needs at least this many cycles in the clip.")


DEFINITIONS: dict[str, type[CellDefinitions | TissueDefinitions]] = {
    "cells": CellDefinitions,
    "tissue": TissueDefinitions,
}
"""By job."""
