"""Compare the colours at and round each node with those that it remembers, which shows when something moves in."""

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.jit import step
from vivotrack.tissue.anchored.nodes import (
    SPOTS,
    Index,
    Record,
)

Colour = tuple[float, float, float]

_HUE_WEIGHT = 2.0  # a change of log brightness weighs 1
_COLOUR_RATE = 0.15  # per frame
_RING_PX = 6.0
_SUDDEN_RESIDUAL = 0.3  # at which a spot's own change is half believed
_GREATEST_RESIDUAL = 0.8
_DARK_OFFSET_GREY = 12
_RING = np.append(0, np.exp(2j * np.pi * np.arange(SPOTS - 1) / (SPOTS - 1)))
_LOG = np.log(np.arange(256.0) + _DARK_OFFSET_GREY)


@step
def _blurred(colours: Array, row: int, column: int) -> tuple[float, float, float]:
    """Red, green and blue, over the three by three pixels round one."""
    red = green = blue = 0
    for down in range(3):
        for across in range(3):
            weight, y, x = (1 + down % 2) * (1 + across % 2), np.uint64(row + down - 1), np.uint64(column + across - 1)
            red, green = red + weight * colours[y, x, 0], green + weight * colours[y, x, 1]
            blue += weight * colours[y, x, 2]
    return red / 16, green / 16, blue / 16


@step
def _is_clear(fine: Array, row: int, column: int) -> bool:
    """Whether the three by three pixels round one are all usable. Four of a packed level's squares cover them."""
    if not (0 <= row < fine.shape[0] - 1 and 0 <= column < fine.shape[1] - 1):
        return False
    return min(fine[row, column], fine[row, column + 1], fine[row + 1, column], fine[row + 1, column + 1]) > 0


@step
def read_colours(colours: Array, fine: Array, node: Record) -> None:
    """Set how the colour at each spot differs from memory: NaN on a glint."""
    x, y, a, b, c, d = node.pose[0], node.pose[1], node.pose[2], node.pose[3], node.pose[4], node.pose[5]
    radius = _RING_PX / np.sqrt(a * d - b * c)
    for spot in range(SPOTS):
        u, v = radius * _RING[spot].real, radius * _RING[spot].imag
        column, row = int(x + a * u + b * v + 0.5), int(y + c * u + d * v + 0.5)
        colour = (np.nan, np.nan, np.nan)
        if _is_clear(fine, row, column):
            red, green, blue = _blurred(colours, row, column)
            grey = int(0.3 * red + 0.59 * green + 0.11 * blue)
            scale = 3 / (red + green + blue + 5 * _DARK_OFFSET_GREY)
            colour = (_LOG[grey], scale * (red - grey), scale * (blue - grey))
        for channel in range(3):
            if node.visible and np.isnan(node.colour[spot, channel]):
                node.colour[spot, channel] = colour[channel]
            node.colour_change[spot, channel] = colour[channel] - node.colour[spot, channel]


@step
def colour_residual(node: Record, spot: Index, around: Colour) -> float:
    """How far a spot's change of colour departs from the neighbours'. NaN on a glint."""
    change, (light, red, blue) = node.colour_change, around
    return abs(change[spot, 0] - light) + _HUE_WEIGHT * (abs(change[spot, 1] - red) + abs(change[spot, 2] - blue))


@step
def rms_residual(node: Record, around: Colour) -> float:
    """The root mean square residual of all spots, which rises as soon as an instrument enters the patch."""
    total = 0.0
    for spot in range(1 if node.on_instrument else SPOTS):  # what lies round an instrument changes all the time
        residual = colour_residual(node, spot, around)
        total += 0.0 if np.isnan(residual) else min(residual, _GREATEST_RESIDUAL) ** 2
    return np.sqrt(total / SPOTS)


@step
def learn_colours(node: Record, around: Colour) -> None:
    """Follow the neighbours' change even while hidden, and a spot's own unless it is sudden."""
    for spot in range(SPOTS):
        residual = colour_residual(node, spot, around)
        for channel in range(3):
            change = around[channel]
            if node.visible and not np.isnan(residual):
                change += (node.colour_change[spot, channel] - change) / (1 + (residual / _SUDDEN_RESIDUAL) ** 2)
            node.colour[spot, channel] += _COLOUR_RATE * change
