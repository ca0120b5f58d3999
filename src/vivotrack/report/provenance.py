"""What a report says of its recording, and of where its tracks came from."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vivotrack import __version__
from vivotrack.cells.methods import METHODS as CELL_METHODS
from vivotrack.core.settings import Settings
from vivotrack.core.units import rate_in_words, scale_in_words
from vivotrack.report.cell_methods import how_cells_were_found
from vivotrack.report.subject import Subject

# Settings that are too long to print, with the word for their items.
_COUNTED = {"examples": "marked cells", "vessel_outlines": "drawn", "outlines": "drawn", "steps": "steps"}


def facts(subject: Subject) -> list[tuple[str, str | None]]:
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
        facts.append((scale_in_words(calibration.pixel_size_um), calibration.pixel_size_source))
    return facts


def _rate(subject: Subject) -> str:
    return rate_in_words(subject.tracks.calibration.fps or 1 / subject.measures.recording.interval)


def provenance(targets: str, subject: Subject) -> list[str]:
    """The sentences of the Methods paragraph that say where the tracks came from."""
    tracks, method, recording = subject.tracks, subject.method, subject.measures.recording
    taken = [] if recording.no_rate else [f"{recording.duration:.4g} s at {_rate(subject)}"]
    if tracks.calibration.pixel_size_um:
        taken.append(scale_in_words(tracks.calibration.pixel_size_um))
    sentences = [f"The recording ({', '.join(taken) or 'uncalibrated'}) was analysed with vivotrack {__version__}."]
    sentences += _on_the_part_read(subject)
    if method is None:
        sentences.append(f"Tracks were imported from {subject.imported_from or 'another program'}.")
    else:
        ran = CELL_METHODS.get(tracks.provenance.method, method) if tracks.provenance else method
        chosen = "" if ran.name == method.name else ", chosen from the video"
        changes = method.model_dump(exclude_defaults=True, exclude={"masks", *_COUNTED})
        changed = "".join(f", {name} = {_briefly(name, value)}" for name, value in changes.items())
        sentences.append(f"{targets} were tracked {ran.sentence} (method {ran.name}{chosen}{changed}).")
        sentences += how_cells_were_found(tracks, getattr(method, "masks", None))
        sentences += _on_the_users_choices(targets.lower(), subject)
    if "edited" in tracks.table and (edited := tracks.table.track_id[tracks.table.edited.eq(True)].nunique()):
        sentences.append(f"Of {len(tracks)} tracks, {edited} {'was' if edited == 1 else 'were'} corrected by hand.")
    elif subject.is_corrected:
        sentences.append("The tracks were corrected by hand.")
    return sentences


def _on_the_part_read(subject: Subject) -> Iterator[str]:
    options, field, first = subject.video_options, subject.tracks.field, subject.first_frame
    if parts := options.model_dump(include={"series", "channel", "z"}, exclude_none=True):
        yield f"Of the file, {' and '.join(f'{name} {choice}' for name, choice in parts.items())} was read."
    if field is not None and (options.frames or options.seconds):
        span = "a stretch" if first is None else f"frames {first:,} to {first + field.frame_count - 1:,}"
        yield f"The analysis covers only {span} of the file; frames and times are counted from the first of these."


def _on_the_users_choices(targets: str, subject: Subject) -> Iterator[str]:
    if subject.seed_count:
        yield f"Only {targets} that the user had chosen were followed ({subject.seed_count:,} in all)."
    if (region := subject.region) is not None:
        (left, top), (right, bottom) = np.min(region.corners, axis=0), np.max(region.corners, axis=0)
        yield (
            f"The analysis kept to a region of {region.area_px2:,.0f} px² that the user had chosen, within x = "
            f"{math.ceil(left)} to {math.floor(right)} and y = {math.ceil(top)} to {math.floor(bottom)} px."
        )
    if getattr(subject.method, "vessel_outlines", None):
        yield "The vessels were outlined by hand."
    if targets == "points" and (masks := getattr(subject.method, "masks", None)):
        yield f"What covered the tissue was taken from the masks in {masks.name}."
    if margins := getattr(subject.method, "outlines", None):
        yield f"Outlines that the user had drawn in the first frame were followed too ({len(margins)} in all)."


def described(settings: Settings) -> list[tuple[str, Any, str | None]]:
    fields = type(settings).model_fields
    return [(name, _briefly(name, value), fields[name].description) for name, value in settings]


def _briefly(name: str, value: Any) -> Any:
    """A report is passed on, so it holds no path."""
    if isinstance(value, Path):
        return value.name
    return f"{len(value)} {_COUNTED[name]}" if name in _COUNTED and isinstance(value, tuple) else value
