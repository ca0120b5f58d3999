"""How a command that writes a results folder runs and ends."""

from pathlib import Path
from typing import TYPE_CHECKING

from vivotrack.cli.terminal import print_table, progress_bar
from vivotrack.core.units import rate_in_words, scale_in_words

if TYPE_CHECKING:
    from vivotrack.analysis import Result, Run
    from vivotrack.measures.cells import CellMeasures


def analyse_and_show(run: Run, folder: Path, overwrite: bool) -> None:
    from vivotrack.analysis import analyse

    with progress_bar() as progress:
        result = analyse(run, folder, overwrite=overwrite, progress=progress)
    show(result)


def show(result: Result) -> None:
    """Print the calibration, the headline numbers, the notes, and where the report is."""
    from vivotrack.analysis.pipeline import REPORT
    from vivotrack.measures.cells import CellMeasures

    measures, calibration = result.measures, result.tracks.calibration
    print(f"{result.title}: {len(result.tracks):,} track{'s' * (len(result.tracks) != 1)}")
    if calibration.fps:
        print(f"  {rate_in_words(calibration.fps)} ({calibration.fps_source})")
    if calibration.pixel_size_um:
        print(f"  {scale_in_words(calibration.pixel_size_um)} ({calibration.pixel_size_source})")
    tables = [[[measures.quantities[key].label, str(measures.quantities[key])] for key in measures.headlines]]
    if isinstance(measures, CellMeasures):
        tables += [measures.side_by_side()] * (len(measures.sites) > 1) + [_by_population(measures), _by_step(measures)]
    for table in filter(None, tables):
        print()
        print_table(table)
    print("", *measures.notes, f"Report: {result.folder / REPORT}", sep="\n")


def _by_population(measures: CellMeasures) -> list[list[str]]:
    """The headline numbers of the labelled and the unlabelled cells, or why there are no two such."""
    from vivotrack.measures.populations import POPULATIONS

    quantities = measures.quantities
    if (threshold := quantities.get("label_threshold")) is None:
        return []
    if threshold.reason:
        return [[threshold.label, str(threshold)]]
    rows = [["Population", *POPULATIONS]]
    for key in measures.headlines:
        if both := [quantities[own] for name in POPULATIONS if (own := f"{name}_{key}") in quantities]:
            rows.append([quantities[key].label, *("-" if one.reason else str(one) for one in both)])
    return rows


def _by_step(measures: CellMeasures) -> list[list[str]]:
    """The headline numbers of the time course, if the user has cut it into steps."""
    from vivotrack.measures.result import format_number

    if not measures.definitions.steps:
        return []
    course = measures.time_course
    course = course[course.vessel == 1 + measures.sites.index(measures.main)]
    keys = (key.replace("adherent_count", "adherent_at_end_count") for key in measures.headlines)
    quantities = {key: measures.quantities[key] for key in keys if key in course}
    values = course[["start_s", *quantities]].astype(object).where(course.notna(), None)
    return [
        ["Step", "From (s)", *(f"{one.label} ({one.unit})" if one.unit else one.label for one in quantities.values())],
        *(
            [step, *("-" if value is None else format_number(value) for value in row)]
            for step, row in zip(course.step, values.to_numpy().tolist(), strict=True)
        ),
    ]
