"""Tables, seeds, regions and tracks as files: our own, and those of other programs."""

from vivotrack.formats.columns import numbers
from vivotrack.formats.csv_writing import write_table
from vivotrack.formats.rois import read_region
from vivotrack.formats.seeds import read_seeds
from vivotrack.formats.tables import read_table
from vivotrack.formats.tracks import read_tracks, write_tracks
from vivotrack.formats.tracks.folder import write_folder

__all__ = [
    "numbers",
    "read_region",
    "read_seeds",
    "read_table",
    "read_tracks",
    "write_folder",
    "write_table",
    "write_tracks",
]
