"""What a reader must know before trusting a study's numbers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from vivotrack.batch.tables import Design, Finished, Tables
from vivotrack.core.provenance import CellType

_MOST_NAMED = 5
# These describe a vessel or an animal, and so are expected to differ from row to row.
INPUTS = ("vessel_diameter_um", "vessel_length_um", "centreline_velocity_um_s", "blood_count_per_ul")


def some_of(things: Iterable[object]) -> str:
    names = [str(thing) for thing in things]
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def settings_used(finished: Sequence[Finished]) -> dict[str, list[object]]:
    """Each setting of the tracker and of the measures, with the distinct values that it had."""
    used: dict[str, dict[object, None]] = {}
    for done in finished:
        for name, value in (done.row.run.method_settings | done.row.run.definitions).items():
            used.setdefault(name, {})[_stated(name, value)] = None
    return {name: list(values) for name, values in used.items()}


def _stated(name: str, value: Any) -> object:
    """In a form that can be compared and shown."""
    if name == "steps" and value is not None:
        return "; ".join(f"{label} from {start_s:g} s" for start_s, label in value)
    if name == "outlines" and not value:
        return None
    if value is None or name not in ("examples", "masks", "vessel_outlines", "outlines"):
        return tuple(value) if isinstance(value, list) else value
    return str(CellType(**value)) if isinstance(value, dict) else "each video's own"


def study_notes(finished: Sequence[Finished], tables: Tables, design: Design | None) -> Iterator[str]:
    yield from _on_design(tables, design)
    yield from _on_units(finished)
    if mixed := [name for name, values in settings_used(finished).items() if len(values) > 1 and name not in INPUTS]:
        yield f"These settings differ between videos, which may itself make groups differ: {some_of(mixed)}."
    if corrected := [done.row for done in finished if done.record.corrected]:
        yield f"Tracks that were corrected by hand are used as they are, and never tracked again: {some_of(corrected)}."


def _on_design(tables: Tables, design: Design | None) -> Iterator[str]:
    animals = tables.animals
    whose = animals.assign(group=animals.group.map(tables.conditions.parts).map(lambda parts: parts[0]))
    labels = whose.drop_duplicates(["group", "animal"]).animal
    shared = labels[labels.duplicated()].unique()
    if len(shared) and design is None:
        yield (
            f"Some animals' labels are in more than one group ({some_of(shared)}), so both tests are shown and only "
            "one applies. Give --design paired if they are the same animals, or --design unpaired if they are not."
        )
    if not len(shared) and design == "paired" and not tables.conditions.timepoints:
        yield "No animal is in two groups, so nothing could be paired: give an animal the same label in each group."
    counts = animals.groupby("group", sort=False).size()
    if len(counts) > 1 and len(lone := counts.index[counts == 1]):
        yield f"A group with one animal has no interval and no test, however many cells it has: {some_of(lone)}."


def _on_units(finished: Sequence[Finished]) -> Iterator[str]:
    recordings = [(done.row, done.record.findings.recording) for done in finished]
    for what, column, rows in (
        ("pixel size", "pixel_size", [row for row, recording in recordings if recording.no_scale]),
        ("frame rate", "fps", [row for row, recording in recordings if recording.no_rate]),
    ):
        if rows and len(rows) == len(finished):
            yield f"No video has a {what}, so the measures that need one are not compared: add a column {column}."
        elif rows:
            yield f"Videos with no {what} are left out of each measure that needs one: {some_of(rows)}."
