"""The one writer of CSV. It formats whole columns at once, since a table of tracks may have millions of rows."""

import codecs
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.atomic import written_whole

FORMULA_START = re.compile(r"'*\s*[=+\-@]")
"""What a spreadsheet would run, or what would be mistaken for such text once it had been made safe."""

_ROWS_AT_ONCE = 50_000
_FIXED_POINT_RANGE = (1e-3, 1e9)  # outside it, six decimals would be too few or too many
_THOUSANDTHS = np.array([f".{number:03}" for number in range(1000)], "S")
_LAST_THOUSANDTHS = np.array([".0", *(f".{number:03}".rstrip("0") for number in range(1, 1000))], "S")
_MILLIONTHS = np.array([f"{number:03}".rstrip("0") for number in range(1000)], "S")


def write_table(table: pd.DataFrame, path: str | Path, parts: Iterable[pd.DataFrame] | None = None) -> None:
    """Write a table as UTF-8 CSV, without its index. The file appears only once it is whole.

    Numbers keep six decimals, or seven significant digits if very small or large; unknown ones are empty.
    Text that a spreadsheet would take for a formula gets a leading apostrophe, which `read_table` takes off again.
    If `parts` are given, the rows are taken from them, one after another.
    """
    header = ",".join(_cell(str(name)) for name in table.columns)
    texts = (str(value) for _, column in table.items() if column.dtype.kind == "O" for value in column.unique())
    with written_whole(Path(path)) as draft, draft.open("wb") as file:
        if not (header.isascii() and all(text.isascii() for text in texts)):
            file.write(codecs.BOM_UTF8)  # without which Excel misreads accents
        file.write(f"{header}\n".encode())
        for part in [table] if parts is None else parts:
            for start in range(0, len(part), _ROWS_AT_ONCE):
                file.write(_rows(part.iloc[start : start + _ROWS_AT_ONCE]))


def _rows(table: pd.DataFrame) -> bytes:
    """Lay each row's pieces side by side as fixed-width strings, then drop their padding."""
    pieces = []
    for _, column in table.items():
        pieces += _decimals(column.to_numpy(float, na_value=np.nan)) if column.dtype.kind == "f" else [_cells(column)]
        pieces.append(np.full(len(table), b","))
    pieces[-1] = np.full(len(table), b"\n")
    return bytes(np.rec.fromarrays(pieces).tobytes().translate(None, b"\0"))


def _decimals(values: Array) -> list[Array]:
    size = np.abs(values)
    is_fixed = (size == 0) | ((size >= _FIXED_POINT_RANGE[0]) & (size < _FIXED_POINT_RANGE[1]))
    whole, fraction = np.divmod(np.rint(np.where(is_fixed, size, 0) * 1e6).astype(np.int64), 1_000_000)
    thousandths, millionths = np.divmod(fraction, 1000)
    pieces = [
        np.where(values < 0, b"-", b""),
        _cells(whole),
        np.where(millionths > 0, _THOUSANDTHS[thousandths], _LAST_THOUSANDTHS[thousandths]),
        _MILLIONTHS[millionths],
    ]
    if is_fixed.all():
        return pieces
    return [*(np.where(is_fixed, piece, b"") for piece in pieces), _cells(np.where(is_fixed, np.nan, values))]


def _cells(values: pd.Series | Array) -> Array:
    """Each value as bytes, formatting a repeated one only once."""
    codes, distinct = pd.factorize(values)
    return np.array([*(_cell(value).encode() for value in distinct.tolist()), b""])[codes]


def _cell(value: Any) -> str:
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return f"{value:.7g}"
    text = f"'{value}" if FORMULA_START.match(str(value)) else str(value)
    # Semicolons and tabs too, as a spreadsheet may split on them and so start a cell with what follows.
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",;\t\r\n]', text) else text
