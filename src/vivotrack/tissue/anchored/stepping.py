"""All the nodes together: one frame's work in order, and the upkeep of supports as the view changes."""

from typing import NamedTuple

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.status import LOST
from vivotrack.tissue.anchored import fusion, graph, matching, prediction, sampling, visibility
from vivotrack.tissue.anchored.nodes import FINE, LOST_VARIANCE_PX2, SUPPORT_SLOTS, Tables
from vivotrack.tissue.anchored.preprocessing import WorkingImage
from vivotrack.tissue.anchored.redetection import Redetector
from vivotrack.tissue.anchored.seeding import free_corners

_SUPPORT_CELLS = 310  # squares of the supports' clearance in an image; about two in three get a support
_LEAST_CLEARANCE_PX = 8
_UPKEEP_FRAMES = 10
_HOLDS_PLACE_FRAMES = 40  # for so long a hidden support keeps new ones off whatever covers it
_STALE_FRAMES = 100


class Report(NamedTuple):
    """For each point its place in the image, its index into `STATUSES`, its confidence, and its place's variance."""

    places: Array
    status: Array
    confidence: Array
    variance_px2: Array


class Stepper:
    """Follows the user's points, in the order in which they were added, and supports of its own."""

    def __init__(self, model: visibility.Model | None = None) -> None:
        self._model = model or visibility.shipped_model()
        self._tables = Tables.empty(SUPPORT_SLOTS)
        self._patch_work = sampling.workspace()
        self._redetector = Redetector()
        self._images_seen = 0

    @property
    def points(self) -> Array:
        """The records of the user's points."""
        return self._tables.nodes[SUPPORT_SLOTS:]

    def advance(self, image: WorkingImage) -> bool:
        """Move every node on to the next image, and say whether that follows a cut. A blank one moves nothing."""
        if image.blank:
            return False
        nodes, templates, edges = self._tables
        prediction.follow_flow(image.flow, nodes)
        matching.match(image.levels, image.instruments, nodes, templates, self._patch_work)
        cut = prediction.predict(image.flow, nodes)
        fusion.fuse_with_prediction(nodes)
        fusion.fuse_with_neighbours(nodes, edges, is_final=False)
        matching.match(image.levels, image.instruments, nodes, templates, self._patch_work)
        fusion.fuse_with_neighbours(nodes, edges, is_final=True)
        self._examine(image, self._tables)
        visibility.classify(nodes, templates, edges, self._model)
        graph.update(nodes, edges)
        self._redetector.search(image, self._tables)
        if self._images_seen % _UPKEEP_FRAMES == 0:
            self._renew_supports(image)
        self._images_seen += 1
        return cut

    def add(self, image: WorkingImage, positions: Array, on_tissue: bool = False) -> None:
        """Start points in the image last advanced to. One on an instrument follows it, unless they are `on_tissue`."""
        if len(positions):
            slots = len(self._tables.nodes) + np.arange(len(positions))
            new = self._started(image, positions, on_tissue)
            self._tables = Tables(*map(np.concatenate, zip(self._tables, new, strict=True)))
            self._connect(slots)

    def keep(self, kept: Array) -> None:
        """Drop the points for which `kept` is false."""
        rows = np.concatenate([np.ones(SUPPORT_SLOTS, bool), kept])
        self._tables = Tables(*(table[rows] for table in self._tables))

    def report(self, image: WorkingImage) -> Report:
        """The points in the image last advanced to."""
        points = self.points
        status, confidence = visibility.statuses(points)
        if image.blank:
            status[:], confidence[:] = LOST, 0
        return Report(points["pose"][:, :2].astype(float), status, confidence, points["variance"] + points["drift"])

    def _examine(self, image: WorkingImage, tables: Tables) -> None:
        visibility.locate(image.scope, image.instruments, tables.nodes)
        sampling.take_latest(image.levels, tables.nodes, tables.templates, self._patch_work)
        visibility.examine(image.colours, image.levels[FINE], tables.nodes, tables.templates)

    def _started(self, image: WorkingImage, positions: Array, on_tissue: bool = True) -> Tables:
        tables = Tables.at(positions, on_tissue)
        if not image.blank:
            self._examine(image, tables)
        return tables

    def _connect(self, chosen: Array) -> None:
        nodes = self._tables.nodes
        graph.connect(nodes, self._tables.edges, chosen, np.flatnonzero(nodes["visible"][:SUPPORT_SLOTS]))

    def _renew_supports(self, image: WorkingImage) -> None:
        """Retire supports that are crowded or long lost, put new ones on open tissue, and renew the edges."""
        nodes, linked_to = self._tables.nodes, self._tables.edges["support"]
        supports, hidden_for = nodes[:SUPPORT_SLOTS], nodes["frames_hidden"][:SUPPORT_SLOTS]
        clearance_px = max(_LEAST_CLEARANCE_PX, np.sqrt(image.scope.size / _SUPPORT_CELLS))
        # Hidden points can only be found through their supports, so those stay however long they have been lost.
        of_hidden, needed = linked_to[SUPPORT_SLOTS:][~nodes["visible"][SUPPORT_SLOTS:]], np.zeros(SUPPORT_SLOTS, bool)
        needed[of_hidden[of_hidden >= 0]] = True
        self._redetector.wanted = np.flatnonzero(needed)

        stale = hidden_for > np.minimum(_STALE_FRAMES, 2 * supports["frames_seen"])
        crowded = graph.crowded(nodes, np.flatnonzero(supports["visible"]), clearance_px / 2)
        kept = supports["alive"] & (needed | ~(stale | crowded))
        holding = kept & (hidden_for < _HOLDS_PLACE_FRAMES) & (supports["variance"] < LOST_VARIANCE_PX2)
        corners = free_corners(image, clearance_px, supports["pose"][holding, :2])

        slots = np.lexsort([-hidden_for * kept, needed, kept])[: len(corners)]  # free ones first
        kept[slots] = False
        supports["alive"] &= kept
        supports["visible"] &= kept
        supports["trusted"] &= kept
        supports["needs_match"] &= kept
        graph.disconnect(self._tables.edges, kept)
        for table, new in zip(self._tables, self._started(image, corners), strict=True):
            table[slots] = new
        self._connect(np.flatnonzero(nodes["visible"]))
