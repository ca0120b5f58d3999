"""vivotrack tissue."""

from typing import Annotated

from typer import Option

from vivotrack.cli.choices import Changes, Overlay, Species, TargetOptions, region_from, settings_from
from vivotrack.cli.options import Output, Overwrite, ReadingOptions, VideoPath
from vivotrack.cli.outcome import analyse_and_show
from vivotrack.core.errors import InputError

Grid = Annotated[float | None, Option(metavar="SPACING", help="Follow a grid of points this many pixels apart.")]
Stabilise = Annotated[
    str | None, Option(metavar="X,Y,W,H|FILE", help="Also write stabilised.mp4, in which this region holds still.")
]


def tissue(
    video: VideoPath,
    output: Output,
    targets: TargetOptions,
    options: ReadingOptions,
    grid: Grid = None,
    species: Species = None,
    changes: Changes = None,
    stabilise: Stabilise = None,
    overlay: Overlay = False,
    overwrite: Overwrite = False,
) -> None:
    """Track tissue, and measure motion, strain and rhythms.

    With no --at, --seeds or --grid, good points are chosen.
    """
    from vivotrack.analysis import Run

    if grid is not None and (targets.at or targets.seeds):
        raise InputError("both --grid and seeds were given: choose the points with one of them")
    run = Run.plan(
        "tissue",
        video,
        options.keywords(),
        settings=settings_from(changes, grid_spacing_px=grid, species=species),
        overlay=overlay,
        stabilise=region_from(stabilise, "--stabilise"),
        **targets.keywords(),
    )
    analyse_and_show(run, output, overwrite)
