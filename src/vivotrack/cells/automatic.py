"""The default cell tracker, which runs whichever of the others suits the video."""

from typing import ClassVar

from vivotrack.cells.settings import LinkingMethod


class Automatic(LinkingMethod):
    """`residual` where cells roll past each other at video rate, and `linked` elsewhere.

    Clicks on things that the detector does not take for cells are followed by `optical-flow`.
    """

    name: ClassVar[str] = "automatic"
    sentence: ClassVar[str] = "with residual where cells roll past each other at video rate, and otherwise with linked"
