"""What is known of each cell in view, as records that kernels can read."""

from typing import Any

import numpy as np

from vivotrack.cells.detect.network import PATCH_PX
from vivotrack.cells.residual.templates import HEIGHT, SIZE, TERMS, WIDTH, basis
from vivotrack.core.arrays import Array

Cell = Any  # one record of CELL
CROWDED = 0.12  # the overlap past which a neighbour may hide a cell, or mislead the detector

# Summed over the frames in a cell's mean patch: their number, its place less the patch's middle, its overlap and fit.
PATCH_FIELDS = [("frame_count", "f8"), ("off_pixel", "f8", 2), ("crowding", "f8"), ("fits", "f8")]
CELL = np.dtype(
    [
        ("id", "i8"),
        ("slot", "i8"),  # its row in the tables of pictures
        ("clicked", "?"),
        # How it fits this frame.
        ("seen", "?"),
        *[(name, "f8") for name in ("x", "y", "expected_x", "expected_y", "spread_x", "spread_y")],
        ("gain", "f8"),  # this frame's contrast, relative to the template's
        ("energy", "f8"),  # the template's sum of squares
        ("temperature", "f8"),  # the squared error that costs half a nat
        ("overlap", "f8"),  # 0 alone, 1 on top of another cell
        ("fit", "f8"),  # the share of the picture under the cell that it explains
        ("whole_count", "f8"),  # frames in which all of it was seen
        # How it moves.
        ("age", "i8"),  # frames in which it was seen
        ("misses", "f8"),  # frames since then; those in a neighbour's shadow count for less
        ("last_place", "f8", 2),
        ("velocity", "f8", 2),  # lately, in pixels per frame
        ("pace", "f8"),  # its usual speed
        ("mean_velocity_x", "f8"),  # over the same time as that
        # What the detector makes of it.
        ("doubts", "f8"),  # checks in a row that found no cell
        ("detection", "f8", 4),  # the last, with its offset from the template's first centre
        ("reuses", "i8"),  # how many more times that detection may stand in for a new one
        ("shared_checks", "f8"),  # those that put it on an older cell's centre; minus infinity once one did not
        ("birthplace", "f8", 2),
        ("recentred", "f8", 2),  # how far its template's centre has been moved since birth
        *PATCH_FIELDS,
    ],
    align=True,
)


def places_of(cells: Array) -> Array:
    """`(N, 2)` x and y."""
    return np.array([cells["x"], cells["y"]]).T


class TrackStates:
    """The cells, and their pictures. These are large, so each stays in its slot while other cells come and go.

    Attributes
    ----------
    coefficients, templates
        On the `basis`, and the same as `SIZE` pixels centred on a whole one.
    drawn
        The template as it was subtracted: moved to the cell's fraction of a pixel, and scaled by its gain.
    patches
        The sum of the last few frames round the cell, with the background and its neighbours taken out.
    """

    def __init__(self) -> None:
        self.cells = np.zeros(0, CELL)
        self.coefficients: Array = np.zeros((0, TERMS), np.float32)
        self.templates, self.drawn = np.zeros((2, 0, SIZE), np.float32)
        self.patches: Array = np.zeros((0, PATCH_PX, PATCH_PX), np.float32)
        self._born = 0

    def add(self, count: int) -> Array:
        """Blank records for so many new cells, as a view of the last of `cells`."""
        known = len(self.cells)
        if known + count > len(self.coefficients):
            self.coefficients, self.templates, self.drawn, self.patches = (
                np.resize(table, (2 * (known + count), *table.shape[1:]))
                for table in (self.coefficients, self.templates, self.drawn, self.patches)
            )
        is_free = np.ones(len(self.coefficients), bool)
        is_free[self.cells["slot"]] = False
        cells = np.zeros(known + count, CELL)
        cells[:known], self.cells = self.cells, cells
        new = cells[known:]
        new["id"], new["slot"] = self._born + np.arange(count), np.flatnonzero(is_free)[:count]
        self.patches[new["slot"]] = 0
        self._born += count
        return new

    def set_coefficients(self, which: Array | slice | list[int], coefficients: Array) -> None:
        """Give some of the cells new templates."""
        slots = self.cells["slot"][which]
        self.coefficients[slots], self.templates[slots] = coefficients, coefficients @ basis()
        self.cells["energy"][which] = np.vecdot(coefficients, coefficients)

    def recentre(self, which: Array | list[int], moves_px: Array) -> None:
        """Move some cells' centres by whole pixels, and their templates the other way."""
        templates = self.templates[self.cells["slot"][which]].reshape(-1, HEIGHT, WIDTH)
        for template, (dx, dy) in zip(templates, moves_px, strict=True):
            template[:] = np.roll(template, (-dy, -dx), axis=(0, 1))
        self.set_coefficients(which, templates.reshape(-1, SIZE) @ basis().T)
        self.cells["x"][which] += moves_px[:, 0]
        self.cells["y"][which] += moves_px[:, 1]
        self.cells["recentred"][which] += moves_px
