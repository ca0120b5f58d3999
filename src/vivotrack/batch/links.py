"""The links between a study's report and the reports of its vessels."""

from typing import NamedTuple, Self
from urllib.parse import quote, urlencode

from vivotrack.analysis.pipeline import REPORT
from vivotrack.batch.rows import as_text
from vivotrack.batch.tables import Finished


class VesselLink(NamedTuple):
    """A vessel's name, the address of its report, and the id of its row in the study's."""

    name: str
    address: str
    anchor: str

    @classmethod
    def of(cls, done: Finished, row: int) -> Self:
        """The address tells the vessel's report, through study.js, whose it is and the way back."""
        vessel = done.record.findings.vessel
        whose = as_text(f"{done.row.animal}, {done.row.condition}")
        place = [f"line {done.row.line}"] * bool(done.row.line) + [f"vessel {vessel}"] * bool(vessel)
        fragment = urlencode({"row": row, "vessel": vessel or "", "whose": ", ".join([whose, *place])})
        name = ", ".join([whose, done.row.file, *place])
        return cls(name, f"{quote(done.folder)}/{REPORT}#{fragment}", f"row-{row}")


def animal_anchor(row: int) -> str:
    return f"animal-{row}"
