"""vivotrack batch."""

from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from vivotrack.cli.choices import AssayOptions, Changes, Overlay, Species, settings_from
from vivotrack.cli.options import Output, ReadingOptions
from vivotrack.cli.terminal import complain, print_table, progress_bar
from vivotrack.core.errors import InputError

if TYPE_CHECKING:
    from vivotrack.batch import Study

SOME_FAILED = 1


def batch(
    sheet: Annotated[
        Path, Argument(metavar="SHEET", help="A CSV or xlsx with file, group and animal; or a folder of videos.")
    ],
    output: Output,
    options: ReadingOptions,
    assay: AssayOptions,
    job: Annotated[Literal["cells", "tissue"], Option(case_sensitive=False, help="What to track.")] = "cells",
    method: Annotated[str | None, Option(metavar="NAME", help="The tracker; `vivotrack settings` lists them.")] = None,
    examples: Annotated[
        Path | None, Option(metavar="RESULTS", help="Follow cells like those of a run that was given --examples.")
    ] = None,
    species: Species = None,
    changes: Changes = None,
    overlay: Overlay = False,
    design: Annotated[
        Literal["paired", "unpaired"] | None,
        Option(case_sensitive=False, help="Whether an animal's label in two groups is one animal (paired) or two."),
    ] = None,
    control: Annotated[str | None, Option(metavar="GROUP", help="Compare each group with this one only.")] = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Videos at a time; one per core by default.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Use the workers of this dask scheduler.")] = None,
) -> None:
    """Analyse a study's videos, and compare its groups.

    Run it again to resume, or after any change: only what changed is redone. Options hold for every row that has no
    value of its own in the sheet.
    """
    from vivotrack.batch import LocalWorkers, SheetError, read_sheet, run_study
    from vivotrack.batch.cluster import connect

    if scheduler and workers:
        raise InputError("--workers counts processes on this computer: leave it out with --scheduler")
    settings = settings_from(changes, species=species, examples=examples, **assay.settings())
    try:
        rows = read_sheet(sheet, job, options.keywords(), method=method, settings=settings, overlay=overlay)
    except SheetError as error:
        *others, last = str(error).split("\n")
        for problem in others:
            complain(problem)
        raise InputError(last) from error
    with connect(scheduler) if scheduler else nullcontext(LocalWorkers(workers)) as pool, progress_bar() as progress:
        for note in rows.notes:
            complain(note, "warning")
        try:
            study = run_study(rows, output, pool, design=design, control=control, progress=progress)
        except KeyboardInterrupt:
            complain("finished videos are kept, and the same command goes on from here", "stopped")
            raise
    _show(study)
    if study.failed:
        raise Exit(SOME_FAILED)


def _show(study: Study) -> None:
    from vivotrack.analysis.pipeline import REPORT
    from vivotrack.batch.page import shown

    tables, actions = study.tables, Counter(study.actions)
    print(
        f"{study.sheet.name}: {actions['tracked']} tracked, {actions['measured']} measured again, "
        f"{actions['kept']} unchanged, {len(study.failed)} failed\n"
    )
    lines = [["Mean ± SD (animals)", *tables.animals.group.unique()]]
    for key, quantity in tables.compared.items():
        groups = tables.groups[tables.groups.measure == key]
        cells = [
            f"{shown(one.mean)}{f' ± {shown(one.sd)}' * (one.n_animals > 1)} ({one.n_animals})"
            for one in groups.itertuples()
        ]
        lines.append([f"{quantity.label} {quantity.unit and f'({quantity.unit})'}", *cells])
    if tables.compared:
        print_table(lines)
        print()
    notes = [note for note in study.notes if note not in study.sheet.notes]
    print(*notes, f"Report: {study.folder / REPORT}", sep="\n", flush=True)
    for row, reason in study.failed:
        complain(f"{row} failed: {reason}")
