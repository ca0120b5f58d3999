"""A study's groups at its time points, and which of them are compared."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, Self

import pandas as pd

from vivotrack.batch.rows import Row


class Pair(NamedTuple):
    """Two conditions. Where one follows the other in time, their animals are the same."""

    reference: str
    condition: str
    is_over_time: bool = False


class Conditions(NamedTuple):
    """The group and the time point of each condition, by its name. With no time points, a condition is a group."""

    parts: dict[str, tuple[str, str | None]]

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        return cls({row.condition: (row.group, row.timepoint) for row in rows})

    @property
    def timepoints(self) -> list[str]:
        """In rising order if all are numbers, and otherwise as they first appear."""
        names = list(dict.fromkeys(time for _, time in self.parts.values() if time is not None))
        numbers = pd.to_numeric(pd.Series(names, dtype=str).str.replace(",", "."), errors="coerce")
        return names if numbers.isna().any() else [names[i] for i in numbers.argsort()]

    def pairs(self, measured: Sequence[str], control: str | None) -> Iterator[Pair]:
        """Groups against each other at each time, and each group's later times against its first."""
        order = [None, *self.timepoints]
        in_time = sorted(measured, key=lambda name: order.index(self.parts[name][1]))
        firsts = {self.parts[name][0]: name for name in reversed(in_time)}
        for one, other in combinations(in_time, 2):
            (group, time), (other_group, other_time) = self.parts[one], self.parts[other]
            if time == other_time and control in (None, group, other_group):
                yield Pair(other, one) if other_group == control else Pair(one, other)
            elif group == other_group and one == firsts[group]:
                yield Pair(one, other, True)

    def spelt_out(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the conditions in the columns `group` and `reference` each as two columns."""
        table = table.copy()
        for name, time_name in (("group", "timepoint"), ("reference", "reference_timepoint")):
            if self.timepoints and name in table:
                parts = table[name].map(self.parts)
                table.insert(table.columns.get_loc(name) + 1, time_name, parts.str[1])
                table[name] = parts.str[0]
        return table
