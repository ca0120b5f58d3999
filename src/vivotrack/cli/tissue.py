"""vivotrack tissue."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from vivotrack.cli.choices import Changes, Overlay, Species, TargetOptions, region_from, settings_from
from vivotrack.cli.options import Output, Overwrite, ReadingOptions, VideoPath
from vivotrack.cli.outcome import analyse_and_show
from vivotrack.core.errors import InputError

if TYPE_CHECKING:
    from vivotrack.core.stereo import StereoOptions

Grid = Annotated[float | None, Option(metavar="SPACING", help="Follow a grid of points this many pixels apart.")]
Outlines = Annotated[
    list[Path] | None,
    Option("--outline", metavar="FILE", help="Follow this margin: ImageJ ROIs, or a table of x, y. Repeatable."),
]
Masks = Annotated[
    Path | None, Option(metavar="PATH", help="Masks of what covers the tissue, one a frame, as a TIFF or a folder.")
]
Stabilise = Annotated[
    str | None, Option(metavar="X,Y,W,H|FILE", help="Also write stabilised.mp4, in which this region holds still.")
]


@dataclass(frozen=True, kw_only=True)
class EyeOptions:
    """Where the second eye is, and how the two cameras stand."""

    right: Annotated[
        Path | None, Option(metavar="VIDEO", help="The right eye of a stereo pair, whose left eye is VIDEO.")
    ] = None
    layout: Annotated[
        Literal["side-by-side", "stacked", "single"] | None,
        Option(case_sensitive=False, help="How VIDEO holds both eyes, the left one first; or that it is one picture."),
    ] = None
    calibration: Annotated[
        Path | None, Option(metavar="FILE", help="The stereo cameras, as OpenCV's YAML or STIR's calib.json.")
    ] = None
    distance: Annotated[
        float | None, Option(metavar="MM", help="Roughly how far the tissue is, if nothing else tells the eyes apart.")
    ] = None

    def stereo(self) -> StereoOptions | None:
        from vivotrack.core.stereo import StereoOptions
        from vivotrack.formats.stereo import as_calibration

        if not (self.right or self.layout or self.calibration or self.distance):
            return None
        calibration = as_calibration(self.calibration)
        return StereoOptions(right=self.right, layout=self.layout, calibration=calibration, distance_mm=self.distance)


def tissue(
    video: VideoPath,
    output: Output,
    targets: TargetOptions,
    options: ReadingOptions,
    eyes: EyeOptions,
    grid: Grid = None,
    outline_files: Outlines = None,
    masks: Masks = None,
    species: Species = None,
    changes: Changes = None,
    stabilise: Stabilise = None,
    overlay: Overlay = False,
    overwrite: Overwrite = False,
) -> None:
    """Track tissue, and measure motion, strain and rhythms.

    With no --at, --seeds or --grid, good points are chosen. In stereo, points are given in the left eye.
    """
    from vivotrack.analysis import Run
    from vivotrack.formats.rois import read_outlines

    if grid is not None and (targets.at or targets.seeds):
        raise InputError("both --grid and seeds were given: choose the points with one of them")
    outlines = [region.corners for path in outline_files or () for region in read_outlines(path)]
    run = Run.plan(
        "tissue",
        video,
        options.keywords(),
        settings=settings_from(changes, grid_spacing_px=grid, outlines=outlines or None, masks=masks, species=species),
        overlay=overlay,
        stabilise=region_from(stabilise, "--stabilise"),
        stereo=eyes.stereo(),
        **targets.keywords(video, options),
    )
    analyse_and_show(run, output, overwrite)
