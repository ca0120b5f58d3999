"""The report's table of cells or points, and which of its rows lie behind each number."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from vivotrack.measures.result import format_number

MOST_ROWS = 5000


class Column(NamedTuple):
    """A column by its name in the table. One whose values are frames or times leads to them in the player."""

    name: str
    title: str
    unit: str = ""
    moment: Literal["frame", "time"] | None = None


class Subset(NamedTuple):
    """Some rows, such as those that a measure was made from."""

    label: str
    rows: pd.Series


@dataclass(frozen=True, eq=False)
class TargetTable:
    """A row for each cell or point.

    Attributes
    ----------
    file
        The file of the results folder that has every row.
    subsets, remarks
        By the key of a measure, or by a status: its rows, and a few words to be read beside its number.
    """

    file: str
    rows: pd.DataFrame
    columns: list[Column]
    subsets: dict[str, Subset]
    remarks: dict[str, str] = field(default_factory=dict)

    def data(self, needed: pd.Series) -> dict[str, Any]:
        """What table.js shows. If not every row fits, the `needed` tracks come first. Empty columns are left out."""
        kept = np.sort(np.argsort(~self.rows.track_id.isin(needed).to_numpy(), kind="stable")[:MOST_ROWS])
        rows = self.rows.iloc[kept]
        columns = [column for column in self.columns if column.name in rows and rows[column.name].notna().any()]
        return {
            "columns": [
                column._asdict()
                | {"texts": _texts(rows[column.name], column), "isText": rows[column.name].dtype.kind not in "iuf"}
                for column in columns
            ],
            "ids": rows.track_id.astype(str).tolist(),
            "subsets": {
                key: np.flatnonzero(one.rows.to_numpy(bool)[kept]).tolist() for key, one in self.subsets.items()
            },
            "count": len(self.rows),
        }


def _texts(values: pd.Series, column: Column) -> list[str]:
    def text(value: Any) -> str:
        if column.moment:
            return f"{value:.2f}" if column.moment == "time" else str(int(value))
        return format_number(value) if isinstance(value, float) else str(value)

    return ["" if pd.isna(value) else text(value) for value in values.tolist()]
