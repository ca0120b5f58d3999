"""All the nodes together: one frame's work in order, and the upkeep of supports as the view changes."""

from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.status import LOST
from vivotrack.tissue.anchored import motion, neighbours, patches, sight, ties
from vivotrack.tissue.anchored.choosing import free_corners
from vivotrack.tissue.anchored.finding import Finder
from vivotrack.tissue.anchored.nodes import FINE, LOST_VARIANCE_PX2, SUPPORT_SLOTS, Tables
from vivotrack.tissue.anchored.views import View

_SUPPORT_CELLS = 310  # squares of the supports' clearance in a view; about two in three get a support
_LEAST_CLEARANCE_PX = 8
_UPKEEP_FRAMES = 10
_HOLDS_PLACE_FRAMES = 40  # for so long a hidden support keeps new ones off whatever covers it
_STALE_FRAMES = 100


class Report(NamedTuple):
    """For each point its place in the view, its index into `STATUSES`, its confidence, and its place's variance."""

    places: Array
    status: Array
    confidence: Array
    variance_px2: Array


class Network:
    """Follows the user's points, in the order in which they were added, and supports of its own."""

    def __init__(self, model: sight.Model | None = None) -> None:
        self._model = model or sight.shipped_model()
        self._tables = Tables.empty(SUPPORT_SLOTS)
        self._patch_work = patches.workspace()
        self._finder = Finder()
        self._views_seen = 0

    @property
    def points(self) -> Array:
        """The records of the user's points."""
        return self._tables.nodes[SUPPORT_SLOTS:]

    def advance(self, view: View) -> bool:
        """Move every node on to the next view, and say whether that follows a cut. A blank one moves nothing."""
        if view.blank:
            return False
        nodes, looks, tied = self._tables
        motion.follow_flow(view.flow, nodes)
        patches.match(view.levels, view.instruments, nodes, looks, self._patch_work)
        cut = motion.carry(view.flow, nodes)
        neighbours.stand_alone(nodes)
        neighbours.lean(nodes, tied, last_word=False)
        patches.match(view.levels, view.instruments, nodes, looks, self._patch_work)
        neighbours.lean(nodes, tied, last_word=True)
        self._examine(view, self._tables)
        sight.judge(nodes, looks, tied, self._model)
        ties.remember(nodes, tied)
        self._finder.search(view, self._tables)
        if self._views_seen % _UPKEEP_FRAMES == 0:
            self._renew_supports(view)
        self._views_seen += 1
        return cut

    def add(self, view: View, positions: Array, on_tissue: bool = False) -> None:
        """Start points in the view last advanced to. One on an instrument follows it, unless they are `on_tissue`."""
        if len(positions):
            slots = len(self._tables.nodes) + np.arange(len(positions))
            new = self._started(view, positions, on_tissue)
            self._tables = Tables(*map(np.concatenate, zip(self._tables, new, strict=True)))
            self._tie(slots)

    def keep(self, kept: Array) -> None:
        """Drop the points for which `kept` is false."""
        rows = np.concatenate([np.ones(SUPPORT_SLOTS, bool), kept])
        self._tables = Tables(*(table[rows] for table in self._tables))

    def report(self, view: View) -> Report:
        """The points in the view last advanced to."""
        points = self.points
        status, confidence = sight.statuses(points)
        if view.blank:
            status[:], confidence[:] = LOST, 0
        return Report(points["pose"][:, :2].astype(float), status, confidence, points["variance"] + points["drift"])

    def _examine(self, view: View, tables: Tables) -> None:
        sight.locate(view.scope, view.instruments, tables.nodes)
        patches.take_latest(view.levels, tables.nodes, tables.looks, self._patch_work)
        sight.examine(view.colours, view.levels[FINE], tables.nodes, tables.looks)

    def _started(self, view: View, positions: Array, on_tissue: bool = True) -> Tables:
        tables = Tables.at(positions, on_tissue)
        if not view.blank:
            self._examine(view, tables)
        return tables

    def _tie(self, chosen: Array) -> None:
        nodes = self._tables.nodes
        ties.tie(nodes, self._tables.ties, chosen, np.flatnonzero(nodes["visible"][:SUPPORT_SLOTS]))

    def _renew_supports(self, view: View) -> None:
        """Retire supports that are crowded or long lost, put new ones on open tissue, and renew the ties."""
        nodes, tied_to = self._tables.nodes, self._tables.ties["support"]
        supports, hidden_for = nodes[:SUPPORT_SLOTS], nodes["frames_hidden"][:SUPPORT_SLOTS]
        clearance_px = max(_LEAST_CLEARANCE_PX, np.sqrt(view.scope.size / _SUPPORT_CELLS))
        # Hidden points can only be found through their supports, so those stay however long they have been lost.
        of_hidden, needed = tied_to[SUPPORT_SLOTS:][~nodes["visible"][SUPPORT_SLOTS:]], np.zeros(SUPPORT_SLOTS, bool)
        needed[of_hidden[of_hidden >= 0]] = True
        self._finder.wanted = np.flatnonzero(needed)

        stale = hidden_for > np.minimum(_STALE_FRAMES, 2 * supports["frames_seen"])
        crowded = ties.crowded(nodes, np.flatnonzero(supports["visible"]), clearance_px / 2)
        kept = supports["alive"] & (needed | ~(stale | crowded))
        holding = kept & (hidden_for < _HOLDS_PLACE_FRAMES) & (supports["variance"] < LOST_VARIANCE_PX2)
        corners = free_corners(view, clearance_px, supports["pose"][holding, :2])

        slots = np.lexsort([-hidden_for * kept, needed, kept])[: len(corners)]  # free ones first
        kept[slots] = False
        supports["alive"] &= kept
        supports["visible"] &= kept
        supports["trusted"] &= kept
        supports["doubtful"] &= kept
        ties.untie(self._tables.ties, kept)
        for table, new in zip(self._tables, self._started(view, corners), strict=True):
            table[slots] = new
        self._tie(np.flatnonzero(nodes["visible"]))
