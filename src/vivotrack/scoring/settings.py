"""The rules by which tracks are compared with the truth."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from vivotrack.core.settings import Settings

TAP_THRESHOLDS_PX = (1.0, 2.0, 4.0, 8.0, 16.0)
STIR_THRESHOLDS_MM = (2.0, 4.0, 8.0, 16.0, 32.0)


class MatchSettings(Settings):
    """When a track counts as being on a labelled target."""

    gate_um: PositiveFloat | None = Field(None, description="A track is on a target within this distance.")
    gate_px: PositiveFloat | None = Field(None, description="The same in pixels. It takes the place of gate_um.")
    pair_by: Literal["auto", "id", "position"] = Field(
        "auto",
        description="How tracks are paired with targets. auto trusts the ids if tracks start on their namesakes.",
    )
    all_labelled: bool = Field(True, description="Whether every target is labelled, so that any other track is false.")


class Thresholds(Settings):
    """The distances over which delta_avg and the Jaccard index are averaged."""

    thresholds_px: tuple[PositiveFloat, ...] = Field(TAP_THRESHOLDS_PX, min_length=1, description="In the picture.")
    thresholds_mm: tuple[PositiveFloat, ...] | None = Field(None, min_length=1, description="In space; STIR's if None.")
    resize_px: PositiveInt | None = Field(None, description="Count pixels as in a frame resized to this square.")
