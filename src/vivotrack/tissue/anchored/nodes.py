"""What is known of each point that is followed, as records that kernels can read.

A node is either a support, which the tracker places for itself, or a point that the user asked for. Only supports
serve as neighbours, so one of the user's points never affects another. Lengths are in pixels of the `View`.
"""

import numpy as np

SIDE = 16
"""Samples along a patch's side."""
AREA = SIDE * SIDE
LINKS = 48
"""Neighbours per node."""
SPOTS = 9
REST_FRAMES = 4
FINE, COARSE = 0, 1
ANCHOR, RECENT, LATEST = 0, 1, 2
V, U = (np.mgrid[:SIDE, :SIDE].reshape(2, AREA) - (SIDE - 1) / 2).astype(np.float32)

# A pose is (x, y, a, b, c, d): the patch's sample (u, v) lies at (x + a u + b v, y + c u + d v).
_POSE = ("f4", 6)

NODE = np.dtype(
    [
        ("alive", "?"),
        ("visible", "?"),
        ("trusted", "?"),  # placed by its own patch in this frame, and so fit to guide others
        ("doubtful", "?"),  # to be matched (again) from `start`
        ("age", "i4"),
        ("frames_hidden", "i4"),
        ("pose", *_POSE),
        ("variance", "f4"),
        ("seen_shape", "f4", 4),  # when it was last in sight
        ("last_pose", *_POSE),
        ("last_variance", "f4"),
        ("start", *_POSE),
        ("matched", *_POSE),  # where its own patch says that it is
        ("information", "f4", 3),  # xx, xy and yy of the inverse covariance of `matched`
        ("likeness", "f4"),  # of the match, from 0 to 1
        ("anchor_likeness", "f4"),
        ("expected", *_POSE),  # where its neighbours say that it is
        ("expected_variance", "f4"),
        ("guides", "i4"),  # how many neighbours said so
        ("offset", "f4", 2),  # its recent departure from `expected`
        ("slack", "f4"),  # the mean square of that departure
        ("drift", "f4"),  # the variance that its recent look has gathered
        ("colour", "f4", (SPOTS, 3)),
        ("colour_change", "f4", (SPOTS, 3)),
        ("centre_likeness", "f4"),
        ("frames_seen", "i4"),
        ("haste", "f4"),
        ("in_view", "?"),
        ("witness", "?"),
        ("resting", "?"),
        ("debug", "f4", 9),
    ],
    align=True,
)

LOOKS = np.dtype(
    [
        ("patches", "f4", (3, 2, AREA)),  # ANCHOR or RECENT, then FINE or COARSE; NaN where never seen
        ("basis", "f4", (2, 4)),  # the node's shape times this is the shape in which the look is sampled
    ],
    align=True,
)

TIES = np.dtype(
    [
        ("support", "i4", LINKS),  # -1 for none
        ("u", "f4", LINKS),  # where each support lies in the node's own coordinates
        ("v", "f4", LINKS),
        ("misfit", "f4", LINKS),  # the mean square by which it has strayed from there
    ],
    align=True,
)
