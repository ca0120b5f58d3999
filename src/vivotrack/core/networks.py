"""Run the small networks that ship with the package."""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from vivotrack.core.arrays import Array


def answers(model_file: Path, pictures: Array) -> Array:
    """A network's output for float32 `(N, channels, H, W)` pictures."""
    return np.asarray(_session(model_file).run(None, {"pictures": pictures})[0])


@cache
def _session(model_file: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers spread their work over the cores
    options.enable_mem_pattern = False  # it is kept for each size of input, and those are many
    return onnxruntime.InferenceSession(model_file, options, providers=["CPUExecutionProvider"])
