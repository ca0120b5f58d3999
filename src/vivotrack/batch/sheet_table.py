"""A sheet's cells, under the columns' proper names and as numbers where they should be."""

from pathlib import Path

import pandas as pd

from vivotrack.batch.columns import REQUIRED, Columns
from vivotrack.batch.problems import Problems
from vivotrack.core.errors import InputError
from vivotrack.core.units import typed_sides
from vivotrack.formats import numbers, read_table

MAX_ROWS = 10_000


class SheetTable:
    """Reads on past each problem.

    Attributes
    ----------
    values, extras
        Of the columns that set something, and the user's own columns as typed. The index holds each row's line.
    """

    def __init__(self, path: Path, columns: Columns, problems: Problems) -> None:
        self.columns, self.problems = columns, problems
        self.table = read_table(path, list(columns.meaning), text=True)
        own = self._name_columns()
        if not 0 < len(self.table) <= MAX_ROWS:
            raise InputError(f"{path.name} has {len(self.table):,} rows: list from 1 to {MAX_ROWS:,} videos")
        self.values, self.extras = self.table.drop(columns=own).astype(object), self.table[own]
        for name in self.values.columns.intersection(columns.numeric):
            self.values[name] = self._pixel_sizes() if name == "pixel_size" else self._numbers(self.table, name)
        for name in self.values.columns.intersection(["group", "animal", "timepoint"]):
            self.values[name] = self._labels(name)

    def _name_columns(self) -> list[str]:
        """Give each known column its proper name, and return the others."""
        found = self.columns.spellings_in(list(self.table))
        own = [name for name in self.table if not any(name in said for said in found.values())]
        for name, (first, *others) in found.items():
            if others:
                self.problems.add(f"has both {first} and {others[0]}, which mean the same: delete or rename one")
            self.table = self.table.drop(columns=others).rename(columns={first: name})
        misspelt = dict(self.columns.misspelt(own, list(found)))
        for typed, name in misspelt.items():
            self.problems.add(f"has a column {typed} that looks like {name}: call it that, or something less alike")
        if missing := [name for name in REQUIRED if name not in (*found, *misspelt.values())]:
            self.problems.add(f"has no column {' or '.join(missing)}: it needs file, group and animal in its header")
        if "file" not in found:
            self.problems.raise_any()
        return own

    def _numbers(self, table: pd.DataFrame, name: str) -> pd.Series:
        """The column is read whole, since one cell may show what a comma means in another, and else cell by cell."""
        try:
            return numbers(table, name)
        except InputError as error:
            first = str(error)
        values = pd.Series(float("nan"), table.index)
        for line in table.index[table[name].notna()]:
            try:
                values[line] = numbers(table.loc[[line]], name).item()
            except InputError as error:
                self.problems.found.append((line, str(error)))
        if all(problem != first for _, problem in self.problems.found):  # it is wrong only beside the other cells
            self.problems.found.append((0, first))
        return values

    def _pixel_sizes(self) -> pd.Series:
        """One number, or a pair for pixels that are not square."""
        typed = self.table.pixel_size.fillna("").astype(str)
        pairs = typed.map(typed_sides).dropna()
        sizes = self._numbers(self.table.drop(pairs.index), "pixel_size").astype(object).reindex(typed.index)
        for line, pair in pairs.items():
            sizes.at[line] = pair
        return sizes

    def _labels(self, name: str) -> pd.Series:
        """Letter case can matter, as in the genotypes Aa and aa, so labels that are nearly the same are not merged."""
        labels = self.table[name].map(lambda label: " ".join(label.split()), na_action="ignore")
        first: dict[str, tuple[int, str]] = {}
        for line, label in labels.dropna().drop_duplicates().items():
            other_line, other = first.setdefault(label.casefold().replace(" ", ""), (line, label))
            if other != label:
                self.problems.add(
                    f'has the {name} "{label}", and line {other_line} has "{other}": '
                    "spell them alike if they are one, and further apart if they are two",
                    line,
                )
        return labels
