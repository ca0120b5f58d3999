"""vivotrack cells."""

from pathlib import Path
from typing import Annotated

from typer import Option

from vivotrack.cli.choices import AssayOptions, Changes, Examples, Overlay, TargetOptions, settings_from
from vivotrack.cli.options import Output, Overwrite, ReadingOptions, VideoPath
from vivotrack.cli.outcome import analyse_and_show


def cells(
    video: VideoPath,
    output: Output,
    targets: TargetOptions,
    options: ReadingOptions,
    assay: AssayOptions,
    examples: Examples = None,
    masks: Annotated[
        Path | None,
        Option(metavar="PATH", help="Link these label images, from Cellpose, StarDist or ilastik: a TIFF or a folder."),
    ] = None,
    vessel_channel: Annotated[
        str | None, Option(metavar="C", help="Find the vessels in this channel, in which a dye fills the plasma.")
    ] = None,
    vessel_outlines: Annotated[
        Path | None, Option(metavar="FILE", help="The vessels as ImageJ ROIs: polygons, or lines as wide as the lumen.")
    ] = None,
    outside: Annotated[
        bool, Option("--outside", help="Follow cells outside the vessels too, as is done in time-lapse anyway.")
    ] = False,
    label_channel: Annotated[
        str | None, Option(metavar="C", help="Split the cells into those labelled in this channel, and the rest.")
    ] = None,
    changes: Changes = None,
    overlay: Overlay = False,
    overwrite: Overwrite = False,
) -> None:
    """Track leukocytes, and measure rolling, adhesion, crawling and emigration.

    With no --at and no --seeds, every cell is found and followed.
    """
    from vivotrack.analysis import Run
    from vivotrack.formats.examples import read_examples

    vessels = {"vessel_channel": vessel_channel, "vessel_outlines": vessel_outlines}
    marks = examples and read_examples(examples.expanduser(), video, **options.keywords())
    wanted = {"examples": marks, "masks": masks, "outside": outside or None, "label_channel": label_channel}
    settings = settings_from(changes, **wanted, **vessels, **assay.settings())
    run = Run.plan(
        "cells", video, options.keywords(), settings=settings, overlay=overlay, **targets.keywords(video, options)
    )
    analyse_and_show(run, output, overwrite)
