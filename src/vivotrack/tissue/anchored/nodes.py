"""What is known of each place that is followed, as records that kernels can read.

A node is either a support, which the tracker places for itself, or a point that the user asked for. Only supports
serve as neighbours. Lengths are in pixels of the `WorkingImage`.
"""

from typing import Any, NamedTuple

import numpy as np

from vivotrack.core.arrays import Array

Record = Any

SUPPORT_SLOTS = 1024
NEIGHBOUR_COUNT = 48
LEAST_NEIGHBOURS = 3  # fewer neighbours cannot fix an affine map
LOST_VARIANCE_PX2 = 20.0
FAIR, GOOD, STRONG = 0.6, 0.75, 0.85  # correlations; unrelated tissue seldom reaches a good one
LIKELY, SURE, GIVEN = 128, 225, 255  # levels of `WorkingImage.instruments`; a shadow is often likely, but seldom sure
REST_FRAMES = 4  # a node that matches its anchor strongly does its bookkeeping once in so many frames

SIDE = 16  # samples along a patch
AREA = SIDE * SIDE
V, U = (np.mgrid[:SIDE, :SIDE].reshape(2, AREA) - (SIDE - 1) / 2).astype(np.float32)
# Indices are NumPy integers because numba compiles a step anew for each literal that it is called with.
Index = int | np.integer
FINE, COARSE, BROAD = map(np.int64, range(LEVELS := 3))  # each picture has half the size of the last
SPACING_PX = (1.1, 2.5, 5.5)  # between samples, on each level
# The first template, a running mean, and this frame's patch.
ANCHOR, RECENT, LATEST = map(np.int64, range(TEMPLATE_COUNT := 3))
CUE_COUNT = 20
SPOTS = 9  # where colour is read: the node itself, then a ring round it

# A pose is (x, y, a, b, c, d): what lay (u, v) from the node when it was placed is at (x + a u + b v, y + c u + d v).
# Its last four numbers are its shape.
NODE = np.dtype(
    [
        ("alive", "?"),
        ("in_view", "?"),
        ("visible", "?"),
        ("trusted", "?"),  # placed well enough in this frame to guide others
        ("needs_match", "?"),  # to be matched, or matched again, from `start`
        ("resting", "?"),
        ("levels_taken", "i4"),  # of the latest patch in this frame
        ("on_tissue", "?"),  # known to be, even if it starts behind an instrument
        ("on_instrument", "?"),  # put there by the user
        ("unmasked", "?"),  # it is on an instrument, or on tissue that was taken for one, so it heeds no mask
        ("comparable", "?"),  # its change of appearance and colour can be compared with its neighbours'
        ("age", "i4"),
        ("frames_seen", "i4"),
        ("frames_hidden", "i4"),
        ("pose", "f4", 6),
        ("variance", "f4"),
        ("predicted", "f4", 6),  # the last pose, moved on by the flow or with the whole picture
        ("predicted_variance", "f4"),
        ("start", "f4", 6),
        ("matched", "f4", 6),  # where its own patch says that it is
        ("information", "f4", 3),  # xx, xy and yy of the inverse covariance of `matched`
        ("correlation", "f4"),  # of the match; 0 for none
        ("anchor_correlation", "f4"),
        ("last_correlation", "f4"),
        ("expected", "f4", 6),  # where its neighbours say that it is
        ("expected_variance", "f4"),
        ("neighbour_count", "i4"),  # how many neighbours said so
        ("offset", "f4", 2),  # its recent departure from `expected`
        ("offset_variance", "f4"),  # the variance of that departure
        ("drift", "f4"),  # the variance that its recent template has gathered
        ("steadiness", "f4"),  # 1 while the colours round it are as remembered, and 0 once something has moved in
        ("centre_correlation", "f4"),
        ("instrument", "f4"),  # the level of `WorkingImage.instruments` at its place
        ("cues", "f4", CUE_COUNT),  # what the model of visibility was last told; NaN if it was not asked
        ("confidence", "f4"),
        ("seen_shape", "f4", 4),  # when it was last visible
        ("colour", "f4", (SPOTS, 3)),  # log brightness, redness and blueness; NaN until seen
        ("colour_change", "f4", (SPOTS, 3)),
    ],
    align=True,
)

TEMPLATES = np.dtype(
    [
        ("patches", "f4", (TEMPLATE_COUNT, LEVELS, AREA)),  # by template, then by level; NaN where unseen
        ("basis", "f4", (TEMPLATE_COUNT, 4)),  # a template is sampled in the node's shape times this; LATEST as RECENT
    ],
    align=True,
)

EDGES = np.dtype(
    [
        ("support", "i4", NEIGHBOUR_COUNT),  # a slot, or -1 for none
        ("u", "f4", NEIGHBOUR_COUNT),  # where each support lies in the node's own coordinates
        ("v", "f4", NEIGHBOUR_COUNT),
        ("misfit", "f4", NEIGHBOUR_COUNT),  # the mean square by which it has strayed from there
    ],
    align=True,
)


class Tables(NamedTuple):
    """One row per node in each: `SUPPORT_SLOTS` rows for supports, then the user's points."""

    nodes: Array
    templates: Array
    edges: Array

    @classmethod
    def empty(cls, count: int) -> Tables:
        return cls(*(np.zeros(count, kind) for kind in (NODE, TEMPLATES, EDGES)))

    @classmethod
    def at(cls, positions: Array, on_tissue: bool) -> Tables:
        """New nodes, which have yet to be seen and connected."""
        nodes, templates, edges = tables = cls.empty(len(positions))
        nodes["alive"] = nodes["steadiness"] = nodes["anchor_correlation"] = nodes["confidence"] = 1
        nodes["pose"][:, :2], nodes["on_tissue"] = positions, on_tissue
        nodes["pose"][:, 2:] = nodes["seen_shape"] = templates["basis"] = (1, 0, 0, 1)
        nodes["expected"] = nodes["pose"]
        nodes["colour"] = templates["patches"] = np.nan
        edges["support"] = -1
        return tables
