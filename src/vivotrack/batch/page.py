"""The study's report."""

import math
from collections import Counter
from itertools import cycle
from pathlib import Path

from vivotrack.batch.figures import draw_figures
from vivotrack.batch.links import VesselLink, animal_anchor
from vivotrack.batch.methods import study_methods
from vivotrack.batch.notes import settings_used
from vivotrack.batch.study import TABLE_NAMES, Study
from vivotrack.batch.tables import COMPARED
from vivotrack.measures.result import format_number
from vivotrack.report import colours
from vivotrack.report.page import data_uri, write_page

_MOST_HEADLINES = 4
_SMALLEST_P = 0.0001
_MOST_EMBEDDED_BYTES = 500_000  # of a file that can be saved from the page
_WORDS = {"cells": ("Leukocyte study", "vessel"), "tissue": ("Tissue study", "video")}


def write_study_page(study: Study, path: Path) -> None:
    """Write report.html, and its figures beside it."""
    tables, (heading, video_word) = study.tables, _WORDS[study.job]
    group_of = {name: tables.conditions.parts[name][0] for name in tables.animals.group.unique()}
    tints = dict(zip(dict.fromkeys(group_of.values()), cycle(colours.SERIES)))
    colour_of = {name: tints[group] for name, group in group_of.items()}
    settings = {name: " or ".join(map(_setting, values)) for name, values in settings_used(study.finished).items()}
    vessels = [vessel for done in study.finished for vessel in done.by_vessel()]
    links = [VesselLink.of(done, row) for row, done in enumerate(vessels)]
    linked = list(zip(vessels, links, strict=True))
    write_page(
        "study.html",
        path,
        draw_figures(tables, colour_of, links),
        title=study.sheet.name,
        heading=heading,
        study=study,
        tables=tables,
        headlines=dict(list(tables.compared.items())[:_MOST_HEADLINES]),
        estimates={(row["measure"], row["group"]): row for row in tables.groups.to_dict("records")},
        unmeasured=_unmeasured(study),
        colour_of=colour_of,
        vessels=linked,
        first_vessel={(done.row.condition, done.row.animal): link for done, link in reversed(linked)},
        animal_anchor=animal_anchor,
        files=_embedded(path.parent),
        video_word=video_word,
        table_names=TABLE_NAMES[study.job],
        methods=" ".join(study_methods(study, settings, video_word)) if study.finished else "",
        settings={"Tracker and definitions": [(name, values, None) for name, values in settings.items()]},
        shown=shown,
        shown_p=shown_p,
    )


def shown(value: float | None) -> str:
    """A number of the report, or a dash where there is none."""
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return format_number(value).replace("-", "\N{MINUS SIGN}")


def shown_p(p: float) -> str:
    return f"< {_SMALLEST_P}" if p < _SMALLEST_P else f"{p:#.2g}" if p < 0.01 else f"{p:.3f}"


def _embedded(folder: Path) -> dict[str, str]:
    """The study's tables as addresses within the page, so that they can be saved wherever it is sent."""
    tables = [*folder.glob("*.csv"), *folder.glob("*.xlsx")]
    small = [table for table in tables if table.stat().st_size <= _MOST_EMBEDDED_BYTES]
    return {table.name: data_uri(table.read_bytes(), "application/octet-stream") for table in small}


def _unmeasured(study: Study) -> dict[tuple[str, str], int]:
    """How many videos lack each main measure, by its label and the reason."""
    counts = Counter(
        (quantity.label, reason)
        for findings in (done.record.findings for done in study.finished)
        for key, quantity in findings.quantities.items()
        if findings.recording.calibrated_key(key) in COMPARED
        if (reason := quantity.reason or findings.recording.lacks(key))
    )
    return dict(sorted(counts.items()))


def _setting(value: object) -> str:
    return "not set" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
