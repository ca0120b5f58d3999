"""vivotrack repeat."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vivotrack.cli.options import Output, Overwrite
from vivotrack.cli.outcome import analyse_and_show


def repeat(
    results: Annotated[Path, Argument(metavar="RESULTS", help="A results folder.")],
    output: Output,
    video: Annotated[
        Path | None, Option("--video", metavar="VIDEO", help="The video, if it has moved; or another to treat alike.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Track and measure again, from the record of a run."""
    from vivotrack.analysis import read_run

    run = read_run(results)
    if video is not None:
        run = run.model_copy(update={"video": video.expanduser().absolute()})
    analyse_and_show(run, output, overwrite)
