"""A video as the array that napari's image layer asks for."""

from collections import OrderedDict
from collections.abc import Iterator
from threading import Lock
from typing import Any, Self

import numpy as np

from vivotrack.core.arrays import Array
from vivotrack.core.video import Frame, Video

CACHE_BYTES = 256 * 1024**2
RUN_FRAMES = 16  # a seek in compressed video costs more than decoding this many frames


class LazyFrames:
    """`(T, H, W)` or `(T, H, W, 3)` pixels, each frame decoded when it is shown.

    A step forwards goes on decoding where the last one stopped. A step backwards reads the frames before it too.
    """

    def __init__(self, video: Video) -> None:
        first = video.frame(0).pixels
        self.shape, self.dtype = (len(video), *first.shape), first.dtype
        self.ndim, self.size = len(self.shape), len(video) * first.size
        self._video, self._lock = video, Lock()
        self._recent = OrderedDict({0: first})
        self._room = max(CACHE_BYTES // first.nbytes, 2)
        self._reading: Iterator[Frame] = iter(())
        self._next_number: int | None = None

    def __deepcopy__(self, memo: object) -> Self:
        return self  # read-only, so a duplicated layer can share it

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Array:
        when, *where = key if isinstance(key, tuple) else (key,)
        if when is Ellipsis:
            when, where = slice(None), [when, *where]
        numbers = np.arange(len(self))[when]
        if numbers.ndim == 0:
            return self._frame(int(numbers))[tuple(where)]
        parts = [self._frame(int(number))[tuple(where)] for number in numbers]
        return np.stack(parts) if parts else np.empty((0, *self.shape[1:]), self.dtype)[(slice(None), *where)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def _frame(self, number: int) -> Array:
        with self._lock:  # napari may slice on a thread of its own
            if number not in self._recent:
                self._read_up_to(number)
            self._recent.move_to_end(number)
            return self._recent[number]

    def _read_up_to(self, number: int) -> None:
        if self._next_number is None or not 0 <= number - self._next_number < RUN_FRAMES:
            going_back = number + 1 in self._recent
            self._reading = self._video.frames(max(number - RUN_FRAMES, 0) if going_back else number)
        self._next_number = None  # so that a failed read is not carried on from
        while number not in self._recent:
            frame = next(self._reading)
            self._recent[frame.number] = frame.pixels
            self._recent.move_to_end(frame.number)
            if len(self._recent) > self._room:
                self._recent.popitem(last=False)
        self._next_number = number + 1
