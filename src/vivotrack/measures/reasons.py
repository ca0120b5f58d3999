"""Why a recording cannot support a measure of its cells. Each function gives the reason, or None if it can."""

import math

import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import Vessel
from vivotrack.core.provenance import Provenance
from vivotrack.core.tracks import Tracks
from vivotrack.measures.definitions import CellDefinitions
from vivotrack.measures.recording import Recording
from vivotrack.measures.rules import is_linkable
from vivotrack.measures.unexplained import Unexplained

NO_FLOW = "the cells share no direction, so there is no flow to roll in"
NO_FLOW_OR_RATE = "with no frame rate, only cells that all go straight one way can be told to roll (give --fps)"
MAY_CRAWL = "the cells swerve as crawling ones do, and with no frame rate their speed cannot tell (give --fps)"
TWO_FLOWS = "cells are carried in more than one direction (give --vessel-outlines, or --region round one stream)"
NO_VESSEL = "no vessel was outlined (give --vessel-diameter)"
NO_WALL = "no vessel's wall was found (give --vessel-channel or --vessel-outlines)"
NOT_OUTSIDE = "cells outside the vessel were not followed (give --outside)"
NO_VELOCITY = "needs the red cells' velocity (give --centreline-velocity)"
NO_COUNT = "needs the leukocyte count (give --blood-count)"
NO_CROSSING = "no rolling cell crossed the line"
NO_MOTION = "no cell was seen in more than one frame"
ONLY_CLICKED = "only the clicked cells were followed"

_SLOWEST_ROLLING_INTERVAL_S, _LEAST_ROLLERS = 1.0, 3  # a slower camera needs so many to show that they are followed
_SHORTEST_CRAWL_S = 120.0  # a slow crawler needs most of this to get a diameter away
_SLOWEST_CRAWLING_INTERVAL_S = 60.0  # in which a fast one goes two diameters, and is lost
_MOST_UNSEEN = 0.05  # of a clip whose length only its tracks show
_SWEPT_DIAMETERS = 0.25  # of a cell: a wall that moves less uncovers nothing of its size
_SEARCHED_DIAMETERS = 0.75  # of a cell: when a wall moves out further, the cells on it leave the trackers' reach


def too_short(recording: Recording, least_s: float, rule: str) -> str | None:
    if recording.no_rate or recording.duration + recording.interval / 2 >= least_s:
        return recording.no_rate
    return f"the clip lasts {recording.duration:.3g} s, less than the {least_s:g} s {rule}"


def too_short_to_roll(recording: Recording, definitions: CellDefinitions) -> str | None:
    return too_short(recording, definitions.shortest_track_s, "needed to see cells roll")


def hides_classes(recording: Recording, definitions: CellDefinitions, cells: pd.DataFrame) -> str | None:
    """In a very short clip a cell that stays put may yet be rolling, so the counts hold only if all were seen to move.

    With no frame rate, the rules' time follows the cells' own pace.
    """
    classes = cells.loc[cells["class"] != "outside", "class"]
    if recording.no_rate or (len(classes) and (classes != "stationary").all()):
        return None
    return too_short_to_roll(recording, definitions)


def hides_crawling(recording: Recording) -> str | None:
    if why := too_short(recording, _SHORTEST_CRAWL_S, "that crawling takes to show"):
        return why
    is_slow = recording.interval > _SLOWEST_CRAWLING_INTERVAL_S
    return f"crawling cells cannot be followed at one frame in {recording.interval:.3g} s" if is_slow else None


def hides_rolling(tracks: Tracks, recording: Recording, cells: pd.DataFrame) -> str | None:
    if tracks.provenance is None or tracks.provenance.unlinked_share is None or recording.no_rate:
        return None
    rollers = cells[f"rolling_velocity_{recording.velocity_unit}"].count()
    if is_linkable(tracks) and (rollers >= _LEAST_ROLLERS or recording.interval <= _SLOWEST_ROLLING_INTERVAL_S):
        return None
    return f"rolling cells cannot be followed from frame to frame at {1 / recording.interval:.3g} frames/s"


def too_many_missed(unexplained: Unexplained, definitions: CellDefinitions) -> str | None:
    if definitions.all_cells_tracked is False or not unexplained.percent > definitions.most_unexplained_percent:
        return None
    return f"about {unexplained.percent:.0f}% of the moving cells were missed"


def no_lumen(provenance: Provenance | None, vessel: Vessel | None) -> str | None:
    """The cells that were followed may not be those in the lumen."""
    if provenance is None or provenance.is_clicked:
        return None
    if vessel is None and provenance.may_have_vessel:
        return (
            "no clear vessel was found, so cells in it cannot be told from cells in the tissue "
            "(give --vessel-channel or --vessel-outlines, or --region to count all that lie in it)"
        )
    reach_px = math.inf if provenance.has_outside else _SEARCHED_DIAMETERS * (provenance.cell_diameter_px or math.inf)
    if vessel is not None and any(max(moves_px) > reach_px for _, *moves_px in vessel.dilation_px):
        return "the vessel dilated so far that cells on its wall were missed (track each part with --seconds)"
    return None


def uncovered_by_wall(tracks: Tracks, pixels: Array, frames: Array) -> str | None:
    """From where and in which frame each adherent cell came to rest.

    A wall that moves covers and uncovers spots of tissue, which then look like cells that have just arrested.
    """
    provenance, vessel = tracks.provenance, tracks.field and tracks.field.vessel
    if not (provenance and vessel and vessel.dilation_px) or provenance.has_outside or provenance.is_clicked:
        return None
    slack = np.ptp([frame for frame, *_ in vessel.dilation_px]) / len(
        vessel.dilation_px
    )  # between sightings of the wall
    depths = np.array([vessel.depth_px(pixels, frames + side * 2 * slack) for side in (-1, 1)])
    depths /= provenance.cell_diameter_px or math.inf
    is_swept = (depths.min(axis=0) < 1) & (np.ptp(depths, axis=0) > _SWEPT_DIAMETERS)
    if not is_swept[frames > tracks.table.frame.min()].any():
        return None
    return "still spots appeared on the vessel's wall as it moved, and may be tissue (track each part with --seconds)"


def no_clip_length(cells: pd.DataFrame) -> str | None:
    """Tracks alone may not show for how long the vessel was watched.

    An end of the clip shows where it cuts off two tracks, or that of a cell that is not on its way out. Past any other
    end lies about the time between two crossings, which matters little if those are many.
    """
    stays = cells["class"].isin(["adherent", "stationary", "outside"])
    at_start, at_end = cells.first_frame == cells.first_frame.min(), cells.last_frame == cells.last_frame.max()
    has_start, has_end = (at.sum() > 1 or (at & stays).any() for at in (at_start, at_end))
    open_ends = (not (has_start or cells.first_frame.min() == 0)) + (not has_end)
    if open_ends <= _MOST_UNSEEN * cells.crossed_line.sum():
        return None
    return "with no video, the clip's length is unknown (give --video, or --set duration_s)"
