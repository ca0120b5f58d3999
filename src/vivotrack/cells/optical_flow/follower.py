"""Follow clicked cells in a field with no flow, where they crowd, stretch and crawl any way.

Such a cell has no fixed appearance and no empty background to be told from. Its texture carries it from frame to
frame, by pyramidal Lucas-Kanade, and a gentle pull toward the middle of its body keeps small errors from adding up.
"""

from collections.abc import Iterator
from contextlib import closing

import cv2
import numpy as np
import pandas as pd

from vivotrack.cells.rows import SIGHTING, Followed
from vivotrack.core.arrays import Array
from vivotrack.core.field import FieldOfView
from vivotrack.core.progress import Progress
from vivotrack.core.threads import ahead
from vivotrack.core.video import Frame, Video
from vivotrack.fields.pictures import is_blank
from vivotrack.fields.survey import Survey
from vivotrack.video import display_range, to_uint8

_BODY_SCALES = 2.0 ** np.arange(-1.5, 1.1, 0.5)  # tried at each click, in typical cell radii
_BODY_SAMPLES = 21  # across the patch in which a body is weighed, which spans six of its scales
_PULL = 0.5  # of the way to the body's middle, each frame
_LEAP_COST = 0.02  # in correlation, for each of its own scales that a cell moves
_BODY_LEVEL = 0.15  # a body is what is joined to its middle at this share of the middle's contrast
_MOST_OFF_CENTRE = 0.7  # in scales; a click further from the middle of a blob did not mean that blob
_LEAST_MATCH = 0.3  # correlation with the last frame's patch, below which the cell is hidden
_STEPS = np.linspace(-3, 3, _BODY_SAMPLES, dtype=np.float32)
_GRID = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1)
_NEARNESS = np.exp(-0.5 * (_GRID**2).sum(axis=-1))
_BLOB = np.exp(-(_GRID**2).sum(axis=-1))
_BLOB = _BLOB / _BLOB.sum() - np.exp(-0.25 * (_GRID**2).sum(axis=-1)) / np.exp(-0.25 * (_GRID**2).sum(axis=-1)).sum()
_SURROUNDINGS = np.exp(-0.125 * (_GRID**2).sum(axis=-1))


def follow_by_flow(survey: Survey, seeds: pd.DataFrame, progress: Progress) -> Followed:
    """Each seed's sightings from its frame on. The video is read again, at full size."""
    video, radius_px = survey.pictures.video, float(survey.pictures.radius_px.mean())
    field, first_frames = FieldOfView.of(video), seeds.frame.to_numpy()
    places = seeds[["x", "y"]].to_numpy(np.float32, copy=True)
    scales_px, contrasts = np.full(len(seeds), radius_px), np.zeros(len(seeds))
    started, left = np.zeros((2, len(seeds)), bool)
    before: Array | None = None
    rows = []
    with closing(ahead(_pictures(video, int(first_frames.min())))) as pictures:
        for frame, picture in pictures:
            match, moving = np.zeros(len(seeds)), started & ~left
            if picture is not None:
                if before is not None and moving.any():
                    places[moving], match[moving] = _carry(
                        before, picture, places[moving], scales_px[moving], contrasts[moving]
                    )
                new = ~started & (first_frames <= frame.number)
                if new.any():
                    scales_px[new], contrasts[new] = _bodies(picture, places[new], radius_px)
                match[new], started[new], before = 1, True, picture
            left |= ~field.contains(places)
            shown = np.flatnonzero((first_frames <= frame.number) & ~left)
            rows.append(np.column_stack([shown, np.full(len(shown), frame.number), places[shown], match[shown]]))
            progress("Tracking", frame.number + 1, len(video))
    index, frames, x, y, match = np.concatenate(rows).T
    survey.finish(progress)
    cells, seen = index.astype(int), np.zeros(len(index), SIGHTING)
    seen["frame"], seen["place"] = frames, survey.on_tissue(pd.DataFrame({"x": x, "y": y, "frame": frames}))
    seen["visible"], seen["confidence"], seen["radius_px"] = match > _LEAST_MATCH, match.clip(0, 1), scales_px[cells]
    counts = np.bincount(cells, minlength=len(seeds))
    return Followed(np.split(seen[np.argsort(cells, kind="stable")], counts.cumsum()[:-1]))


