"""Explain one frame as a sum of cells.

`residual` is the whitened strip less its background. Every cell is subtracted from it at its predicted place; then
each in turn is added back, searched for and subtracted again, so that a cell is sought in a picture from which its
neighbours are gone. Costs are negative log-probabilities.
"""

from typing import Any, NamedTuple

import numpy as np

from vivotrack.cells.residual.cellness import PATCH_REACH_PX
from vivotrack.cells.residual.looks import HEIGHT, MIDDLE_COLUMN, MIDDLE_ROW, WIDTH
from vivotrack.cells.residual.strip import MARGIN_PX
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

CELL = np.dtype(
    [
        *[(name, "f8") for name in ("x", "y", "expected_x", "expected_y", "spread_x", "spread_y")],
        ("gain", "f8"),  # this frame's contrast, relative to the template's
        ("energy", "f8"),  # the template's sum of squares
        ("temperature", "f8"),  # the squared error that costs half a nat
        ("overlap", "f8"),  # 0 alone, 1 on top of another cell
        ("fit", "f8"),  # the share of the picture under the cell that it explains
        ("learning_rate", "f8"),
        ("seen", "?"),
    ],
    align=True,
)
Cell = Any  # one record of CELL

SIZE = HEIGHT * WIDTH
MOST_REACH_PX = 48
NEIGHBOUR_PX = 2.6 * RADIUS_PX
_LEAST_GAIN, _MOST_GAIN = 0.35, 1.6
_GAIN_STIFFNESS = 1.0
_MISMATCH = 0.01  # the share of a template's energy that is expected to go unexplained by chance
_NOISE_INFLATION = 4.0  # noise is not quite white
_BODY_PX = int(1.2 * RADIUS_PX)
_SEARCH_SPREADS = 5.0
_SUBPIXEL_PULL = 0.3  # mismatch moves a peak less than it changes its height, so the motion counts for less there
_SETTLING_PX = 0.1  # the spread within which a swapped cell is sought again
_TAIL = 3.0  # degrees of freedom of the motion prior: rolling is jerky
_OVERLAP_LEARNING = 0.25


class Canvas(NamedTuple):
    """One frame, and the cells' templates as they have been subtracted from it."""

    residual: Array
    in_view: Array
    templates: Array  # (N, SIZE), centred on a whole pixel
    drawn: Array  # (N, SIZE), moved to the cell's fraction of a pixel and scaled by its gain
    scratch: Array  # (4, SCRATCH)


SCRATCH = (2 * MOST_REACH_PX + HEIGHT + 3) * max(WIDTH, 2 * MOST_REACH_PX + 3)


@kernel
def explain(canvas: Canvas, cells: Array, strongest_first: Array, noise_power: float) -> None:
    """Find every cell near its expected place, and leave in the residual only what they do not explain."""
    for i in range(len(cells)):
        cells[i].x, cells[i].y, cells[i].gain = cells[i].expected_x, cells[i].expected_y, 1.0
        _draw(canvas, cells[i], i)
    _weigh_neighbours(cells, noise_power)
    for crowded_only in (False, True):
        for i in strongest_first:
            cell = cells[i]
            if not crowded_only or cell.overlap > 0 or not cell.seen:
                _erase(canvas, cell, i)
                _seek(canvas, cell, i, cell.expected_x, cell.expected_y, _reach(cell.spread_x), _reach(cell.spread_y))
        _weigh_neighbours(cells, noise_power)
    for i in range(len(cells)):
        for j in range(i):
            if _may_be_swapped(cells[i], cells[j]):
                _try_swap(canvas, cells, i, j)


@kernel
def learn(canvas: Canvas, cells: Array, basis: Array, looks: Array, portraits: Array) -> None:
    """Move each seen cell's look toward this frame, and add the cell, without its neighbours, to its portrait."""
    window, aligned = canvas.scratch[0], canvas.scratch[1]
    for i in range(len(cells)):
        cell = cells[i]
        top, left = _corner(cell)
        _copy_window(canvas.residual, top, left, HEIGHT, window)
        explained = cell.gain**2 * cell.energy
        cell.fit = explained / (explained + _power_under_cell(window) + 1e-30)
        if not cell.seen:
            continue
        _add_to_portrait(canvas, cell, i, portraits[i])
        _shift(window, round(cell.x) - cell.x, round(cell.y) - cell.y, 1.0, canvas.scratch[2], aligned)
        rate = cell.learning_rate * max(1 - 2 * cell.overlap, _OVERLAP_LEARNING)
        for k in range(len(basis)):
            looks[i, k] += rate * (_dot(aligned, 0, basis[k]) + (cell.gain - 1) * looks[i, k])
        _render(basis, looks[i], canvas.templates[i])
        cell.energy = _dot(canvas.templates[i], 0, canvas.templates[i])


