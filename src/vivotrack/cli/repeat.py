"""vivotrack repeat."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vivotrack.cli.options import Output, Overwrite
from vivotrack.cli.outcome import analyse_and_show
from vivotrack.core.errors import InputError


def repeat(
    results: Annotated[Path, Argument(metavar="RESULTS", help="A results folder.")],
    output: Output,
    video: Annotated[
        Path | None, Option("--video", metavar="VIDEO", help="The video, if it has moved; or another to treat alike.")
    ] = None,
    right: Annotated[Path | None, Option(metavar="VIDEO", help="Likewise, the right eye of a stereo run.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Track and measure again, from the record of a run."""
    from vivotrack.analysis import read_run
    from vivotrack.core.provenance import CELL_TYPE_FILE
    from vivotrack.formats.examples import read_cell_type

    run = read_run(results)
    if video is not None and right is None and run.right:
        raise InputError("this run had a video for each eye: give --right as well as --video")
    if video is not None:
        learnt = results.expanduser() / CELL_TYPE_FILE
        run = run.on_video(video.expanduser().absolute(), read_cell_type(learnt) if learnt.is_file() else None)
    analyse_and_show(run.with_right(right), output, overwrite)
