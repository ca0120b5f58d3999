"""Measured quantities, each with its unit or with the reason why it is empty."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from vivotrack.core.settings import Settings
from vivotrack.measures.recording import Recording


def format_number(value: float) -> str:
    """A count in full, and any other number to three significant figures, with no exponent."""
    if isinstance(value, int) or round(value, 6) == 0:
        return f"{int(value):,}"
    return f"{value:,.{min(6, max(0, 2 - math.floor(math.log10(abs(value)))))}f}"


@dataclass(frozen=True)
class Quantity:
    """One number. If `value` is None, `reason` says why."""

    label: str
    value: float | None
    unit: str = ""
    reason: str | None = None

    def __str__(self) -> str:
        return f"not measured: {self.reason}" if self.value is None else f"{self.number} {self.unit}".strip()

    @property
    def number(self) -> str:
        return "" if self.value is None else format_number(self.value)


def quantity(label: str, value: Any, unit: str = "", *reasons: str | None) -> Quantity:
    """The value, unless one of `reasons` stands against it. The first that does is kept."""
    if reason := next(filter(None, reasons), None):
        return Quantity(label, None, unit, reason)
    return Quantity(label, value if isinstance(value, int) else float(value), unit)


def clip_length(recording: Recording) -> dict[str, Quantity]:
    length, unit = (round(recording.duration), "frames") if recording.no_rate else (recording.duration, "s")
    return {f"duration_{recording.time_unit}": quantity("Length of the clip", length, unit)}


@dataclass(frozen=True, eq=False)
class Measures(ABC):
    """What was measured in one video.

    Attributes
    ----------
    quantities
        By their key in summary.json, which ends in their unit.
    headlines
        The keys of the few that matter most.
    table
        One row per cell or point.
    notes
        Sentences to be read beside the numbers.
    """

    recording: Recording
    definitions: Settings
    quantities: dict[str, Quantity]
    headlines: tuple[str, ...]
    table: pd.DataFrame
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join(
            [*(f"{self.quantities[key].label}: {self.quantities[key]}" for key in self.headlines), *self.notes]
        )

    def _repr_html_(self) -> str:
        rows = {key: (measured.label, str(measured)) for key, measured in self.quantities.items()}
        table = pd.DataFrame.from_dict(rows, "index", columns=["Measure", "Value"]).to_html(justify="left")
        return table + "".join(f"<p>{escape(note)}</p>" for note in self.notes)

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables of a results folder, by file name."""

    @property
    def class_of_track(self) -> dict[int, str]:
        """What kind of target each track follows, where there are kinds. A track that was never seen has none."""
        return {}

    def summary(self) -> dict[str, Any]:
        """The content of summary.json. Keys in micrometres and seconds are always there, if only as null."""
        values: dict[str, float | None] = {}
        reasons: dict[str, str | None] = {}
        for key, measured in self.quantities.items():
            if (calibrated := self.recording.calibrated_key(key)) != key:
                values[calibrated], reasons[calibrated] = None, f"{self.recording.lacks(key)}; see {key}"
            values[key], reasons[key] = measured.value, measured.reason
        return values | {
            "length_unit": self.recording.length_unit,
            "time_unit": self.recording.time_unit,
            "not_measured": {key: reason for key, reason in reasons.items() if reason},
            "notes": list(self.notes),
            "definitions": self.definitions.model_dump(),
        }