def _pictures(video: Video, start: int) -> Iterator[tuple[Frame, Array | None]]:
    """Each frame with its 8-bit picture, or None if it is blank."""
    levels = None
    for frame in video.frames(start, grey=True):
        if is_blank(frame.pixels):
            yield frame, None
        else:
            levels = levels or display_range(frame.pixels)
            yield frame, to_uint8(frame.pixels, levels)


def _patches(picture: Array, places: Array, scales_px: Array) -> Array:
    """The picture round each place, less the grey of its surroundings."""
    grids = (places[:, None, None] + scales_px[:, None, None, None] * _GRID).astype(np.float32)
    smooth = cv2.GaussianBlur(picture, (0, 0), 0.2 * float(np.median(scales_px)))
    samples = cv2.remap(
        smooth, grids.reshape(len(places), -1, 2), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    patches = samples.reshape(grids.shape[:3]).astype(np.float32)
    return np.asarray(patches - ((patches * _SURROUNDINGS).sum(axis=(1, 2)) / _SURROUNDINGS.sum())[:, None, None])


def _to_middle(patches: Array, contrasts: Array) -> Array:
    """One mean-shift step toward the middle of each bright or dark body, in its scales."""
    raised = patches * np.sign(contrasts)[:, None, None]
    middle = _BODY_SAMPLES // 2
    raised -= _BODY_LEVEL * raised[:, middle - 1 : middle + 2, middle - 1 : middle + 2].mean(axis=(1, 2), keepdims=True)
    raised[:, -1] = 0  # keeps each patch's parts from joining the next's
    parts = cv2.connectedComponents((raised > 0).view(np.uint8).reshape(-1, _BODY_SAMPLES), connectivity=4)[1]
    parts = parts.reshape(raised.shape)
    mass = (parts == parts[:, middle, middle, None, None]) * np.sqrt(np.maximum(raised, 0) * _NEARNESS)
    return np.asarray(np.einsum("nij,ijk->nk", mass, _GRID) / (mass.sum(axis=(1, 2))[:, None] + 1e-9))


def _bodies(picture: Array, places: Array, radius_px: float) -> tuple[Array, Array]:
    """The scale at which each click lies on the clearest blob, and that blob's contrast: 0 if it lies on none."""
    scales_px = np.maximum(radius_px * _BODY_SCALES, 1.5)
    patches = np.array([_patches(picture, places, np.full(len(places), scale)) for scale in scales_px])
    contrasts = (patches * _BLOB).sum(axis=(2, 3))
    best, each = np.abs(contrasts).argmax(axis=0), np.arange(len(places))
    is_central = np.hypot(*_to_middle(patches[best, each], contrasts[best, each]).T) < _MOST_OFF_CENTRE
    return scales_px[best], contrasts[best, each] * is_central


def _carry(before: Array, after: Array, places: Array, scales_px: Array, contrasts: Array) -> tuple[Array, Array]:
    """The cells' places in the next picture, and how well each matches its last appearance."""
    typical_px = float(np.median(scales_px))
    narrow, wide = int(max(7, 2.5 * typical_px)) | 1, int(max(21, 4 * typical_px)) | 1
    # A wide window keeps up with a fast cell, but is dragged along by neighbours: let the cell's own patch decide.
    far = _flow(before, after, places, places, wide, levels=3)
    guesses = np.array(
        [
            _flow(before, after, places, places, narrow, levels=1),
            _flow(before, after, places, far, narrow, levels=0),
            far,
        ]
    )
    then = _patches(before, places, scales_px)
    now = _patches(after, guesses.reshape(-1, 2), np.tile(scales_px, len(guesses))).reshape(len(guesses), *then.shape)
    products = [(one * other * _NEARNESS).sum(axis=(-2, -1)) for one, other in ((then, now), (then, then), (now, now))]
    matches = products[0] / np.sqrt(products[1] * products[2] + 1e-9)
    leaps = np.linalg.norm(guesses - places, axis=-1) / scales_px
    best = (matches - _LEAP_COST * leaps).argmax(axis=0), np.arange(len(places))
    is_body = (now[best] * _BLOB).sum(axis=(1, 2)) * contrasts > 0.3 * contrasts**2
    return guesses[best] + (_PULL * is_body * scales_px)[:, None] * _to_middle(now[best], contrasts), matches[best]


def _flow(before: Array, after: Array, places: Array, start: Array, window_px: int, levels: int) -> Array:
    window, flags = (window_px, window_px), cv2.OPTFLOW_USE_INITIAL_FLOW
    moved, _, _ = cv2.calcOpticalFlowPyrLK(before, after, places, start.copy(), None, None, window, levels, flags=flags)
    return moved
