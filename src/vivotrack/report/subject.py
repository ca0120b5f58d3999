"""What the report of one video is made from."""

from dataclasses import dataclass

import pandas as pd

from vivotrack.core.method import Method
from vivotrack.core.region import Region
from vivotrack.core.tracks import Tracks
from vivotrack.measures.result import Measures
from vivotrack.report.plotting import Plot
from vivotrack.report.preview import Preview
from vivotrack.video import VideoOptions


@dataclass(frozen=True)
class Subject:
    """What a report is about.

    Attributes
    ----------
    doubts
        From `worth_checking`.
    preview, method
        None where there is no video, and for imported tracks.
    first_frame, stored_count
        The file's number for frame 0, and its number of frames. Without the video they may be unknown.
    seed_count, region
        What the user chose to follow.
    """

    title: str
    tracks: Tracks
    measures: Measures
    doubts: pd.DataFrame
    preview: Preview | None
    method: Method | None
    imported_from: str | None
    video_options: VideoOptions
    first_frame: int | None
    stored_count: int | None
    seed_count: int
    region: Region | None
    is_corrected: bool


@dataclass(frozen=True)
class Content:
    """One job's part of the report: its name, what it tracks, its figures, and its sentences on the measures."""

    heading: str
    targets: str
    plots: list[Plot]
    methods: list[str]
