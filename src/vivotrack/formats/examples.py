"""Examples of the wanted cells: a table of marks, or what an earlier run learnt from one."""

from pathlib import Path
from typing import Any

import numpy as np

from vivotrack.core.errors import InputError, blaming
from vivotrack.core.provenance import CELL_TYPE_FILE, CellType
from vivotrack.core.seeds import as_numbers
from vivotrack.formats.seeds import read_seeds


def read_examples(
    path: Path, video: Path | None = None, **video_options: Any
) -> tuple[tuple[float, ...], ...] | CellType:
    """Marks from any file that seeds are read from; or the cell type in a results folder, or its file."""
    if path.is_dir():
        if not (path / CELL_TYPE_FILE).is_file():
            raise InputError(f"{path} holds no {CELL_TYPE_FILE}: give the results of a run that had --examples")
        path = path / CELL_TYPE_FILE
    if path.suffix.lower() == ".json":
        return read_cell_type(path)
    return marks_of(read_seeds(path, video, **video_options))


def read_cell_type(path: Path) -> CellType:
    with blaming(path, "a cell type"):
        return CellType.model_validate_json(path.read_bytes())


def marks_of(table: Any) -> tuple[tuple[float, ...], ...]:
    """Rows of `(x, y, frame)`, from a table or from rows of `(x, y[, frame])`."""
    _, frames, x, y = as_numbers(table, "example").T
    if not len(x):
        raise InputError("there are no examples: mark every wanted cell in a frame or a few, or leave out --examples")
    return tuple(zip(x.tolist(), y.tolist(), np.nan_to_num(frames).tolist(), strict=True))
