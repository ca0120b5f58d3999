"""Options that several commands share.

A command takes a whole group through one parameter, as in `def info(video: VideoPath, options: ReadingOptions)`.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from vivotrack.core.errors import InputError
from vivotrack.core.units import typed_sides

MOST_PIXEL_ASPECT = 2  # as in one field of interlaced video

VideoPath = Annotated[Path, Argument(metavar="VIDEO", help="A video file, image stack or folder of frames.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write the results to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]


@dataclass(frozen=True, kw_only=True)
class ScaleOptions:
    """The calibration, for commands that read tracks or a video."""

    pixel_size: Annotated[
        str | None, Option(metavar="UM[,UM]", help="Micrometres per pixel: one number, or across and down.")
    ] = None
    fps: Annotated[float | None, Option(metavar="N", help="Frames per second, in place of the file's own.")] = None

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments of `read_tracks`."""
        return {"pixel_size": None if self.pixel_size is None else _pixel_size(self.pixel_size), "fps": self.fps}


@dataclass(frozen=True, kw_only=True)
class ReadingOptions(ScaleOptions):
    """How to read a video."""

    channel: Annotated[str | None, Option(metavar="C", help="The channel to use: its name, or number from 0.")] = None
    series: Annotated[str | None, Option(metavar="S", help="The series to use: its name, or number from 0.")] = None
    z: Annotated[int | None, Option("--z", metavar="N", help="The plane to use, from 0, not their maximum.")] = None
    frames: Annotated[str | None, Option(metavar="START:STOP", help="Use only these frames, without STOP.")] = None
    seconds: Annotated[str | None, Option(metavar="START:STOP", help="Use only this stretch of time.")] = None

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments of `open_video`."""
        return super().keywords() | {
            "channel": self.channel,
            "series": self.series,
            "z": self.z,
            "frames": _span(self.frames, "--frames", int),
            "seconds": _span(self.seconds, "--seconds", float),
        }


def typed_numbers(text: str, option: str, form: str, *counts: int) -> tuple[float, ...]:
    """The comma-separated numbers of an option, of which there must be one of `counts`."""
    try:
        values = tuple(float(part) for part in text.split(","))
    except ValueError:
        values = ()
    if len(values) not in counts or not all(map(math.isfinite, values)):
        raise InputError(f"{option} cannot be {text}: give {form}, in numbers")
    return values


def refuse_if_taken(file: Path, overwrite: bool) -> None:
    if file.exists() and not overwrite:
        raise InputError(f"{file} already exists: choose another name, or give --overwrite")


def _pixel_size(text: str) -> float | tuple[float, ...]:
    pair = typed_sides(text)
    sides = typed_numbers(",".join(pair or [text]), "--pixel-size", "UM, UM,UM or UMxUM", 1, 2)
    if not pair and "." not in text and 0 <= MOST_PIXEL_ASPECT * min(sides) < max(sides):
        raise InputError(
            f"--pixel-size {text} looks like a decimal comma: give {text.replace(',', '.')}, "
            "or a decimal point in each number for a pixel's width and height"
        )
    return sides[0] if len(sides) == 1 else sides


def _span(text: str | None, option: str, kind: type) -> tuple[Any, Any] | None:
    if text is None:
        return None
    try:
        start, stop = (kind(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise InputError(f"{option} cannot be {text}: give START:STOP, as in 10:40, 10: or :40") from None
    return start, stop


def with_groups_unpacked(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each option group that a command takes, and hand the command the groups."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def gathered(**values: Any) -> None:
        filled = {
            name: group(**{field: values.pop(field) for field in members[name]}) for name, group in groups.items()
        }
        command(**values, **filled)

    flat = [one.replace(kind=one.KEYWORD_ONLY) for name in own for one in members.get(name, {name: own[name]}).values()]
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {one.name: one.annotation for one in flat}
    return gathered
