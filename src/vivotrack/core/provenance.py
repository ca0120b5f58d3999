"""What a tracker of cells decided for itself, which its settings cannot tell."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat

CELL_TYPE_FILE = "cell-type.json"
DiameterSource = Literal["stated", "measured", "customary", "assumed", "examples", "masks"]


class CellType(BaseModel):
    """What was learnt from examples: the cells' size, and a logistic model of which detections are such cells.

    Attributes
    ----------
    weights
        By the name of the feature. `bias` is one of them.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    format_version: Literal[1] = 1
    example_count: int
    diameter_px: PositiveFloat
    diameter_um: PositiveFloat | None
    weights: dict[str, float]

    def __str__(self) -> str:
        return f"learnt from {self.example_count} examples"


class Provenance(BaseModel):
    """Tracks that have one are whole: each is one cell, and nothing joins them afterwards.

    Attributes
    ----------
    method
        The name of the tracker that ran.
    is_clicked
        Whether only clicked cells were followed.
    has_outside
        Whether cells outside the vessels were followed too.
    may_have_vessel
        Whether a view in which no vessel was found may hold one all the same, and so is no chamber or dish.
    unlinked_share
        Of the detections that are not of still cells, the share that could not be linked from frame to frame.
    cell_diameter_px, diameter_source
        The size of the cells that were looked for, and how that was known.
    cell_type
        Which cells were meant, if examples said so.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    method: str
    is_clicked: bool = False
    has_outside: bool = False
    may_have_vessel: bool = False
    unlinked_share: float | None = None
    cell_diameter_px: PositiveFloat | None = None
    diameter_source: DiameterSource | None = None
    cell_type: CellType | None = None
