"""Is there a cell here, where is its centre, how large is it and how sharp?

A small convolutional network searches whole frames, whatever the cell's shape or the contrast method. The larger one
that taught it judges patches, and the few pictures on which a whole recording depends. Both have seen drawings only;
`python -m training` makes them. A detection is a row of `x, y, radius, log_odds, blur`, where the radius is that of a
disc of equal area and the blur is the log of a share of it.
"""

from itertools import product
from pathlib import Path

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vivotrack.core import networks
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step
from vivotrack.core.threads import core_count, in_parallel

MODEL_FILE, TEACHER_FILE = Path(__file__).with_name("detector.onnx"), Path(__file__).with_name("teacher.onnx")
RADIUS_PX = 5.0  # of the cells that the network sees best
RADIUS_RANGE_PX = (2.7, 9.0)  # what is much smaller or larger is no cell to it
STRIDE_PX = 2  # between answers
PATCH_PX = 32  # the side of a patch that shows one cell, whose middle is the pixel at half of this

RADIUS, LOG_ODDS, BLUR = 2, 3, 4
NO_DETECTIONS = np.empty((0, 5), np.float32)

_SIDE_MULTIPLE_PX = 8
_TILE_PX, _TILE_MARGIN_PX = 640, 32
_PATCHES_AT_ONCE = (5, 32)  # fewer cost more to hand out than to judge, and more do not fit in the cache
_PATCH_REACH = 2  # answers to each side of a patch's middle that may speak for its cell
_SAME_CELL_RADII = 0.8


def detect(picture: Array, least_log_odds: float = 0.0, model: Path = MODEL_FILE, within: Array | None = None) -> Array:
    """The detections in a picture whose cells have a radius of about `RADIUS_PX`, surest first.

    Given which pixels show anything, a picture of several tiles is searched only round those.
    """
    shape = np.array(picture.shape)
    # Tiles of one size share out evenly among the cores.
    tile_px = _SIDE_MULTIPLE_PX * np.ceil(shape / np.ceil(shape / _TILE_PX) / _SIDE_MULTIPLE_PX).astype(int)

    def in_tile(corner: tuple[int, ...]) -> Array:
        top, left = (max(start - _TILE_MARGIN_PX, 0) for start in corner)
        bottom, right = corner + tile_px + _TILE_MARGIN_PX
        if within is not None and (tile_px < shape).any():
            x, y, width, height = cv2.boundingRect(within[top:bottom, left:right].view(np.uint8))
            if not width:
                return NO_DETECTIONS
            top, bottom, left, right = top + y, top + y + height, left + x, left + x + width
        tile = picture[top:bottom, left:right].astype(np.float32)
        below, beside = (-side % _SIDE_MULTIPLE_PX for side in tile.shape)
        padded = cv2.copyMakeBorder(tile - tile.mean(), 0, below, 0, beside, cv2.BORDER_REPLICATE)
        found = apart(_peaks(_answers(model, padded[None])[0], least_log_odds), _SAME_CELL_RADII)
        found[:, :2] += (left, top)
        start = np.array(corner[::-1]) - 0.5
        stop = np.minimum(start + tile_px[::-1], shape[::-1] - 0.5)
        return np.asarray(found[((found[:, :2] >= start) & (found[:, :2] < stop)).all(axis=1)])

    corners = list(product(*map(range, (0, 0), shape, tile_px, strict=True)))
    return _surest_first(np.concatenate(in_parallel(in_tile, corners)))


def judge(patches: Array, model: Path = TEACHER_FILE) -> Array:
    """One detection for the cell at the middle of each patch, placed relative to that middle."""
    count = int(np.clip(np.ceil(len(patches) / core_count()), *_PATCHES_AT_ONCE))
    batches = [patches[first : first + count] for first in range(0, len(patches), count)]
    return np.concatenate([NO_DETECTIONS, *in_parallel(lambda batch: _at_middle(_answers(model, batch)), batches)])


def judge_at(picture: Array, places: Array) -> Array:
    """One detection for the cell at each of the `(N, 2)` places in a float32 picture."""
    places = np.clip(places.round(), 0, np.array(picture.shape[::-1]) - 1)
    padded = np.pad(picture - picture.mean(), PATCH_PX, "edge")
    found = judge(patches_at(padded, places + PATCH_PX), MODEL_FILE)  # to be compared with those of `detect`
    found[:, :2] += places
    return found


