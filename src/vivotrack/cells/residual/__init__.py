"""The tracker for vessels at video rate, which explains each frame as a background plus a sum of cells."""

from typing import ClassVar

from vivotrack.cells.settings import DetectingMethod


class Residual(DetectingMethod):
    """Find and follow every cell, each in what is left of the picture once the tissue and the other cells are gone."""

    name: ClassVar[str] = "residual"
    sentence: ClassVar[str] = (
        "by subtracting the background, fitting an adaptive template of each cell to what the other cells left "
        "unexplained, and settling identities in one global assignment"
    )
