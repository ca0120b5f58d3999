"""Frames that are already an array: NumPy's, or a lazy one from dask or zarr."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from vivotrack.core.errors import InputError
from vivotrack.video.options import VideoOptions
from vivotrack.video.source import Metadata
from vivotrack.video.stack import PlaneReader, Stack, choose_series

_ADVICE = "give a path, or numbers in an array of shape (T, H, W) or RGB (T, H, W, 3)"


class ArrayStack(Stack):
    def __init__(self, array: Any, options: VideoOptions) -> None:
        try:
            self._array = array if hasattr(array, "dtype") else np.asarray(array)
        except ValueError as error:
            raise InputError(f"the frames differ in size: {_ADVICE}") from error
        shape, dtype = self._array.shape, np.dtype(self._array.dtype)
        if len(shape) < 3 or shape[3:] not in ((), (1,), (3,), (4,)) or 0 in shape or dtype.kind not in "buif":
            raise InputError(f"an array of {dtype} with shape {shape} is not a video: {_ADVICE}")
        if len(shape) == 3 and shape[2] == 3:
            raise InputError(f"an array of shape {shape} is one RGB picture, not a video: {_ADVICE}")
        metadata = Metadata("array")
        choose_series(options.series, [""], metadata)
        super().__init__(dict(zip("TYXS", shape, strict=False)), metadata, options)

    def planes(self) -> AbstractContextManager[PlaneReader]:
        return nullcontext(lambda position: np.asarray(self._array[position.get("T", 0)]))
