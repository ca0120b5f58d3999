"""vivotrack info: what a video holds, and where each value came from."""

import json
from typing import Annotated, Any

from typer import Option

from vivotrack.cli.options import ReadingOptions, VideoPath
from vivotrack.cli.terminal import print_table
from vivotrack.core.units import rate_in_words, scale_in_words


def info(
    video: VideoPath,
    options: ReadingOptions,
    as_json: Annotated[bool, Option("--json", help="Print JSON, in which unknown is null.")] = False,
) -> None:
    """Show a video's size, rate and scale, and where each came from."""
    from vivotrack.video.clip import open_first_choice

    facts = open_first_choice(video, options.keywords()).info()
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        print(facts["name"])
        print_table(_rows(facts))


def _rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    frames, rate, scale = str(facts["frames"]), "unknown: give --fps", "unknown: give --pixel-size"
    if facts["first_frame"]:
        frames += f", from the file's frame {facts['first_frame']}"
    if facts["fps"]:
        frames += f", the last at {facts['last_frame_time_s']:.6g} s"
        varying = "varies, typically " if facts["variable_rate"] else ""
        rate = f"{varying}{rate_in_words(facts['fps'])} ({facts['fps_source']})"
    if facts["pixel_size_um"]:
        scale = f"{scale_in_words(facts['pixel_size_um'])} ({facts['pixel_size_source']})"
    return [
        ("format", facts["format"]),
        ("frames", frames),
        ("size", f"{facts['width']} x {facts['height']} px, {'RGB' if facts['colour'] else 'grey'}, {facts['dtype']}"),
        ("rate", rate),
        ("pixel size", scale),
        *facts["details"].items(),
    ]
