"""Is there a cell here, where is its centre, and how large is it?

A convolutional network of 26,000 weights answers, whatever the cell's polarity or focus. It has seen drawings only;
`training/train_cellness.py` makes it.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from vivotrack.cells.residual.whitening import RADIUS_PX, even_out
from vivotrack.core.arrays import Array

WEIGHTS_FILE = Path(__file__).with_name("cellness.npz")
LAYERS = ((1, 1), (2, 1), (1, 1), (1, 2), (1, 2), (1, 1))  # stride and dilation of each 3x3 convolution
STRIDE_PX = 2  # between answers
REACH_PX = 14  # an answer depends on this many pixels to each side
PATCH_REACH_PX = REACH_PX + 2 * STRIDE_PX  # a patch of this half-width gives 5x5 answers

RADIUS, CELLNESS = 2, 3  # the columns of a verdict, after x and y
_BAND_PIXELS, _BATCH = 60_000, 8  # so much of a picture, or so many patches, at a time stay in the processor's cache


@cache
def _weights() -> list[tuple[Array, Array]]:
    with np.load(WEIGHTS_FILE) as stored:
        return [(stored[f"weights_{i}"], stored[f"bias_{i}"]) for i in range(len(LAYERS) + 1)]


def _taps(features: Array, stride: int, dilation: int) -> Array:
    """A view of `(N, H, W, C)` features as the 3x3 neighbourhoods that a convolution sees."""
    (count, height, width, channels), (picture, row, column, channel) = features.shape, features.strides
    rows, columns = ((side - 2 * dilation - 1) // stride + 1 for side in (height, width))
    strides = picture, stride * row, stride * column, dilation * row, dilation * column, channel
    return as_strided(features, (count, rows, columns, 3, 3, channels), strides, writeable=False)


def _answers(pictures: Array) -> Array:
    """A verdict for every second pixel of `(N, H, W, 2)` evened-out pictures, in pixels from the first of them."""
    features = pictures
    for (weights, bias), (stride, dilation) in zip(_weights(), LAYERS, strict=False):
        taps = _taps(features, stride, dilation)
        features = taps.reshape(-1, weights[..., 0].size) @ weights.reshape(-1, len(bias))
        features += bias
        features = np.maximum(features, 0, out=features).reshape(*taps.shape[:3], -1)
    weights, bias = _weights()[-1]
    logit, dx, dy, log_size = np.moveaxis(features @ weights[0, 0] + bias, -1, 0)
    y, x = STRIDE_PX * np.indices(logit.shape[1:], np.float32)
    return np.stack([x + dx, y + dy, RADIUS_PX * np.exp(log_size), 0.5 + 0.5 * np.tanh(logit / 2)], axis=-1)


def find_cells(whitened: Array, least_cellness: float) -> Array:
    """Rows of `x, y, radius, cellness` for the cells in a whitened picture, surest first."""
    padded = np.pad(even_out(whitened), [(REACH_PX, REACH_PX), (REACH_PX, REACH_PX), (0, 0)])
    band = STRIDE_PX * max(32, _BAND_PIXELS // padded.shape[1])
    answers = np.zeros((*(np.array(whitened.shape) + 1) // STRIDE_PX, 4), np.float32)
    for top in range(0, len(whitened), band):
        shown = np.flatnonzero(whitened[top : top + band].any(axis=0))  # a turned strip has empty corners
        if len(shown):
            left = shown[0] - shown[0] % STRIDE_PX
            found = _answers(padded[None, top : top + band + 2 * REACH_PX, left : shown[-1] + 1 + 2 * REACH_PX])[0]
            found[..., :2] += left, top
            answers[top // STRIDE_PX :, left // STRIDE_PX :][: found.shape[0], : found.shape[1]] = found
    cellness = np.ascontiguousarray(answers[..., CELLNESS])
    peaks = answers[(cellness >= least_cellness) & (cellness == cv2.dilate(cellness, np.ones((3, 3), np.uint8)))]
    return apart(peaks, 0.8 * RADIUS_PX)


def judge(squares: Array) -> Array:
    """One row of `dx, dy, radius, cellness` for the cell at the middle of each whitened patch."""
    if not len(squares):
        return np.empty((0, 4), np.float32)
    evened = np.stack([even_out(patch) for patch in squares])
    answers = np.concatenate([_answers(evened[i : i + _BATCH]) for i in range(0, len(evened), _BATCH)]).reshape(
        len(evened), -1, 4
    )
    best = answers[np.arange(len(answers)), answers[..., CELLNESS].argmax(axis=1)]
    agrees = np.hypot(*np.moveaxis(answers[..., :2] - best[:, None, :2], -1, 0)) < STRIDE_PX
    votes = (answers[..., CELLNESS] * agrees + 1e-20)[..., None]
    verdicts = (answers * votes).sum(axis=1) / votes.sum(axis=1)
    verdicts[:, :2] -= PATCH_REACH_PX - REACH_PX
    verdicts[:, CELLNESS] = best[:, CELLNESS]
    return np.asarray(verdicts)


def patches(image: Array, places: Array, reach_px: int = PATCH_REACH_PX) -> Array:
    """The squares of an image round `(N, 2)` places."""
    side = 2 * reach_px + 1
    return np.array([image[y : y + side, x : x + side] for x, y in places.round().astype(int) - reach_px])


def apart(verdicts: Array, distance_px: float) -> Array:
    """The verdicts, surest first, less those that lie close to a surer one."""
    verdicts = verdicts[np.argsort(-verdicts[:, CELLNESS], kind="stable")]
    keep = np.ones(len(verdicts), bool)
    for i, verdict in enumerate(verdicts):
        if keep[i]:
            keep[i + 1 :] &= np.hypot(*(verdicts[i + 1 :, :2] - verdict[:2]).T) >= distance_px
    return verdicts[keep]