@step
def _power_under_cell(window: Array) -> float:
    """The sum of squares over the middle of a window, where the cell's body lies."""
    total = np.float32(0)
    for row in range(MIDDLE_ROW - _BODY_PX, MIDDLE_ROW + _BODY_PX + 1):
        for column in range(MIDDLE_COLUMN - _BODY_PX - 1, MIDDLE_COLUMN + _BODY_PX + 1):
            total += window[row * WIDTH + column] ** 2
    return float(total)


@step
def _reach(spread_px: float) -> int:
    return min(int(1.5 + _SEARCH_SPREADS * spread_px), MOST_REACH_PX)


@step
def _weigh_neighbours(cells: Array, noise_power: float) -> None:
    """A strong neighbour's mismatch is noise to a faint cell, which must then lean more on its motion."""
    for i in range(len(cells)):
        cell = cells[i]
        cell.overlap, at_stake = 0.0, cell.energy
        for j in range(len(cells)):
            dx, dy = cells[j].x - cell.x, cells[j].y - cell.y
            if j != i and dx * dx + dy * dy < NEIGHBOUR_PX**2:
                overlap = (1 - np.sqrt(dx * dx + dy * dy) / NEIGHBOUR_PX) ** 2
                cell.overlap = max(cell.overlap, overlap)
                at_stake += overlap * cells[j].energy
        cell.temperature = _NOISE_INFLATION * noise_power + _MISMATCH * at_stake + 1e-30


@step
def _motion_cost(cell: Cell, x: float, y: float) -> float:
    return _surprise(x - cell.expected_x, cell.spread_x) + _surprise(y - cell.expected_y, cell.spread_y)


@step
def _surprise(miss_px: float, spread_px: float) -> float:
    return (_TAIL + 1) / 2 * np.log1p((miss_px / spread_px) ** 2 / _TAIL)


@step
def _seek(canvas: Canvas, cell: Cell, i: int, x: float, y: float, reach_x: int, reach_y: int) -> None:
    """Place an erased cell where it best explains the residual near (x, y), and subtract it there."""
    height, width = canvas.residual.shape
    left, right = max(round(x) - reach_x, MARGIN_PX) - 1, min(round(x) + reach_x, width - 1 - MARGIN_PX) + 1
    top, bottom = max(round(y) - reach_y, MARGIN_PX) - 1, min(round(y) + reach_y, height - 1 - MARGIN_PX) + 1
    rows, columns = bottom - top + 1, right - left + 1
    matches, energies = canvas.scratch[1], canvas.scratch[2]
    _correlate(canvas.residual, canvas.templates[i], top, left, rows, columns, canvas.scratch[0], matches)
    _energies_in_view(canvas, cell, i, top, left, rows, columns)

    savings = canvas.scratch[3]
    for at in range(rows * columns):
        savings[at] = _saving(matches[at], energies[at], cell.energy)
    best = _cheapest(cell, savings, top, left, rows, columns)
    cell.x, cell.y = left + best % columns, top + best // columns
    along, across = (savings[best - 1], savings[best + 1]), (savings[best - columns], savings[best + columns])
    cell.x += _peak(savings[best], along, cell.x - cell.expected_x, cell.spread_x, cell.temperature)
    cell.y += _peak(savings[best], across, cell.y - cell.expected_y, cell.spread_y, cell.temperature)
    _settle(canvas, cell, i, energies[best])


@step
def _cheapest(cell: Cell, savings: Array, top: int, left: int, rows: int, columns: int) -> int:
    """Which place inside the rim of a window has the least cost, of the picture and the motion together."""
    best, least_cost = columns + 1, np.inf
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            cost = -savings[row * columns + column] / (2 * cell.temperature)
            if cost < least_cost:  # spares the logarithms
                x, y = _nearest(left + column, cell.expected_x), _nearest(top + row, cell.expected_y)
                cost += _motion_cost(cell, x, y)
                if cost < least_cost:
                    best, least_cost = row * columns + column, cost
    return best


@step
def _nearest(pixel: int, expected: float) -> float:
    """The place within a pixel that lies nearest to the expected one."""
    return min(max(expected, pixel - 0.5), pixel + 0.5)


@step
def _saving(match: float, energy: float, whole_energy: float) -> float:
    """The fall in squared error from subtracting the template at its best gain, which is held near 1."""
    stiffness = _GAIN_STIFFNESS * whole_energy
    return max(match + stiffness, 0) ** 2 / (energy + stiffness + 1e-30) - stiffness


