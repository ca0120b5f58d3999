"""vivotrack convert: tracks from one program's format to another's."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vivotrack.cli.options import Overwrite, ReadingOptions, refuse_if_taken


def convert(
    tracks: Annotated[Path, Argument(metavar="TRACKS", help="A results folder, or a file of tracks.")],
    out: Annotated[Path, Argument(metavar="OUT", help="Ends in .csv, .xml (TrackMate), .mdf (MTrackJ) or .geff.")],
    options: ReadingOptions,
    video: Annotated[
        Path | None, Option("--video", metavar="VIDEO", help="The video for TrackMate to show; a folder knows its own.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert tracks to CSV, TrackMate XML, MTrackJ or GEFF."""
    from vivotrack.formats import read_tracks, write_tracks

    refuse_if_taken(out, overwrite)
    given = options.keywords()
    if video or out.suffix.lower() == ".xml":
        from vivotrack.analysis import reopen

        source = reopen(tracks, video=video, video_options=given)
        write_tracks(source.tracks, out, source.video)
    else:
        write_tracks(read_tracks(tracks, given["pixel_size"], given["fps"]), out)
    print(f"Wrote {out}")
