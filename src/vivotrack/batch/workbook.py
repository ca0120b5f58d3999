"""study.xlsx: the tables, and a sheet for each measure that can be pasted into Prism."""

from pathlib import Path

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from vivotrack.batch.tables import Tables

_LONGEST_NAME = 31  # of a sheet
_MOST_ROWS = 20_000  # a longer table would take longer to write than its videos to measure


def write_workbook(tables: Tables, named: dict[str, pd.DataFrame], path: Path) -> None:
    """`named` are the tables by the names of their files."""
    sheets = {
        key[:_LONGEST_NAME]: tables.animals.pivot(index="animal", columns="group", values=key)
        .reindex(index=tables.animals.animal.unique(), columns=tables.animals.group.unique())
        .reset_index(allow_duplicates=True)
        for key in tables.compared
    }
    for name, table in named.items():
        sheets[Path(name).stem] = table if len(table) <= _MOST_ROWS else pd.DataFrame(columns=[f"See {name}"])
    book = Workbook(write_only=True)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        for row in (table.columns, *table.astype(object).where(table.notna(), None).itertuples(index=False)):
            sheet.append([_as_text(WriteOnlyCell(sheet), value) if isinstance(value, str) else value for value in row])
    book.save(path)


def _as_text(cell: Cell, text: str) -> Cell:
    """Never a formula, whatever it begins with."""
    cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", text)
    cell.data_type = "s"
    return cell
