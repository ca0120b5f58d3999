"""`vivotrack view`: see, click and correct in napari."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vivotrack.cli.options import ReadingOptions
from vivotrack.core.errors import InputError


def view(
    options: ReadingOptions,
    path: Annotated[Path | None, Argument(metavar="[VIDEO or DIR]", help="A video, or a results folder.")] = None,
    video: Annotated[
        Path | None, Option("--video", metavar="VIDEO", help="The video of moved results, or of imported tracks.")
    ] = None,
    track: Annotated[int | None, Option(metavar="ID", help="Select this track, as the report numbers it.")] = None,
    frame: Annotated[int | None, Option(metavar="N", help="Open at this frame, as the report counts it.")] = None,
) -> None:
    """See, click and correct tracks in napari."""
    if find_spec("napari") is None:
        raise InputError('the viewer needs napari: run pip install "vivotrack[napari]"')
    from vivotrack.napari.session import Session

    first = path or video
    session = None if first is None else Session.open(first, video if path else None, options.keywords())
    if session is not None:
        session.check_place(track, frame)
    elif (track, frame) != (None, None):
        raise InputError("--track and --frame name a place in a result: give its folder too")
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("there is no display to open a window on: run this on a desktop, or connect with ssh -X")
    import napari

    from vivotrack.napari.launch import open_window

    open_window(session, track, frame)
    napari.run()
