"""What is known of each place that is followed, as records that kernels can read.

A node is either a support, which the tracker places for itself, or a point that the user asked for. Only supports
serve as neighbours. Lengths are in pixels of the `View`, and a likeness is a correlation.
"""

from typing import Any, NamedTuple

import numpy as np

from vivotrack.core.arrays import Array

Record = Any

SUPPORT_SLOTS = 1024
TIE_COUNT = 48
LEAST_GUIDES = 3  # fewer neighbours cannot fix an affine map
LOST_VARIANCE_PX2 = 20.0
FAIR, GOOD, STRONG = 0.6, 0.75, 0.85  # likenesses; unrelated tissue seldom reaches a good one
LIKELY, SURE, GIVEN = 128, 225, 255  # levels of `View.instruments`; a shadow is often likely, but seldom sure
REST_FRAMES = 4  # a node that matches its anchor strongly does its bookkeeping once in so many frames

SIDE = 16  # samples along a patch
AREA = SIDE * SIDE
V, U = (np.mgrid[:SIDE, :SIDE].reshape(2, AREA) - (SIDE - 1) / 2).astype(np.float32)
# Indices are NumPy integers because numba compiles a step anew for each literal that it is called with.
Index = int | np.integer
FINE, COARSE, BROAD = map(np.int64, range(LEVELS := 3))  # each picture has half the size of the last
SPACING_PX = (1.1, 2.5, 5.5)  # between samples, on each level
# The first look, a running mean, this frame's, and the first of a bank of older ones.
ANCHOR, RECENT, LATEST, OLDER = map(np.int64, range(4))
BANK_SIZE = 3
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
        ("doubtful", "?"),  # to be matched, or matched again, from `start`
        ("resting", "?"),
        ("levels_taken", "i4"),  # of the latest look in this frame
        ("on_tissue", "?"),  # known to be, even if it starts behind an instrument
        ("on_instrument", "?"),  # put there by the user
        ("unmasked", "?"),  # it is on an instrument, or on tissue that was taken for one, so it heeds no mask
        ("witness", "?"),  # its change of look and colour can be compared with its neighbours'
        ("age", "i4"),
        ("frames_seen", "i4"),
        ("frames_hidden", "i4"),
        ("pose", "f4", 6),
        ("variance", "f4"),
        ("carried", "f4", 6),  # the last pose, moved on by the flow or with the whole picture
        ("carried_variance", "f4"),
        ("start", "f4", 6),
        ("matched", "f4", 6),  # where its own patch says that it is
        ("information", "f4", 3),  # xx, xy and yy of the inverse covariance of `matched`
        ("likeness", "f4"),  # of the match; 0 for none
        ("anchor_likeness", "f4"),
        ("last_likeness", "f4"),
        ("older", "i4"),  # which of the bank to try
        ("banked", "i4"),  # how many looks it has put in the bank
        ("frames_unfamiliar", "i4"),  # in sight, yet like neither its anchor nor an older look
        ("older_likeness", "f4"),
        ("expected", "f4", 6),  # where its neighbours say that it is
        ("expected_variance", "f4"),
        ("guides", "i4"),  # how many neighbours said so
        ("offset", "f4", 2),  # its recent departure from `expected`
        ("slack", "f4"),  # the variance of that departure
        ("drift", "f4"),  # the variance that its recent look has gathered
        ("calm", "f4"),  # 1 while the colours round it are as remembered, and 0 once something has moved in
        ("centre_likeness", "f4"),
        ("instrument", "f4"),  # the level of `View.instruments` at its place
        ("cues", "f4", CUE_COUNT),  # what the model of visibility was last told; NaN if it was not asked
        ("confidence", "f4"),
        ("seen_shape", "f4", 4),  # when it was last in sight
        ("colour", "f4", (SPOTS, 3)),  # log brightness, redness and blueness; NaN until seen
        ("colour_change", "f4", (SPOTS, 3)),
    ],
    align=True,
)

LOOKS = np.dtype(
    [
        ("patches", "f4", (OLDER + BANK_SIZE, LEVELS, AREA)),  # by look, then by level; NaN where unseen
        ("basis", "f4", (OLDER + BANK_SIZE, 4)),  # a look is sampled in the node's shape times this; LATEST as RECENT
        ("drift", "f4", BANK_SIZE),  # that of the recent look when each older one was taken from it
    ],
    align=True,
)

TIES = np.dtype(
    [
        ("support", "i4", TIE_COUNT),  # a slot, or -1 for none
        ("u", "f4", TIE_COUNT),  # where each support lies in the node's own coordinates
        ("v", "f4", TIE_COUNT),
        ("misfit", "f4", TIE_COUNT),  # the mean square by which it has strayed from there
    ],
    align=True,
)


class Tables(NamedTuple):
    """One row per node in each: `SUPPORT_SLOTS` rows for supports, then the user's points."""

    nodes: Array
    looks: Array
    ties: Array

    @classmethod
    def empty(cls, count: int) -> Tables:
        return cls(*(np.zeros(count, kind) for kind in (NODE, LOOKS, TIES)))

    @classmethod
    def at(cls, positions: Array, on_tissue: bool) -> Tables:
        """New nodes, which have yet to be seen and tied."""
        nodes, looks, ties = tables = cls.empty(len(positions))
        nodes["alive"] = nodes["calm"] = nodes["anchor_likeness"] = nodes["confidence"] = 1
        nodes["pose"][:, :2], nodes["on_tissue"] = positions, on_tissue
        nodes["pose"][:, 2:] = nodes["seen_shape"] = looks["basis"] = (1, 0, 0, 1)
        nodes["expected"] = nodes["pose"]
        nodes["colour"] = looks["patches"] = np.nan
        ties["support"] = -1
        return tables