def patches_at(picture: Array, places: Array, side_px: int = PATCH_PX) -> Array:
    """The squares round `(N, 2)` places, which must lie well inside the picture."""
    left, top = places.T.round().astype(int) - side_px // 2
    return sliding_window_view(picture, (side_px, side_px))[top, left]


def apart(detections: Array, radii: float) -> Array:
    """The detections, surest first, less those that lie within so many radii of a surer one."""
    detections = _surest_first(detections)
    return detections[_are_clear_of_earlier(detections, radii)]


def _surest_first(detections: Array) -> Array:
    return detections[np.argsort(-detections[:, LOG_ODDS], kind="stable")]


def _answers(model: Path, pictures: Array) -> Array:
    """`(N, 5, H / 2, W / 2)`: log-odds, the offset to the nearest centre, log size and blur."""
    return networks.answers(model, pictures[:, None])


@kernel
def _peaks(answers: Array, least_log_odds: float) -> Array:
    log_odds = answers[0]
    rows, columns = log_odds.shape
    found, count = np.empty((log_odds.size // 4 + rows + columns, 5), np.float32), 0
    for row in range(rows):
        for column in range(columns):
            if log_odds[row, column] > least_log_odds and _surest_near(log_odds, row, column, 1) == (row, column):
                _vote(answers, row, column, found[count])
                count += 1
    return found[:count]


@kernel
def _at_middle(answers: Array) -> Array:
    found, middle = np.empty((len(answers), 5), np.float32), PATCH_PX // STRIDE_PX // 2
    for n in range(len(answers)):
        row, column = _surest_near(answers[n, 0], middle, middle, _PATCH_REACH)
        _vote(answers[n], row, column, found[n])
        found[n, 0], found[n, 1] = found[n, 0] - PATCH_PX // 2, found[n, 1] - PATCH_PX // 2
    return found


@step
def _surest_near(log_odds: Array, row: int, column: int, reach: int) -> tuple[int, int]:
    """Of equals, the first."""
    best = max(row - reach, 0), max(column - reach, 0)
    for y in range(best[0], min(row + reach + 1, log_odds.shape[0])):
        for x in range(max(column - reach, 0), min(column + reach + 1, log_odds.shape[1])):
            best = (y, x) if log_odds[y, x] > log_odds[best] else best
    return best


@step
def _vote(answers: Array, row: int, column: int, detection: Array) -> None:
    """One answer's log-odds, with the mean place, size and blur of those beside it that point to the same centre."""
    centre_x, centre_y = _centre(answers, row, column)
    votes = sum_x = sum_y = size = blur = 0.0
    for y in range(max(row - 1, 0), min(row + 2, answers.shape[1])):
        for x in range(max(column - 1, 0), min(column + 2, answers.shape[2])):
            its_x, its_y = _centre(answers, y, x)
            if (its_x - centre_x) ** 2 + (its_y - centre_y) ** 2 < STRIDE_PX**2:
                vote = 1e-20 + 1 / (1 + np.exp(-answers[0, y, x]))
                votes, sum_x, sum_y = votes + vote, sum_x + vote * its_x, sum_y + vote * its_y
                size, blur = size + vote * answers[3, y, x], blur + vote * answers[4, y, x]
    detection[0], detection[1], detection[RADIUS] = sum_x / votes, sum_y / votes, RADIUS_PX * np.exp(size / votes)
    detection[LOG_ODDS], detection[BLUR] = answers[0, row, column], blur / votes


@step
def _centre(answers: Array, row: int, column: int) -> tuple[float, float]:
    middle = (STRIDE_PX - 1) / 2
    return STRIDE_PX * column + middle + answers[1, row, column], STRIDE_PX * row + middle + answers[2, row, column]


@kernel
def _are_clear_of_earlier(detections: Array, radii: float) -> Array:
    is_clear = np.ones(len(detections), np.bool_)
    for i, own in enumerate(detections):
        for earlier in range(i):
            other = detections[earlier]
            gap2 = (own[0] - other[0]) ** 2 + (own[1] - other[1]) ** 2
            if gap2 < (radii * other[RADIUS]) ** 2 and is_clear[earlier]:
                is_clear[i] = False
    return is_clear
