"""vivotrack cells."""

from vivotrack.cli.choices import AssayOptions, Changes, Overlay, TargetOptions, settings_from
from vivotrack.cli.options import Output, Overwrite, ReadingOptions, VideoPath
from vivotrack.cli.outcome import analyse_and_show


def cells(
    video: VideoPath,
    output: Output,
    targets: TargetOptions,
    options: ReadingOptions,
    assay: AssayOptions,
    changes: Changes = None,
    overlay: Overlay = False,
    overwrite: Overwrite = False,
) -> None:
    """Track leukocytes, and measure rolling and adhesion.

    With no --at and no --seeds, every cell is found and followed.
    """
    from vivotrack.analysis import Run

    settings = settings_from(changes, **assay.settings())
    run = Run.plan("cells", video, options.keywords(), settings=settings, overlay=overlay, **targets.keywords())
    analyse_and_show(run, output, overwrite)
