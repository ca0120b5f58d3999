"""The report of one video. `cells` and `tissue` supply what is particular to their job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vivotrack import __version__
from vivotrack.cells.methods import METHODS as CELL_METHODS
from vivotrack.core.method import Method
from vivotrack.core.settings import Settings
from vivotrack.core.tracks import Tracks
from vivotrack.measures.cells import CellMeasures
from vivotrack.measures.result import Measures
from vivotrack.measures.review import worth_checking
from vivotrack.report import colours
from vivotrack.report.cell_methods import how_cells_were_found
from vivotrack.report.page import write_page
from vivotrack.report.player import player_data
from vivotrack.report.plotting import Plot
from vivotrack.report.preview import Preview
from vivotrack.video import VideoOptions

MOST_DOUBTS = 8


@dataclass(frozen=True)
class Subject:
    """What a report is about. `method` is None for imported tracks, and `preview` where there is no video."""

    title: str
    tracks: Tracks
    measures: Measures
    preview: Preview | None
    method: Method | None
    imported_from: str | None
    video_options: VideoOptions
    is_corrected: bool


@dataclass(frozen=True)
class Content:
    """One job's part of the report: its name, what it tracks, its figures, and its sentences on the measures."""

    heading: str
    targets: str
    plots: list[Plot]
    methods: list[str]


def write_report(content: Content, subject: Subject, path: Path) -> None:
    """Write report.html, and its figures beside it."""
    tracks, measures = subject.tracks, subject.measures
    doubts = worth_checking(tracks, measures)
    classes = set(measures.class_of_track.values())
    groups = {"Tracker": subject.method, "Definitions": measures.definitions}
    write_page(
        "single.html",
        path,
        content.plots,
        title=subject.title,
        heading=content.heading,
        facts=_facts(subject),
        measures=measures,
        sites=measures.sites if isinstance(measures, CellMeasures) else (),
        player=player_data(tracks, measures, subject.preview, doubts.track_id.head(MOST_DOUBTS)),
        legend={name: colour for name, colour in colours.OF_CLASS.items() if name in classes},
        doubts=doubts.head(MOST_DOUBTS).to_dict("records"),
        doubt_count=len(doubts),
        track_count=len(tracks),
        methods=" ".join([*_provenance(content.targets, subject), *content.methods]),
        settings={name: _described(group) for name, group in groups.items() if group is not None},
    )


def _facts(subject: Subject) -> list[tuple[str, str | None]]:
    """Short statements on the recording, each with its source."""
    field, calibration, options = subject.tracks.field, subject.tracks.calibration, subject.video_options
    facts: list[tuple[str, str | None]] = []
    if field is not None:
        facts.append((f"{field.frame_count:,} frames of {field.width} \N{MULTIPLICATION SIGN} {field.height} px", None))
    for name, choice in options.model_dump(exclude={"pixel_size", "fps"}, exclude_none=True).items():
        ends = choice if isinstance(choice, tuple) else [choice]
        facts.append((f"{name} {':'.join('' if end is None else str(end) for end in ends)}", None))
    if not subject.measures.recording.no_rate:
        facts.append((_rate(subject), calibration.fps_source))
    if calibration.pixel_size_um:
        facts.append((_scale(calibration.pixel_size_um), calibration.pixel_size_source))
    return facts


def _rate(subject: Subject) -> str:
    return f"{subject.tracks.calibration.fps or 1 / subject.measures.recording.interval:.4g} frames/s"


def _scale(pixel_size_um: tuple[float, float]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(dict.fromkeys(f"{side:.4g}" for side in pixel_size_um)) + " µm/px"


def _provenance(targets: str, subject: Subject) -> list[str]:
    """The sentences of the Methods paragraph that say where the tracks came from."""
    tracks, method, recording = subject.tracks, subject.method, subject.measures.recording
    taken = [] if recording.no_rate else [f"{recording.duration:.4g} s at {_rate(subject)}"]
    if tracks.calibration.pixel_size_um:
        taken.append(_scale(tracks.calibration.pixel_size_um))
    sentences = [f"The recording ({', '.join(taken) or 'uncalibrated'}) was analysed with vivotrack {__version__}."]
    if method is None:
        sentences.append(f"Tracks were imported from {subject.imported_from or 'another program'}.")
    else:
        ran = CELL_METHODS.get(tracks.provenance.method, method) if tracks.provenance else method
        chosen = "" if ran.name == method.name else ", chosen from the video"
        changes = method.model_dump(exclude_defaults=True, exclude={"examples", "masks", "vessel_outlines"})
        changed = "".join(f", {name} = {value}" for name, value in changes.items())
        sentences.append(f"{targets} were tracked {ran.sentence} (method {ran.name}{chosen}{changed}).")
        sentences += how_cells_were_found(tracks, getattr(method, "masks", None))
        sentences += ["The vessels were outlined by hand."] * bool(getattr(method, "vessel_outlines", None))
    if "edited" in tracks.table and (edited := tracks.table.track_id[tracks.table.edited.eq(True)].nunique()):
        sentences.append(f"Of {len(tracks)} tracks, {edited} {'was' if edited == 1 else 'were'} corrected by hand.")
    elif subject.is_corrected:
        sentences.append("The tracks were corrected by hand.")
    return sentences


def _described(settings: Settings) -> list[tuple[str, Any, str | None]]:
    fields = type(settings).model_fields
    return [(name, _briefly(name, value), fields[name].description) for name, value in settings]


def _briefly(name: str, value: Any) -> Any:
    """A report is passed on, so it holds no path."""
    if isinstance(value, Path):
        return value.name
    counted = {"examples": "marked cells", "vessel_outlines": "drawn", "steps": "steps"}
    return f"{len(value)} {counted[name]}" if name in counted and isinstance(value, tuple) else value
