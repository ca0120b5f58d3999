"""The tracker for time-lapse, bare fields and cells outside vessels, which detects in every frame and links."""

from typing import ClassVar

from vivotrack.cells.settings import LinkingMethod


class Linked(LinkingMethod):
    """Find cells of any shape in each frame on its own, and link them into tracks in one assignment."""

    name: ClassVar[str] = "linked"
    sentence: ClassVar[str] = "by detecting them in every frame and linking the detections in one global assignment"
