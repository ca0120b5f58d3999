"""Worker processes on this computer. Unlike the standard pools, Pebble's fails only the task of a worker that dies."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cv2
from pebble import ProcessExpired, ProcessPool
from threadpoolctl import threadpool_limits

from vivotrack.batch.workers import Failure, Task, attempt
from vivotrack.core.errors import InputWarning
from vivotrack.core.threads import core_count

_THREAD_COUNTS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"]


@dataclass(frozen=True)
class LocalWorkers:
    """`count` processes, or one for each core that this process may use."""

    count: int | None = None

    def run(self, work: Callable[..., Any], tasks: Sequence[Task]) -> Generator[tuple[int, Any]]:
        if not tasks:
            return
        context: Any = multiprocessing.get_context("spawn")  # a fork would inherit the libraries' thread pools
        pool = ProcessPool(min(self.count or core_count(), len(tasks)), initializer=_prepare, context=context)
        try:
            with _ignoring_ctrl_c():
                index_of: dict[Any, int] = {pool.schedule(attempt, [work, *task]): i for i, task in enumerate(tasks)}
            for future in as_completed(index_of):
                error = future.exception()
                yield index_of[future], future.result() if error is None else _failure(error)
        finally:
            pool.stop()
            pool.join()


def _failure(error: BaseException) -> Failure:
    if not isinstance(error, ProcessExpired):
        return Failure.of(error)
    return Failure(
        f"its worker was killed or crashed (exit status {error.exitcode}): "
        "run the batch again, with fewer --workers if memory ran out"
    )


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Workers that start meanwhile inherit this, and so leave Ctrl-C to their parent even while they import."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


def _prepare() -> None:
    """The workers already fill every core, so each library gets one thread, whether or not it is loaded yet."""
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    threadpool_limits(1)
    cv2.setNumThreads(1)
    warnings.simplefilter("ignore", InputWarning)  # the same sentences are among each result's notes
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
