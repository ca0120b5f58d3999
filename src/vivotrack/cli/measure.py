"""vivotrack measure."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from vivotrack.cli.choices import AssayOptions, Changes, Overlay, Species, settings_from
from vivotrack.cli.options import Output, Overwrite, ReadingOptions
from vivotrack.cli.outcome import show
from vivotrack.cli.terminal import progress_bar


def measure(
    tracks: Annotated[Path, Argument(metavar="TRACKS", help="A results folder, or corrected or imported tracks.")],
    output: Output,
    options: ReadingOptions,
    assay: AssayOptions,
    video: Annotated[
        Path | None, Option("--video", metavar="VIDEO", help="The video that the tracks are from.")
    ] = None,
    job: Annotated[
        Literal["cells", "tissue"] | None,
        Option(case_sensitive=False, help="What the tracks follow: as recorded in the folder, or else cells."),
    ] = None,
    species: Species = None,
    changes: Changes = None,
    overlay: Overlay = False,
    overwrite: Overwrite = False,
) -> None:
    """Measure corrected or imported tracks, without tracking."""
    from vivotrack.analysis import reopen, save

    source = reopen(tracks, job=job, video=video, video_options=options.keywords())
    run = source.run.redefined(settings_from(changes, species=species, **assay.settings()))
    if overlay:
        run = run.model_copy(update={"overlay": True})
    with progress_bar() as progress:
        clip = run.open_video() if overlay and source.video is None else source.video
        result = save(
            run, source.tracks, output, video=clip, automatic=source.automatic, overwrite=overwrite, progress=progress
        )
    show(result)
