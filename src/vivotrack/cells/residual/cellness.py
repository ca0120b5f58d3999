"""Is there a cell here, where is its centre, and how large is it?

A convolutional network of 26,000 weights answers, whatever the cell's polarity or focus. It has seen drawings only;
`training/train_cellness.py` makes it.
"""

from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from vivotrack.cells.residual.convolution import convolve
from vivotrack.cells.residual.whitening import RADIUS_PX, even_out
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel
from vivotrack.core.threads import in_parallel

WEIGHTS_FILE = Path(__file__).with_name("cellness.npz")
LAYERS = ((1, 1), (2, 1), (1, 1), (1, 2), (1, 2), (1, 1))  # stride and dilation of each 3x3 convolution
STRIDE_PX = 2  # between answers
REACH_PX = 14  # an answer depends on this many pixels to each side
PATCH_REACH_PX = REACH_PX + 2 * STRIDE_PX  # a patch of this half-width gives 5x5 answers

RADIUS, CELLNESS = 2, 3  # the columns of a verdict, after x and y
_LAYERS, _NO_VERDICTS = np.array(LAYERS), np.empty((0, 4), np.float32)
_PATCH_MIDDLE_PX = PATCH_REACH_PX - REACH_PX  # from its first answer
_PART_PX, _BATCH = 128, 32  # so much of a picture, or so many patches, at a time stay in the processor's cache


def find_cells(whitened: Array, least_cellness: float) -> Array:
    """Rows of `x, y, radius, cellness` for the cells in a whitened picture, surest first."""
    padded, side = np.pad(whitened, REACH_PX), _PART_PX + 2 * REACH_PX

    def peaks_from(corner: tuple[int, int]) -> Array:
        top, left = corner
        answers = _answers(padded[None, top : top + side, left : left + side])[0]
        cellness = np.ascontiguousarray(answers[..., CELLNESS])
        is_peak = cellness >= np.maximum(cv2.dilate(cellness, np.ones((3, 3), np.uint8)), least_cellness)
        return np.asarray(answers[is_peak] + np.array([left, top, 0, 0], np.float32))

    corners = product(*(range(0, length, _PART_PX) for length in whitened.shape))
    shown = [(y, x) for y, x in corners if whitened[y : y + _PART_PX, x : x + _PART_PX].any()]
    return apart(np.concatenate([_NO_VERDICTS, *in_parallel(peaks_from, shown)]), 0.8 * RADIUS_PX)


def judge(squares: Array) -> Array:
    """One row of `dx, dy, radius, cellness` for the cell at the middle of each whitened patch."""
    batches = [squares[first : first + _BATCH] for first in range(0, len(squares), _BATCH)]
    return np.concatenate([_NO_VERDICTS, *in_parallel(lambda batch: _voted(_answers(batch)), batches)])


def patches(image: Array, places: Array, reach_px: int = PATCH_REACH_PX) -> Array:
    """The squares of an image round `(N, 2)` places."""
    side = 2 * reach_px + 1
    return np.array([image[y : y + side, x : x + side] for x, y in (places.round().astype(int) - reach_px).tolist()])


def apart(verdicts: Array, distance_px: float) -> Array:
    """The verdicts, surest first, less those that lie close to a surer one."""
    verdicts = verdicts[np.argsort(-verdicts[:, CELLNESS], kind="stable")]
    return verdicts[_are_clear_of_earlier(verdicts[:, 0].copy(), verdicts[:, 1].copy(), distance_px)]


@cache
def _weights() -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """Each layer's weights, and its biases. The last layer is 1x1."""
    with np.load(WEIGHTS_FILE) as stored:
        weights, biases = (
            tuple(np.ascontiguousarray(stored[f"{kind}_{i}"]) for i in range(len(LAYERS) + 1))
            for kind in ("weights", "bias")
        )
    return weights, biases


def _answers(whitened: Array) -> Array:
    """A verdict for every second pixel of `(N, H, W)` pictures but their rims, in pixels from the first of them."""
    weights, biases = _weights()
    rows, columns = ((side - 2 * REACH_PX + 1) // STRIDE_PX for side in whitened.shape[1:])
    features = np.empty((len(whitened), rows, columns, len(biases[-2])), np.float32)
    convolve(even_out(whitened), weights[:-1], biases[:-1], _LAYERS, features)
    answers = features @ weights[-1][0, 0] + biases[-1]
    _turn_into_verdicts(answers)
    return np.asarray(answers)


@kernel
def _turn_into_verdicts(answers: Array) -> None:
    for n, row, column in np.ndindex(answers.shape[:3]):
        answer = answers[n, row, column]
        logit, dx, dy, log_size = answer[0], answer[1], answer[2], answer[3]
        answer[0], answer[1] = STRIDE_PX * column + dx, STRIDE_PX * row + dy
        answer[RADIUS], answer[CELLNESS] = RADIUS_PX * np.exp(log_size), 1 / (1 + np.exp(-logit))


@kernel
def _voted(answers: Array) -> Array:
    """For each patch, the surest answer's cellness, with the mean place and radius of those that agree with it."""
    verdicts = np.zeros((len(answers), 4), np.float32)
    for n in range(len(answers)):
        offered = answers[n].reshape(-1, 4)
        best = 0
        for k in range(len(offered)):
            best = k if offered[k, CELLNESS] > offered[best, CELLNESS] else best
        votes = x = y = radius = 0.0
        for k in range(len(offered)):
            if (offered[k, 0] - offered[best, 0]) ** 2 + (offered[k, 1] - offered[best, 1]) ** 2 < STRIDE_PX**2:
                vote = offered[k, CELLNESS] + 1e-20
                votes, radius = votes + vote, radius + vote * offered[k, RADIUS]
                x, y = x + vote * offered[k, 0], y + vote * offered[k, 1]
        verdicts[n, 0], verdicts[n, 1] = x / votes - _PATCH_MIDDLE_PX, y / votes - _PATCH_MIDDLE_PX
        verdicts[n, RADIUS], verdicts[n, CELLNESS] = radius / votes, offered[best, CELLNESS]
    return verdicts


@kernel
def _are_clear_of_earlier(x: Array, y: Array, distance_px: float) -> Array:
    is_clear = np.ones(len(x), np.bool_)
    for i in range(len(x)):
        for earlier in range(i):
            is_near = (x[i] - x[earlier]) ** 2 + (y[i] - y[earlier]) ** 2 < distance_px**2
            if is_near and is_clear[earlier]:
                is_clear[i] = False
    return is_clear
