"""An Excel workbook as the CSV that Excel would save, so that both are read by the same code."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from vivotrack.formats.columns import GROUPED, SURE_DECIMAL_COMMA
from vivotrack.formats.files import check_size

WORKBOOK_ENDINGS = (".xlsx", ".xlsm")

Grid = list[tuple[object, ...]]


def workbook_as_csv(path: Path, merit: Callable[[Grid], int]) -> tuple[str, str]:
    """The first sheet of the highest merit, and its decimal mark. A cell such as #DIV/0! keeps that text."""
    sheet = max(_sheets(path), key=lambda rows: (merit(rows), any(map(any, rows))))
    decimal = "," if _groups_with_points(sheet) else "."
    text = io.StringIO()
    csv.writer(text).writerows([_as_saved(cell, decimal) for cell in row] for row in sheet)
    return text.getvalue(), decimal


def _sheets(path: Path) -> list[Grid]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
        return [list(sheet.values) for sheet in book.worksheets]


def _groups_with_points(sheet: Grid) -> bool:
    """Whether numbers are stored as text in the manner of 0,25 and 5.000."""
    texts = {cell.strip() for row in sheet for cell in row if isinstance(cell, str)}
    return all(any(map(re.compile(form).fullmatch, texts)) for form in (SURE_DECIMAL_COMMA, GROUPED["."]))


def _as_saved(cell: object, decimal: str) -> object:
    return str(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else cell
