"""Explain one frame as a sum of cells.

`residual` is the whitened strip less its background. Every cell is subtracted from it at its predicted place; then
each in turn is added back, searched for and subtracted again, so that a cell is sought in a picture from which its
neighbours are gone. Costs are negative log-probabilities.
"""

from typing import NamedTuple

import numpy as np

from vivotrack.cells.detect.network import PATCH_PX
from vivotrack.cells.residual.states import Cell, TrackStates
from vivotrack.cells.residual.strip import MARGIN_PX
from vivotrack.cells.residual.templates import HEIGHT, MIDDLE_COLUMN, MIDDLE_ROW, SIZE, WIDTH, basis
from vivotrack.cells.residual.whitening import RADIUS_PX
from vivotrack.cells.residual.windows import copy_rows, correlate, dot, shift
from vivotrack.core.arrays import Array
from vivotrack.core.jit import kernel, step

NEIGHBOUR_PX = 2.6 * RADIUS_PX

_MOST_REACH_PX = 48
_LEAST_GAIN, _PLAIN_GAIN, _MOST_GAIN = 0.35, 0.75, 1.6
_MISMATCH = 0.01  # the share of a template's energy that is expected to go unexplained by chance
_NOISE_INFLATION = 4.0  # noise is not quite white
_BODY_PX = int(1.2 * RADIUS_PX)
_SEARCH_SPREADS = 5.0
_SUBPIXEL_PULL = 0.3  # mismatch moves a peak less than it changes its height, so the motion counts for less there
_SETTLING_PX = 0.1  # the spread within which a swapped cell is sought again
_TAIL = 3.0  # degrees of freedom of the motion prior: rolling is jerky
_SWAP_SPREADS, _SWAP_SLACK_PX = 3.0, 1.0  # the second is how far a swapped cell may settle from the other's place
_TEMPLATE_MEMORY_S, _OVERLAP_LEARNING = 0.26, 0.25
_WINDOW, _HALF_SHIFTED, _MATCHES, _ENERGIES, _SAVINGS, _SQUARES = range(6)  # the rows of the scratch


class Canvas(NamedTuple):
    """One frame, and the cells' templates as they are and as they have been subtracted from it."""

    residual: Array
    in_view: Array
    templates: Array
    drawn: Array
    scratch: Array


@kernel
def scratch() -> Array:
    """Rows of memory for the kernels, each with room for the widest search. numba aligns them for vector loads."""
    return np.zeros((_SQUARES + 1, (2 * _MOST_REACH_PX + WIDTH) ** 2), np.float32)


def explain(canvas: Canvas, cells: Array, noise_power: float) -> None:
    """Find every cell near its expected place, and leave in the residual only what they do not explain."""
    strongest_first, by_lane = (np.argsort(key, kind="stable") for key in (-cells["energy"], cells["expected_y"]))
    _explain(canvas, cells, strongest_first, by_lane, noise_power)


@kernel
def _explain(canvas: Canvas, cells: Array, strongest_first: Array, by_lane: Array, noise_power: float) -> None:
    widest_y = 0.0
    for cell in cells:
        cell.x, cell.y, cell.gain = cell.expected_x, cell.expected_y, 1.0
        widest_y = max(widest_y, cell.spread_y)
        _draw(canvas, cell)
    _weigh_neighbours(cells, by_lane, noise_power)
    for crowded_only in (False, True):
        for i in strongest_first:
            cell = cells[i]
            if not crowded_only or cell.overlap > 0 or not cell.seen:
                _erase(canvas, cell)
                _seek(canvas, cell, cell.expected_x, cell.expected_y, _reach(cell.spread_x), _reach(cell.spread_y))
        _weigh_neighbours(cells, by_lane, noise_power)
    for rank in range(len(cells)):
        for later in range(rank + 1, len(cells)):
            one, other = cells[by_lane[rank]], cells[by_lane[later]]
            if other.y - one.y > max(RADIUS_PX, _SWAP_SPREADS * (one.spread_y + widest_y)):
                break
            if _are_close(one, other) and _swap_may_pay(canvas, one, other):
                _try_swap(canvas, one, other)


def learn(canvas: Canvas, states: TrackStates, elapsed_s: float) -> None:
    """Move each seen cell's template toward this frame, and add the cell, without its neighbours, to its patch."""
    moved = _moved_templates(canvas, states.cells, states.patches, 1 - np.exp(-elapsed_s / _TEMPLATE_MEMORY_S))
    states.set_coefficients(slice(None), moved @ basis().T)