@step
def _peak(here: float, beside: tuple[float, float], miss_px: float, spread_px: float, temperature: float) -> float:
    """The fraction of a pixel at which a parabola through three savings, less the motion's cost, is highest."""
    before, after = beside
    pull = 2 * temperature / (spread_px**2 + miss_px**2) * _SUBPIXEL_PULL
    curvature = max(2 * here - before - after, 0) + pull
    return min(max(((after - before) / 2 - pull * miss_px) / curvature, -0.6), 0.6)


@step
def _settle(canvas: Canvas, cell: Cell, i: int, energy_in_view: float) -> None:
    """Measure the cell's gain where it now lies and subtract it. One that is too faint there stays as expected."""
    top, left = _corner(cell)
    window, drawn = canvas.scratch[0], canvas.drawn[i]
    _shift(canvas.templates[i], cell.x - round(cell.x), cell.y - round(cell.y), 1.0, canvas.scratch[1], drawn)
    _copy_window(canvas.residual, top, left, HEIGHT, window)
    share_in_view = max(energy_in_view / (cell.energy + 1e-30), 0.1)
    cell.gain = min(max(_dot(window, 0, drawn) / (share_in_view * _dot(drawn, 0, drawn) + 1e-30), 0), _MOST_GAIN)
    cell.seen = cell.gain > _LEAST_GAIN
    if not cell.seen:
        cell.x, cell.y, cell.gain = cell.expected_x, cell.expected_y, 0.0
    for at in range(SIZE):
        drawn[at] *= np.float32(cell.gain)
    _paint(canvas, cell, i, -1.0)


@step
def _energies_in_view(canvas: Canvas, cell: Cell, i: int, top: int, left: int, rows: int, columns: int) -> None:
    """Into the third scratch row: how much of the template's energy is in view at each place."""
    view, energies = canvas.in_view, canvas.scratch[2]
    upper, lower = top - MIDDLE_ROW, top + rows + MIDDLE_ROW - 2
    first, last = left - MIDDLE_COLUMN, left + columns + MIDDLE_COLUMN - 2
    if view[upper, first] * view[upper, last] * view[lower, first] * view[lower, last] > 0:
        for at in range(rows * columns):
            energies[at] = cell.energy
        return
    squares = canvas.scratch[3]
    for at in range(SIZE):
        squares[at] = canvas.templates[i, at] ** 2
    _correlate(view, squares, top, left, rows, columns, canvas.scratch[0], energies)


@step
def _may_be_swapped(one: Cell, other: Cell) -> bool:
    reach_x = max(NEIGHBOUR_PX, 3 * (one.spread_x + other.spread_x))
    return abs(one.x - other.x) < reach_x and abs(one.y - other.y) < max(RADIUS_PX, 3 * (one.spread_y + other.spread_y))


@step
def _try_swap(canvas: Canvas, cells: Array, i: int, j: int) -> None:
    """Exchange two neighbours if that explains the picture better: neither could get there on its own."""
    one, other = cells[i], cells[j]
    was = ((one.x, one.y, one.gain, one.seen), (other.x, other.y, other.gain, other.seen))
    box = (
        max(int(min(one.y, other.y)) - MIDDLE_ROW - 5, 0),
        min(int(max(one.y, other.y)) + MIDDLE_ROW + 6, canvas.residual.shape[0]),
        max(int(min(one.x, other.x)) - MIDDLE_COLUMN - 5, 0),
        min(int(max(one.x, other.x)) + MIDDLE_COLUMN + 6, canvas.residual.shape[1]),
    )
    before = _pair_cost(canvas.residual, one, other, box)
    for k, now in ((i, was[1]), (j, was[0])):
        _move(canvas, cells[k], k, now[0], now[1], 1.0)
    for k in (i, j, i, j) if one.energy > other.energy else (j, i, j, i):
        _erase(canvas, cells[k], k)
        _seek(canvas, cells[k], k, cells[k].x, cells[k].y, _reach(_SETTLING_PX), _reach(_SETTLING_PX))
    if _pair_cost(canvas.residual, one, other, box) >= before:
        for k, then in ((i, was[0]), (j, was[1])):
            _move(canvas, cells[k], k, then[0], then[1], then[2])
            cells[k].seen = then[3]


@step
def _pair_cost(residual: Array, one: Cell, other: Cell, box: tuple[int, int, int, int]) -> float:
    squares = np.float32(0)
    for row in range(box[0], box[1]):
        line = residual[row, box[2] : box[3]]
        for column in range(len(line)):
            squares += line[column] * line[column]
    error, cost = float(squares), 0.0
    for cell in (one, other):
        error += _GAIN_STIFFNESS * cell.energy * (cell.gain - 1) ** 2
        cost += _motion_cost(cell, cell.x, cell.y)
    return cost + error / (one.temperature + other.temperature)


