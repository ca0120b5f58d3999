"""The steps of an experiment: when an injection was given, or the shear was raised."""

from pathlib import Path

from vivotrack.core.errors import InputError
from vivotrack.formats.columns import numbers, refuse_cell
from vivotrack.formats.tables import read_table

_SECONDS = {"start_s": 1, "time_s": 1, "start_min": 60, "time_min": 60}
_NAMES = ("label", "step", "name", "event")


def read_steps(path: Path) -> list[tuple[float, str]]:
    """Rows of the start in seconds and a label, which is any other column's text if none is named so."""
    table = read_table(path, [*_SECONDS, *_NAMES], text=True)
    if (time := next((name for name in _SECONDS if name in table), None)) is None or table.empty:
        raise InputError(f"{path.name} lists no steps: give a row for each, under start_s or start_min, and label")
    starts_s = numbers(table, time) * _SECONDS[time]
    if (is_wrong := ~starts_s.between(0, float("inf"), "left") | starts_s.duplicated()).any():
        refuse_cell(table, time, is_wrong, "give each step its own time since the first frame")
    name = next((name for name in (*_NAMES, *table) if name in table and name not in _SECONDS), time)
    return list(
        zip(
            starts_s.tolist(), table[name].fillna(table[time]).str.replace(r"[\x00-\x1f]", " ", regex=True), strict=True
        )
    )
