"""Read the columns of a table from `read_table` as numbers or as true and false, however they were typed."""

from typing import NoReturn

import numpy as np
import pandas as pd

from vivotrack.core.errors import InputError
from vivotrack.core.limits import MAX_WHOLE_NUMBER

_MISSING = ["na", "n/a", "#n/a", "nan", "none", "null", "-"]
GROUPED = {mark: rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+" for mark in ".,"}
SURE_DECIMAL_COMMA = r"-?\d+,(?:\d{1,2}|\d{4,})|-?0,\d+"
# Spreadsheets save true and false in their own language.
_TRUE = "true 1 1.0 yes y t wahr vrai verdadero vero verdadeiro waar sant sand tosi prawda pravda igaz"
_FALSE = "false 0 0.0 no n f falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis"
_TRUTH = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def numbers(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as floats, with NaN for empty cells. Decimal commas and grouped thousands are understood.

    A cell that is no number, or could be either of two, is an error that names its line.
    """
    column = table[name]
    if column.dtype.kind in "iuf":
        return column.astype(float)
    text = column.dropna().astype(str).str.replace(r"[\s'\u2019]", "", regex=True).str.replace("\u2212", "-")
    text = text[~text.str.casefold().isin(_MISSING)]
    grouping = "." if _has_decimal_commas(table, name, text) else ","
    is_grouped = text.str.fullmatch(rf"{GROUPED[grouping]}(?:[^\d{grouping}]\d*)?")
    text = text.mask(is_grouped, text.str.replace(grouping, "")).str.replace(",", ".")
    values = pd.to_numeric(text, errors="coerce").astype(float)
    if values.isna().any():
        refuse_cell(table, name, values.isna(), "give a number")
    return values.reindex(column.index)


def whole_numbers(table: pd.DataFrame, name: str) -> pd.Series:
    """A column in which every cell must hold an integer."""
    values = numbers(table, name)
    if (wrong := (values != np.floor(values)) | (values.abs() > MAX_WHOLE_NUMBER)).any():
        refuse_cell(table, name, wrong, "give a whole number")
    return values.astype("int64")


def truths(table: pd.DataFrame, name: str) -> pd.Series:
    """A column of true and false, in which an empty cell is true."""
    codes, words = pd.factorize(table[name])
    meanings = pd.Series([*(_TRUTH.get(str(word).casefold(), np.nan) for word in words), True], dtype=float)
    values = pd.Series(meanings.to_numpy()[codes], table.index)
    if values.isna().any():
        refuse_cell(table, name, values.isna(), "give true or false")
    return values.astype(bool)


def refuse_cell(table: pd.DataFrame, name: str, wrong: pd.Series, fix: str) -> NoReturn:
    """Raise the error for the first of the wrong cells."""
    line = wrong.idxmax()
    cell = table[name][line]
    content = f"no {name}" if pd.isna(cell) else f"{' '.join(str(cell).split())[:40]} for {name}"
    raise InputError(f"line {line} of {table.attrs.get('file', 'the table')} has {content}: {fix}")


def _has_decimal_commas(table: pd.DataFrame, name: str, text: pd.Series) -> bool:
    """Settled by the column's own cells if they can, and otherwise by the rest of the file."""
    with_comma = text[text.str.contains(",")]
    file_has_them = table.attrs.get("decimal") == ","
    if with_comma.empty:
        return file_has_them and bool(text[text.str.contains(".", regex=False)].str.fullmatch(GROUPED["."]).all())
    if not with_comma.str.fullmatch(rf"{GROUPED[',']}(?:\.\d*)?").all():
        return True
    if with_comma.str.contains(r"\.|,.*,").any():
        return False
    if file_has_them:
        return True
    cells = pd.Series(table.head(1000).to_numpy().ravel()).dropna().astype(str)
    if cells.str.fullmatch(SURE_DECIMAL_COMMA).any():
        return True
    if cells.str.fullmatch(r"-?\d+\.\d*[1-9]\d*").any():
        return False
    if len(with_comma) == len(text) and with_comma.str.contains(r"\d\d,").any():
        return True  # three decimals throughout, as ImageJ writes them
    refuse_cell(table, name, text.str.contains(","), "write it with a decimal point, or with no thousands separator")
