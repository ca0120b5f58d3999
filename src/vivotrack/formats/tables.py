"""The one reader of tables, as people and spreadsheets save them."""

import csv
import io
import re
import warnings
from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import partial
from itertools import compress, islice
from pathlib import Path

import pandas as pd

from vivotrack.core.errors import InputError, InputWarning
from vivotrack.formats.columns import SURE_DECIMAL_COMMA
from vivotrack.formats.csv_writing import FORMULA_START
from vivotrack.formats.files import read_text, reading
from vivotrack.formats.workbooks import WORKBOOK_ENDINGS, Grid, workbook_as_csv

_SEPARATORS = (",", ";", "\t", "|", " ")
_HEADER_WITHIN_LINES = 100
_SAMPLE_LINES = 10_000
_LONGEST_HEADER_BYTES = 100_000
_ROWS_AT_ONCE = 200_000
_MOST_COLUMNS = 16_384  # as in Excel
_APOSTROPHE = re.compile(f"^'(?={FORMULA_START.pattern})")
_ANY_DECIMAL_COMMA = r"-?[\d.]+,\d+"


def read_table(path: str | Path, columns: Collection[str] = (), *, text: bool = False) -> pd.DataFrame:
    """Read CSV with any usual separator and encoding, or an Excel workbook.

    Titles above the header, empty rows and empty columns are left out. The index holds each row's line in the file,
    for messages. Pass a column through `numbers` before computing with it.

    Parameters
    ----------
    columns
        The names that the caller looks for, which mark the header. They match in any letter case and with any
        punctuation, so "Track ID" comes back as `track_id`. Other columns keep their names.
    text
        Keep every cell as it was typed, so that "007" does not become 7. Empty cells are NaN either way.
    """
    path = Path(path)
    known = {plain(name): name for name in columns}
    with reading(path, "a table"):
        is_workbook = path.suffix.lower() in WORKBOOK_ENDINGS
        content, decimal = _content(path, known, is_workbook)
        top = list(islice(io.BytesIO(content), _SAMPLE_LINES))
        head = [
            line[:_LONGEST_HEADER_BYTES].decode(errors="ignore").rstrip("\n") for line in top[:_HEADER_WITHIN_LINES]
        ]
        separator, line, header = _find_header(head, known, "," if is_workbook else _SEPARATORS)
        if not any(header):
            raise InputError(f"{path.name} is empty or has no header: give a table with a name above each column")
        is_known = [plain(name) in known for name in header]
        if separator not in ", " and _shows_decimal_commas(top[line + 1 :], separator, is_known):
            decimal = ","
        body = io.BytesIO(content)
        body.seek(sum(map(len, top[: line + 1])))
        table = _parse_body(body, separator, decimal, max(len(header), _widest_row(content, line, separator)), text)
    table.index += line + 2
    if _is_short(content[content.rfind(b"\n") + 1 :], separator, len(header)):
        warnings.warn(f"The last row of {path.name} is short, so the file may be cut off.", InputWarning, stacklevel=2)
    if len(spilt := table.index[table.iloc[:, len(header) :].notna().any(axis=1)]):
        raise InputError(
            f"line {spilt[0]} of {path.name} has more cells than the header: "
            "name every column, and put quotes round any cell that holds the separator"
        )
    table = _tidied(table, header, known, path)
    table.attrs = {"file": path.name, "decimal": decimal, "header": header}
    return table


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold().replace("μ", "u").replace("º", ""))


def _content(path: Path, known: Collection[str], is_workbook: bool) -> tuple[bytes, str]:
    """As UTF-8 with plain line ends, and the decimal mark unless the rows show another."""
    text, decimal = workbook_as_csv(path, partial(_names_near_top, known)) if is_workbook else (read_text(path), ".")
    return text.replace("\r\n", "\n").replace("\r", "\n").encode(), decimal


def _find_header(lines: Sequence[str], known: Collection[str], separators: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, line index and cells of the first row with the most known names, or else the most cells."""
    best, found = (0, 0), (",", 0, [""])
    for separator in separators:
        for index, line in enumerate(lines):
            cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
            cells = [cell.strip() for cell in cells]
            hits = len({plain(cell) for cell in cells}.intersection(known))
            words = sum(bool(re.search(r"[^\W\d]", cell)) for cell in cells)
            # Spaces also separate the words of a title, so they count only between known names.
            merit = (hits, words) if separator != " " else (hits * (hits > 1), 0)
            if merit > best and not (hits and hits == best[0] > 1):
                best, found = merit, (separator, index, cells)
    return found


def _shows_decimal_commas(lines: list[bytes], separator: str, is_known: list[bool]) -> bool:
    """Semicolons go with decimal commas, so there any cell counts. Elsewhere it must be sure, and not in a note."""
    rows = (line.decode().rstrip("\n").split(separator) for line in lines if b"," in line)
    if separator == ";":
        return any(re.fullmatch(_ANY_DECIMAL_COMMA, cell.strip(' "')) for row in rows for cell in row)
    return any(re.fullmatch(SURE_DECIMAL_COMMA, cell.strip()) for row in rows for cell in compress(row, is_known))


def _widest_row(content: bytes, first_line: int, separator: str) -> int:
    """The most cells that a line from the first on may have. Rows are read as so wide, to lose no cell."""
    mark = separator.encode()
    marks = content.translate(None, bytes(set(range(256)) - {*mark, *b"\n"})).split(b"\n", first_line)[-1]
    if mark * _MOST_COLUMNS in marks:
        raise ValueError(f"it is past the limit of {_MOST_COLUMNS:,} columns")
    return bisect_left(range(_MOST_COLUMNS), True, key=lambda count: mark * count not in marks)


def _parse_body(body: io.BytesIO, separator: str, decimal: str, width: int, text: bool) -> pd.DataFrame:
    """The rows from here on. Parts of them are parsed in half the time, but must agree on what is a number."""
    start = body.tell()
    parse = partial(
        pd.read_csv,
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        names=range(width),
        dtype=str if text else None,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    parts = list(parse(body, chunksize=_ROWS_AT_ONCE))
    if len({tuple(part.dtypes) for part in parts}) == 1:
        return pd.concat(parts)
    body.seek(start)
    return parse(body)


def _is_short(line: bytes, separator: str, header_width: int) -> bool:
    cells = line.split(None if separator == " " else separator.encode())
    return any(cells) and len(cells) < header_width


def _tidied(table: pd.DataFrame, header: Sequence[str], known: dict[str, str], path: Path) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for index, typed in enumerate(header):
        name, column = known.get(plain(typed), _APOSTROPHE.sub("", typed) or f"column {index + 1}"), table[index]
        if pd.api.types.infer_dtype(column) == "string":
            column = _as_typed(column)
        if name in columns and name in known.values() and not column.equals(columns[name]):
            raise InputError(f"{path.name} has two columns called {name}: rename or delete one")
        if typed or column.notna().any():
            columns[f"{name} {index + 1}" if name in columns else name] = column
    return pd.DataFrame(columns, copy=False).dropna(how="all")


def _as_typed(column: pd.Series) -> pd.Series:
    """Text without the spaces round it, or the apostrophe by which `write_table` keeps it from being a formula."""
    codes, distinct = pd.factorize(column)
    cleaned = distinct.str.strip().str.replace(_APOSTROPHE, "", regex=True)
    return pd.Series(cleaned.where(cleaned != "").array.take(codes, allow_fill=True), column.index)


def _names_near_top(known: Collection[str], sheet: Grid) -> int:
    return len({plain(str(cell)) for row in sheet[:_HEADER_WITHIN_LINES] for cell in row}.intersection(known))
