"""All the nodes together: one frame's work in order, and the upkeep of supports as the view changes."""

import cv2
import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.tissue.anchored import finding, neighbours, patches, sight
from vivotrack.tissue.anchored.choosing import free_corners
from vivotrack.tissue.anchored.nodes import LOOKS, NODE, TIES
from vivotrack.tissue.anchored.views import View

_SUPPORT_SPACING_PX = 14.0
_SUPPORT_SLOTS = 1024
_UPKEEP_FRAMES = 8
_SEARCH_PX = 30.0
_STALE_FRAMES = 100.0
_TURNS_DEG = (0, 0, 22, -22, 0, 45, -45)
_HOLDS_PLACE_FRAMES = 40.0


class Network:
    """Supports in the first slots, then the user's points in the order in which they were added."""

    def __init__(self) -> None:
        self._nodes, self._looks, self._ties = (np.zeros(_SUPPORT_SLOTS, kind) for kind in (NODE, LOOKS, TIES))
        self._patch_work, self._fit_work = patches.workspace(), neighbours.workspace()
        self._views_seen = 0
        self._needed = np.empty(0, int)  # the supports that the user's hidden points are tied to
        self._chance = np.random.default_rng(0)

    @property
    def points(self) -> Array:
        """The records of the user's points."""
        return self._nodes[_SUPPORT_SLOTS:]

    def report(self, view: View) -> tuple[Array, Array, Array]:
        """The points' positions, whether they are in sight, and their confidence, in the view last advanced to."""
        points = self.points
        visible = points["visible"] & (not view.blank)
        variance = (points["variance"] + points["drift"]).astype(float)
        return (
            points["pose"][:, :2].astype(float),
            visible,
            np.where(visible, 1, 0.5 * (not view.blank)) / (1 + variance),
        )

    def advance(self, view: View) -> None:
        """Move every node on to the next view."""
        nodes, looks, ties = self._nodes, self._looks, self._ties
        if view.blank:
            return
        neighbours.follow_flow(view.flow, nodes)
        patches.match(view.levels, nodes, looks, self._patch_work)
        neighbours.carry(view.flow, nodes, _SUPPORT_SLOTS)
        neighbours.lean(nodes, ties, self._fit_work, False)
        patches.match(view.levels, nodes, looks, self._patch_work)
        neighbours.lean(nodes, ties, self._fit_work, True)
        self._examine(view, nodes, looks)
        sight.judge(nodes, looks, ties)
        neighbours.remember(nodes, ties)
        self._search(view)
        if self._views_seen % _UPKEEP_FRAMES == 0:
            self._renew_supports(view)
        self._views_seen += 1

    def add(self, view: View, positions: Array) -> None:
        """Start points in the view last advanced to."""
        if not len(positions):
            return
        slots = len(self._nodes) + np.arange(len(positions))
        self._nodes, self._looks, self._ties = (
            np.concatenate([table, np.zeros(len(positions), table.dtype)])
            for table in (self._nodes, self._looks, self._ties)
        )
        self._start(view, slots, positions)
        neighbours.link(self._nodes, self._ties, _SUPPORT_SLOTS, slots)

    def keep(self, kept: Array) -> None:
        """Drop the points for which `kept` is false."""
        rows = np.concatenate([np.ones(_SUPPORT_SLOTS, bool), kept])
        self._nodes, self._looks, self._ties = self._nodes[rows], self._looks[rows], self._ties[rows]

    def _examine(self, view: View, nodes: Array, looks: Array) -> None:
        patches.take_latest(view.levels, nodes, looks, self._patch_work)
        sight.examine(
            cv2.blur(view.colours, (3, 3)),
            cv2.erode(view.contrast, np.ones((3, 3), np.uint8)),
            view.scope,
            nodes,
            looks,
        )

    def _start(self, view: View, slots: Array, positions: Array) -> None:
        nodes, looks = np.zeros(len(slots), NODE), np.zeros(len(slots), LOOKS)
        nodes["alive"] = True
        nodes["pose"][:, :2], nodes["pose"][:, 2:] = positions, (1, 0, 0, 1)
        nodes["expected"] = nodes["pose"]
        nodes["anchor_likeness"], nodes["seen_shape"] = 1, (1, 0, 0, 1)
        nodes["colour"] = looks["patches"] = np.nan
        looks["basis"] = (1, 0, 0, 1)
        if not view.blank:
            self._examine(view, nodes, looks)
        self._nodes[slots], self._looks[slots], self._ties["support"][slots] = nodes, looks, -1

    def _search(self, view: View) -> None:
        """Spend the frame's one search on a lost support that a hidden point depends on."""
        lost = self._needed[~self._nodes["visible"][self._needed]]
        if not len(lost):
            return
        slot = lost[self._chance.integers(len(lost))]
        node = self._nodes[slot]
        shape, radius_px = node["pose"][2:].reshape(2, 2), _SEARCH_PX + 3 * np.sqrt(node["variance"])
        if node["guides"] < 3 and self._views_seen % 2:  # adrift: it could be anywhere, and turned
            angle = np.radians(self._chance.choice(_TURNS_DEG))
            turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            shape, radius_px = (
                turn @ (shape if self._chance.random() < 0.5 else node["seen_shape"].reshape(2, 2)),
                np.inf,
            )
        finding.find(view, (self._nodes, self._looks, self._ties), slot, shape, radius_px, self._patch_work)

    def _renew_supports(self, view: View) -> None:
        """Put supports on tissue that has none, and tie the nodes in sight to the nearest."""
        supports = self._nodes[:_SUPPORT_SLOTS]
        ties = self._ties["support"]
        needed = np.zeros(_SUPPORT_SLOTS + 1, bool)  # the last takes the empty ties
        needed[ties[_SUPPORT_SLOTS:][~self.points["visible"]]] = True
        needed = needed[:-1]
        stale = supports["alive"] & (supports["frames_hidden"] > np.minimum(_STALE_FRAMES, 2 * supports["frames_seen"]))
        retired = (neighbours.crowded(supports) | stale) & ~needed
        supports["alive"][retired] = supports["visible"][retired] = False
        self._needed = np.flatnonzero(needed)
        present = supports["alive"] & (supports["frames_hidden"] < _HOLDS_PLACE_FRAMES) & (supports["variance"] < 20)
        corners = free_corners(view, _SUPPORT_SPACING_PX, supports["pose"][present, :2])
        uselessness = np.where(supports["alive"], supports["frames_hidden"] / np.where(needed, 1e6, 1), np.inf)
        slots = np.argsort(-uselessness, kind="stable")[: len(corners)]
        retired[slots] = True
        ties[np.append(retired, False)[ties]] = -1
        self._start(view, slots, corners)
        neighbours.link(self._nodes, self._ties, _SUPPORT_SLOTS, np.flatnonzero(self._nodes["visible"]))
