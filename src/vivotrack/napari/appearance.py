"""What the measures add to the picture, so that it looks as the report's player does. It needs no Qt."""

from dataclasses import dataclass, field
from typing import Self

from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.result import Measures
from vivotrack.report import marks


@dataclass(frozen=True, eq=False)
class Appearance:
    """Each track's class, the vessels' walls and lines of flux, the number of the headlines' vessel, and a legend."""

    classes: dict[int, str] = field(default_factory=dict)
    guides: list[marks.Guide] = field(default_factory=list)
    main_vessel: int | None = None
    legend: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, tracks: Tracks, measures: Measures) -> Self:
        vessels = [guide for guide in marks.guides(tracks, measures) if guide.vessel]
        main = 1 + measures.sites.index(measures.main) if isinstance(measures, CellMeasures) else None
        return cls(measures.class_of_track, vessels, main, marks.legend(tracks, measures))
