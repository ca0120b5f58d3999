"""Options that say what to track and how to measure it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from vivotrack.cli.options import ReadingOptions, typed_numbers
from vivotrack.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from vivotrack.core.region import Region

Overlay = Annotated[bool, Option("--overlay", help="Also write overlay.mp4, with the tracks drawn on the video.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Change any setting that `vivotrack settings` lists. Repeatable."),
]
Examples = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Follow only cells like these: a table of frame, x, y with every wanted cell in the frames that it names, "
        "or the results folder of a run that had one.",
    ),
]
Species = Annotated[
    str | None, Option(metavar="human|mouse", help="Name the rhythms heart and breathing, by this species' rates.")
]


@dataclass(frozen=True, kw_only=True)
class TargetOptions:
    """What to follow, and with which tracker."""

    at: Annotated[
        list[str] | None, Option(metavar="X,Y[,FRAME]", help="Follow the target at this pixel. Repeatable.")
    ] = None
    seeds: Annotated[
        Path | None, Option(metavar="FILE", help="Targets as a table of x, y[, frame, track_id], or ImageJ ROIs.")
    ] = None
    region: Annotated[
        str | None, Option(metavar="X,Y,W,H|FILE", help="Look for targets only in this rectangle or ImageJ ROI.")
    ] = None
    method: Annotated[str | None, Option(metavar="NAME", help="The tracker; `vivotrack settings` lists them.")] = None

    def keywords(self, video: Path, options: ReadingOptions) -> dict[str, Any]:
        """Keyword arguments of `Run.plan`."""
        seeds = self._seeds(video, options)
        return {"method": self.method, "seeds": seeds, "region": region_from(self.region, "--region")}

    def _seeds(self, video: Path, options: ReadingOptions) -> pd.DataFrame | None:
        import pandas as pd

        from vivotrack.formats import read_seeds

        clicks = [typed_numbers(text, "--at", "X,Y or X,Y,FRAME", 2, 3) for text in self.at or ()]
        tables = [read_seeds(self.seeds, video, **options.keywords())] if self.seeds else []
        if self.seeds and tables[0].empty:
            raise InputError(f"{self.seeds.name} holds no seeds: add rows of x and y, or leave out --seeds")
        if clicks:
            tables.append(pd.DataFrame(dict(zip(("x", "y", "frame"), click, strict=False)) for click in clicks))
        return pd.concat(tables) if tables else None


@dataclass(frozen=True, kw_only=True)
class AssayOptions:
    """The settings of the leukocyte assay that are common enough to have options of their own."""

    cell_diameter: Annotated[float | None, Option(metavar="UM", help="A cell's diameter; measured by default.")] = None
    adhesion: Annotated[
        float | None, Option(metavar="S", help="How long an adherent cell is still; 30 by default.")
    ] = None
    vessel: Annotated[int | None, Option(metavar="N", help="Report this vessel, not that with the most cells.")] = None
    stretch: Annotated[float | None, Option(metavar="UM", help="The length of vessel to analyse, such as 100.")] = None
    steps: Annotated[
        Path | None, Option(metavar="FILE", help="A table of start_s and label, by which the time course is cut.")
    ] = None
    label_threshold: Annotated[
        float | None, Option(metavar="GREY", help="Above this a cell is labelled; found by default.")
    ] = None
    vessel_diameter: Annotated[float | None, Option(metavar="UM", help="In place of the video's own.")] = None
    centreline_velocity: Annotated[
        float | None, Option(metavar="UM/S", help="Of the red cells, for the shear rate and critical velocity.")
    ] = None
    blood_count: Annotated[
        float | None, Option(metavar="PER_UL", help="Leukocytes per microlitre, for the rolling flux fraction.")
    ] = None

    def settings(self) -> dict[str, Any]:
        """By their full names."""
        return {
            "cell_diameter_um": self.cell_diameter,
            "adhesion_s": self.adhesion,
            "chosen_vessel": self.vessel,
            "stretch_um": self.stretch,
            "steps": self.steps,
            "label_threshold": self.label_threshold,
            "vessel_diameter_um": self.vessel_diameter,
            "centreline_velocity_um_s": self.centreline_velocity,
            "blood_count_per_ul": self.blood_count,
        }


def settings_from(changes: list[str] | None, **options: Any) -> dict[str, Any]:
    """The settings of `--set`, together with those that were given by options of their own."""
    settings: dict[str, Any] = {}
    for change in changes or ():
        name, equals, value = (part.strip() for part in change.partition("="))
        if not (name and equals):
            raise InputError(f"--set cannot be {change}: give NAME=VALUE, as in --set adhesion_s=10")
        settings[name.lower().replace("-", "_")] = value or None
    return settings | {name: value for name, value in options.items() if value is not None}


def region_from(text: str | None, option: str) -> Region | None:
    """The region that an option gives as a rectangle or as an ImageJ ROI file."""
    from vivotrack.core.region import Region
    from vivotrack.formats import read_region

    if text is None:
        return None
    if "," in text and not Path(text).exists():
        return Region.rectangle(*typed_numbers(text, option, "X,Y,W,H", 4))
    return read_region(text)