@kernel
def _moved_templates(canvas: Canvas, cells: Array, patches: Array, least_rate: float) -> Array:
    moved, window = np.empty((len(cells), SIZE), np.float32), canvas.scratch[_WINDOW]
    for i, cell in enumerate(cells):
        top, left = _corner(cell)
        copy_rows(canvas.residual, top, left, HEIGHT, window)
        explained = cell.gain**2 * cell.energy
        cell.fit = explained / (explained + _power_under_cell(window) + 1e-30)
        rate = 0.0
        if cell.seen:
            _add_to_patch(canvas, cell, patches[cell.slot])
            rate = max(least_rate, 1 / (cell.whole_count + 2)) * max(1 - 2 * cell.overlap, _OVERLAP_LEARNING)
        shift(window, round(cell.x) - cell.x, round(cell.y) - cell.y, rate, canvas.scratch[_HALF_SHIFTED], moved[i])
        kept = np.float32(1 + rate * (cell.gain - 1))
        for at in range(SIZE):
            moved[i, at] += kept * canvas.templates[cell.slot, at]
    return moved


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
    return min(int(1.5 + _SEARCH_SPREADS * spread_px), _MOST_REACH_PX)


@step
def _sort_by_lane(cells: Array, by_lane: Array) -> None:
    """Insertion sort, since cells seldom change lanes."""
    for rank in range(1, len(by_lane)):
        while rank and cells[by_lane[rank - 1]].y > cells[by_lane[rank]].y:
            by_lane[rank - 1], by_lane[rank] = by_lane[rank], by_lane[rank - 1]
            rank -= 1


@step
def _weigh_neighbours(cells: Array, by_lane: Array, noise_power: float) -> None:
    """A strong neighbour's mismatch is noise to a faint cell, which must then lean more on its motion."""
    _sort_by_lane(cells, by_lane)
    for cell in cells:
        cell.overlap, cell.temperature = 0.0, _NOISE_INFLATION * noise_power + _MISMATCH * cell.energy + 1e-30
    for rank in range(len(cells)):
        for later in range(rank + 1, len(cells)):
            one, other = cells[by_lane[rank]], cells[by_lane[later]]
            dx, dy = other.x - one.x, other.y - one.y
            if dy >= NEIGHBOUR_PX:
                break
            if dx * dx + dy * dy < NEIGHBOUR_PX**2:
                overlap = (1 - np.sqrt(dx * dx + dy * dy) / NEIGHBOUR_PX) ** 2
                one.overlap, other.overlap = max(one.overlap, overlap), max(other.overlap, overlap)
                one.temperature += _MISMATCH * overlap * other.energy
                other.temperature += _MISMATCH * overlap * one.energy


@step
def _motion_cost(cell: Cell, x: float, y: float) -> float:
    return _surprise(x - cell.expected_x, cell.spread_x) + _surprise(y - cell.expected_y, cell.spread_y)


@step
def _surprise(miss_px: float, spread_px: float) -> float:
    return (_TAIL + 1) / 2 * np.log1p((miss_px / spread_px) ** 2 / _TAIL)


@step
def _seek(canvas: Canvas, cell: Cell, x: float, y: float, reach_x: int, reach_y: int) -> None:
    """Place an erased cell where it best explains the residual near (x, y), and subtract it there.

    A cell with no neighbour mostly lies plainly within a pixel of that place, which spares the wide search.
    """
    energy_in_view, is_plain = (0.0, False) if cell.overlap else _search(canvas, cell, x, y, 1, 1)
    if not is_plain:
        energy_in_view, _ = _search(canvas, cell, x, y, reach_x, reach_y)
    _settle(canvas, cell, energy_in_view)


@step
def _search(canvas: Canvas, cell: Cell, x: float, y: float, reach_x: int, reach_y: int) -> tuple[float, bool]:
    """Set a cell's place. Returns its energy in view there, and whether that is a peak which shows most of the cell."""
    height, width = canvas.residual.shape
    left, right = max(round(x) - reach_x, MARGIN_PX) - 1, min(round(x) + reach_x, width - 1 - MARGIN_PX) + 1
    top, bottom = max(round(y) - reach_y, MARGIN_PX) - 1, min(round(y) + reach_y, height - 1 - MARGIN_PX) + 1
    rows, columns = bottom - top + 1, right - left + 1
    matches, energies, savings = canvas.scratch[_MATCHES], canvas.scratch[_ENERGIES], canvas.scratch[_SAVINGS]
    band = canvas.scratch[_WINDOW]
    correlate(canvas.residual, (top, left), (rows, columns), canvas.templates[cell.slot], band, matches)
    _energies_in_view(canvas, cell, top, left, rows, columns)
    for at in range(rows * columns):
        savings[at] = _saving(matches[at], energies[at], cell.energy)
    row, column = _cheapest(cell, savings, top, left, rows, columns)
    best, cell.x, cell.y = row * columns + column, left + column, top + row
    along, across = (savings[best - 1], savings[best + 1]), (savings[best - columns], savings[best + columns])
    cell.x += _peak(savings[best], along, cell.x - cell.expected_x, cell.spread_x, cell.temperature)
    cell.y += _peak(savings[best], across, cell.y - cell.expected_y, cell.spread_y, cell.temperature)
    return energies[best], savings[best] > max(max(along), max(across)) and matches[best] > _PLAIN_GAIN * cell.energy


