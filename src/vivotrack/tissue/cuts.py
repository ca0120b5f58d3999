"""Name the cuts to another scene."""

from itertools import pairwise

import numpy as np

from vivotrack.core.field import View
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video

_RECOVERY_S = 1.0
_USUAL_FPS = 25.0  # only to judge how soon is soon, where the rate is unknown
_RECOVERED_SHARE = 0.25
_MOST_NAMED = 5


def scenes_between(breaks: list[int], tracks: Tracks, video: Video) -> tuple[tuple[View, ...], tuple[str, ...]]:
    """The video's scenes, if it has several, and a note on them.

    `breaks` are the frames in which nearly all matches failed at once. After a jolt or a flash the points are soon
    back, so a break is a cut only if they are not.
    """
    if not breaks:
        return (), ()
    seen = np.zeros(len(video), int)
    for part in tracks.parts():
        seen += np.bincount(part.frame[part.visible], minlength=len(video))
    wait = max(1, round(_RECOVERY_S * (video.calibration.fps or _USUAL_FPS)))
    cuts = [at for at in breaks if np.median(seen[at : at + 2 * wait]) <= _RECOVERED_SHARE * seen[at - 1]]
    cuts = [at for at, before in zip(cuts, [-wait, *cuts], strict=False) if at - before >= wait]
    if not cuts:
        return (), ()
    named = ", ".join(map(str, cuts[:_MOST_NAMED])) + " and later ones" * (len(cuts) > _MOST_NAMED)
    note = f"The video cuts to another scene at frame{'s' * (len(cuts) > 1)} {named}. "
    note += "Points are followed in their own scene only: to measure another, give its stretch with --frames."
    return tuple(View(*frames) for frames in pairwise([0, *cuts, len(video)])), (note,)
