"""vivotrack convert: tracks from one program's format to another's."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from vivotrack.cli.options import Overwrite, ScaleOptions, refuse_if_taken


def convert(
    tracks: Annotated[Path, Argument(metavar="TRACKS", help="A results folder, or a file of tracks.")],
    out: Annotated[Path, Argument(metavar="OUT", help="Ends in .csv, .xml (TrackMate), .mdf (MTrackJ) or .geff.")],
    scale: ScaleOptions,
    overwrite: Overwrite = False,
) -> None:
    """Convert tracks to CSV, TrackMate XML, MTrackJ or GEFF."""
    from vivotrack.formats import read_tracks, write_tracks

    refuse_if_taken(out, overwrite)
    write_tracks(read_tracks(tracks, **scale.keywords()), out)
    print(f"Wrote {out}")
