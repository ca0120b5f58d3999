"""Rectified 3x3 convolutions, at close to the processor's peak rate. A tile's rows are channels here."""

import numpy as np

from vivotrack.cells.residual.tiles import TILE_PIXELS, TILE_ROWS, plus_products, rectified, store, tile_of
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

_SPARE_COLUMNS = 2 * TILE_PIXELS  # a row's last tile reads and writes past its end


@kernel
def convolve(pictures: Array, weights: tuple[Array, ...], biases: tuple[Array, ...], layers: Array, out: Array) -> None:
    """Pass `(N, channels, H, W)` float32 pictures through the layers, into `(N, rows, columns, channels)`.

    A layer is a row of stride, 1 or 2, and dilation. Its weights are `(3, 3, inputs, outputs)`, with the outputs in
    eights. Nothing is padded, so each layer makes the picture smaller.
    """
    for n in range(len(pictures)):
        features = _with_spare_columns(pictures[n])
        for i in range(len(layers)):
            features = _layer(features, weights[i], biases[i], layers[i, 0], layers[i, 1])
        for row, column, channel in np.ndindex(out.shape[1:]):
            out[n, row, column, channel] = features[channel, row, column]


@step
def _with_spare_columns(picture: Array) -> Array:
    channels, height, width = picture.shape
    wider = np.empty((channels, height, width + _SPARE_COLUMNS), np.float32)
    for channel in range(channels):
        for row in range(height):
            for column in range(width):
                wider[channel, row, column] = picture[channel, row, column]
    return wider


@step
def _layer(inputs: Array, weights: Array, biases: Array, stride: int, dilation: int) -> Array:
    _, height, pitch = inputs.shape
    rows = (height - 2 * dilation - 1) // stride + 1
    columns = (pitch - _SPARE_COLUMNS - 2 * dilation - 1) // stride + 1
    outputs = np.empty((len(biases), rows, columns + _SPARE_COLUMNS), np.float32)
    taps, plane = _taps(inputs, dilation), outputs.size // len(biases)
    for row in range(rows):
        for column in range(0, columns, TILE_PIXELS):
            corner = stride * (row * pitch + column)
            for first in range(0, len(biases), TILE_ROWS):
                tile = tile_of(biases, first)
                for k in range(len(taps)):
                    tile = plus_products(tile, weights, k * len(biases) + first, inputs, corner + taps[k], stride)
                store(rectified(tile), outputs, first * plane + row * outputs.shape[2] + column, plane)
    return outputs


@step
def _taps(inputs: Array, dilation: int) -> Array:
    """How far from a neighbourhood's corner each of its values lies, in the order of the weights."""
    channels, height, pitch = inputs.shape
    taps = np.empty(9 * channels, np.int64)
    for k in range(len(taps)):
        place, channel = divmod(k, channels)
        taps[k] = channel * height * pitch + dilation * (place // 3 * pitch + place % 3)
    return taps
