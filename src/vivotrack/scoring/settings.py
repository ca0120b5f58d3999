"""The rules by which tracks are compared with the truth."""

from typing import Literal

from pydantic import Field, PositiveFloat

from vivotrack.core.settings import Settings


class MatchSettings(Settings):
    """When a track counts as being on a labelled target."""

    gate_um: PositiveFloat | None = Field(None, description="A track is on a target within this distance.")
    gate_px: PositiveFloat | None = Field(None, description="The same in pixels. It takes the place of gate_um.")
    pair_by: Literal["auto", "id", "position"] = Field(
        "auto",
        description="How tracks are paired with targets. auto trusts the ids if tracks start on their namesakes.",
    )
    all_labelled: bool = Field(True, description="Whether every target is labelled, so that any other track is false.")
