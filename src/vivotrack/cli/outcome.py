"""How a command that writes a results folder runs and ends."""

from pathlib import Path
from typing import TYPE_CHECKING

from vivotrack.cli.terminal import print_table, progress_bar

if TYPE_CHECKING:
    from vivotrack.analysis import Result, Run


def analyse_and_show(run: Run, folder: Path, overwrite: bool) -> None:
    from vivotrack.analysis import analyse

    with progress_bar() as progress:
        result = analyse(run, folder, overwrite=overwrite, progress=progress)
    show(result)


def show(result: Result) -> None:
    """Print the headline numbers, the notes, and where the report is."""
    from vivotrack.analysis.pipeline import REPORT
    from vivotrack.measures.cells import CellMeasures

    measures = result.measures
    blood_flow = [
        key for key in ("wall_shear_rate_per_s", "rolling_flux_fraction_percent") if key in measures.quantities
    ]
    keys = [*measures.headlines, *(key for key in blood_flow if measures.quantities[key].value is not None)]
    print(f"{result.title}: {len(result.tracks):,} track{'s' * (len(result.tracks) != 1)}\n")
    print_table([(measures.quantities[key].label, str(measures.quantities[key])) for key in keys])
    if isinstance(measures, CellMeasures) and len(measures.sites) > 1:
        print()
        print_table(measures.side_by_side())
    print("", *measures.notes, f"Report: {result.folder / REPORT}", sep="\n")
