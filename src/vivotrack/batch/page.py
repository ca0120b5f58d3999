"""The study's report."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import pandas as pd

from vivotrack.analysis.run import METHODS
from vivotrack.batch.figures import draw_figures
from vivotrack.batch.notes import settings_used
from vivotrack.batch.study import TABLE_NAMES, Study
from vivotrack.batch.tables import COMPARED, TEST_OF
from vivotrack.measures.result import format_number
from vivotrack.report import colours
from vivotrack.report.page import write_page

_MOST_HEADLINES = 4
_SMALLEST_P = 0.0001
_WORDS = {"cells": ("Leukocyte study", "Cells", "vessel"), "tissue": ("Tissue study", "Points", "video")}
# Sentences of the Methods paragraph, by how the key of a measure begins.
_DEFINED = {
    "rolling_velocity": "Rolling velocity is each cell's net distance along the vessel over the time elapsed, and a "
    "vessel's value is the median over its cells.",
    "rolling_flux_per": "Rolling flux is the number of cells per minute that rolled across a line "
    "{counting_line_percent}% of the way along.",
    "rolling_flux_fraction": "The rolling flux fraction is that flux over blood count times Vm πD²/4.",
    "adherent_count": "Cells that stayed within one cell diameter for {adhesion_s} s were classed as adherent.",
    "crawling_percent": "Adherent cells that got more than a diameter from where they had arrested were classed as "
    "crawling.",
    "crawling_speed": "Their speed is path length over time, sampled no more often than every {crawling_sample_s} s.",
    "emigrated_count": "Emigrated cells are those outside the lumen and within {emigrated_within_um} µm of its wall "
    "in the last frame.",
    "wall_shear": "Wall shear rate is k 8 Vm / D, with k = {shear_factor}, D the vessel's diameter and Vm the "
    "centreline velocity over {centreline_to_mean_ratio}.",
    "heart_rate": "Heart rate is the strongest clear peak of the motion's spectrum in the band of a {species}.",
    "breathing_rate": "Breathing rate is the strongest clear peak in the breathing band of a {species}.",
    "strain_major": "Strain is the apparent two-dimensional Green strain of triangles of points.",
}


def write_study_page(study: Study, path: Path) -> None:
    """Write report.html, and its figures beside it."""
    tables, (heading, _, video_word) = study.tables, _WORDS[study.job]
    group_of = {name: tables.conditions.parts[name][0] for name in tables.animals.group.unique()}
    tints = dict(zip(dict.fromkeys(group_of.values()), cycle(colours.SERIES)))
    colour_of = {name: tints[group] for name, group in group_of.items()}
    settings = {name: " or ".join(map(_setting, values)) for name, values in settings_used(study.finished).items()}
    write_page(
        "study.html",
        path,
        draw_figures(tables, colour_of),
        title=study.sheet.name,
        heading=heading,
        study=study,
        tables=tables,
        headlines=dict(list(tables.compared.items())[:_MOST_HEADLINES]),
        estimates={(row["measure"], row["group"]): row for row in tables.groups.to_dict("records")},
        unmeasured=_unmeasured(study),
        colour_of=colour_of,
        video_word=video_word,
        table_names=TABLE_NAMES[study.job],
        methods=" ".join(_methods(study, settings)) if study.finished else "",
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


def _unmeasured(study: Study) -> dict[tuple[str, str], int]:
    """How many videos lack each main measure, by its label and the reason."""
    counts = Counter(
        (quantity.label, quantity.reason)
        for findings in (done.receipt.findings for done in study.finished)
        for key, quantity in findings.quantities.items()
        if quantity.reason and findings.recording.calibrated_key(key) in COMPARED
    )
    return dict(sorted(counts.items()))


def _setting(value: object) -> str:
    return "not set" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _methods(study: Study, settings: dict[str, str]) -> Iterator[str]:
    tables, (_, targets, video) = study.tables, _WORDS[study.job]
    receipts = [done.receipt for done in study.finished]
    yield f"Recordings were analysed with vivotrack {' and '.join(sorted({one.tracked_by for one in receipts}))}."
    for name, method in METHODS[study.job].items():
        if any(one.method == name for one in receipts):
            yield f"{targets} were tracked {method.sentence} (method {name})."
    if corrected := sum(one.corrected for one in receipts):
        yield f"Tracks were corrected by hand in {corrected} of {len(receipts)} {video}s."
    if study.failed:
        yield f"Of {len(study.sheet.rows)} {video}s, {len(study.failed)} could not be analysed."
    for start, sentence in _DEFINED.items():
        if any(key.startswith(start) for key in tables.compared):
            yield sentence.format_map(settings)
    counts = ", ".join(f"{group}: {count}" for group, count in tables.animals.group.value_counts(sort=False).items())
    yield (
        f"An animal's value is the mean over its {video}s, and n is the number of animals ({counts}). "
        "Groups are given as the mean over animals with its 95% confidence interval."
    )
    if tables.conditions.timepoints:
        yield "Groups were compared at each time point, and each group's later time points with its first."
    yield from _on_tests(tables.comparisons.dropna(subset="p"))


def _on_tests(tested: pd.DataFrame) -> Iterator[str]:
    unpaired, paired = TEST_OF["unpaired"], f"a {TEST_OF['paired']}"
    if tested.empty:
        return
    if tested.duplicated(["measure", "group", "reference"]).any():
        named = f"{unpaired} and also, since it was not stated whether they share animals, by {paired}"
    elif tested.test.nunique() > 1:
        named = f"{unpaired} or, where they share animals, by {paired}"
    else:
        named = unpaired if (tested.test == unpaired).all() else paired
    yield f"Groups were compared by {named} (two-sided)."
    yield "Beside each t-test stands the Mann-Whitney test or, for pairs, Wilcoxon's signed-rank test."
    yield "Effect sizes are the difference of means and Hedges' g, each with its 95% confidence interval."
    if (tested.p_holm != tested.p).any():
        yield "P values were adjusted by Holm's method over the comparisons of each measure."