@step
def _cheapest(cell: Cell, savings: Array, top: int, left: int, rows: int, columns: int) -> tuple[int, int]:
    """Which row and column inside the rim of a window has the least cost, of the picture and the motion together."""
    best, least_cost = (1, 1), np.inf
    for turn in range(rows - 2):
        row = 1 + (turn + (rows - 2) // 2) % (rows - 2)  # a good place early on spares the logarithms of the rest
        for column in range(1, columns - 1):
            cost = -savings[row * columns + column] / (2 * cell.temperature)
            if cost < least_cost:
                x, y = _nearest(left + column, cell.expected_x, 0.5), _nearest(top + row, cell.expected_y, 0.5)
                cost += _motion_cost(cell, x, y)
                if cost < least_cost:
                    best, least_cost = (row, column), cost
    return best


@step
def _nearest(place: float, expected: float, reach_px: float) -> float:
    """Within reach of a place, the one that lies nearest to the expected one."""
    return min(max(expected, place - reach_px), place + reach_px)


@step
def _saving(match: float, energy: float, whole_energy: float) -> float:
    """The fall in squared error from subtracting the template at its best gain, which is held near 1."""
    return max(match + whole_energy, 0) ** 2 / (energy + whole_energy + 1e-30) - whole_energy


@step
def _peak(here: float, beside: tuple[float, float], miss_px: float, spread_px: float, temperature: float) -> float:
    """The fraction of a pixel at which a parabola through three savings, less the motion's cost, is highest."""
    before, after = beside
    pull = 2 * temperature / (spread_px**2 + miss_px**2) * _SUBPIXEL_PULL
    curvature = max(2 * here - before - after, 0) + pull
    return min(max(((after - before) / 2 - pull * miss_px) / curvature, -0.6), 0.6)


@step
def _settle(canvas: Canvas, cell: Cell, energy_in_view: float) -> None:
    """Measure the cell's gain where it now lies and subtract it. One that is too faint there stays as expected."""
    top, left = _corner(cell)
    window, drawn = canvas.scratch[_WINDOW], canvas.drawn[cell.slot]
    shift(
        canvas.templates[cell.slot],
        cell.x - round(cell.x),
        cell.y - round(cell.y),
        1.0,
        canvas.scratch[_HALF_SHIFTED],
        drawn,
    )
    copy_rows(canvas.residual, top, left, HEIGHT, window)
    share_in_view = max(energy_in_view / (cell.energy + 1e-30), 0.1)
    cell.gain = min(max(dot(window, drawn) / (share_in_view * dot(drawn, drawn) + 1e-30), 0), _MOST_GAIN)
    cell.seen = cell.gain > _LEAST_GAIN
    if not cell.seen:
        cell.x, cell.y, cell.gain = cell.expected_x, cell.expected_y, 0.0
    for at in range(SIZE):
        drawn[at] *= np.float32(cell.gain)
    _paint(canvas, cell, -1.0)


@step
def _energies_in_view(canvas: Canvas, cell: Cell, top: int, left: int, rows: int, columns: int) -> None:
    """Into the scratch: how much of the template's energy is in view at each place."""
    view, energies = canvas.in_view, canvas.scratch[_ENERGIES]
    upper, lower = top - MIDDLE_ROW, top + rows + MIDDLE_ROW - 2
    first, last = left - MIDDLE_COLUMN, left + columns + MIDDLE_COLUMN - 2
    if view[upper, first] and view[upper, last] and view[lower, first] and view[lower, last]:
        for at in range(rows * columns):
            energies[at] = cell.energy
        return
    template, squares = canvas.templates[cell.slot], canvas.scratch[_SQUARES]
    for at in range(SIZE):
        squares[at] = template[at] ** 2
    correlate(view, (top, left), (rows, columns), squares, canvas.scratch[_WINDOW], energies)


@step
def _are_close(one: Cell, other: Cell) -> bool:
    reach_x = max(NEIGHBOUR_PX, _SWAP_SPREADS * (one.spread_x + other.spread_x))
    reach_y = max(RADIUS_PX, _SWAP_SPREADS * (one.spread_y + other.spread_y))
    return abs(one.x - other.x) < reach_x and abs(one.y - other.y) < reach_y


@step
def _swap_may_pay(canvas: Canvas, one: Cell, other: Cell) -> bool:
    """Whether explaining all that is left under the two would make up for their unlikely leaps."""
    error = cost = 0.0
    for cell, there in ((one, other), (other, one)):
        top, left = _corner(cell)
        copy_rows(canvas.residual, top, left, HEIGHT, canvas.scratch[_WINDOW])
        error += _power_under_cell(canvas.scratch[_WINDOW]) + cell.energy * (cell.gain - 1) ** 2
        x, y = _nearest(there.x, cell.expected_x, _SWAP_SLACK_PX), _nearest(there.y, cell.expected_y, _SWAP_SLACK_PX)
        cost += _motion_cost(cell, x, y) - _motion_cost(cell, cell.x, cell.y)
    return cost < error / (one.temperature + other.temperature)


@step
def _try_swap(canvas: Canvas, one: Cell, other: Cell) -> None:
    """Exchange two neighbours if that explains the picture better: neither could get there on its own."""
    was = ((one.x, one.y, one.gain, one.seen), (other.x, other.y, other.gain, other.seen))
    box = (
        max(int(min(one.y, other.y)) - MIDDLE_ROW - 5, 0),
        min(int(max(one.y, other.y)) + MIDDLE_ROW + 6, canvas.residual.shape[0]),
        max(int(min(one.x, other.x)) - MIDDLE_COLUMN - 5, 0),
        min(int(max(one.x, other.x)) + MIDDLE_COLUMN + 6, canvas.residual.shape[1]),
    )
    before = _pair_cost(canvas.residual, one, other, box)
    for cell, now in ((one, was[1]), (other, was[0])):
        _move(canvas, cell, now[0], now[1], 1.0)
    for cell in (one, other, one, other) if one.energy > other.energy else (other, one, other, one):
        _erase(canvas, cell)
        _seek(canvas, cell, cell.x, cell.y, _reach(_SETTLING_PX), _reach(_SETTLING_PX))
    if _pair_cost(canvas.residual, one, other, box) >= before:
        for cell, then in ((one, was[0]), (other, was[1])):
            _move(canvas, cell, then[0], then[1], then[2])
            cell.seen = then[3]


@step
def _pair_cost(residual: Array, one: Cell, other: Cell, box: tuple[int, int, int, int]) -> float:
    squares = np.float32(0)
    for row in range(box[0], box[1]):
        line = residual[row, box[2] : box[3]]
        for column in range(len(line)):
            squares += line[column] * line[column]
    error, cost = float(squares), 0.0
    for cell in (one, other):
        error += cell.energy * (cell.gain - 1) ** 2
        cost += _motion_cost(cell, cell.x, cell.y)
    return cost + error / (one.temperature + other.temperature)


@step
def _move(canvas: Canvas, cell: Cell, x: float, y: float, gain: float) -> None:
    _erase(canvas, cell)
    cell.x, cell.y, cell.gain = x, y, gain
    _draw(canvas, cell)


@step
def _draw(canvas: Canvas, cell: Cell) -> None:
    dx, dy = cell.x - round(cell.x), cell.y - round(cell.y)
    shift(canvas.templates[cell.slot], dx, dy, cell.gain, canvas.scratch[_HALF_SHIFTED], canvas.drawn[cell.slot])
    _paint(canvas, cell, -1.0)


@step
def _erase(canvas: Canvas, cell: Cell) -> None:
    _paint(canvas, cell, 1.0)


@step
def _corner(cell: Cell) -> tuple[int, int]:
    return round(cell.y) - MIDDLE_ROW, round(cell.x) - MIDDLE_COLUMN


@step
def _paint(canvas: Canvas, cell: Cell, sign: float) -> None:
    top, left = _corner(cell)
    drawn, factor = canvas.drawn[cell.slot], np.float32(sign)
    for row in range(HEIGHT):
        for column in range(WIDTH):
            y, x = np.uint64(top + row), np.uint64(left + column)
            canvas.residual[y, x] += canvas.in_view[y, x] * factor * drawn[row * WIDTH + column]


@step
def _add_to_patch(canvas: Canvas, cell: Cell, patch: Array) -> None:
    top, left = round(cell.y) - PATCH_PX // 2, round(cell.x) - PATCH_PX // 2
    for row in range(patch.shape[0]):
        for column in range(patch.shape[1]):
            patch[row, column] += canvas.residual[np.uint64(top + row), np.uint64(left + column)]
    drawn, above, before = canvas.drawn[cell.slot], PATCH_PX // 2 - MIDDLE_ROW, PATCH_PX // 2 - MIDDLE_COLUMN
    for row in range(HEIGHT):
        for column in range(WIDTH):
            y, x = np.uint64(top + above + row), np.uint64(left + before + column)
            patch[above + row, before + column] += canvas.in_view[y, x] * drawn[row * WIDTH + column]
