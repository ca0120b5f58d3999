"""One pass over the video that follows every seed on the keypoints round it."""

from contextlib import closing

import cv2
import numpy as np
import pandas as pd

from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.region import Region
from vivotrack.core.threads import mapped_ahead
from vivotrack.core.tracks import Tracks
from vivotrack.core.video import Video
from vivotrack.tissue.log_ratio import LogRatio
from vivotrack.tissue.log_ratio.features import Features, white_level
from vivotrack.tissue.log_ratio.matching import Matcher
from vivotrack.tissue.rows import Rows
from vivotrack.tissue.scope import scope_mask

_CARRIERS = 6
_ON_KEYPOINT_PX = 0.5
_VISIBLE_CORRELATION = 0.75
_NO_KEYPOINTS = "No keypoints were found in the first frame: lower star_threshold, or give seeds."


def follow_points(
    method: LogRatio, video: Video, seeds: pd.DataFrame | None, region: Region | None, progress: Progress
) -> Tracks:
    """Follow the seeds or, if there are none, the strongest keypoints of the first frame."""
    field = FieldOfView.of(video)
    first = 0 if seeds is None else int(seeds.frame.min())
    pixels = video.frame(first, grey=True).pixels
    white = white_level(pixels)
    if seeds is None:
        features = Features(pixels, white, method)
        x, y = features.places[choose_keypoints(features, region, method)].T
        seeds = pd.DataFrame({"track_id": np.arange(len(x)), "frame": 0, "x": x, "y": y})
        if seeds.empty:
            return Tracks(seeds, video.calibration, field, notes=(_NO_KEYPOINTS,))
    waiting, by_id = dict(tuple(seeds.groupby("frame"))), seeds.sort_values("track_id")
    rows = Rows(by_id.track_id.to_numpy(), by_id.frame.to_numpy(), len(video), matched="bool")
    groups: list[_Riders] = []
    described = mapped_ahead(lambda frame: Features(frame.pixels, white, method), video.frames(first, grey=True))
    with closing(described):
        for number, features in enumerate(described, first):
            for group in groups:
                rows.put(frame=number, **group.step(features))
            if number in waiting:
                groups.append(_Riders(method, waiting[number], features, field))
                rows.put(frame=number, **groups[-1].locate(features))
            progress("Tracking points", number - first + 1, len(video) - first)
    return Tracks(rows.table(), video.calibration, field)


def choose_keypoints(features: Features, region: Region | None, method: LogRatio) -> Array:
    """Indices of the strongest keypoints that lie in the region, and whose descriptors fit in the picture."""
    columns, rows = features.places.astype(int).T
    clearance_px = cv2.distanceTransform(np.pad(scope_mask(features.grey), 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    usable = clearance_px[rows, columns] > 3 * method.spread_px
    if region is not None:
        usable &= region.contains(features.places)
    strongest = np.argsort(-np.abs(features.responses), kind="stable")
    return strongest[usable[strongest]][: method.points]


class _Riders:
    """The seeds of one frame.

    The paper follows keypoints only. A seed on a keypoint is that keypoint. Any other rides on its nearest few,
    and in each frame moves as the one that takes it to the place most like its own first surroundings.
    That correlation is every seed's confidence, and decides whether it is visible.
    """

    def __init__(self, method: LogRatio, seeds: pd.DataFrame, features: Features, field: FieldOfView) -> None:
        self._ids, self._field = seeds.track_id.to_numpy(), field
        self._places = seeds[["x", "y"]].to_numpy()
        self._template = features.detail(self._places)
        self._matcher = None
        if len(features.places):
            distances_px, carriers = features.nearest(self._places, _CARRIERS)
            carriers = np.where(distances_px[:, :1] <= _ON_KEYPOINT_PX, carriers[:, :1], carriers)
            keypoints, self._carriers = np.unique(carriers, return_inverse=True)
            self._offsets = self._places[:, None] - features.places[carriers]
            self._matcher = Matcher(method, features, keypoints)

    def step(self, features: Features) -> dict[str, Array]:
        if self._matcher is not None:
            self._matcher.step(features)
        return self.locate(features)

    def locate(self, features: Features) -> dict[str, Array]:
        """The seeds' rows for this frame. With no keypoint to ride on, they stay where they were."""
        if self._matcher is None:
            offers, matched = self._places[:, None], np.zeros((len(self._ids), 1), bool)
        else:
            offers = self._matcher.places[self._carriers] + self._offsets
            matched = self._matcher.matched[self._carriers]
        patches = features.detail(offers.reshape(-1, 2)).reshape(*matched.shape, -1)
        correlation = np.vecdot(patches, self._template[:, None])
        best = np.arange(len(offers)), correlation.argmax(axis=1)
        return {
            "track_id": self._ids,
            "x": offers[best][:, 0],
            "y": offers[best][:, 1],
            "visible": (correlation[best] >= _VISIBLE_CORRELATION) & self._field.contains(offers[best]),
            "confidence": correlation[best].clip(0, 1),
            "matched": matched[best],
        }
