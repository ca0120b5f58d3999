"""What a study takes from one row's measures, in a form that can be stored."""

import io
from typing import Self

import pandas as pd
from pydantic import BaseModel, ConfigDict

from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.classes import SiteMeasures
from vivotrack.measures.recording import Recording
from vivotrack.measures.result import Measures, Quantity


class Findings(BaseModel):
    """The part of `Measures` that a study needs.

    Attributes
    ----------
    vessels
        Where a video has several, the findings of each.
    vessel, counts
        Its number, and whether it goes into its animal's mean. An empty vessel beside one with leukocytes does not.
    """

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    recording: Recording
    quantities: dict[str, Quantity]
    notes: tuple[str, ...]
    table_json: str
    vessels: tuple[Findings, ...] = ()
    vessel: int | None = None
    counts: bool = True

    @classmethod
    def of(cls, measures: Measures) -> Self:
        table = measures.table.to_json(orient="table", index=False)
        found = cls(
            recording=measures.recording, quantities=measures.quantities, notes=measures.notes, table_json=table
        )
        if not isinstance(measures, CellMeasures) or len(measures.sites) < 2:
            return found
        busy_views, chosen = (
            {site.frames for site in measures.sites if site.leukocyte_count},
            measures.definitions.chosen_vessel,
        )

        def counts(number: int, site: SiteMeasures) -> bool:
            return number == chosen if chosen else site.leukocyte_count > 0 or site.frames not in busy_views

        vessels = tuple(
            cls.of(site).model_copy(update={"vessel": number, "counts": counts(number, site)})
            for number, site in enumerate(measures.sites, 1)
        )
        return found.model_copy(update={"vessels": vessels})

    def comparable(self) -> dict[str, Quantity]:
        """The quantities that mean the same in any video, which those in pixels or frames do not."""
        return {key: one for key, one in self.quantities.items() if self.recording.calibrated_key(key) == key}

    def table(self) -> pd.DataFrame:
        """One row per cell or point."""
        return pd.read_json(io.StringIO(self.table_json), orient="table")
