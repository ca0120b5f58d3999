"""The Methods paragraph of a study."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from vivotrack.analysis.run import METHODS
from vivotrack.batch.study import Study
from vivotrack.batch.tables import TEST_OF, Finished, Tables
from vivotrack.core.units import rate_in_words
from vivotrack.measures.definitions import BANDS_HZ
from vivotrack.measures.recording import Recording

_TARGETS = {"cells": "Cells", "tissue": "Points"}
# Sentences of the Methods paragraph, by how the key of a measure begins.
_DEFINED = {
    "rolling_velocity": "Rolling velocity is each cell's net distance along the vessel over the time elapsed, and a "
    "vessel's value is the median over its cells that were seen for at least {shortest_track_s} s or over half the "
    "length analysed. A stop of over {shortest_arrest_s} s is an arrest, and no part of the rolling. Cells faster than "
    "{fastest_rolling_um_s} µm/s, or than the critical velocity where that was known, were classed as flowing.",
    "time_paused": "A pause is a stretch of {shortest_pause_s} s or more at under {pause_velocity_ratio} of the "
    "cell's own velocity.",
    "rolling_flux_per": "Rolling flux is the number of cells per minute that rolled across a line "
    "{counting_line_percent}% of the way along.",
    "rolling_flux_fraction": "The rolling flux fraction is that flux over blood count times Vm πD²/4.",
    "adherent_count": "Cells that stayed within one cell diameter ({cell_diameter}) for {adhesion_s} s, and advanced "
    "at under {slowest_rolling_um_s} µm/s, were classed as adherent.",
    "crawling_percent": "Adherent cells that got more than a diameter from where they had arrested were classed as "
    "crawling.",
    "crawling_speed": "Their speed is path length over time, sampled no more often than every {crawling_sample_s} s.",
    "emigrated_count": "Emigrated cells are those outside the lumen and within {emigrated_within_um} µm of its wall "
    "in the last frame.",
    "wall_shear": "Wall shear rate is k 8 Vm / D, with k = {shear_factor}, D the vessel's diameter and Vm the "
    "centreline velocity over {centreline_to_mean_ratio}.",
    "heart_rate": "Heart rate is the strongest clear peak of the motion's spectrum in the band of a {species}, "
    "{heart_band}, with at least {fewest_cycles} cycles in the recording.",
    "breathing_rate": "Breathing rate is the strongest clear peak in the breathing band of a {species}, "
    "{breathing_band}.",
    "stretch": "Stretch is the apparent change of length of triangles of points, at its peak over time.",
    "strain_major": "Green strain is of the same triangles.",
}


def study_methods(study: Study, settings: dict[str, str], video: str) -> Iterator[str]:
    """`settings` has each one's values in words, and `video` is what one row of the sheet is called."""
    tables, targets = study.tables, _TARGETS[study.job]
    records = [done.record for done in study.finished]
    versions = " and ".join(sorted({one.tracked_by for one in records}))
    recorded = _recorded([one.findings.recording for one in records])
    yield f"Recordings ({recorded}) were analysed with vivotrack {versions}."
    for method in filter(None, map(METHODS[study.job].get, sorted({one.method or "" for one in records}))):
        yield f"{targets} were tracked {method.sentence} (method {method.name})."
        if sentence := getattr(method, "colour_sentence", None):
            yield f"In colour video, {sentence}."
    yield from _on_the_users_choices(study)
    if corrected := sum(one.corrected for one in records):
        yield f"Tracks were corrected by hand in {corrected} of {len(records)} {video}s."
    if study.failed:
        yield f"Of {len(study.sheet.rows)} {video}s, {len(study.failed)} could not be analysed."
    for start, sentence in _DEFINED.items():
        if any(key.startswith(start) for key in tables.compared):
            yield sentence.format_map(settings | _bands(study) | {"cell_diameter": _cell_diameter(study)})
    yield (
        f"An animal's value is the mean over its {video}s, and n is the number of animals in which a measure was "
        "taken. Groups are given as the mean over animals with its 95% confidence interval."
    )
    yield from _on_n(tables)
    if tables.conditions.timepoints:
        yield "Groups were compared at each time point, and each group's later time points with its first."
    yield from _on_tests(tables.comparisons.dropna(subset="p"))


def _recorded(recordings: list[Recording]) -> str:
    """Their lengths, rates and scales."""
    timed = [one for one in recordings if not one.no_rate]
    sides_um = [side for one in recordings if one.length_unit == "um" for side in one.pixel]
    parts = []
    if timed:
        intervals_s = sorted(one.interval for one in timed)
        rates = " to ".join(dict.fromkeys(rate_in_words(1 / end) for end in (intervals_s[-1], intervals_s[0])))
        parts.append(f"{_range(one.duration for one in timed)} s at {rates}")
    if sides_um:
        parts.append(f"{_range(sides_um)} µm/px")
    unscaled = [one for one in recordings if one.no_scale]
    for what, count in (("rate", len(recordings) - len(timed)), ("scale", len(unscaled))):
        parts += [f"{count} of {len(recordings)} with no known {what}"] * bool(count)
    return ", ".join(parts)


def _range(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{end:.4g}" for end in (ordered[0], ordered[-1])))


def _cell_diameter(study: Study) -> str:
    stated_um = [done.row.run.definitions.get("cell_diameter_um") for done in study.finished]
    known = [f"{_range(filter(None, stated_um))} µm"] if any(stated_um) else []
    return ", or ".join(known + ["as given in each vessel's report"] * (not all(stated_um)))


def _bands(study: Study) -> dict[str, str]:
    species = sorted({done.row.run.definitions.get("species") or "" for done in study.finished} & BANDS_HZ.keys())
    return {
        f"{rhythm}_band": " or ".join("{:g} to {:g} Hz".format(*BANDS_HZ[name][rhythm]) for name in species)
        for rhythm in ("heart", "breathing")
    }


def _on_the_users_choices(study: Study) -> Iterator[str]:
    counts = Counter(choice for done in study.finished for choice, is_made in _choices(done).items() if is_made)
    for choice, count in counts.items():
        yield f"In {count} of {len(study.finished)} recordings {choice}."


def _choices(done: Finished) -> dict[str, object]:
    run, has_scale = done.row.run, not done.record.findings.recording.no_scale
    typed = "was given by the user and not measured in the video"
    return {
        "only a stretch of the file was analysed": run.video_options.frames or run.video_options.seconds,
        "only targets that the user had chosen were followed": run.seeds,
        "the analysis kept to a region that the user had chosen": run.region,
        "the vessels were outlined by hand": run.method_settings.get("vessel_outlines"),
        f"the vessel's diameter {typed}": has_scale and run.definitions.get("vessel_diameter_um"),
        f"the vessel's length {typed}": has_scale and run.definitions.get("vessel_length_um"),
    }


def _on_n(tables: Tables) -> Iterator[str]:
    """A sentence for each set of measures that were taken in the same numbers of animals."""
    measures_with = defaultdict(list)
    for key, quantity in tables.compared.items():
        rows = tables.groups[tables.groups.measure == key]
        counts = ", ".join(f"{group}: {count}" for group, count in zip(rows.group, rows.n_animals, strict=True))
        measures_with[counts].append(quantity.label.split(",")[0].lower())
    for counts, labels in measures_with.items():
        yield f"For {', '.join(labels) if len(measures_with) > 1 else 'every measure'}, n was {counts}."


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
