"""Decide which tracklets are false, and which continue each other, in one assignment.

Both trackers of every cell use it, and so does the joining of imported tracks. Times are in seconds, lengths in cell
diameters, places and velocities are complex numbers, and costs are negative log-probabilities.
"""

from vivotrack.linking.assignment import link
from vivotrack.linking.plain import join
from vivotrack.linking.tracklets import Ends, Gaps, Motion, Tracklets, velocities

__all__ = ["Ends", "Gaps", "Motion", "Tracklets", "join", "link", "velocities"]