@step
def _move(canvas: Canvas, cell: Cell, i: int, x: float, y: float, gain: float) -> None:
    _erase(canvas, cell, i)
    cell.x, cell.y, cell.gain = x, y, gain
    _draw(canvas, cell, i)


@step
def _draw(canvas: Canvas, cell: Cell, i: int) -> None:
    _shift(
        canvas.templates[i],
        cell.x - round(cell.x),
        cell.y - round(cell.y),
        cell.gain,
        canvas.scratch[1],
        canvas.drawn[i],
    )
    _paint(canvas, cell, i, -1.0)


@step
def _erase(canvas: Canvas, cell: Cell, i: int) -> None:
    _paint(canvas, cell, i, 1.0)


@step
def _corner(cell: Cell) -> tuple[int, int]:
    return round(cell.y) - MIDDLE_ROW, round(cell.x) - MIDDLE_COLUMN


@step
def _paint(canvas: Canvas, cell: Cell, i: int, sign: float) -> None:
    top, left = _corner(cell)
    drawn, factor = canvas.drawn[i], np.float32(sign)
    for row in range(HEIGHT):
        for column in range(WIDTH):
            y, x = np.uint64(top + row), np.uint64(left + column)
            canvas.residual[y, x] += factor * canvas.in_view[y, x] * drawn[row * WIDTH + column]


@step
def _add_to_portrait(canvas: Canvas, cell: Cell, i: int, portrait: Array) -> None:
    top, left = round(cell.y) - PATCH_REACH_PX, round(cell.x) - PATCH_REACH_PX
    _erase(canvas, cell, i)
    for row in range(2 * PATCH_REACH_PX + 1):
        for column in range(2 * PATCH_REACH_PX + 1):
            portrait[row, column] += canvas.residual[np.uint64(top + row), np.uint64(left + column)]
    _paint(canvas, cell, i, -1.0)


@step
def _correlate(
    image: Array, template: Array, top: int, left: int, rows: int, columns: int, band: Array, out: Array
) -> None:
    """The template's product with the image, centred on each of `rows` by `columns` pixels."""
    for column in range(columns):
        # In a band as wide as the template, each product is one long loop, which vectorises.
        _copy_window(image, top - MIDDLE_ROW, left + column - MIDDLE_COLUMN, rows + HEIGHT - 1, band)
        for row in range(rows):
            out[row * columns + column] = _dot(band, row * WIDTH, template)


@step
def _copy_window(image: Array, top: int, left: int, rows: int, out: Array) -> None:
    for row in range(rows):
        for column in range(WIDTH):
            out[np.uint64(row * WIDTH + column)] = image[np.uint64(top + row), np.uint64(left + column)]


@step
def _dot(long: Array, start: int, short: Array) -> float:
    total = np.float32(0)
    for at in range(SIZE):
        total += long[np.uint64(start + at)] * short[at]
    return float(total)


@step
def _render(basis: Array, look: Array, template: Array) -> None:
    for at in range(SIZE):
        template[at] = 0
    for k in range(len(basis)):
        weight = look[k]
        for at in range(SIZE):
            template[at] += weight * basis[k, at]


@step
def _shift(template: Array, dx: float, dy: float, gain: float, between: Array, out: Array) -> None:
    """Move a template by under a pixel. Its rim is all but zero, so rows may run on into each other."""
    _slide(template, dx, 1, gain, between)
    _slide(between, dy, WIDTH, 1.0, out)


@step
def _slide(values: Array, by: float, stride: int, gain: float, out: Array) -> None:
    """Catmull-Rom interpolation along one axis."""
    ahead, t = (stride, -by) if by < 0 else (-stride, by)
    behind_weight = np.float32(gain * t * (t * (1 - t / 2) - 0.5))
    here_weight = np.float32(gain * (1 + t * t * (1.5 * t - 2.5)))
    ahead_weight = np.float32(gain * t * (0.5 + t * (2 - 1.5 * t)))
    beyond_weight = np.float32(gain * t * t * (t - 1) / 2)
    for at in range(SIZE):
        out[at] = np.float32(gain) * values[at]
    for at in range(2 * stride, SIZE - 2 * stride):
        out[np.uint64(at)] = (
            behind_weight * values[np.uint64(at - ahead)]
            + here_weight * values[np.uint64(at)]
            + ahead_weight * values[np.uint64(at + ahead)]
            + beyond_weight * values[np.uint64(at + 2 * ahead)]
        )
