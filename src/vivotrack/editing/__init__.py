"""Correct tracks by hand. Each function returns new tracks, with the rows that it changed marked `edited`."""

from vivotrack.editing.draft import Draft
from vivotrack.editing.operations import add_tracks, delete_track, join_tracks, move_point, splice_track, split_track

__all__ = ["Draft", "add_tracks", "delete_track", "join_tracks", "move_point", "splice_track", "split_track"]
