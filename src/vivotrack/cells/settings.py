"""The settings that the trackers of every cell share."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from vivotrack.core.method import Method
from vivotrack.core.provenance import CellType

if TYPE_CHECKING:
    import pandas as pd

    from vivotrack.core.progress import Progress
    from vivotrack.core.region import Region
    from vivotrack.core.tracks import Tracks
    from vivotrack.core.video import Video

Marks = tuple[tuple[float, float, float], ...]
"""Rows of `(x, y, frame)`."""
Outline = tuple[tuple[float, float], ...]
"""A polygon's `(x, y)` corners."""


class SizedMethod(Method):
    """A method that works at the scale of the cells."""

    cell_diameter_um: float | None = Field(
        None, gt=0, description="Diameter of a typical cell. Needs the pixel size. By default it is measured."
    )
    cell_diameter_px: float | None = Field(None, ge=3, description="The same in pixels, which wins if given.")
    vessel_channel: str | None = Field(
        None, coerce_numbers_to_str=True, description="A channel in which a dye fills the plasma: its name or number."
    )
    vessel_outlines: tuple[Outline, ...] | None = Field(
        None, repr=False, description="ImageJ ROIs, each round one unbranched stretch, in place of the vessels found."
    )
    label_channel: str | None = Field(
        None, coerce_numbers_to_str=True, description="A channel in which one of two populations is labelled."
    )
    remove_drift: bool = Field(
        True, description="Take the tissue's breathing, drift and jolts out of the cells' motion."
    )

    @field_validator("vessel_outlines", mode="before")
    @classmethod
    def _read_outlines(cls, given: Any) -> Any:
        if not isinstance(given, str | PathLike):
            return given
        from vivotrack.formats.rois import read_outlines

        return [region.corners for region in read_outlines(Path(given).expanduser())]


class DetectingMethod(SizedMethod):
    """A method that finds the cells itself, and links what it finds into whole tracks."""

    join_gap_s: float = Field(1.5, ge=0, description="A moving cell may go unseen for this long; 0 bridges no gap.")
    arrest_gap_s: float = Field(10.0, ge=0, description="The same, for a still cell found again in the same place.")
    outside: bool | None = Field(
        None, description="Follow cells outside the vessels too. By default this is done in time-lapse only."
    )
    examples: Marks | CellType | None = Field(
        None,
        repr=False,
        description="A table of every wanted cell in a frame or a few, or the results folder of a run that had one.",
    )

    @field_validator("examples", mode="before")
    @classmethod
    def _read_examples(cls, given: Any) -> Any:
        """What a file holds is kept and not its name, so that the run's record is enough to repeat it."""
        if given is None or isinstance(given, CellType | dict):
            return given
        from vivotrack.formats.examples import marks_of, read_examples

        return read_examples(Path(given).expanduser()) if isinstance(given, str | PathLike) else marks_of(given)

    def track(self, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress) -> Tracks:
        from vivotrack.cells.pipeline import track

        return track(self, video, seeds, region, progress)


class LinkingMethod(DetectingMethod):
    """A method that can take another program's detections in place of its own."""

    masks: Path | None = Field(None, description="Label images to link, one for each frame, as a TIFF or a folder.")

    @field_validator("masks")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()
